"""Measure the fuzzer: its throughput, or with --campaigns its findings and its memory.

The bare loop serves each world, writes its prefix and solves it, all in one process. It is given
the worlds ready-made, and has no oracle, second solves, shrinking or workers. A solve that runs
away ends its process, as it ends a worker of the fuzzer, and another goes on with the next world.
"""

import argparse
import contextlib
import json
import pickle
import re
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Command, Cost, run

from pytest_conda_solvers._solving.names import WELL_KNOWN
from pytest_conda_solvers._solving.registry import Registry

CASES = 2000
SEEDS = (1, 2, 3, 4, 5)


def bare_loop(solver: str, start: str) -> None:
    from pytest_conda_solvers._judging.harness import Harness
    from pytest_conda_solvers._judging.settings import RunSettings
    from pytest_conda_solvers._world.world import World

    backend = Registry().get(solver)
    backend.prepare()
    worlds = pickle.loads(Path("worlds.pickle").read_bytes())
    with Harness(RunSettings()) as harness:
        harness.server.get_base_url()
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        for index in range(int(start), len(worlds)):
            print(f"world {index}", flush=True)
            signal.alarm(10)
            with harness.staged(World(worlds[index], {}), backend) as stage:
                backend.solve(stage)
        signal.alarm(0)


def bare_loops(solver: str) -> None:
    start = 0
    while True:
        args = [sys.executable, __file__, "loop", solver, str(start)]
        done = subprocess.run(args, capture_output=True, text=True)
        if not done.returncode:
            return print("finished")
        if done.returncode > 0 and "MemoryError" not in done.stderr:
            sys.exit(done.stderr)
        start = int(re.findall(r"^world (\d+)$", done.stdout, re.MULTILINE)[-1]) + 1


def fuzz(solver: str, seed: str, cases: str) -> None:
    """Run the command, and note the peak memory of this process and of its largest worker."""
    from pytest_conda_solvers._cli import main

    out = f"{solver}-{seed}-{cases}"
    args = ["--jobs=1", "--solver", solver, "--seed", seed, "--cases", cases, "--out", out]
    with open(f"{out}.log", "w") as log, contextlib.redirect_stdout(log):
        main(["fuzz", *args])
    print(Path(f"{out}.log").read_text())
    peaks = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    Path(f"{out}.json").write_text(json.dumps([usage.ru_maxrss / 1024 for usage in peaks]))


def run_fuzz(folder: Path, solver: str, seed: int, cases: int) -> Cost:
    args = [sys.executable, __file__, "fuzz", solver, str(seed), str(cases)]
    return run(Command(args, folder, expect=f"seed {seed}: {cases} cases ("))


def worlds_of(folder: Path, solver: str, cases: int) -> list[object]:
    """Return the fuzzer's worlds. In a later step, the oracle's answer stands for the backend's."""
    from pytest_conda_solvers._fuzz.generate import Story
    from pytest_conda_solvers._oracle.sat import find_state

    log = (folder / f"{solver}-{SEEDS[0]}-1.log").read_text()
    left_out = "".join(re.findall("no world had: (.*)", log)).split(", ")
    able = Registry().get(solver).capabilities - set(left_out)
    worlds = []
    for index in range(cases):
        story = Story(SEEDS[0], index, able)
        world = story.world
        while world:
            worlds.append(world.input)
            state = find_state(world)
            world = story.next_world(state and [record.dist for record in state])
    return worlds


def throughput(folder: Path, solvers: list[str], cases: int) -> None:
    for solver in solvers:
        run_fuzz(folder, solver, SEEDS[0], 1)  # shows which standards the worlds will leave out
        worlds = worlds_of(folder, solver, cases)
        (folder / "worlds.pickle").write_bytes(pickle.dumps(worlds))
        bare = Command([sys.executable, __file__, "bare", solver], folder, expect="finished")
        with ThreadPoolExecutor(2) as both:  # side by side, so that both meet the same load
            futures = both.submit(run, bare), both.submit(run_fuzz, folder, solver, SEEDS[0], cases)
        loop, fuzzer = (future.result() for future in futures)
        print(f"{solver}, {cases} worlds\n  bare loop: {loop}\n  fuzz: {fuzzer}")
        print(f"  cases per CPU second: {cases / fuzzer.cpu:.1f}")
        share = loop.cpu / fuzzer.cpu
        print(f"  throughput: {share:.0%} (target: at least 70%)")
        log = (folder / f"{solver}-{SEEDS[0]}-{cases}.log").read_text()
        solves = int(re.findall(r"(\d+) solves in", log)[-1])
        print(
            f"  by solves, {solves} against {len(worlds)}: {share * solves / len(worlds):.0%}",
            flush=True,
        )


def campaigns(folder: Path, solvers: list[str], cases: int) -> None:
    from pytest_conda_solvers._cases.suite import load_suite

    sizes = []
    runs = [(solver, seed, cases) for solver in solvers for seed in SEEDS]
    with ThreadPoolExecutor(2) as threads:
        long = threads.submit(run_fuzz, folder, solvers[0], SEEDS[0], 10 * cases)
        costs = threads.map(lambda each: run_fuzz(folder, *each), runs)
        for (solver, seed, _), cost in zip(runs, costs, strict=True):
            files = sorted((folder / f"{solver}-{seed}-{cases}").glob("*.yaml"))
            found = [entry.spec for file in files for entry in load_suite(file) or ()]
            sizes += [len(case.input.packages) for case in found]
            print(f"{solver}, seed {seed}: {len(found)} groups, {cost}")
            print(*(f"  {case.name}" for case in found), sep="\n", flush=True)
        long.result()
    print(
        f"records per case: median {statistics.median(sizes):g}, most {max(sizes)} "
        "(target: typically at most 6)"
    )
    for count in (cases, 10 * cases):
        parent, worker = json.loads((folder / f"{solvers[0]}-{SEEDS[0]}-{count}.json").read_text())
        print(f"peak at {count} cases: {parent:.0f} MiB, worker {worker:.0f} MiB (target: flat)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", action="store_true")
    parser.add_argument("folder", type=Path, nargs="?", help="a new folder to keep the findings in")
    parser.add_argument("--solver", action="append", help="repeatable (default: all seven)")
    parser.add_argument("--cases", type=int, default=CASES)
    args = parser.parse_args()
    if args.folder:
        args.folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        measure = campaigns if args.campaigns else throughput
        measure(args.folder or Path(scratch), args.solver or list(WELL_KNOWN), args.cases)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["bare", solver]:
            bare_loops(solver)
        case ["loop", *args]:
            bare_loop(*args)
        case ["fuzz", *args]:
            fuzz(*args)
        case _:
            main()
