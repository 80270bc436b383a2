"""Run every case on every backend."""

from collections.abc import Callable, Mapping, Sequence

from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.report import run_entry
from .._reports.rows import cell_of, row_of
from .._reports.table import Cell, Row
from .._solving.backend import Backend


def survey(
    harness: Harness,
    entries: Sequence[Entry],
    backends: Mapping[str, Backend],
    show: Callable[[str], None],
) -> list[Row]:
    rows = []
    for number, entry in enumerate(entries, 1):
        cells = {}
        for name, backend in backends.items():
            show(f"[{number}/{len(entries)}] {entry.spec.id} on {name}")
            cells[name] = _cell(harness, entry, backend)
        rows.append(row_of(entry, cells))
    return rows


def _cell(harness: Harness, entry: Entry, backend: Backend) -> Cell:
    report = run_entry(harness, entry, backend)
    return cell_of(report.status, report.reason, report.symptom, report.text, report.outcome)
