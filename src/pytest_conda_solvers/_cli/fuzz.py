"""``conda-solver-tests fuzz``: look for faults of a backend in random small worlds."""

import argparse
import os
import random
import shlex
import time
from pathlib import Path

import psutil

from .._cases.suite import dump_suite, shown
from .._files import write_file
from .._fuzz.campaign import Campaign
from .._fuzz.cases import case_of
from .._fuzz.groups import Group, Groups
from .._fuzz.listed import Listed
from .._judging.known import ExpectationsFile
from .._judging.pool import Runner, WorkerPool
from .._judging.settings import RunSettings
from .._options import positive
from .._solving.backend import describe_backend
from .._solving.capabilities import CAPABILITIES
from .._world.world import World
from ..models import TestSpec
from ._common import BACKENDS, add_options, backend_options, progress, run_settings
from ._script import script_of

DEFAULT_CASES = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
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
        "--without",
        metavar="CAPABILITY",
        nargs="+",
        action="extend",
        choices=CAPABILITIES,
        default=[],
        help="make no world that needs one of these capabilities, such as pins",
    )
    add_options(
        parser,
        *("solver", *BACKENDS),
        time_limit={"default": 10},
        memory_limit={"default": 1024},
        oracle={"default": "best"},
        expectations={"help": "known failures: a finding like a case in FILE is only counted"},
    )


def run(args: argparse.Namespace) -> int:
    seed = random.randrange(10**6) if args.seed is None else args.seed
    cases = args.cases or (None if args.seconds else DEFAULT_CASES)
    settings = run_settings(args)
    backend = settings.registry.get(settings.solvers[0])
    described = describe_backend(backend)
    listed = Listed(settings.known.get(backend.name) or ExpectationsFile(Path()))
    written: dict[str, tuple[Path, TestSpec]] = {}
    start = time.monotonic()
    interrupted = False

    def save(group: Group) -> None:
        if not listed.place_of(group):
            case = case_of(group, backend.name, described, seed, settings.limits)
            written[group.cause] = args.out / f"{case.id}.yaml", case
            write_file(written[group.cause][0], dump_suite([case]))

    def tick() -> None:
        done = f"{campaign.cases}/{cases}" if cases else campaign.cases
        parts = [f"seed {seed}: {done} cases in {time.monotonic() - start:.0f} s"]
        line.show(", ".join(filter(None, [*parts, _tally(groups), campaign.activity])))

    args.out.mkdir(parents=True, exist_ok=True)
    groups = Groups(save)
    with WorkerPool(settings, args.jobs or safe_jobs(args.conda_memory_limit)) as pool:
        able = backend.capabilities - {*args.without}
        campaign = Campaign(Runner(pool, backend.name), able, seed, groups)
        try:
            with progress() as line:
                campaign.run(cases, args.seconds, tick)
        except KeyboardInterrupt:
            interrupted = True
        for path, case in written.values():
            about = f"Found with {described}. {case.description}"
            script = script_of(pool.harness, World(case.input, {}), backend, about)
            write_file(path.with_suffix(".sh"), script)
    files = {cause: path for cause, (path, _) in written.items()}
    _report(groups, files, listed, args.out)
    if campaign.left_out:
        print(f"Its plainest use fails, so no world had: {', '.join(campaign.left_out)}")
    if files:
        print(_how_to_replay(args, settings))
    print(
        f"{'Interrupted. ' if interrupted else ''}{described}, seed {seed}: {campaign.cases} cases "
        f"({campaign.solved} solved, {campaign.steps} later steps), {pool.calls} solves in "
        f"{time.monotonic() - start:.1f} s, {_tally(groups)}"
    )
    return 130 if interrupted else int(bool(files))


def safe_jobs(memory_mib: int) -> int:
    """Return how many workers may all run away at once, and leave half of the memory alone."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    total_mib = psutil.virtual_memory().total // 2**20
    return max(1, min(cores or 1, total_mib // 2 // memory_mib))


def _tally(groups: Groups) -> str:
    found = list(groups.by_cause.values())
    return f"findings: {sum(group.count for group in found)}, groups: {len(found)}"


def _report(groups: Groups, files: dict[str, Path], listed: Listed, out: Path) -> None:
    for cause, group in sorted(groups.by_cause.items()):
        if cause not in files:
            print(f"{cause} (findings: {group.count}) is known from {listed.place_of(group)}")
            continue
        example = group.example
        remarks = [f"findings: {group.count}", f"records: {len(example.finding.given.packages)}"]
        remarks += [] if example.shrunk else ["not fully shrunk"]
        remarks += ["does not fail on every try"] if example.flaky else []
        print(f"{shown(files[cause])} ({', '.join(remarks)})")
        print(f"  {example.finding.fault.summary}")
    if groups.hiccups:
        print(f"Solves that met a limit once but not again, and are no finding: {groups.hiccups}")
    if older := set(out.glob("*.yaml")) - set(files.values()):
        print(f"Files in {shown(out)} that are not from this run: {len(older)}")


def _how_to_replay(args: argparse.Namespace, settings: RunSettings) -> str:
    options = [
        f"--conda-solver={settings.solvers[0]}",
        *backend_options(settings.registry),
        shown(args.out),
    ]
    options += ["--conda-oracle=best"] if args.conda_oracle == "best" else []
    when = ", once a conftest.py registers the plugin with conda" if args.plugin else ""
    return (
        f"To replay{when}: {shlex.join(['pytest', '--no-bundled-solver-tests', *options])}\n"
        "The .sh file beside each case shows the fault with the plain program."
    )
