"""Call functions in a reusable child process, under a time and a memory limit.

The kernel enforces both limits, because a backend that runs away does so in native code, where
no Python handler runs. The child is a new interpreter: a fork would inherit the thread pools of
the backends without their threads. It dies with its parent, even if that is killed outright, and
the programs that it starts die with it.

The child answers a call twice: when it is about to begin, and with the result. Only a death
between the two is the fault of what was called.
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
_PRCTL = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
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

    def __init__(
        self, env: Mapping[str, str] | None = None, warm_up: Callable[[], object] | None = None
    ) -> None:
        """``env`` adds to this process's variables. Each child runs ``warm_up`` under no limit."""
        self.notice = ""
        """Why the system refused the memory limit, if it did."""
        self._env = env or {}
        self._warm_up = warm_up
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None

    def call(self, function: Callable[..., T], *args: Any, seconds: float, memory_mib: int) -> T:
        """Return ``function(*args)``, or raise what it raised. All must be picklable.

        Imports are done before the limits apply. ``memory_mib`` is the child's whole data size.
        """
        request = pickle.dumps((function, args, seconds, memory_mib))
        process = self.start()
        assert process.stdin and process.stdout and self._log  # noqa: PT018
        began = False
        try:
            process.stdin.write(request)
            process.stdin.flush()
            self.notice, began = pickle.load(process.stdout), True
            succeeded, value = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            death = self._post_mortem(process, seconds, memory_mib)
            if began:
                raise death from None
            raise SolverTestsError(
                f"the child process for limited solves could not get ready: it {death}\n"
                "It must be able to import the backend, from the top level of a module."
            ) from None
        except BaseException:
            self.close()
            raise
        if not succeeded:
            raise value
        return value  # type: ignore[no-any-return]

    def output(self) -> str:
        """Return what the child has printed since this was last asked."""
        if self._log is None:
            return ""
        self._log.seek(0)
        if text := self._log.read():
            self._log.truncate(0)
        return text.decode(errors="replace")

    def kill(self) -> None:
        """Make the call in progress raise. Any thread may do this."""
        if process := self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        if self._process is not None:
            with contextlib.suppress(BrokenPipeError), self._process:
                pass
        if self._log is not None:
            self._log.close()
        self._process = self._log = None

    def start(self) -> "subprocess.Popen[bytes]":
        """Start the child if there is none, without waiting for it."""
        if self._process is None:
            greeting = pickle.dumps(sys.path) + pickle.dumps(self._warm_up)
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
            with contextlib.suppress(BrokenPipeError):  # the first call reports the death
                self._process.stdin.write(greeting)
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
        if status == _OUT_OF_MEMORY_EXIT or is_out_of_memory(last_words):
            return WorkerDiedError("memory", f"ran into the memory limit of {memory_mib} MiB")
        return WorkerDiedError("crash", f"{ending_of(status)}\n{last_words}".strip())


def ending_of(status: int) -> str:
    how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    return f"ended its process with {how}"


def is_out_of_memory(last_words: str) -> bool:
    """Tell which kind of death it was. A failed allocation has no exit status of its own."""
    return any(text in last_words for text in _OUT_OF_MEMORY_TEXTS)


def die_with_parent() -> None:
    if _PRCTL:
        _PRCTL(_PR_SET_PDEATHSIG, signal.SIGKILL)


def serve(parent: int) -> None:
    """Answer calls on standard input until it closes."""
    die_with_parent()
    if os.getppid() != parent:
        return
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def reply(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    _set_limit(resource.RLIMIT_CORE, 0)
    if warm_up := pickle.load(sys.stdin.buffer):
        warm_up()
    unlimited = resource.getrlimit(resource.RLIMIT_DATA)[0]
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, args, seconds, memory_mib = pickle.load(sys.stdin.buffer)
        reply(_set_limit(resource.RLIMIT_DATA, memory_mib * 2**20))
        answer = _answer(function, args, seconds)
        _set_limit(resource.RLIMIT_DATA, unlimited)
        reply(answer)


def _set_limit(kind: int, wanted: int) -> str:
    """Return the system's reason if it refuses, as macOS does."""
    most = resource.getrlimit(kind)[1]
    try:
        resource.setrlimit(kind, (wanted if most < 0 else min(wanted, most), most))
    except (ValueError, OSError) as error:
        return f"This system refuses the memory limit ({error}), so only time is limited."
    return ""


def _answer(function: Callable[..., object], args: Any, seconds: float) -> tuple[bool, object]:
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
