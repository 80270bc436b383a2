"""``conda-solver-tests history``: run cases on the releases of a backend."""

import argparse

from .._errors import SolverTestsError
from .._reports.history import history_as_text, turns_of
from .._solving.releases import releases_of
from ._choosing import choose
from ._common import LIMITS, add_jobs_option, add_options, run_settings
from ._releases import ReleaseResults
from ._reporting import Outputs
from ._results import add_table_options, table_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_options(parser, *LIMITS, solver={"required": True, "help": "whose releases to run"})
    add("--since", metavar="VERSION", help="the first release (default: the oldest that fits)")
    add("--until", metavar="VERSION", help="the last release (default: the newest)")
    add_jobs_option(parser)
    add_table_options(parser)


def run(args: argparse.Namespace) -> int:
    settings, outputs = run_settings(args), Outputs(args)
    chosen = choose(args.paths, args.conda_tag, args.k, settings.registry)
    releases = releases_of(args.conda_solver, args.since, args.until)
    if len(releases) < 2:
        raise SolverTestsError("a history needs two releases. Widen --since and --until.")
    results = ReleaseResults(settings, chosen.entries, args.jobs)
    rows = zip(*map(results.on, releases), strict=True)
    described = {name: name.replace("@", " ") for name in releases}
    table = table_of(
        args,
        settings.registry,
        chosen,
        described,
        (dict(zip(releases, r, strict=True)) for r in rows),
    )
    table.sort_by_agreement()
    table.turns = turns_of(table)
    outputs.write(table, history_as_text, lambda: chosen.entries)
    return int(table.failed)
