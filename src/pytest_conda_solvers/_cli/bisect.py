"""``conda-solver-tests bisect``: find the release in which the outcome of a case changed."""

import argparse
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from .._errors import AdapterError, SolverTestsError
from .._judging.harness import Harness
from .._reports.history import VERBS, kind_of_turn, outcome_of
from .._reports.table import VALID, Cell
from .._solving.releases import release_named, releases_of
from .._specs import Version, version_of
from . import print_error
from ._common import BACKENDS, LIMITS, add_case_argument, add_options, find_case, run_settings
from ._releases import ReleaseResults
from ._results import cell_on

_GIT_SKIP, _GIT_ABORT = 125, 128


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_case_argument(parser)
    add("--good", metavar="VERSION", help="a release that passes, older or newer than the bad one")
    add("--bad", metavar="VERSION", help="a release that fails (default: either end of them all)")
    add(
        "--exit-code",
        action="store_true",
        help="for git bisect run: ask one build, and exit with 0, 1, or 125 if it cannot be asked",
    )
    add_options(parser, "solver", *BACKENDS, "oracle", "channels", *LIMITS)


def run(args: argparse.Namespace) -> int:
    if args.exit_code:
        try:
            return _for_git(args)
        except (SolverTestsError, OSError) as error:
            # git takes our usual 2 for a bad commit.
            print_error(error)
            return _GIT_ABORT
    settings = run_settings(args)
    kind, entry = settings.solvers[0], find_case(args.case, settings.registry)
    results = ReleaseResults(settings, [entry])

    @cache
    def result(release: str) -> Cell:
        (cell,) = results.on(release)
        if cell.outcome == "error":
            raise SolverTestsError(cell.detail)
        print(
            f"{release}: {outcome_of(cell)} {cell.reason if cell.outcome == 'skip' else ''}".strip()
        )
        return cell

    releases = _between(kind, args.good, args.bad, result)
    old, new = result(releases[0]), result(releases[-1])
    if not (turn := kind_of_turn(old, new)):
        print(
            f"{entry.spec.id} is the same on {releases[0]} and {releases[-1]}. Name other ends "
            'with --good and --bad, or run "history" to see whether it changed in between.'
        )
        return 1
    unasked = []
    while len(releases) > 2:
        middle = len(releases) // 2
        if (cell := result(releases[middle])).outcome == "skip":
            unasked.append(releases.pop(middle))
        elif kind_of_turn(old, cell) == turn:
            releases = releases[: middle + 1]
        else:
            releases = releases[middle:]
    before, first = releases
    print(f"{first} {VERBS[turn]} {entry.spec.id}. The release before it is {before}.")
    if doubtful := [r for r in unasked if _age(before) < _age(r) < _age(first)]:
        print(f"It may have been {' or '.join(sorted(doubtful, key=_age))}, which cannot be asked.")
    return 0


def _age(release: str) -> Version:
    return version_of(release.partition("@")[2])


def _between(
    kind: str, good: str | None, bad: str | None, result: Callable[[str], Cell]
) -> list[str]:
    """Return the releases from one end to the other. Both ends can be asked."""
    named = []
    for flag, version in {"--good": good, "--bad": bad}.items():
        if version:
            named.append(release := f"{kind}@{release_named(kind, version)}")
            cell = result(release)
            if cell.outcome == "skip" or (cell.outcome in VALID) != (flag == "--good"):
                raise SolverTestsError(f"{release} gives {outcome_of(cell)}. Name another {flag}.")
    releases = sorted({*releases_of(kind), *named}, key=_age)
    if len(named) == 2:
        first, last = sorted(map(releases.index, named))
        return releases[first : last + 1]
    if result(releases[-1]).outcome == "skip":
        raise SolverTestsError(f"{releases[-1]} cannot be asked this case. Name --good and --bad.")
    if named:
        at = releases.index(named[0])
        if kind_of_turn(result(named[0]), result(releases[-1])) in ("fix", "regression"):
            return releases[at:]
        releases = releases[: at + 1]
    if result(releases[0]).outcome != "skip":
        return releases
    # Releases gain capabilities, so those that cannot be asked come first.
    return releases[bisect_left(releases, True, key=lambda r: result(r).outcome != "skip") :]


def _for_git(args: argparse.Namespace) -> int:
    settings = run_settings(args)
    name, entry = settings.solvers[0], find_case(args.case, settings.registry)
    if name not in settings.registry.named:
        raise SolverTestsError("--exit-code asks a build. Name it with --conda-solver-build.")
    with Harness(settings) as harness:
        try:
            cell = cell_on(harness, entry.without_known_faults(), name)
        except AdapterError as error:
            cell = Cell(outcome="skip", detail=str(error))
    if cell.outcome == "error":
        raise SolverTestsError(cell.detail)
    print(f"{name}: {outcome_of(cell)}\n{cell.detail}".strip())
    return _GIT_SKIP if cell.outcome == "skip" else int(cell.outcome not in VALID)
