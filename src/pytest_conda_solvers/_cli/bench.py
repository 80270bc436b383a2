"""``conda-solver-tests bench``: time backends on requests of real size."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from .._cases.paths import cache_folder
from .._cases.suite import dump_suite
from .._errors import SolverTestsError
from .._files import write_file
from .._options import positive
from .._reports.bench import bench_as_text
from .._reports.changes import changes_between
from .._reports.rows import cell_of
from .._reports.stored import load_table
from .._reports.table import Cell, Status, Table
from .._solving.backend import describe_backend
from .._timing.families import growing_cases, start_up_case
from .._timing.rounds import FEWEST_ROUNDS, Trial, measure
from .._timing.standard import REQUESTS, standard_suite
from ..models import TestSpec
from ._choosing import choose
from ._common import BACKENDS, add_options, entries_of, progress, run_settings
from ._reporting import Outputs
from ._results import add_table_options, table_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_table_options(parser, 'the real requests of "standard"; "growth" has generated ones')
    add("--rounds", type=positive(int), metavar="N", default=30, help="timed runs (default: 30)")
    add(
        "--baseline", metavar="FILE|NAME", help="fail on a slowdown from this JSON, or this backend"
    )
    add_options(
        parser,
        *(*BACKENDS, "memory_limit"),
        solver={"action": "append", "help": "a backend (repeatable; default: all)"},
        time_limit={"default": 60},
    )


def run(args: argparse.Namespace) -> int:
    settings = run_settings(args, every_solver=True)
    if args.baseline and args.rounds < FEWEST_ROUNDS:
        raise SolverTestsError(
            f"--baseline needs {FEWEST_ROUNDS} rounds or more to tell a slowdown."
        )
    stored = Path(args.baseline) if args.baseline not in (None, *settings.solvers) else None
    baseline = load_table(stored) if stored else None
    if baseline and not baseline.yardstick:
        raise SolverTestsError(f"{stored} is no result of bench. Write one with bench --json.")
    outputs = Outputs(args, stored)
    with progress() as line:
        paths = [path for each in args.paths or ["standard"] for path in _suites(each, line.show)]
        chosen = choose(paths, args.conda_tag, args.k, settings.registry)
        chosen.entries[:0] = entries_of(Path(_written("start-up", [start_up_case()])))
        trials, yardstick = measure(settings, chosen.entries, args.rounds, line.show)
    described = {name: describe_backend(trial.backend) for name, trial in trials[0].items()}
    cells = ({name: _cell(trial) for name, trial in case.items()} for case in trials)
    table = table_of(args, settings.registry, chosen, described, cells)
    table.yardstick = round(median(yardstick), 6)
    if args.baseline:
        baseline = baseline or _all_like(args.baseline, table)
        table.changes = changes_between(baseline, table)
    outputs.write(table, bench_as_text, lambda: chosen.entries, baseline)
    return int(table.failed)


def _suites(reference: str, show: Callable[[str], None]) -> Iterator[str]:
    """A file of the user's comes before a set or a request of the same name."""
    if Path(reference).exists():
        yield reference
    elif reference == "growth":
        yield _written("growth", growing_cases())
    elif reference in ("standard", *REQUESTS):
        names = REQUESTS if reference == "standard" else [reference]
        yield from (str(standard_suite(name, show)) for name in names)
    else:
        yield reference


def _written(name: str, cases: Iterable[TestSpec]) -> str:
    write_file(path := cache_folder() / "bench" / f"{name}.yaml", dump_suite(cases))
    return str(path)


def _cell(trial: Trial) -> Cell:
    if trial.skipped:
        return Cell(outcome="skip", reason=trial.skipped)
    verdict, samples = trial.verdict, [round(each, 6) for each in trial.samples]
    status: Status = "pass" if verdict.passed else "fail"
    text = "\n".join(verdict.lines())
    cell = cell_of(status, "", str(verdict.symptom or ""), text, trial.outcome)
    seconds = median(samples) if samples else None
    return replace(cell, seconds=seconds, samples=samples, peak_mib=round(trial.peak_mib) or None)


def _all_like(name: str, table: Table) -> Table:
    """Return a baseline in which every backend has the results of one."""
    cases = [replace(r, results=dict.fromkeys(r.results, r.results[name])) for r in table.cases]
    return replace(table, backends=dict.fromkeys(table.backends, table.backends[name]), cases=cases)
