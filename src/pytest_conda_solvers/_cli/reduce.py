"""``conda-solver-tests reduce``: shrink a case while it keeps failing in the same way."""

import argparse
import dataclasses
import re
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from .._cases.paths import bundled_suite
from .._cases.suite import Entry, dump_suite, shown
from .._errors import CaseError, SolverTestsError
from .._files import check_writable, write_file
from .._judging.pool import Runner, WorkerPool
from .._shrink.edits import records_of
from .._shrink.goals import Goal
from .._shrink.reduction import choose_goal, shrink
from .._solving.backend import describe_backend
from .._solving.limited import limits_in_force
from .._solving.names import DEFAULT_BACKEND
from ..models import Limits, Provenance, TestSpec
from ._common import (
    BACKENDS,
    LIMITS,
    add_case_argument,
    add_options,
    find_case,
    progress,
    run_settings,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_argument(parser)
    out = "the new file (default: beside the old one)"
    parser.add_argument("--out", type=Path, metavar="FILE", help=out)
    two = f"the backend (default: {DEFAULT_BACKEND}); name two to keep their disagreement"
    add_options(
        parser, *LIMITS, "channels", "oracle", *BACKENDS, solver={"action": "append", "help": two}
    )


def run(args: argparse.Namespace) -> int:
    settings = run_settings(args)
    if len(args.conda_solver or ()) > min(2, len(settings.solvers)):
        raise SolverTestsError("give --solver once, or twice with two different backends.")
    entry = find_case(args.case, settings.registry)
    out = args.out or _beside(entry, named="::" in args.case)
    if out.exists():
        raise SolverTestsError(f"{out} exists. Remove it, or name another file with --out.")
    check_writable(out)
    limits = limits_in_force(settings.limits, entry.spec.limits)
    try:
        with WorkerPool(dataclasses.replace(settings, limits=limits)) as pool:
            return _reduce(entry, pool, out)
    except CaseError as error:
        raise SolverTestsError(entry.explain(error)) from None


def _beside(entry: Entry, named: bool) -> Path:
    """A case of the dataset goes to the working directory, and not into the installation."""
    bundled = entry.path.is_relative_to(bundled_suite())
    case = f"-{re.sub(r'[^A-Za-z0-9_.-]', '_', entry.spec.id)}" if named or bundled else ""
    return (Path() if bundled else entry.path.parent) / f"{entry.path.stem}{case}-reduced.yaml"


def _reduce(entry: Entry, pool: WorkerPool, out: Path) -> int:
    start, harness, settings = time.monotonic(), pool.harness, pool.harness.settings
    backends = ", ".join(describe_backend(harness.backend(name)) for name in settings.solvers)
    runners = [Runner(pool, name) for name in settings.solvers]
    goal = choose_goal(runners, entry.spec, harness.folders)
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
        write_file(out, dump_suite([_labelled(goal, entry.spec, backends, settings.limits)]))
    print(goal.explain())
    print(
        f"{shown(out)}: {_size(goal):,} of {before:,} records left, "
        f"{pool.calls} solves in {time.monotonic() - start:.1f} s"
    )
    return 0 if finished else 130


def _size(goal: Goal) -> int:
    return len(records_of(goal.case.input))


def _labelled(goal: Goal, original: TestSpec, backends: str, limits: Limits | None) -> TestSpec:
    """The marks for expected failures are left out: the new case is there to show the failure."""
    source = original.provenance or Provenance()
    observed = source.observed and goal.seen.answer == "either"  # or else the oracle has spoken
    return replace(
        goal.case,
        description=goal.explain(),
        provenance=replace(source, origin="reduce", backend=backends, observed=observed),
        limits=limits if goal.needs_limits else original.limits,
        solvers=None,
        xfail_solvers=None,
        xfail_reason=None,
    )
