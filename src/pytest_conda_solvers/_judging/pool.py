"""Run cases on several cores: threads of this process feed processes that each hold a harness."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, TypeVar

from .._errors import SolverTestsError
from .._solving.outcome import Outcome
from .._solving.processes import Worker, WorkerDiedError
from ..models import TestSpec
from .harness import Harness
from .settings import RunSettings
from .verdict import Verdict

T = TypeVar("T")


class StoppedError(Exception):
    """The pool is shutting down. This ends the task of a thread."""


class WorkerPool:
    """With one job, and outside of ``run``, the work is done by the harness of this process."""

    def __init__(self, settings: RunSettings, jobs: int = 1) -> None:
        self.harness = Harness(settings)
        self.jobs = jobs
        self.calls = 0
        self.notices: set[str] = set()
        self.stopping = threading.Event()
        self._workers = [self.harness.worker]
        self._thread = threading.local()

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self.harness:
            for worker in self._workers[1:]:
                worker.close()

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Return ``function(harness, *args)`` for the calling thread's harness."""
        if not self.stopping.is_set():
            self.calls += 1
            try:
                worker: Worker | None = getattr(self._thread, "worker", None)
                value, notice = (
                    worker.call(_in_worker, function, *args)
                    if worker
                    else (function(self.harness, *args), self.harness.notice)
                )
            except WorkerDiedError as death:
                raise SolverTestsError(f"a worker {death}") from None
        if self.stopping.is_set():  # the solve was killed, so its outcome says nothing
            raise StoppedError
        self.notices.update(notice.splitlines())
        return value

    def map(
        self, function: Callable[..., T], items: Sequence[Any], tick: Callable[[int], None]
    ) -> list[T]:
        """Return ``function(harness, item)`` for each item. ``tick`` is told how many are done."""
        results: dict[int, T] = {}
        numbers = count()

        def work() -> None:
            while (index := next(numbers)) < len(items):
                if self.jobs == 1:
                    tick(index)
                results[index] = self.call(function, items[index])

        if self.jobs == 1:
            work()
        else:
            self.run([work] * min(self.jobs, len(items)), lambda: tick(len(results)))
        return [results[index] for index in range(len(items))]

    def run(self, tasks: Sequence[Callable[[], None]], tick: Callable[[], None]) -> None:
        """Run the tasks on a thread for each job, and call ``tick`` several times a second.

        An error in one task, or Ctrl-C, ends them all.
        """
        with ThreadPoolExecutor(self.jobs, initializer=self._add_worker) as threads:
            futures = []
            try:
                futures += [threads.submit(task) for task in tasks]
                while True:
                    done, pending = wait(futures, 0.1, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    if not pending:
                        return
                    tick()
            except BaseException:
                self.stopping.set()
                while wait(futures, 0.02).not_done:
                    for worker in self._workers:
                        worker.kill()
                raise

    def _add_worker(self) -> None:
        if self.jobs > 1:
            self._thread.worker = Worker(warm_up=partial(_open, self.harness.settings))
            self._workers.append(self._thread.worker)


@dataclass(frozen=True)
class Runner:
    """One backend in a pool."""

    pool: WorkerPool
    solver: str

    def run(self, case: TestSpec) -> tuple[Outcome, Verdict]:
        return self.pool.call(_run, self.solver, case)


def _run(harness: Harness, solver: str, case: TestSpec) -> tuple[Outcome, Verdict]:
    result = harness.run(case, harness.backend(solver))
    return result.outcome, result.verdict


_harness: Harness
"""That of a worker process. Its files are in the worker's folder, and go with that."""


def _open(settings: RunSettings) -> None:
    global _harness
    settings.registry.load()
    _harness = Harness(settings)
    _harness.worker.start()


def _in_worker(function: Callable[..., T], *args: Any) -> tuple[T, str]:
    return function(_harness, *args), _harness.notice
