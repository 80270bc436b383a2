"""Run every case on every backend."""

from collections.abc import Callable, Mapping, Sequence

from conda.core.solve import Solver

from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.report import run_entry
from .._reports.rows import cell_of, row_of
from .._reports.table import Cell, Row, Status


def survey(
    harness: Harness,
    entries: Sequence[Entry],
    backends: Mapping[str, type[Solver]],
    show: Callable[[str], None],
) -> list[Row]:
    rows = []
    for number, entry in enumerate(entries, 1):
        cells = {}
        for name, backend in backends.items():
            show(f"[{number}/{len(entries)}] {entry.spec.id} on {name}")
            cells[name] = _cell(harness, entry, name, backend)
        rows.append(row_of(entry, cells))
    return rows


def _cell(harness: Harness, entry: Entry, solver: str, backend: type[Solver]) -> Cell:
    if reason := entry.skip_reason(solver):
        return cell_of("skip", reason, "", "", None)
    report = run_entry(harness, entry, solver, backend)
    known, text = entry.xfail_reason(solver) or "", report.text
    status: Status
    if report.status == "error":
        status, known = "error", ""
    elif report.status == "wrong":
        status = "xfail" if known else "fail"
    elif known:
        status, text = "xpass", f"{entry.locate()} passes. Take {solver} out of xfail_solvers."
    else:
        status = "pass"
    return cell_of(status, known, "", text, report.outcome)
