"""``conda-solver-tests fuzz``: look for faults of a backend in random small worlds."""

import argparse
import os
import random
import shlex
import time
from pathlib import Path

from .._cases.suite import dump_suite, shown
from .._errors import SolverTestsError
from .._files import write_file
from .._fuzz.campaign import Campaign
from .._fuzz.cases import case_of
from .._fuzz.groups import Group, Groups
from .._fuzz.listed import Listed
from .._judging.harness import Harness
from .._judging.known import Known, load_known
from .._judging.pool import Setup, open_pool
from .._options import add_backend_options, positive, registry_of
from .._solving.backend import describe_backend
from .._solving.capabilities import CAPABILITIES
from .._solving.names import DEFAULT_BACKEND
from .._solving.registry import load_plugins
from .._world.world import World
from ..models import TestSpec
from ._common import add_plugin_option, backend_options, progress
from ._script import script_of

DEFAULT_CASES = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--solver", "--conda-solver", help=f"the backend to test (default: {DEFAULT_BACKEND})")
    add("--seed", type=int, metavar="N", help="selects the worlds (default: a random one)")
    add(
        "--cases",
        type=positive(int),
        metavar="N",
        help=f"how many worlds to try (default: {DEFAULT_CASES}, or no limit with --seconds)",
    )
    add("--seconds", type=positive(float), help="start no new world after this much time")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        default=Path("fuzz-findings"),
        help="where to write a case for each group of findings (default: %(default)s)",
    )
    add(
        "--jobs",
        type=positive(int),
        metavar="N",
        help="worker processes (default: one per core, as far as half of the memory allows)",
    )
    add(
        "--conda-time-limit",
        metavar="SECONDS",
        type=positive(float),
        default=10,
        help="stop a solve that takes longer (default: %(default)s)",
    )
    add(
        "--conda-memory-limit",
        metavar="MIB",
        type=positive(int),
        default=1024,
        help="stop a worker that needs more memory (default: %(default)s)",
    )
    add(
        "--conda-oracle",
        choices=("valid", "best"),
        default="best",
        help="what an answer must be (default: %(default)s)",
    )
    add(
        "--without",
        metavar="CAPABILITY",
        nargs="+",
        action="extend",
        choices=CAPABILITIES,
        default=[],
        help="make no world that needs one of these capabilities, such as pins",
    )
    add(
        "--conda-expectations",
        metavar="FILE",
        type=Path,
        help="known failures: a finding that is like a case in FILE is only counted",
    )
    add_plugin_option(parser)
    add_backend_options(add)


def run(args: argparse.Namespace) -> int:
    seed = random.randrange(10**6) if args.seed is None else args.seed
    cases = args.cases or (None if args.seconds else DEFAULT_CASES)
    load_plugins(args.plugin)
    registry = registry_of(args)
    backend = registry.get(args.solver or registry.default())
    described = describe_backend(backend)
    listed = _listed(args.conda_expectations, backend.name)
    limits = (args.conda_time_limit, args.conda_memory_limit)
    setup = Setup(*limits, tuple(args.plugin), registry=registry, oracle=args.conda_oracle)
    written: dict[str, tuple[Path, TestSpec]] = {}
    start = time.monotonic()
    interrupted = False

    def save(group: Group) -> None:
        if not listed.place_of(group):
            case = case_of(group, backend.name, described, seed, setup.limits)
            written[group.cause] = args.out / f"{case.id}.yaml", case
            write_file(written[group.cause][0], dump_suite([case]))

    def tick() -> None:
        done = f"{campaign.cases}/{cases}" if cases else campaign.cases
        parts = [f"seed {seed}: {done} cases in {time.monotonic() - start:.0f} s"]
        line.show(", ".join(filter(None, [*parts, _tally(groups), campaign.activity])))

    args.out.mkdir(parents=True, exist_ok=True)
    groups = Groups(save)
    with open_pool(setup) as pool:
        campaign = Campaign(
            pool, backend.name, backend.capabilities - {*args.without}, seed, groups
        )
        try:
            with progress() as line:
                campaign.run(cases, args.seconds, args.jobs or safe_jobs(setup.memory_mib), tick)
        except KeyboardInterrupt:
            interrupted = True
    with Harness({}) as harness:
        for path, case in written.values():
            about = f"Found with {described}. {case.description}"
            script = script_of(harness, World(case.input, {}), backend, about)
            write_file(path.with_suffix(".sh"), script)
    files = {cause: path for cause, (path, _) in written.items()}
    _report(groups, files, listed, args.out)
    if campaign.left_out:
        print(f"Its plainest use fails, so no world had: {', '.join(campaign.left_out)}")
    if files:
        print(_how_to_replay(args, backend.name))
    print(
        f"{'Interrupted. ' * interrupted}{described}, seed {seed}: {campaign.cases} cases "
        f"({campaign.solved} solved, {campaign.steps} later steps), {pool.calls} solves in "
        f"{time.monotonic() - start:.1f} s, {_tally(groups)}"
    )
    return 130 if interrupted else int(bool(files))


def _listed(path: Path | None, backend: str) -> Listed:
    known = load_known(path, backend) if path else Known(Path())
    if complaints := known.complaints():
        raise SolverTestsError("\n".join(complaints))
    return Listed(known)


def safe_jobs(memory_mib: int) -> int:
    """Return how many workers may all run away at once, and leave half of the memory alone."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    total_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    return max(1, min(cores or 1, total_mib // 2 // memory_mib))


def _tally(groups: Groups) -> str:
    found = list(groups.by_cause.values())
    return f"findings: {sum(group.count for group in found)}, groups: {len(found)}"


def _report(groups: Groups, files: dict[str, Path], listed: Listed, out: Path) -> None:
    for cause, group in sorted(groups.by_cause.items()):
        if cause not in files:
            print(f"{cause} (findings: {group.count}) is known from {listed.place_of(group)}")
            continue
        example = group.examples[0]
        remarks = [f"findings: {group.count}", f"records: {len(example.finding.given.packages)}"]
        remarks += ["not fully shrunk"] * (not example.shrunk)
        remarks += ["does not fail on every try"] * example.flaky
        print(f"{shown(files[cause])} ({', '.join(remarks)})")
        print(f"  {example.finding.fault.summary}")
    if groups.hiccups:
        print(f"Solves that met a limit once but not again, and are no finding: {groups.hiccups}")
    if older := set(out.glob("*.yaml")) - set(files.values()):
        print(f"Files in {shown(out)} that are not from this run: {len(older)}")


def _how_to_replay(args: argparse.Namespace, solver: str) -> str:
    options = [f"--conda-solver={solver}", *backend_options(args), shown(args.out)]
    options += ["--conda-oracle=best"] * (args.conda_oracle == "best")
    when = ", once a conftest.py registers the plugin with conda" * bool(args.plugin)
    return (
        f"To replay{when}: {shlex.join(['pytest', '--no-bundled-solver-tests', *options])}\n"
        "The .sh file beside each case shows the fault with the plain program."
    )
