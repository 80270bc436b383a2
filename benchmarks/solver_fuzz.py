"""Measure the fuzzer: its throughput, or with --campaigns its findings and its memory.

The bare loop serves each world, writes its prefix and solves it, all in one process. It is given
the worlds ready-made, and has no oracle, second solves, shrinking or workers.
"""

import json
import pickle
import resource
import signal
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Command, Cost, run

CASES = 2000
MANY_CASES = 20_000
SEEDS = (1, 2, 3, 4, 5)


def bare_loop(solver: str) -> None:
    from pytest_conda_solvers._judging.harness import Harness
    from pytest_conda_solvers._solving.registry import get_backend
    from pytest_conda_solvers._world.world import World

    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    signal.alarm(1800)
    backend = get_backend(solver)
    with Harness({}) as harness:
        for given in pickle.loads(Path("worlds.pickle").read_bytes()):
            with harness.staged(World(given, {}), backend) as stage:
                backend.solve(stage)
    print("finished")


def fuzz(solver: str, seed: str, cases: str) -> None:
    """Run the command, and note the peak memory of this process and of its largest worker."""
    from pytest_conda_solvers._cli import main

    out = f"{solver}-{seed}-{cases}"
    main(["fuzz", "--jobs=1", "--solver", solver, "--seed", seed, "--cases", cases, "--out", out])
    peaks = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    Path(f"{out}.json").write_text(json.dumps([usage.ru_maxrss / 1024 for usage in peaks]))


def run_fuzz(folder: Path, solver: str, seed: int, cases: int = CASES) -> Cost:
    args = [sys.executable, __file__, "fuzz", solver, str(seed), str(cases)]
    return run(Command(args, folder, expect=f"seed {seed}: {cases} cases ("))


def throughput(folder: Path) -> None:
    from pytest_conda_solvers._search.generate import generate

    worlds = [generate(SEEDS[0], index) for index in range(CASES)]
    (folder / "worlds.pickle").write_bytes(pickle.dumps(worlds))
    for solver in ("classic", "libmamba"):
        bare = Command([sys.executable, __file__, "bare", solver], folder, expect="finished")
        with ThreadPoolExecutor(2) as both:  # side by side, so that both meet the same load
            futures = both.submit(run, bare), both.submit(run_fuzz, folder, solver, SEEDS[0])
        loop, fuzzer = (future.result() for future in futures)
        print(f"{solver}, {CASES} worlds\n  bare loop: {loop}\n  fuzz: {fuzzer}")
        print(f"  cases per CPU second: {CASES / fuzzer.cpu:.1f}")
        print(f"  throughput: {loop.cpu / fuzzer.cpu:.0%} (target: at least 70%)", flush=True)


def campaigns(folder: Path) -> None:
    from pytest_conda_solvers._cases.suite import load_suite

    sizes = []
    runs = [(solver, seed) for solver in ("classic", "libmamba", "rattler") for seed in SEEDS]
    with ThreadPoolExecutor(2) as threads:
        long = threads.submit(run_fuzz, folder, "libmamba", SEEDS[0], MANY_CASES)
        costs = threads.map(lambda each: run_fuzz(folder, *each), runs)
        for (solver, seed), cost in zip(runs, costs, strict=True):
            files = sorted((folder / f"{solver}-{seed}-{CASES}").iterdir())
            cases = [entry.spec for file in files for entry in load_suite(file) or ()]
            sizes += [len(case.input.packages) for case in cases]
            print(f"{solver}, seed {seed}: {len(cases)} groups, {cost}")
            print(*(f"  {case.name}" for case in cases), sep="\n", flush=True)
        long.result()
    print(
        f"records per case: median {statistics.median(sizes):g}, most {max(sizes)} "
        "(target: typically at most 6)"
    )
    for cases in (CASES, MANY_CASES):
        parent, worker = json.loads((folder / f"libmamba-{SEEDS[0]}-{cases}.json").read_text())
        print(f"peak at {cases} cases: {parent:.0f} MiB, worker {worker:.0f} MiB (target: flat)")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["bare", solver]:
            bare_loop(solver)
        case ["fuzz", *args]:
            fuzz(*args)
        case ["--campaigns", folder]:
            Path(folder).mkdir(parents=True)
            campaigns(Path(folder))
        case ["--campaigns"]:
            with tempfile.TemporaryDirectory() as scratch:
                campaigns(Path(scratch))
        case []:
            with tempfile.TemporaryDirectory() as scratch:
                throughput(Path(scratch))
        case _:
            sys.exit("usage: solver_fuzz.py [--campaigns [NEW_FOLDER]]")
