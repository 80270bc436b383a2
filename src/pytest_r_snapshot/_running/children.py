"""Start a program, limit its time, and see that nothing it starts outlives pytest.

A process that is killed outright cleans up nothing, so a guard does it from outside: this file,
run as `python children.py PSUTIL_FOLDER PARENT_PID PYTEST_PID FOLDER COMMAND...`. A byte on its
standard input stops the program. When that input closes or either process is gone, the guard also
removes FOLDER. The two differ under xdist, whose workers outlive their controller by seconds.

A guard is started for each R process, and so imports little before R is on its way.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

_PR_SET_CHILD_SUBREAPER = 36
_PAUSE = 0.1


class Child:
    """A program under a guard. Its output is in the pipes of `guard`."""

    def __init__(
        self, command: Sequence[str], cwd: str, env: Mapping[str, str], folder: str
    ) -> None:
        import importlib.util

        psutil = importlib.util.find_spec("psutil")
        if not (psutil and psutil.origin):
            raise ModuleNotFoundError("Running R needs psutil. Run pip install psutil.")
        packages = os.path.dirname(os.path.dirname(psutil.origin))
        pytest = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
        arguments = [packages, str(os.getpid()), str(pytest), folder, *command]
        lifeline, self._lifeline = os.pipe()
        self.guard = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, *arguments],
            cwd=cwd,
            env=env,
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A signal to pytest's group must not take the guard before it has done its work.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        os.close(lifeline)

    def output(self, limit: float | None) -> tuple[bytes, bytes, bool]:
        """Wait for the end. Returns both streams, and whether the limit had to bring that about."""
        try:
            return *self.guard.communicate(timeout=limit), False
        except subprocess.TimeoutExpired:
            self._stop()
            return *self.guard.communicate(), True

    def has_strays(self, fork_pid: int) -> bool:
        """Whether a fork left a process running. It hands those to the guard as it exits."""
        return bool(_children(fork_pid)) or len(_children(self.guard.pid)) > 1

    def close(self) -> None:
        """End the program and all that it started, and wait until they are gone."""
        with self.guard:
            self._stop()
        os.close(self._lifeline)

    def _stop(self) -> None:
        with contextlib.suppress(OSError):
            os.write(self._lifeline, b"x")


def _children(pid: int) -> list[bytes]:
    """On Linux. psutil would read every process of the machine, which takes longer than a chunk."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb") as file:
            return file.read().split()
    except OSError:
        return []


def _guard(packages: str, watched: Sequence[str], folder: str, command: Sequence[str]) -> int:
    adopts_orphans = sys.platform == "linux"
    if adopts_orphans:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    program = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    ending, abandoned = threading.Event(), threading.Event()

    def watch_input() -> None:
        if not os.read(0, 1):
            abandoned.set()
        ending.set()

    def watch_program() -> None:
        program.wait()
        ending.set()

    import signal

    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    for watch in (watch_input, watch_program):
        threading.Thread(target=watch, daemon=True).start()
    sys.path.append(packages)
    import psutil

    guard, family = psutil.Process(), set[psutil.Process]()
    try:
        owners = [psutil.Process(int(pid)) for pid in watched]
        # A fork of the parent may hold standard input open after the parent has died.
        while not ending.wait(_PAUSE):
            if not all(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in owners):
                abandoned.set()
                break
            if not adopts_orphans:
                family.update(guard.children(recursive=True))
    except psutil.NoSuchProcess:
        abandoned.set()
    # Where orphans are lost from the tree, the guard's process group still holds most of them.
    if hasattr(os, "getpgid") and not adopts_orphans:
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                family |= {process} - {guard} if os.getpgid(process.pid) == guard.pid else set()
    while family := family | set(guard.children(recursive=True)):
        # All stop before any ends. R would take a child's end for its own cue to go on, and finish
        # the chunk with half of its output.
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    act(process)
        program.wait()
        psutil.wait_procs([process for process in family if process.is_running()], _PAUSE)
        family = set()
    if abandoned.is_set():
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    return program.wait()


if __name__ == "__main__":
    sys.exit(_guard(sys.argv[1], sys.argv[2:4], sys.argv[4], sys.argv[5:]))
