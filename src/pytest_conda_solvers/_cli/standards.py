"""``conda-solver-tests standards``: how far each backend of a stored comparison meets each CEP."""

import argparse
from pathlib import Path

from .._errors import SolverTestsError
from .._reports.coverage import standards_table
from .._reports.scores import CORE
from .._reports.stored import load_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULTS.json", type=Path, help="from compare --json")


def run(args: argparse.Namespace) -> int:
    table = load_table(args.results)
    table.cases = [row for row in table.cases if CORE in row.tags and row.cites]
    if not table.cases:
        raise SolverTestsError(
            f"{args.results} has no case that is tagged {CORE} and cites a standard. "
            "Run compare on the dataset, and pass its JSON."
        )
    print(*standards_table(table), sep="\n")
    return 0
