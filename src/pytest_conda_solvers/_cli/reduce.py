"""``conda-solver-tests reduce``: shrink a case while it keeps failing in the same way."""

import argparse
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from .._cases.paths import bundled_suite, find_channels
from .._cases.suite import Entry, dump_suite, shown
from .._errors import CaseError, SolverTestsError
from .._files import check_writable, write_file
from .._judging.pool import Pool, Runner, Setup, open_pool
from .._options import (
    add_backend_options,
    add_channels_option,
    add_oracle_option,
    positive,
    registry_of,
)
from .._shrink.edits import records_of
from .._shrink.goals import Goal
from .._shrink.reduction import choose_goal, shrink
from .._solving.limited import DEFAULT_MEMORY_MIB, DEFAULT_SECONDS
from .._solving.names import DEFAULT_BACKEND
from .._solving.registry import load_plugins
from .._world.channels import FolderChannel
from ..models import Limits, Provenance, TestSpec
from ._common import add_plugin_option, find_case, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", help="a test ID, FILE::ID, a file of one case, or a bundled id")
    add(
        "--solver",
        "--conda-solver",
        metavar="NAME",
        action="append",
        help=f"the backend (default: {DEFAULT_BACKEND}); name two to keep their disagreement",
    )
    add("--out", type=Path, metavar="FILE", help="the new file (default: beside the old one)")
    add(
        "--conda-time-limit",
        metavar="SECONDS",
        type=positive(float),
        help=f"stop a solve that takes longer (default: the case's, or {DEFAULT_SECONDS:g})",
    )
    add(
        "--conda-memory-limit",
        metavar="MIB",
        type=positive(int),
        help=f"stop a solve that needs more memory (default: the case's, or {DEFAULT_MEMORY_MIB})",
    )
    add_channels_option(add)
    add_oracle_option(add)
    add_backend_options(add)
    add_plugin_option(parser)


def run(args: argparse.Namespace) -> int:
    registry = registry_of(args)
    solvers = args.solver or [registry.default()]
    if len(solvers) > 2 or len(set(solvers)) < len(solvers):
        raise SolverTestsError("give --solver once, or twice with two different backends.")
    load_plugins(args.plugin)
    entry = find_case(args.case, registry)
    out = args.out or _beside(entry, named="::" in args.case)
    if out.exists():
        raise SolverTestsError(f"{out} exists. Remove it, or name another file with --out.")
    check_writable(out)
    own = entry.spec.limits or Limits()
    setup = Setup(
        args.conda_time_limit or own.seconds or DEFAULT_SECONDS,
        args.conda_memory_limit or own.memory_mib or DEFAULT_MEMORY_MIB,
        tuple(args.plugin),
        tuple(find_channels(args.conda_channels).items()),
        registry,
        args.conda_oracle,
    )
    try:
        with open_pool(setup) as pool, ExitStack() as stack:
            runners = [stack.enter_context(pool.runner(solver)) for solver in solvers]
            return _reduce(entry, pool, runners, out)
    except CaseError as error:
        raise SolverTestsError(entry.explain(error)) from None


def _beside(entry: Entry, named: bool) -> Path:
    """A case of the dataset goes to the working directory, and not into the installation."""
    bundled = entry.path.is_relative_to(bundled_suite())
    case = f"-{re.sub(r'[^A-Za-z0-9_.-]', '_', entry.spec.id)}" if named or bundled else ""
    return (Path() if bundled else entry.path.parent) / f"{entry.path.stem}{case}-reduced.yaml"


def _reduce(entry: Entry, pool: Pool, runners: list[Runner], out: Path) -> int:
    start = time.monotonic()
    folders = {name: FolderChannel(name, folder) for name, folder in pool.setup.folders}
    backends = ", ".join(runner.describe() for runner in runners)
    goal = choose_goal(runners, entry.spec, folders)
    before, finished = _size(goal), False
    print(f"To keep: {goal.explain()}", file=sys.stderr)

    def tick() -> None:
        seconds = time.monotonic() - start
        line.show(f"{_size(goal):,} of {before:,} records, {pool.calls} solves in {seconds:.0f} s")

    try:
        with progress() as line:
            shrink(goal, tick)
        finished = True
    except KeyboardInterrupt:
        print("Interrupted. Writing the smallest case so far.")
    finally:
        write_file(out, dump_suite([_labelled(goal, entry.spec, backends, pool.setup)]))
    print(goal.explain())
    print(
        f"{shown(out)}: {_size(goal):,} of {before:,} records left, "
        f"{pool.calls} solves in {time.monotonic() - start:.1f} s"
    )
    return 0 if finished else 130


def _size(goal: Goal) -> int:
    return len(records_of(goal.case.input))


def _labelled(goal: Goal, original: TestSpec, backends: str, setup: Setup) -> TestSpec:
    """The marks for expected failures are left out: the new case is there to show the failure."""
    source = original.provenance or Provenance()
    observed = source.observed and goal.seen.answer == "either"  # or else the oracle has spoken
    return replace(
        goal.case,
        description=goal.explain(),
        provenance=replace(source, origin="reduce", backend=backends, observed=observed),
        limits=setup.limits if goal.needs_limits else original.limits,
        solvers=None,
        xfail_solvers=None,
        xfail_reason=None,
    )
