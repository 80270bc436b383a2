"""``conda-solver-tests check``: find the mistakes in suites without running a backend."""

import argparse
from pathlib import Path

from .._cases.clauses import load_clauses
from .._cases.paths import bundled_suite
from .._cases.suite import Entry
from .._errors import CaseError, SolverTestsError, SuiteError
from .._judging.possible import check_possible
from .._judging.typos import typos
from .._reports.coverage import coverage_lines, unknown_citations
from .._world.channels import folder_channels
from ._common import add_options, entries_of, run_settings, suite_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="*",
        help="files or folders (default: the dataset)",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="fail on a warning too, such as a name that exists nowhere in its case",
    )
    parser.add_argument(
        "--coverage",
        action="store_true",
        help="list the clauses of conda's standards, each with the cases that cite it",
    )
    add_options(parser, "plugin", "channels")


def run(args: argparse.Namespace) -> int:
    channels = folder_channels(run_settings(args).channels)
    cases: list[Entry] = []
    unchecked = problems = warnings = 0
    for path, named in suite_files(args.paths or [bundled_suite()]):
        try:
            entries = entries_of(path, named)
        except SuiteError as error:
            print(error)
            problems += len(str(error).splitlines())
            continue
        for entry in entries:
            cases.append(entry)
            unchecked += bool(entry.spec.skip_oracle)
            try:
                for warning in typos(entry.spec, channels):
                    print(entry.warn(warning))
                    warnings += 1
                check_possible(entry.spec, channels)
            except CaseError as error:
                print(entry.explain(error))
                problems += 1
    if not cases and not problems:
        raise SolverTestsError("no solver case was found. Name a suite, or a folder of suites.")
    if args.coverage:
        clauses = load_clauses()
        unknown = list(unknown_citations(clauses, cases))
        print(*coverage_lines(clauses, cases), *unknown, sep="\n")
        problems += len(unknown)
    opted_out = f" ({unchecked} with skip_oracle)" if unchecked else ""
    warned = f", warnings: {warnings}" if warnings else ""
    print(f"cases checked: {len(cases)}{opted_out}, problems: {problems}{warned}")
    return 1 if problems or (warnings and args.strict) else 0
