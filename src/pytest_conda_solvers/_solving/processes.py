"""Child processes, their time and memory limits, and their ending, on every system.

A backend that runs away does so in native code, where no Python handler runs. So a watchdog, a
small process of its own, holds a child and all that the child starts to their limits. When its
parent is gone, however that ended, the watchdog ends them and removes their files.

The child is a new interpreter: a fork would inherit the thread pools of the backends without
their threads. It answers a call twice: when it is about to begin, and with the result. Only a
death between the two is the fault of what was called.
"""

import gc
import math
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import psutil

from .._errors import SolverTestsError

T = TypeVar("T")
Process = subprocess.Popen[bytes]

_POLL_SECONDS = 0.05
_LOG_BYTES = 2**16
# conda and the backends keep a little of every solve. A new process gives that back.
_CALLS_PER_PROCESS = 2000
_BOOTSTRAP = (
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "read = lambda: pickle.load(sys.stdin.buffer); "
    "sys.path[:] = read(); main = read(); sys.path[:] = read(); main()"
)


class WorkerDiedError(Exception):
    """The child ended during a call. ``cause`` is "time", "memory" or "crash"."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class UnsendableError(SolverTestsError):
    """The child could not load a call, and so has not begun it."""


class _Order(NamedTuple):
    """What the watchdog holds a child to, from when it hears this until the next order."""

    pid: int
    call: int = 0
    seconds: float = math.inf
    memory_mib: float = math.inf


class Worker:
    """One child process, started on first use and replaced after it dies."""

    def __init__(
        self, env: Mapping[str, str] | None = None, warm_up: Callable[[], object] = int
    ) -> None:
        """``env`` adds to this process's variables. Each new child first calls ``warm_up``."""
        self._env = env or {}
        self._warm_up = warm_up
        self._process: Process | None = None
        self._watchdog: Process | None = None
        self._calls = 0

    @cached_property
    def folder(self) -> Path:
        """A folder that lasts as long as the worker. It holds the child's temporary files too."""
        folder = Path(tempfile.mkdtemp(prefix="solver-"))
        self._watchdog = _python(_watch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _send(self._watchdog, folder)
        return folder

    def start(self) -> Process:
        """Start the child if there is none, without waiting for it."""
        if self._process is None:
            env = {**os.environ, **self._env, "TMPDIR": str(self.folder)}
            with open(self.folder / "log", "ab") as log:
                self._process = _python(_serve, stdout=subprocess.PIPE, stderr=log, env=env)
            _send(self._watchdog, _Order(self._process.pid))
            _send(self._process, self._warm_up)
        return self._process

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        seconds: float = math.inf,
        memory_mib: float = math.inf,
    ) -> T:
        """Return ``function(*args)``, or raise what it raised. All must be picklable.

        Imports are done before the limits apply. ``memory_mib`` is the resident size of the child
        and its programs together.
        """
        if self._calls and self._calls % _CALLS_PER_PROCESS == 0:
            self.stop()
        process, began = self.start(), False
        assert process.stdout and self._watchdog  # noqa: PT018
        if self._watchdog.poll() is not None:
            raise SolverTestsError("something has ended the process that holds solves to limits.")
        self._calls += 1
        _send(process, (function, args))
        try:
            began = pickle.load(process.stdout)
            _send(self._watchdog, _Order(process.pid, self._calls, seconds, memory_mib))
            succeeded, value = pickle.load(process.stdout)
            _send(self._watchdog, _Order(process.pid))
        except (EOFError, pickle.UnpicklingError):
            if not (death := self._post_mortem(process, seconds, memory_mib)):
                return self.call(function, *args, seconds=seconds, memory_mib=memory_mib)
            if began:
                raise death from None
            raise UnsendableError(
                f"the child process could not get ready: it {death}\n"
                "It must be able to import the backend, from the top level of a module."
            ) from None
        except BaseException:
            self.stop()
            raise
        if not succeeded:
            raise value
        return value  # type: ignore[no-any-return]

    def output(self) -> str:
        """Return the end of what the child and its programs have printed since this was asked."""
        with open(self.folder / "log", "a+b") as log:
            return _cut(log).decode(errors="replace")

    def resident_mib(self, with_child: bool) -> float:
        """Return the memory of the programs that the child has started. Any thread may ask."""
        with suppress(psutil.Error):
            if process := self._process:
                child = psutil.Process(process.pid)
                # Until it has started its program, a new process is a copy of the child.
                programs = [each for each in _family(child) if each.cmdline() != child.cmdline()]
                return _resident_mib([child, *programs] if with_child else programs)
        return 0

    def kill(self) -> None:
        """Make the call in progress raise. Any thread may do this."""
        if process := self._process:
            end(process)

    def stop(self) -> None:
        """End the child. The next call starts another."""
        if process := self._process:
            self._process = None
            close(process)

    def close(self) -> None:
        self.stop()
        if self._watchdog:
            _send(self._watchdog, None)
            with suppress(OSError), self._watchdog:
                self._watchdog = None
                del self.folder

    def _post_mortem(self, process: Process, seconds: float, mib: float) -> WorkerDiedError | None:
        """Return None if the limit was that of the last call, which answered just in time."""
        status, verdict = process.wait(), self.folder / "verdict"
        self.stop()
        last_words = self.output().strip()[-1000:]
        if not verdict.exists():
            return WorkerDiedError("crash", f"{ending_of(status)}\n{last_words}".strip())
        call, cause = verdict.read_text(encoding="ascii").split()
        verdict.unlink()
        if int(call) != self._calls:
            return None
        if cause == "time":
            return WorkerDiedError(cause, f"gave no answer within the limit of {seconds:g} s")
        return WorkerDiedError(cause, f"ran into the memory limit of {mib} MiB")


