"""Start the ranks, wait for their reports, and leave no process behind whatever happens.

They are new interpreters: a fork would inherit thread pools and a CUDA context that it cannot use.
They talk over the loopback interface only. No other module starts or ends a process, and this one
uses nothing that only POSIX has.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import psutil

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import ModelError, attempt, is_users
from pytest_torch._running.locate import short_path, summary
from pytest_torch._running.loop.ranks import Death, Hang, Job, Mailbox, Report
from pytest_torch._running.store import write_pickle

_START_SECONDS = 300
"""Importing torch and the user's libraries can take minutes on a busy machine. It is no hang."""
_ANSWER_SECONDS = 5
"""A rank that holds the GIL for longer cannot say where it is."""
_POLL_SECONDS = 0.02
_MARK = "PYTEST_TORCH_JOB"
_MAIN = (
    "import sys; sys.path[:] = sys.argv[4:]; from pytest_torch._running.loop.ranks import main; "
    "main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))"
)


def train_in_ranks(job: Job, size: int, timeout: float) -> dict[int, Report]:
    """Every rank's report, or only that of the first to fail: the others may be waiting for it."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as name, ExitStack() as undo:
        _write(job, Path(name, "job"))
        boxes = [Mailbox(Path(name), rank) for rank in range(size)]
        undo.callback(_end_descendants, name)
        processes = [undo.enter_context(_started(box, size)) for box in boxes]
        reports: dict[int, Report] = {}
        seen: list[str | None] = [None] * size
        since = time.monotonic()
        while len(reports) < size:
            for box, process in zip(boxes, processes, strict=True):
                # First, because a death makes the other ranks raise.
                if (status := process.poll()) is not None:
                    output = box.file("log").read_text(encoding="utf-8", errors="replace")
                    how = f"status {status}" if status >= 0 else signal.Signals(-status).name
                    raise Death(box.rank, how, box.progress(), output)
            if any(report.failed for report in reports.values()):
                return {rank: report for rank, report in reports.items() if report.failed}
            for box in boxes:
                if box.rank not in reports and (report := box.get("report")):
                    reports[box.rank] = report
            if (progress := [box.progress() for box in boxes]) != seen:
                seen, since = progress, time.monotonic()
            if time.monotonic() - since > (timeout if all(seen) else _START_SECONDS):
                raise Hang(
                    [_place(b, p, b.rank in reports) for b, p in zip(boxes, processes, strict=True)]
                )
            time.sleep(_POLL_SECONDS)
        return reports


def _write(job: Job, path: Path) -> None:
    """Lambdas and local classes travel by value, and so do modules that a rank cannot import."""
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            if (
                _is_unreachable(name, module)
                and name not in cloudpickle.list_registry_pickle_by_value()
            ):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            attempt(write_pickle, job, path, cloudpickle.Pickler)
        except ModelError as error:
            raise OptionError(
                f"make_setup, the step and the batches must go to other processes, and pickling "
                f"them raised {summary(error.error)}. Create such objects inside make_setup."
            ) from error.error


def _is_unreachable(name: str, module: object) -> bool:
    """Whether pytest loaded it by its path, as it does conftest.py and under `importlib` mode."""
    spec = getattr(module, "__dict__", {}).get("__spec__")
    if spec is None or spec.name != name or not type(spec.loader).__module__.startswith("_pytest"):
        return False
    if "-packages" in str(spec.origin) or not is_users(str(spec.origin)):
        return False
    found, search = None, None
    for part in name.split("."):
        if (found := PathFinder.find_spec(part, search)) is None:
            return True
        search = list(found.submodule_search_locations or ())
    return found is None or found.origin != spec.origin


@contextmanager
def _started(box: Mailbox, size: int) -> Iterator["subprocess.Popen[bytes]"]:
    interfaces = psutil.net_if_addrs().items()
    loopback = [name for name, found in interfaces if "127.0.0.1" in [a.address for a in found]]
    variables = {"RANK": box.rank, "LOCAL_RANK": box.rank, "WORLD_SIZE": size, _MARK: box.folder}
    variables |= {"GLOO_SOCKET_IFNAME": loopback[0]} if loopback else {}
    environment = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONIOENCODING": "utf-8"}
    arguments = map(str, (box.folder, box.rank, size, *sys.path))
    with box.file("log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-X", "faulthandler", "-c", _MAIN, *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            bufsize=0,
            env=environment | {name: str(value) for name, value in variables.items()},
        )
    with process:
        try:
            yield process
        finally:
            process.kill()


def _end_descendants(folder: str) -> None:
    """End what the ranks started, such as a loader's workers. They inherit the job's mark, which
    still tells them from all other processes when their parent has died."""
    marked = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # It has ended, or is another user's.
            if process.environ().get(_MARK) == str(Path(folder)):
                process.kill()
                marked.append(process)
    psutil.wait_procs(marked, _ANSWER_SECONDS)


def _place(box: Mailbox, process: "subprocess.Popen[bytes]", finished: bool) -> str:
    if finished:
        return f"rank {box.rank} has finished its last step"
    start = f"rank {box.rank} waits {box.progress() or 'while starting'}"
    assert process.stdin is not None
    process.stdin.write(b"?")
    deadline = time.monotonic() + _ANSWER_SECONDS
    while (stack := box.get("stack")) is None and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if stack is None:
        return f"{start}, and does not answer"
    theirs = [f" at {short_path(file)}:{line}" for file, line, _ in stack if is_users(file)]
    return f"{start}, in {stack[-1][2]}(){''.join(theirs[-1:])}"
