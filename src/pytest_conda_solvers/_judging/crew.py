"""Worker processes, and the threads that feed them.

The workers keep their files in one folder, so one that dies leaves nothing behind.
"""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

from .._solving.processes import Worker

HASH_SEED = 0


class Crew:
    def __init__(self, scratch: str) -> None:
        self.stopping = threading.Event()
        self._scratch = scratch
        self._workers: list[Worker] = []

    @contextmanager
    def worker(self, hash_seed: int = HASH_SEED) -> Iterator[Worker]:
        """Yield a worker for the calling thread. A fixed hash seed keeps its answers repeatable."""
        worker = Worker({"TMPDIR": self._scratch, "PYTHONHASHSEED": str(hash_seed)})
        self._workers.append(worker)
        try:
            yield worker
        finally:
            worker.close()

    def run(self, tasks: Sequence[Callable[[], None]], jobs: int, tick: Callable[[], None]) -> None:
        """Run the tasks on ``jobs`` threads, and call ``tick`` several times a second.

        An error in one task, or Ctrl-C, ends them all. No worker is left when this returns.
        """
        with ThreadPoolExecutor(jobs) as threads:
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


@contextmanager
def crew_folder() -> Iterator[str]:
    """Yield a folder for a crew. Meanwhile SIGTERM (a CI job that is cancelled) acts as Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="solver-pool-") as scratch:
            yield scratch
    finally:
        signal.signal(signal.SIGTERM, before)
