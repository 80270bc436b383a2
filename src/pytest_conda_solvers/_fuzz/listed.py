"""Recognise the findings that a backend's expectations file already has a case for."""

from collections.abc import Iterator

from .._cases.paths import bundled_suite
from .._cases.suite import Entry, load_suite
from .._judging.known import ExpectationsFile
from .._judging.symptom import Symptom
from .groups import Group
from .traits import traits_of


class Listed:
    """A group is known if a listed case fails in the same way and has the same traits."""

    def __init__(self, known: ExpectationsFile) -> None:
        self._lines = [
            (known.lines[key].outcome, traits_of(entry.spec.input), known.locate(key))
            for entry in _entries(known)
            if (key := known.key(entry)) in known.lines
        ]

    def place_of(self, group: Group) -> str | None:
        """Return the line of the file that stands for the group."""
        # A relation between two valid answers becomes a case that expects the other one.
        symptom = group.example.finding.seen.verdict.symptom or Symptom("other-answer")
        places = (
            place
            for listed, traits, place in self._lines
            if listed.is_like(symptom) and traits == group.traits
        )
        return next(places, None)


def _entries(known: ExpectationsFile) -> Iterator[Entry]:
    own = {known.path.parent / key.partition("::")[0] for key in known.lines if "::" in key}
    bundled = bundled_suite().glob("*.yaml") if any("::" not in k for k in known.lines) else ()
    for path in sorted({*own, *bundled}):
        yield from load_suite(path) or ()
