"""Run every case on every backend, in this process or in several others."""

import contextlib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from .._cases.suite import Entry
from .._errors import SolverTestsError
from .._judging.crew import Crew, crew_folder
from .._judging.harness import Harness
from .._judging.known import Known
from .._judging.report import run_entry
from .._reports.rows import cell_of, row_of
from .._reports.table import Cell, Row
from .._solving.backend import Backend
from .._solving.processes import WorkerDiedError
from .._solving.registry import Registry, load_plugins
from ..models import Limits, OracleMode

# The harness in a worker applies the user's limits to each solve.
_UNLIMITED_SECONDS = 1e8
_UNLIMITED_MIB = 2**40

Show = Callable[[str], None]


@dataclass(frozen=True)
class Survey:
    solvers: Sequence[str]
    registry: Registry
    plugins: Sequence[str]
    folders: Mapping[str, Path]
    limits: Limits | None
    oracle: OracleMode
    in_process: bool
    known: Mapping[str, Known]


class Bench:
    """The backends and the harness of one process."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.harness = Harness(
            survey.folders, survey.limits, oracle=survey.oracle, in_process=survey.in_process
        )

    @cached_property
    def backends(self) -> dict[str, Backend]:
        load_plugins(self.survey.plugins)
        return {name: self.survey.registry.get(name) for name in self.survey.solvers}

    def cell(self, entry: Entry, solver: str) -> Cell:
        backend, known = self.backends[solver], self.survey.known.get(solver)
        report = run_entry(self.harness, entry, backend, known)
        return cell_of(report.status, report.reason, report.symptom, report.text, report.outcome)


def rows_here(bench: Bench, entries: Sequence[Entry], show: Show) -> tuple[list[Row], str]:
    """Return a row for each case, and the harness's notice."""
    rows = []
    with (
        bench.harness,
        open(os.devnull, "w") as chatter,
        contextlib.redirect_stdout(chatter),
        contextlib.redirect_stderr(chatter),
    ):
        for number, entry in enumerate(entries, 1):
            cells = {}
            for solver in bench.backends:
                show(f"[{number}/{len(entries)}] {entry.spec.id} on {solver}")
                cells[solver] = bench.cell(entry, solver)
            rows.append(row_of(entry, cells))
        return rows, bench.harness.notice


def rows_in_workers(
    survey: Survey, entries: Sequence[Entry], jobs: int, show: Show
) -> tuple[list[Row], str]:
    """The same, from processes that have one hash seed, and so give the same answers each time."""
    numbers = itertools.count()
    rows: dict[int, Row] = {}
    notices = {""}

    def work() -> None:
        with crew.worker() as worker:
            call = partial(worker.call, seconds=_UNLIMITED_SECONDS, memory_mib=_UNLIMITED_MIB)
            first: Survey | None = survey
            while (index := next(numbers)) < len(entries) and not crew.stopping.is_set():
                try:
                    cells, notice = call(_in_worker, first, entries[index])
                except WorkerDiedError as death:
                    raise SolverTestsError(
                        f"{entries[index].locate()}: a backend {death}\n"
                        "With --conda-time-limit, that fails the case and not the whole run."
                    ) from None
                rows[index] = row_of(entries[index], cells)
                notices.add(notice)
                first = None

    with crew_folder() as scratch:
        crew = Crew(scratch)
        jobs = min(jobs, len(entries))
        crew.run(
            [work] * jobs, jobs, lambda: show(f"[{len(rows)}/{len(entries)}] on {jobs} workers")
        )
    return [rows[index] for index in sorted(rows)], max(notices)


_BENCHES: list[Bench] = []


def _in_worker(survey: Survey | None, entry: Entry) -> tuple[dict[str, Cell], str]:
    """A worker is sent the survey with its first case."""
    if survey:
        _BENCHES.append(Bench(survey))
    (bench,) = _BENCHES
    cells = {solver: bench.cell(entry, solver) for solver in bench.backends}
    return cells, bench.harness.notice
