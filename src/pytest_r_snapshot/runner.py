"""Run R code: the `RRunner` protocol, and the two runners that come with the plugin.

Both evaluate a chunk with the same R functions in the same environment. They differ in where the
clean R comes from: a new process, or a fork of a waiting one.
"""

import os
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ._running import job as _job
from ._running.job import Job, Result
from ._running.process import Launch, RProcess, environment
from ._running.server import Server
from .errors import RExecutionError, RWarning
from .normalize import normalize_newlines

# A short limit is meant for chunks, and a busy machine may need longer than that to start R.
_TIME_TO_START = 10.0


class RRunner(Protocol):
    """Anything that can run R code and return what it printed."""

    def run(self, code: str) -> str: ...


class _BuiltInRunner(ABC):
    def __init__(
        self,
        *,
        rscript: str = "Rscript",
        cwd: Path | None = None,
        env_overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
        profile: bool = False,
    ) -> None:
        self._rscript = rscript
        self._cwd = Path.cwd() if cwd is None else Path(cwd)
        self._env_overrides = dict(env_overrides or {})
        self._timeout = timeout
        self._profile = profile
        self._one_at_a_time = threading.Lock()

    def run(self, code: str) -> str:
        """Return what the code prints, without one final newline."""
        result = self._execute(Job(code))
        for note in result.warnings:
            warnings.warn(note.message, RWarning, stacklevel=2)
        if result.failure:
            parts = (result.failure.message, result.text, result.stderr)
            raise RExecutionError("\n".join(part for part in parts if part))
        return result.text

    @abstractmethod
    def _execute(self, job: Job) -> Result: ...

    def _launch(self) -> Launch:
        return Launch(self._rscript, self._cwd, environment(self._env_overrides), self._profile)

    def _limit(self, job: Job) -> float | None:
        return self._timeout or job.default_timeout

    def _start_anew(self, job: Job) -> Result:
        r = RProcess(self._launch(), "run_once")
        r.give(job)
        child = r.start()
        try:
            stdout, stderr, is_late = child.output(self._limit(job))
            if is_late:
                return self._timed_out(job, stdout, stderr)
            return _job.result(stdout, stderr, r.report())
        finally:
            r.close()

    def _timed_out(self, job: Job, stdout: bytes, stderr: bytes) -> Result:
        problem = (
            f"R timed out after {self._limit(job):g} s and was stopped. "
            "If the chunk needs longer, raise --r-snapshot-timeout or r_snapshot_timeout."
        )
        return _job.cut_short(stdout, stderr, problem)


class SubprocessRRunner(_BuiltInRunner):
    """Starts R for each chunk."""

    def _execute(self, job: Job) -> Result:
        return self._start_anew(job)


class ForkRRunner(_BuiltInRunner):
    """Starts R once and forks it for each chunk, where the system can. Close it after use."""

    _server: Server | None = None

    def close(self) -> None:
        """End R. The next chunk, if there is one, starts it again."""
        server, self._server = self._server, None
        if server:
            server.close()

    def _execute(self, job: Job) -> Result:
        if not hasattr(os, "fork"):
            return self._start_anew(job)
        with self._one_at_a_time:
            reusable = False
            try:
                result, reusable = self._fork(job)
                return result
            finally:
                if not reusable:
                    self.close()

    def _fork(self, job: Job) -> tuple[Result, bool]:
        """Return the result, and whether R is fit for another chunk."""
        launch, limit = self._launch(), self._limit(job)
        # R reads some variables only as it starts, so one that a test changed needs a new R.
        if self._server and not (self._server.r.launch == launch and self._server.is_alive()):
            self.close()
        is_new = self._server is None
        server = self._server = self._server or Server(launch)
        try:
            if is_new and not server.wait(limit and max(limit, _TIME_TO_START)):
                return _job.cut_short(*server.take_output(), _job.FAILED_START), False
            server.request(job)
            alive = server.wait(limit)
        except TimeoutError:
            return self._timed_out(job, *server.take_output()), False
        result = _job.result(*server.take_output(), server.r.report())
        # A process that the chunk left behind could print into the next chunk's snapshot.
        return result, alive and not server.has_strays()


def _execute(runner: RRunner, job: Job) -> Result:
    """Run a job on any runner. One with a `run` of its own is reached through that alone."""
    if getattr(runner.run, "__func__", None) is _BuiltInRunner.run:
        built_in: _BuiltInRunner = runner.run.__self__  # type: ignore[attr-defined]
        return built_in._execute(job)
    is_plain = job == Job(job.code)
    output = runner.run(job.code if is_plain else _job.embedded(job))
    if not isinstance(output, str):
        raise RExecutionError(
            f"{type(runner).__name__}.run() returned {type(output).__name__}. "
            "It must return what R printed, as str."
        )
    return Result(normalize_newlines(output)) if is_plain else _job.embedded_result(output)
