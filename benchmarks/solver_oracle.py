"""Measure what the best-answer rules add to a run of the dataset, on each named backend.

Each case is solved under ``valid``, and its answer is then held to the rules of ``best``.
Their time is set against the CPU time of the solves, that of child processes included.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from io import StringIO

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._judging.harness import Harness, InexpressibleError
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._oracle.best import shortfalls
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._oracle.why import explain_conflict
from pytest_conda_solvers._solving.names import WELL_KNOWN
from pytest_conda_solvers._solving.outcome import Solved
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import Package, TestInput

MOST = 0.15


def added_share(name: str) -> float:
    backend, added, answers = Registry().get(name), 0.0, 0
    entries = [e for path in sorted(bundled_suite().glob("*.yaml")) for e in load_suite(path) or ()]
    # A case with limits may spend its time limit, which would hide the cost of the rules.
    specs = [e.spec for e in entries if not (e.spec.limits or e.spec.steps or e.skip_reason(name))]
    start = sum(os.times()[:4])
    with Harness(RunSettings()) as harness, redirect_stdout(StringIO()):
        for spec in specs:
            with suppress(InexpressibleError):
                result = harness.run(spec, backend)
                if isinstance(result.outcome, Solved) and not result.verdict.violations:
                    before = time.thread_time()
                    shortfalls(result.world, result.outcome.final_state, result.outcome.final_state)
                    added += time.thread_time() - before
                    answers += 1
    plain = sum(os.times()[:4]) - start - added
    print(f"  {name}: {added:.2f} s for {answers} answers, on {plain:.1f} s: {added / plain:.1%}")
    return added / plain


def chain(size: int) -> None:
    packages = [Package(name=f"p{n}", version="1", depends=f"p{n + 1}") for n in range(size)]
    packages.append(Package(name=f"p{size}", version="1", depends="p0 >=2"))
    assert explain_conflict(World(TestInput(packages=packages, specs_to_add="p0"), {}))


def versions(size: int) -> None:
    packages = [Package(name="lib", version=str(n)) for n in range(size)]
    packages += (Package(name="app", version=str(n), depends=f"lib >={n}") for n in range(size))
    assert find_state(World(TestInput(packages=packages, specs_to_add=["app", "lib <3"]), {}))


def growth(question: Callable[[int], None], size: int) -> float:
    seconds = []
    for each in (size // 10, size, 10 * size):  # the first only warms up
        start = time.process_time()
        question(each)
        seconds.append(time.process_time() - start)
    print(f"  {question.__name__}, from {size} to {10 * size}: {seconds[2] / seconds[1]:.1f} times")
    return seconds[2] / seconds[1]


if __name__ == "__main__":
    print("CPU time for ten times the input (target: at most 15 times)")
    steepest = max(growth(chain, 200), growth(versions, 400))
    print(f"CPU time that best adds to valid (target: at most {MOST:.0%})", flush=True)
    sys.exit(
        max([added_share(name) for name in sys.argv[1:] or WELL_KNOWN]) > MOST or steepest > 15
    )
