"""``conda-solver-tests compare``: a table of cases by backends."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .._cases.paths import find_channels, is_bundled
from .._errors import SolverTestsError
from .._judging.known import Known, load_known
from .._options import (
    add_backend_options,
    add_channels_option,
    add_limit_options,
    add_oracle_option,
    add_tag_option,
    limits_of,
    positive,
    registry_of,
)
from .._reports.changes import changes_between
from .._reports.rows import portable
from .._reports.stored import load_table, without_timings
from .._reports.table import AGREEMENTS, Table
from .._reports.text import as_text
from .._solving.backend import describe_backend
from .._solving.registry import load_plugins
from ._choosing import choose
from ._common import (
    add_plugin_option,
    backend_options,
    progress,
)
from ._reporting import Outputs, add_format_options
from ._survey import Bench, Survey, rows_here, rows_in_workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a suite, a folder, FILE::ID, a test ID or a bundled id (default: the dataset)",
    )
    add(
        "--solver",
        "--conda-solver",
        metavar="NAME",
        action="append",
        help="a backend (repeatable; default: all)",
    )
    add("-k", metavar="EXPRESSION", help="select by words of the file, name or id, as in pytest")
    add_tag_option(add)
    add_format_options(parser)
    add("--no-timings", action="store_true", help="leave out what varies between runs")
    add(
        "--baseline", metavar="FILE", type=Path, help="fail only on what is worse than in this JSON"
    )
    add(
        "--conda-expectations",
        metavar="[NAME=]FILE",
        action="append",
        default=[],
        help="the known failures of the backend NAME, or of the only one (repeatable)",
    )
    add("--jobs", type=positive(int), metavar="N", default=1, help="worker processes (default: 1)")
    add_oracle_option(add)
    add_plugin_option(parser)
    add_backend_options(add)
    add_channels_option(add)
    add_limit_options(add)


def run(args: argparse.Namespace) -> int:
    load_plugins(args.plugin)
    registry = registry_of(args)
    solvers = list(dict.fromkeys(args.solver or registry.installed()))
    if not solvers:
        registry.require(registry.default())
    baseline = args.baseline and load_table(args.baseline)
    outputs = Outputs(args, args.baseline)
    chosen = choose(args.paths, args.conda_tag, args.k, registry)
    survey = Survey(
        solvers,
        registry,
        args.plugin,
        find_channels(args.conda_channels),
        limits_of(args.conda_time_limit, args.conda_memory_limit),
        args.conda_oracle,
        args.conda_in_process,
        _known(args.conda_expectations, solvers),
    )
    bench = Bench(survey)
    described = {name: describe_backend(backend) for name, backend in bench.backends.items()}

    with progress() as line:
        if args.jobs > 1 or args.no_timings:
            rows, notice = rows_in_workers(survey, chosen.entries, args.jobs, line.show)
        else:
            rows, notice = rows_here(bench, chosen.entries, line.show)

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
    table.unasked = idle if args.solver or idle == solvers else []
    if args.no_timings:
        table = without_timings(table)
    if baseline:
        table.changes = changes_between(baseline, table)
    outputs.write(table, as_text, lambda: chosen.entries, baseline)
    if notice:
        print(notice, file=sys.stderr)
    return int(table.failed)


def _known(options: Sequence[str], solvers: Sequence[str]) -> dict[str, Known]:
    known = {}
    for option in options:
        name, _, file = option.partition("=")
        if name not in solvers and len(solvers) == 1:
            name, file = solvers[0], option
        if name not in solvers or not file or name in known:
            raise SolverTestsError(
                f'--conda-expectations "{option}": give a backend one file, as NAME=FILE. '
                f"NAME is one of {', '.join(solvers)}."
            )
        known[name] = load_known(Path(file), name)
    if complaints := [line for each in known.values() for line in each.complaints()]:
        raise SolverTestsError("\n".join(complaints))
    return known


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
