"""Recognise the findings that a backend's expectations file already has a case for."""

from collections.abc import Iterator

from .._cases.paths import bundled_suite
from .._cases.suite import Entry, load_suite
from .._judging.known import Known
from .groups import Group
from .traits import traits_of

_RUNAWAYS = {"timeout", "out-of-memory"}


class Listed:
    """A group is known if a listed case fails in the same way and has the same traits."""

    def __init__(self, known: Known) -> None:
        self._places = {
            (_alike(known.lines[key].outcome), traits_of(entry.spec.input)): known.locate(key)
            for entry in _entries(known)
            if (key := known.key(entry)) in known.lines
        }

    def place_of(self, group: Group) -> str | None:
        """Return the line of the file that stands for the group."""
        # A relation between two valid answers becomes a case that expects the other one.
        symptom = group.examples[0].finding.seen.verdict.symptom or "other-answer"
        return self._places.get((_alike(symptom), group.traits))


def _alike(symptom: str) -> str:
    return "runaway" if symptom in _RUNAWAYS else symptom


def _entries(known: Known) -> Iterator[Entry]:
    own = {known.path.parent / key.partition("::")[0] for key in known.lines if "::" in key}
    bundled = bundled_suite().glob("*.yaml") if any("::" not in k for k in known.lines) else ()
    for path in sorted({*own, *bundled}):
        yield from load_suite(path) or ()
