"""``conda-solver-tests compare``: a table of cases by backends."""

import argparse
import contextlib
import os
from pathlib import Path

from .._cases.paths import bundled_suite, find_channels
from .._errors import SolverTestsError
from .._judging.harness import Harness
from .._options import add_channels_option, add_limit_options, limits_of
from .._reports.changes import changes_between
from .._reports.rows import portable
from .._reports.stored import load_table, without_timings
from .._reports.table import AGREEMENTS, Table
from .._reports.text import as_text
from .._solving.backend import describe_backend
from .._solving.registry import get_backend, load_plugins, registered_backends
from ._common import add_plugin_option, entries_of, progress, suite_files
from ._reporting import Outputs, add_format_options
from ._survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="*",
        help="suites or folders (default: the dataset)",
    )
    add("--solver", metavar="NAME", action="append", help="a backend (repeatable; default: all)")
    add_format_options(parser)
    add("--no-timings", action="store_true", help="leave out what varies between runs")
    add(
        "--baseline", metavar="FILE", type=Path, help="fail only on what is worse than in this JSON"
    )
    add_plugin_option(parser)
    add_channels_option(add)
    add_limit_options(add)


def run(args: argparse.Namespace) -> int:
    load_plugins(args.plugin)
    backends = {name: get_backend(name) for name in args.solver or registered_backends()}
    baseline = args.baseline and load_table(args.baseline)
    outputs = Outputs(args, filter(None, [args.baseline]))
    paths = args.paths or [bundled_suite()]
    files = suite_files(paths)
    entries = [entry for path, named in files for entry in entries_of(path, named)]
    if not entries:
        raise SolverTestsError("no solver case was found. Name a suite, or a folder of suites.")

    limits = limits_of(args.conda_time_limit, args.conda_memory_limit)
    with (
        Harness(find_channels(args.conda_channels), limits) as harness,
        progress() as line,
        open(os.devnull, "w") as chatter,
        contextlib.redirect_stdout(chatter),
        contextlib.redirect_stderr(chatter),
    ):
        rows = survey(harness, entries, backends, line.show)

    table = Table(
        format_version=1,
        backends={name: describe_backend(backend) for name, backend in backends.items()},
        paths=list(map(portable, paths)),
        cases=sorted(rows, key=lambda row: list(AGREEMENTS).index(row.agreement)),
    )
    if args.no_timings:
        table = without_timings(table)
    if baseline:
        table.changes = changes_between(baseline, table)
    outputs.write(table, as_text(table), lambda: entries)
    return int(table.failed)
