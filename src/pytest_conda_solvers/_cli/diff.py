"""``conda-solver-tests diff``: what changed between two stored comparisons."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from .._cases.suite import Entry, load_suite
from .._errors import SuiteError
from .._reports.changes import changes_between, counted
from .._reports.rows import digest_of, path_of
from .._reports.stored import load_table
from .._reports.table import Table
from .._reports.text import changes_as_text
from ._common import add_options
from ._reporting import Outputs, add_format_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD.json", type=Path, help="the baseline")
    parser.add_argument("new", metavar="NEW.json", type=Path, help="the later comparison")
    add_format_options(parser)
    add_options(parser, "channels")


def run(args: argparse.Namespace) -> int:
    old, new = load_table(args.old), load_table(args.new)
    outputs = Outputs(args, args.old)
    new.changes, new.turns = changes_between(old, new), None
    outputs.write(new, changes_as_text, lambda: _entries(new), old)
    return int(new.failed)


def _entries(table: Table) -> list[Entry]:
    """Return the cases that are on disk as they were run, for the page to show."""
    digests = {row.key: row.digest for row in table.cases}
    entries = [
        entry
        for file in dict.fromkeys(row.file for row in table.cases)
        for entry in _read(path_of(file))
        if digests.get((file, entry.spec.id)) == digest_of(entry.spec)
    ]
    if lost := len(digests) - len(entries):
        print(
            f"The page lacks the YAML and graph of {counted(lost, 'case')}, which cannot be found "
            "as they were run. Run diff in the folder and at the commit where compare ran.",
            file=sys.stderr,
        )
    return entries


def _read(path: Path) -> Iterator[Entry]:
    try:
        yield from load_suite(path) or () if path.is_file() else ()
    except SuiteError as error:
        print(error, file=sys.stderr)
