"""Workers that each hold a harness, and solve and judge one case at a time.

A harness changes conda's process-wide context, so the whole path from a case to its verdict
runs in the worker, under its limits.
"""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .._errors import SolverTestsError
from .._solving.backend import Backend, describe_backend
from .._solving.outcome import Died, Outcome
from .._solving.processes import Worker, WorkerDiedError
from .._solving.registry import Registry, load_plugins
from ..models import Limits, OracleMode, TestSpec
from .crew import HASH_SEED, Crew, crew_folder
from .harness import Harness
from .verdict import Verdict

T = TypeVar("T")

_START_SECONDS = 300.0
_START_MEMORY_MIB = 4096
# conda and the backends keep a little of every solve. A new process gives that back.
_CALLS_PER_PROCESS = 2000
_PATIENCE = 4
"""In a hurry, a solve may take this many times the first of a process, which is the slowest."""


class StoppedError(Exception):
    """The pool is shutting down. This ends the task of a thread."""


@dataclass(frozen=True)
class Setup:
    """What every worker of a command is given."""

    seconds: float
    memory_mib: int
    plugins: tuple[str, ...] = ()
    folders: tuple[tuple[str, Path], ...] = ()
    registry: Registry = field(default_factory=Registry)
    oracle: OracleMode = "valid"

    @property
    def limits(self) -> Limits:
        return Limits(seconds=self.seconds, memory_mib=self.memory_mib)


@cache
def _load(setup: Setup, solver: str) -> tuple[Harness, Backend]:
    """Return the worker's harness and backend, which last as long as its process."""
    load_plugins(setup.plugins)
    backend = setup.registry.get(solver)
    harness = Harness(dict(setup.folders), oracle=setup.oracle, in_process=True)
    backend.prepare()
    harness.server.get_base_url()  # starts the server before the limits of a solve apply
    gc.freeze()  # or each full collection would walk through all that has been imported
    return harness, backend


def _start(setup: Setup, solver: str) -> str:
    return describe_backend(_load(setup, solver)[1])


def _run(setup: Setup, solver: str, case: TestSpec) -> tuple[Outcome, Verdict]:
    harness, backend = _load(setup, solver)
    result = harness.run(case, backend)
    return result.outcome, result.verdict


class Runner:
    """The parent's side of one worker. It belongs to the thread that first calls it."""

    def __init__(self, pool: "Pool", solver: str, worker: Worker) -> None:
        self.solver = solver
        self.calls = 0
        self._pool = pool
        self.worker = worker
        self._description = ""
        self._calls_left = 0
        self._short_limit = pool.setup.seconds

    def describe(self) -> str:
        """Return the backend's name and version. Starts a process if there is none."""
        if not self._calls_left:
            self.worker.close()
            self._description = self._guarded(_START_SECONDS, _START_MEMORY_MIB, _start)
            self._calls_left = _CALLS_PER_PROCESS
        return self._description

    def run(self, case: TestSpec, hurried: bool = False) -> tuple[Outcome, Verdict] | Died:
        """Solve and judge a case that has no limits of its own, under those of the pool.

        ``hurried`` waits only as long as an ordinary small solve may take.
        """
        self.describe()
        first, start = self._calls_left == _CALLS_PER_PROCESS, time.monotonic()
        self.calls += 1
        self._calls_left -= 1
        setup = self._pool.setup
        seconds = self._short_limit if hurried else setup.seconds
        try:
            result = self._guarded(seconds, setup.memory_mib, _run, case)
        except WorkerDiedError as death:
            self._calls_left = 0
            return Died(cause=death.cause, message=str(death))
        if first and not hurried:
            self._short_limit = min(setup.seconds, _PATIENCE * (time.monotonic() - start))
        return result

    def _guarded(self, seconds: float, mib: int, function: Callable[..., T], *args: Any) -> T:
        if self._pool.stopping.is_set():
            raise StoppedError
        try:
            return self.worker.call(
                function, self._pool.setup, self.solver, *args, seconds=seconds, memory_mib=mib
            )
        except WorkerDiedError as death:
            if self._pool.stopping.is_set():
                raise StoppedError from None
            if function is _start:
                raise SolverTestsError(
                    f'a worker could not load the backend "{self.solver}": it {death}'
                ) from None
            raise


class Pool(Crew):
    def __init__(self, setup: Setup, scratch: str) -> None:
        super().__init__(scratch)
        self.setup = setup
        self._runners: list[Runner] = []

    @property
    def calls(self) -> int:
        return sum(runner.calls for runner in self._runners)

    @contextmanager
    def runner(self, solver: str, hash_seed: int = HASH_SEED) -> Iterator[Runner]:
        """Yield a runner for the calling thread."""
        with self.worker(hash_seed) as worker:
            self._runners.append(runner := Runner(self, solver, worker))
            yield runner


@contextmanager
def open_pool(setup: Setup) -> Iterator[Pool]:
    with crew_folder() as scratch:
        yield Pool(setup, scratch)
