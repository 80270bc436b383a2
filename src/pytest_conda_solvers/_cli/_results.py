"""What the commands that run cases on backends share: a result of each, and the table of all."""

import argparse
from collections.abc import Iterable, Mapping

from .._cases.paths import is_bundled
from .._cases.suite import Entry
from .._judging.harness import Harness
from .._judging.report import run_entry
from .._reports.rows import cell_of, portable, row_of
from .._reports.table import Cell, Table
from .._solving.registry import Registry
from ._choosing import Choice
from ._common import add_options, backend_options
from ._reporting import add_format_options


def add_table_options(parser: argparse.ArgumentParser, default: str = "the dataset") -> None:
    text = f"a suite, a folder, FILE::ID, a test ID or a bundled id (default: {default})"
    parser.add_argument("paths", metavar="PATH", nargs="*", help=text)
    text = "select by words of the file, name or id, as in pytest"
    parser.add_argument("-k", metavar="EXPRESSION", help=text)
    add_options(parser, "tag", "oracle", "channels")
    add_format_options(parser)


def cell_on(harness: Harness, entry: Entry, name: str) -> Cell:
    report = run_entry(harness, entry, harness.backend(name), harness.settings.known.get(name))
    symptom = str(report.symptom or "")
    return cell_of(report.status, report.reason, symptom, report.text, report.outcome)


def table_of(
    args: argparse.Namespace,
    registry: Registry,
    chosen: Choice,
    backends: dict[str, str],
    results: Iterable[Mapping[str, Cell]],
) -> Table:
    all_bundled = all(is_bundled(entry.path) for entry in chosen.entries)
    table = Table(
        format_version=1,
        backends=backends,
        oracle="best" if all_bundled else args.conda_oracle,
        options=_options(args, registry),
        paths=list(map(portable, chosen.paths)),
        deselected=chosen.deselected,
        cases=list(map(row_of, chosen.entries, results)),
    )
    # Among all that are installed, a backend may well have no case. One that was named may not.
    idle = [name for name in backends if table.counts(name).keys() == {"skip"}]
    table.unasked = idle if args.conda_solver or len(idle) == len(backends) else []
    return table


def _options(args: argparse.Namespace, registry: Registry) -> list[str]:
    """Return the options that bear on a result."""
    values = {
        "plugin": registry.plugins,
        "conda-channels": args.conda_channels,
        "conda-oracle": ["best"] if args.conda_oracle == "best" else [],
        "conda-time-limit": filter(None, [args.conda_time_limit]),
        "conda-memory-limit": filter(None, [args.conda_memory_limit]),
    }
    given = [f"--{name}={value}" for name, each in values.items() for value in each]
    return given + backend_options(registry)
