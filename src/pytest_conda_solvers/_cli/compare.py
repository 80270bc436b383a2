"""``conda-solver-tests compare``: a table of cases by backends."""

import argparse
import sys
from functools import partial
from pathlib import Path

from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.pool import WorkerPool
from .._reports.changes import changes_between
from .._reports.stored import load_table, without_timings
from .._reports.table import Cell
from .._reports.text import as_text
from .._solving.backend import describe_backend
from ._choosing import choose
from ._common import BACKENDS, LIMITS, add_jobs_option, add_options, progress, run_settings
from ._reporting import Outputs
from ._results import add_table_options, cell_on, table_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_table_options(parser)
    add("--no-timings", action="store_true", help="leave out what varies between runs")
    add(
        "--baseline", metavar="FILE", type=Path, help="fail only on what is worse than in this JSON"
    )
    add_jobs_option(parser)
    add_options(
        parser,
        *(*BACKENDS, *LIMITS, "in_process"),
        solver={"action": "append", "help": "a backend (repeatable; default: all)"},
        expectations={
            "action": "append",
            "metavar": "[NAME=]FILE",
            "help": "the known failures of the backend NAME, or of the only one (repeatable)",
        },
    )


def run(args: argparse.Namespace) -> int:
    settings = run_settings(args, every_solver=True)
    solvers, registry = settings.solvers, settings.registry
    baseline = args.baseline and load_table(args.baseline)
    outputs = Outputs(args, args.baseline)
    chosen = choose(args.paths, args.conda_tag, args.k, registry)
    with WorkerPool(settings, args.jobs) as pool, progress() as line:
        described = {name: describe_backend(pool.harness.backend(name)) for name in solvers}
        cases = chosen.entries
        results = pool.map(_cells, cases, partial(line.count, cases))

    table = table_of(args, registry, chosen, described, results)
    table.sort_by_agreement()
    if args.no_timings:
        table = without_timings(table)
    if baseline:
        table.changes = changes_between(baseline, table)
    outputs.write(table, as_text, lambda: chosen.entries, baseline)
    for notice in sorted(pool.notices):
        print(notice, file=sys.stderr)
    return int(table.failed)


def _cells(harness: Harness, entry: Entry) -> dict[str, Cell]:
    return {name: cell_on(harness, entry, name) for name in harness.settings.solvers}
