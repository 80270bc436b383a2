"""``conda-solver-tests fuzz``: look for faults of a backend in random small worlds."""

import argparse
import os
import random
import shlex
import time
from pathlib import Path

from .._cases.suite import dump_suite, shown
from .._options import positive
from .._search.campaign import Campaign
from .._search.cases import case_of
from .._search.groups import Group, Groups
from .._search.pool import Setup, open_pool
from .._solving.registry import DEFAULT_BACKEND
from ._common import add_plugin_option, progress, write_file

DEFAULT_CASES = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--solver", default=DEFAULT_BACKEND, help="the backend to test (default: %(default)s)")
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
    add_plugin_option(parser)


def run(args: argparse.Namespace) -> int:
    seed = random.randrange(10**6) if args.seed is None else args.seed
    cases = args.cases or (None if args.seconds else DEFAULT_CASES)
    setup = Setup(args.conda_time_limit, args.conda_memory_limit, tuple(args.plugin))
    files: dict[str, Path] = {}
    start = time.monotonic()
    interrupted = False

    def save(group: Group) -> None:
        case = case_of(group, args.solver, campaign.backend, seed, setup.limits)
        files[group.cause] = args.out / f"{case.id}.yaml"
        write_file(files[group.cause], dump_suite([case]))

    def tick() -> None:
        done = f"{campaign.cases}/{cases}" if cases else campaign.cases
        parts = [f"seed {seed}: {done} cases in {time.monotonic() - start:.0f} s"]
        line.show(", ".join(filter(None, [*parts, _tally(groups), campaign.activity])))

    args.out.mkdir(parents=True, exist_ok=True)
    groups = Groups(save)
    with open_pool(setup) as pool:
        campaign = Campaign(pool, args.solver, seed, groups)
        try:
            with progress() as line:
                campaign.run(cases, args.seconds, args.jobs or safe_jobs(setup.memory_mib), tick)
        except KeyboardInterrupt:
            interrupted = True
    _report(groups, files, args)
    print(
        f"{'Interrupted. ' * interrupted}{campaign.backend}, seed {seed}: {campaign.cases} cases "
        f"({campaign.solved} solved), {pool.calls} solves in {time.monotonic() - start:.1f} s, "
        f"{_tally(groups)}"
    )
    return 130 if interrupted else int(bool(groups.by_cause))


def safe_jobs(memory_mib: int) -> int:
    """Return how many workers may all run away at once, and leave half of the memory alone."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    total_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    return max(1, min(cores or 1, total_mib // 2 // memory_mib))


def _tally(groups: Groups) -> str:
    found = list(groups.by_cause.values())
    return f"findings: {sum(group.count for group in found)}, groups: {len(found)}"


def _report(groups: Groups, files: dict[str, Path], args: argparse.Namespace) -> None:
    for cause, group in sorted(groups.by_cause.items()):
        example = group.examples[0]
        remarks = [f"findings: {group.count}", f"records: {len(example.finding.given.packages)}"]
        remarks += ["not fully shrunk"] * (not example.shrunk)
        remarks += ["does not fail on every try"] * example.flaky
        print(f"{shown(files[cause])} ({', '.join(remarks)})")
        print(f"  {example.finding.fault.summary}")
    if groups.hiccups:
        print(f"Solves that met a limit once but not again, and are no finding: {groups.hiccups}")
    if older := set(args.out.glob("*.yaml")) - set(files.values()):
        print(f"Files in {shown(args.out)} that are not from this run: {len(older)}")
    if files:
        options = ["--no-bundled-solver-tests", f"--conda-solver={args.solver}"]
        when = ", once a conftest.py registers the plugin with conda" * bool(args.plugin)
        print(f"To replay{when}: {shlex.join(['pytest', *options, shown(args.out)])}")
