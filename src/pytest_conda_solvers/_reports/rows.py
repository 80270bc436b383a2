"""Make the rows of a comparison from cases and their reports, and find the cases again."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from .._cases.paths import bundled_suite, cache_folder
from .._cases.steps import steps_of
from .._cases.suite import Entry
from .._files import relative_path
from .._solving.outcome import PLAIN_REFUSAL, Constricted, Died, Outcome, Raised, Solved
from .._specs import SpecError, spec_of
from ..models import TestSpec, listed
from .table import Cell, Row, Status, agreement_of

_WHAT_IS_TESTED = ("kind", "input", "output", "error", "steps", "operation", "skip_oracle")


def row_of(entry: Entry, cells: Mapping[str, Cell]) -> Row:
    spec = entry.spec
    return Row(
        file=portable(entry.path),
        id=spec.id,
        name=spec.name,
        tags=listed(spec.tags),
        cites=listed(spec.cites),
        requested=_requested(spec),
        digest=digest_of(spec),
        agreement=agreement_of(cells.values()),
        results=dict(cells),
    )


def _requested(spec: TestSpec) -> list[str]:
    texts = [text for step in steps_of(spec) for text in listed(step.input.specs_to_add)]
    try:
        return sorted({spec_of(text).name for text in texts})
    except SpecError:  # the result says so
        return []


def cell_of(status: Status, reason: str, symptom: str, text: str, outcome: Outcome | None) -> Cell:
    return Cell(
        outcome=status,
        seconds=None if outcome is None else round(outcome.seconds, 4),
        reason=reason,
        symptom=symptom,
        answer=_answer(outcome),
        detail="\n\n".join(dict.fromkeys(filter(None, (reason, text)))),
        final_state=sorted(map(str, outcome.final_state)) if isinstance(outcome, Solved) else None,
    )


def _answer(outcome: Outcome | None) -> str:
    if isinstance(outcome, Raised) and outcome.classes[0] == PLAIN_REFUSAL:
        return "refused"
    if isinstance(outcome, Raised):
        return f"{'refused' if outcome.refusal else 'crashed'} with {outcome.classes[0]}"
    if isinstance(outcome, Died):
        # Which limit a runaway meets first depends on the load of the machine.
        return "ended its process" if outcome.cause == "crash" else "ran into a limit"
    if isinstance(outcome, Constricted):
        pairs = sorted(f"{package} requires {spec}" for package, spec in outcome.constrictions)
        return f"reported {'; '.join(pairs) or 'no constriction'}"
    return ""


def digest_of(spec: TestSpec) -> str:
    fields = msgspec.to_builtins(spec)
    tested = msgspec.json.encode([fields.get(key) for key in _WHAT_IS_TESTED], order="sorted")
    return hashlib.sha256(tested).hexdigest()[:12]


def portable(path: Path) -> str:
    """Name a file so that a baseline from another checkout or installation still matches."""
    path, bundled = path.resolve(), bundled_suite()
    if path.is_relative_to(cache_folder() / "bench"):
        return f"bench/{path.name}"
    start = bundled.parent if path.is_relative_to(bundled) else None
    return relative_path(path, start)


def path_of(file: str) -> Path:
    """Undo ``portable``. A file of the current folder comes before one of the dataset."""
    bundled = bundled_suite().parent / file
    use_bundled = bundled.is_relative_to(bundled_suite()) and not Path(file).exists()
    return bundled if use_bundled else Path(file)