def ending_of(status: int) -> str:
    how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    return f"ended its process with {how}"


def end(process: Process) -> None:
    """Kill a process and all that it has started."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            _kill(_family(psutil.Process(process.pid)))


def close(process: Process) -> None:
    end(process)
    with suppress(OSError), process:  # what is left in its pipe cannot be flushed
        pass


def _family(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _resident_mib(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def _python(main: Callable[[], None], **options: Any) -> Process:
    """Ctrl-C, and a signal to the group, are for the parent alone."""
    command = [sys.executable, "-P", "-u", "-c", _BOOTSTRAP]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)
    # pytest may have put another package of our name on the path, such as upstream's checkout.
    for message in ([str(Path(__file__).parents[2]), *sys.path], main, sys.path):
        _send(process, message)
    return process


def _send(process: Process | None, message: object) -> None:
    assert process and process.stdin  # noqa: PT018
    data = pickle.dumps(message)
    with suppress(OSError):  # reading the answer reports the death
        process.stdin.write(data)
        process.stdin.flush()


def _cut(log: IO[bytes]) -> bytes:
    """Empty a log, and return its end."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES))
    if text := log.read(_LOG_BYTES):
        log.truncate(0)
    return text


def _serve() -> None:
    """Be the child: answer calls on standard input until it closes."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def reply(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    try:
        pickle.load(requests)()
        gc.freeze()  # or each full collection would walk through all that has been imported
        while requests.peek(1):  # type: ignore[union-attr]
            function, args = pickle.load(requests)
            reply(True)
            try:
                answer = True, function(*args)
            except Exception as error:
                error.add_note(f"In the child process:\n{traceback.format_exc()}")
                answer = False, error
            reply(answer)
    finally:
        _kill(_family(psutil.Process())[1:])


def _watch() -> None:
    """Be the watchdog: follow the orders on standard input until they end."""
    folder = pickle.load(sys.stdin.buffer)
    latest: list[tuple[_Order, psutil.Process, float]] = []
    dismissed = threading.Event()

    def listen() -> None:
        # Made once, a psutil.Process never stands for a later process that gets the same number.
        process_of = lru_cache(maxsize=1)(psutil.Process)
        with suppress(EOFError, pickle.UnpicklingError):
            while order := pickle.load(sys.stdin.buffer):
                with suppress(psutil.NoSuchProcess):
                    latest[:] = [(order, process_of(order.pid), time.monotonic())]
        dismissed.set()

    threading.Thread(target=listen).start()
    # A program whose parent has died is nobody's child any more, so all are remembered.
    seen: set[psutil.Process] = set()
    log = open(folder / "log", "a+b", buffering=0)  # noqa: SIM115
    while not dismissed.wait(_POLL_SECONDS):
        if log.seek(0, os.SEEK_END) > 16 * _LOG_BYTES:
            log.write(_cut(log))
        for order, child, since in latest[:]:
            # Listing processes is slow, and most calls are over before it could matter.
            if order.call and (seconds := time.monotonic() - since) > _POLL_SECONDS:
                family = _family(child)
                seen = {each for each in seen if each.is_running()} | set(family)
                cause = "time" if seconds > order.seconds else None
                cause = "memory" if _resident_mib(family) > order.memory_mib else cause
                if cause and family and latest[0][0] is order:
                    (folder / "verdict").write_text(f"{order.call} {cause}", encoding="ascii")
                    latest[0] = _Order(order.pid), child, since
                    _kill([child, *seen])  # or the child would report the death of its program
    seen.update(each for _, child, _ in latest for each in _family(child))
    log.close()
    _kill(seen)
    psutil.wait_procs(seen, timeout=0.2)
    shutil.rmtree(folder, ignore_errors=True)
