"""Run every case on every backend. The resulting table is also the JSON format of a comparison."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from conda.core.solve import Solver
from msgspec import Struct

from .._cases.paths import bundled_suite
from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.report import run_entry
from .._solving.outcome import Solved
from .._solving.registry import describe_backend

Status = Literal["pass", "fail", "xfail", "xpass", "skip", "error"]
Agreement = Literal["disagree", "all wrong", "other answers", "agree"]

STATUSES: tuple[Status, ...] = ("pass", "xfail", "fail", "xpass", "error", "skip")
RIGHT = ("pass", "xpass")
UNEXPECTED: tuple[Status, ...] = ("fail", "xpass", "error")
AGREEMENTS: Mapping[Agreement, str] = {
    "disagree": "The backends disagree",
    "all wrong": "No backend passes",
    "other answers": "Right on each backend, with different answers",
    "agree": "The backends agree",
}


class Cell(Struct, kw_only=True, omit_defaults=True):
    outcome: Status
    seconds: float | None = None
    detail: str = ""
    final_state: list[str] | None = None


class Row(Struct, kw_only=True):
    file: str
    id: str
    name: str
    agreement: Agreement
    results: dict[str, Cell]


class Table(Struct, kw_only=True):
    format_version: Literal[1]
    backends: dict[str, str]
    """Each backend's name, and its name with its version."""
    cases: list[Row]

    def counts(self, solver: str) -> Counter[Status]:
        return Counter(row.results[solver].outcome for row in self.cases)

    def seconds(self, solver: str) -> float:
        return sum(row.results[solver].seconds or 0 for row in self.cases)

    def groups(self) -> list[tuple[str, list[Row]]]:
        """Return the rows under the title of their agreement, the disagreements first."""
        rows = {key: [row for row in self.cases if row.agreement == key] for key in AGREEMENTS}
        return [(f"{AGREEMENTS[key]} ({len(each)})", each) for key, each in rows.items() if each]


def build_table(
    harness: Harness,
    entries: Sequence[Entry],
    backends: Mapping[str, type[Solver]],
    show: Callable[[str], None],
) -> Table:
    rows = []
    for number, entry in enumerate(entries, 1):
        cells = {}
        for name, backend in backends.items():
            show(f"[{number}/{len(entries)}] {entry.spec.id} on {name}")
            cells[name] = _cell(harness, entry, name, backend)
        rows.append(
            Row(
                file=_portable(entry.path),
                id=entry.spec.id,
                name=entry.spec.name,
                agreement=_agreement(list(cells.values())),
                results=cells,
            )
        )
    rows.sort(key=lambda row: list(AGREEMENTS).index(row.agreement))
    described = {name: describe_backend(name, backend) for name, backend in backends.items()}
    return Table(format_version=1, backends=described, cases=rows)


def _cell(harness: Harness, entry: Entry, solver: str, backend: type[Solver]) -> Cell:
    if reason := entry.skip_reason(solver):
        return Cell(outcome="skip", detail=reason)
    report = run_entry(harness, entry, solver, backend)
    known = entry.xfail_reason(solver)
    status: Status
    if report.status == "error":
        status, detail = "error", report.text
    elif report.status == "wrong":
        status, detail = ("xfail", f"{known}\n\n{report.text}") if known else ("fail", report.text)
    elif known:
        status, detail = "xpass", f"{entry.locate()} passes. Take {solver} out of xfail_solvers."
    else:
        status, detail = "pass", ""
    outcome = report.outcome
    return Cell(
        outcome=status,
        seconds=None if outcome is None else round(outcome.seconds, 4),
        detail=detail,
        final_state=sorted(map(str, outcome.final_state)) if isinstance(outcome, Solved) else None,
    )


def _agreement(cells: list[Cell]) -> Agreement:
    ran = [cell for cell in cells if cell.outcome != "skip"]
    right = {cell.outcome in RIGHT for cell in ran}
    if False in right:
        return "disagree" if True in right else "all wrong"
    return "other answers" if len({tuple(cell.final_state or ()) for cell in ran}) > 1 else "agree"


def _portable(path: Path) -> str:
    """Name a file so that a baseline from another checkout or installation still matches."""
    path, bundled = path.resolve(), bundled_suite()
    return os.path.relpath(path, bundled.parent if path.is_relative_to(bundled) else None)
