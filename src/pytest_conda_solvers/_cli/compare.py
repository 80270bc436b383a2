"""``conda-solver-tests compare``: a table of cases by backends."""

import argparse
import contextlib
import os
import sys
from pathlib import Path

from .._cases.paths import bundled_suite, find_channels
from .._errors import SolverTestsError
from .._judging.harness import Harness
from .._options import add_channels_option, add_limit_options, limits_of
from .._reports import render
from .._reports.baseline import load_baseline, not_compared, regressions
from .._reports.table import UNEXPECTED, Table, build_table
from .._solving.registry import get_backend, load_plugins, registered_backends
from ._common import add_plugin_option, entries_of, progress, suite_files, write_file

_FORMATS = {"json": render.as_json, "markdown": render.as_markdown, "html": render.as_html}
_STDOUT = Path("-")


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
    for name in _FORMATS:
        add(f"--{name}", metavar="FILE", type=Path, help=f"write {name} to FILE, or - for stdout")
    add(
        "--baseline", metavar="FILE", type=Path, help="fail only on what is worse than in this JSON"
    )
    add_plugin_option(parser)
    add_channels_option(add)
    add_limit_options(add)


def run(args: argparse.Namespace) -> int:
    load_plugins(args.plugin)
    backends = {name: get_backend(name) for name in args.solver or registered_backends()}
    targets = {name: path for name in _FORMATS if (path := getattr(args, name))}
    if len(set(targets.values())) < len(targets):
        raise SolverTestsError("two formats would go to one place. Give each a file of its own.")
    baseline = args.baseline and load_baseline(args.baseline)
    files = suite_files(args.paths or [bundled_suite()])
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
        table = build_table(harness, entries, backends, line.show)

    for name, path in targets.items():
        if path == _STDOUT:
            print(_FORMATS[name](table), end="")
        else:
            write_file(path, _FORMATS[name](table))
    with contextlib.redirect_stdout(sys.stderr if _STDOUT in targets.values() else sys.stdout):
        print(render.as_text(table), end="")
        if baseline:
            return _against(baseline, table)
    return int(any(table.counts(name)[status] for name in backends for status in UNEXPECTED))


def _against(baseline: Table, table: Table) -> int:
    worse = regressions(baseline, table)
    if left_out := not_compared(baseline, table):
        print(f"\nIn the baseline, but not in this run: {', '.join(left_out)}")
    print(f"\nRegressions against the baseline: {len(worse)}", *worse, sep="\n  ")
    return int(bool(worse))
