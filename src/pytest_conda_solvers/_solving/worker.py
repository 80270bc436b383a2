"""Call functions in a reusable child process, under a time and a memory limit.

The kernel enforces both limits, because a backend that runs away does so in native code, where
no Python handler runs. The child is a new interpreter: a fork would inherit the thread pools of
the backends without their threads. It dies with its parent, even if that is killed outright.
"""

import contextlib
import ctypes
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

from .._errors import SolverTestsError

T = TypeVar("T")

DEFAULT_SECONDS = 60.0
DEFAULT_MEMORY_MIB = 2048

_PR_SET_PDEATHSIG = 1
_OUT_OF_MEMORY_EXIT = 86
_OUT_OF_MEMORY_TEXTS = ("memory allocation of", "bad_alloc", "out of memory", "MemoryError")
_BOOTSTRAP = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import serve; serve(int(sys.argv[1]))"
)


class WorkerDiedError(Exception):
    """The child ended during a call. ``cause`` is "time", "memory" or "crash"."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Worker:
    """One child process, started on first use and replaced after it dies.

    Linux ends the child when the thread that started it ends, so keep to one thread per worker.
    """

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        """``env`` holds variables that the child gets on top of this process's."""
        self._env = env or {}
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None

    def call(self, function: Callable[..., T], *args: Any, seconds: float, memory_mib: int) -> T:
        """Return ``function(*args)``, or raise what it raised. All must be picklable.

        Imports are done before the limits apply. ``memory_mib`` is the child's whole data size.
        """
        request = pickle.dumps((pickle.dumps((function, args)), seconds, memory_mib))
        process = self._process or self.start()
        assert process.stdin and process.stdout and self._log  # noqa: PT018
        self._log.truncate(0)
        try:
            process.stdin.write(request)
            process.stdin.flush()
            succeeded, value = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise self._post_mortem(process, seconds, memory_mib) from None
        except BaseException:
            self.close()
            raise
        if not succeeded:
            raise value
        return value  # type: ignore[no-any-return]

    def output(self) -> str:
        """Return what the child printed during the last call."""
        if self._log is None:
            return ""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def kill(self) -> None:
        """Make the call in progress raise ``WorkerDiedError``. Any thread may do this."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            with contextlib.suppress(BrokenPipeError), self._process:
                pass
        if self._log is not None:
            self._log.close()
        self._process = self._log = None

    def start(self, warm_up: Callable[[], object] | None = None) -> "subprocess.Popen[bytes]":
        """Start the child without waiting for it. It runs ``warm_up`` first, under no limit."""
        self.close()
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _BOOTSTRAP, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **self._env},
            start_new_session=True,  # Ctrl-C is for the parent, which then closes the worker
        )
        assert self._process.stdin
        pickle.dump(sys.path, self._process.stdin)
        pickle.dump(warm_up, self._process.stdin)
        with contextlib.suppress(BrokenPipeError):  # the first call reports the death
            self._process.stdin.flush()
        return self._process

    def _post_mortem(
        self, process: "subprocess.Popen[bytes]", seconds: float, memory_mib: int
    ) -> WorkerDiedError:
        status = process.wait()
        last_words = self.output().strip()[-1000:]
        self.close()
        if status == -signal.SIGALRM:
            return WorkerDiedError("time", f"gave no answer within the limit of {seconds:g} s")
        if status == _OUT_OF_MEMORY_EXIT or any(t in last_words for t in _OUT_OF_MEMORY_TEXTS):
            return WorkerDiedError("memory", f"ran into the memory limit of {memory_mib} MiB")
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        return WorkerDiedError("crash", f"ended its process with {how}\n{last_words}".strip())


def serve(parent: int) -> None:
    """Answer calls on standard input until it closes."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if warm_up := pickle.load(sys.stdin.buffer):
        warm_up()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


def _answer(call: bytes, seconds: float, memory_mib: int) -> tuple[bool, object]:
    try:
        function, args = pickle.loads(call)
    except Exception as error:
        return False, SolverTestsError(
            f"the child process cannot import what it has to run ({error!r}). "
            "Define the backend at the top level of a module that is on sys.path."
        )
    before, most = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = memory_mib * 2**20
    limit = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, most))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return True, function(*args)
    except MemoryError:
        os._exit(_OUT_OF_MEMORY_EXIT)
    except Exception as error:
        return False, error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (before, most))
