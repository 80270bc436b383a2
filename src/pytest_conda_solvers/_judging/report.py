"""Run an entry of a file, and word the result for the person who reads it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from conda.core.solve import Solver

from .._cases.suite import Entry
from .._errors import CaseError
from .._solving.outcome import Outcome
from .._solving.registry import describe_backend
from .harness import Harness


@dataclass(frozen=True)
class Report:
    status: Literal["right", "wrong", "error"]
    """"wrong" is the fault of the backend, "error" that of the case or its set-up."""
    text: str = ""
    outcome: Outcome | None = None


def run_entry(
    harness: Harness, entry: Entry, solver: str, backend: type[Solver], prefix: Path | None = None
) -> Report:
    try:
        result = harness.run(entry.spec, solver, backend, prefix)
    except CaseError as error:
        return Report("error", entry.explain(error))
    verdict = result.verdict
    if verdict.passed:
        return Report("right", outcome=result.outcome)
    lines = [
        f"{entry.locate()} ({entry.spec.id}) fails on {describe_backend(solver, backend)}.",
        *verdict.lines(),
        *map(entry.explain, verdict.mistakes),
    ]
    if not verdict.mistakes and not entry.xfail_reason(solver):
        fault = "If the backend is wrong, list it" if verdict.differences else "List the backend"
        lines.append(f'{fault} under xfail_solvers. "conda-solver-tests serve" replays the case.')
    return Report("error" if verdict.mistakes else "wrong", "\n".join(lines), result.outcome)
