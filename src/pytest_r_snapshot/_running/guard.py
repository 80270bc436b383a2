"""Run R, and see that neither it nor anything it started outlives the process that asked for it.

This file is a program: `python guard.py PARENT_PID PYTEST_PID FOLDER COMMAND...`. A process that
is killed outright cleans up nothing, so the guard does it from outside. A byte on standard input
stops R. When standard input closes or either process is gone, the guard also removes FOLDER. The
two differ under xdist, whose workers outlive their controller by seconds.

It is started for each R process, and so imports little.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
import time

PR_SET_CHILD_SUBREAPER = 36


def children(pid: int) -> list[int]:
    """The children of a process, on Linux. Elsewhere the process group has to do."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children") as file:
            return [int(child) for child in file.read().split()]
    except OSError:
        return []


def kill_group(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def wait_without_reaping(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        process.wait()
    elif sys.platform == "linux":
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    else:
        exited = select.kevent(process.pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
        select.kqueue().control([exited], 1)


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def main(parent: int, pytest: int, folder: str, command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Orphans then become our children, even those that left R's group with setsid().
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    r = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    abandoned = threading.Event()
    # Once R is reaped its group's number may pass to a stranger, so the two never overlap.
    may_signal = threading.RLock()

    def stop() -> None:
        with may_signal:
            if r.returncode is None:
                kill_group(r.pid)

    def watch_input() -> None:
        if not os.read(0, 1):
            abandoned.set()
        stop()

    def watch_parent() -> None:
        # A fork of the parent may hold standard input open after the parent has died.
        while sys.platform == "win32" or (os.getppid() == parent and exists(pytest)):
            time.sleep(0.1)
        abandoned.set()
        stop()

    signal.signal(signal.SIGTERM, lambda *_: stop())
    for watch in (watch_input, watch_parent):
        threading.Thread(target=watch, daemon=True).start()
    wait_without_reaping(r)
    with may_signal:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        stop()
        status = r.wait()
    while sys.platform == "linux" and (orphans := children(os.getpid())):
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    if abandoned.is_set():
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4:]))
