"""``conda-solver-tests compare``: a table of cases by backends."""

import argparse
import sys
from functools import partial
from pathlib import Path

from .._cases.paths import is_bundled
from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.pool import WorkerPool
from .._judging.report import run_entry
from .._options import positive
from .._reports.changes import changes_between
from .._reports.rows import cell_of, portable, row_of
from .._reports.stored import load_table, without_timings
from .._reports.table import AGREEMENTS, Cell, Table
from .._reports.text import as_text
from .._solving.backend import describe_backend
from ._choosing import choose
from ._common import BACKENDS, LIMITS, add_options, backend_options, progress, run_settings
from ._reporting import Outputs, add_format_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a suite, a folder, FILE::ID, a test ID or a bundled id (default: the dataset)",
    )
    add("-k", metavar="EXPRESSION", help="select by words of the file, name or id, as in pytest")
    add_format_options(parser)
    add("--no-timings", action="store_true", help="leave out what varies between runs")
    add(
        "--baseline", metavar="FILE", type=Path, help="fail only on what is worse than in this JSON"
    )
    add("--jobs", type=positive(int), metavar="N", default=1, help="worker processes (default: 1)")
    add_options(
        parser,
        *("tag", "oracle", *BACKENDS, "channels", *LIMITS, "in_process"),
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

    rows = map(row_of, cases, results)
    all_bundled = all(is_bundled(entry.path) for entry in chosen.entries)
    table = Table(
        format_version=1,
        backends=described,
        oracle="best" if all_bundled else args.conda_oracle,
        options=_options(args),
        paths=list(map(portable, chosen.paths)),
        deselected=chosen.deselected,
        cases=sorted(rows, key=lambda row: list(AGREEMENTS).index(row.agreement)),
    )
    # Among all that are installed, a backend may well have no case. One that was named may not.
    idle = [name for name in solvers if table.counts(name).keys() == {"skip"}]
    table.unasked = idle if args.conda_solver or idle == solvers else []
    if args.no_timings:
        table = without_timings(table)
    if baseline:
        table.changes = changes_between(baseline, table)
    outputs.write(table, as_text, lambda: chosen.entries, baseline)
    for notice in sorted(pool.notices):
        print(notice, file=sys.stderr)
    return int(table.failed)


def _cells(harness: Harness, entry: Entry) -> dict[str, Cell]:
    cells = {}
    for name in harness.settings.solvers:
        report = run_entry(harness, entry, harness.backend(name), harness.settings.known.get(name))
        symptom = str(report.symptom or "")
        cells[name] = cell_of(report.status, report.reason, symptom, report.text, report.outcome)
    return cells


def _options(args: argparse.Namespace) -> list[str]:
    """Return the options that bear on a result."""
    values = {
        "plugin": args.plugin,
        "conda-channels": args.conda_channels,
        "conda-oracle": ["best"] * (args.conda_oracle == "best"),
        "conda-time-limit": filter(None, [args.conda_time_limit]),
        "conda-memory-limit": filter(None, [args.conda_memory_limit]),
    }
    given = [f"--{name}={value}" for name, each in values.items() for value in each]
    return given + backend_options(args)
