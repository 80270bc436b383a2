"""Run a function in the ranks of a process group, and leave no process behind whatever happens.

Ranks are new interpreters: a fork would inherit thread pools and a CUDA context that it cannot use.
They talk over the loopback interface only. No other module starts or ends a process, and this one
uses nothing that only POSIX has.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import psutil
import torch
from torch import distributed

from pytest_torch._errors import Fault, OptionError, PytestTorchError
from pytest_torch._running.boundary import ModelError, attempt, is_users
from pytest_torch._running.locate import short_path, summary
from pytest_torch._running.store import read_pickle, write_pickle

Work = Callable[[int, Callable[[str], None]], Any]
"""Gets its rank, and a function to which it tells its progress."""

_START_SECONDS = 300
"""Importing torch and the user's libraries can take minutes on a busy machine. It is no hang."""
_ANSWER_SECONDS = 5
"""A rank that holds the GIL for longer cannot say where it is."""
_POLL_SECONDS = 0.02
_LOG_LINES = 15
"""Enough for the end of a traceback."""
_FOLDER = "PYTEST_TORCH_JOB"
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"


def run_in_ranks(work: Work, size: int, timeout: float) -> list[Any]:
    """Each rank's result. The first failure is raised at once: the others may be waiting for it."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as name, ExitStack() as undo:
        _write(work, Path(name, "work"))
        undo.callback(_end_descendants, name)
        ranks = [_Rank(name, number, size, undo) for number in range(size)]
        seen, since = [""] * size, time.monotonic()
        while not all(rank.result is not None for rank in ranks):
            for rank in ranks:
                rank.result = rank.result or rank.read("result")
            time.sleep(_POLL_SECONDS)
            for rank in ranks:  # First, because a death makes the other ranks raise.
                rank.raise_if_dead()
            for rank in ranks:
                rank.raise_if_failed()
            if (progress := [rank.progress() for rank in ranks]) != seen:
                seen, since = progress, time.monotonic()
            if time.monotonic() - since > (timeout if all(seen) else _START_SECONDS):
                raise Fault(
                    "\n  ".join([f"no rank made progress for {timeout:g} s", *map(_place, ranks)]),
                    None,
                    "a collective call, or a forward or backward pass, that not every rank makes. "
                    "If a step is only slow, raise timeout.",
                )
        return [rank.result for rank in ranks]


class _Rank:
    """The parent's side of one process. It answers in files that are named after its number."""

    def __init__(self, folder: str, number: int, size: int, undo: ExitStack) -> None:
        self.number, self._files = number, Path(folder, str(number))
        self.result: Any = None
        variables = {"RANK": number, "LOCAL_RANK": number, "WORLD_SIZE": size, _FOLDER: folder}
        for name, addresses in psutil.net_if_addrs().items():
            if any(each.address == "127.0.0.1" for each in addresses):
                variables["GLOO_SOCKET_IFNAME"] = name
        environment = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONIOENCODING": "utf-8"}
        with self._files.with_suffix(".log").open("wb") as log:
            self.process: Any = subprocess.Popen(
                [sys.executable, "-X", "faulthandler", "-c", _MAIN, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env=environment | {name: str(value) for name, value in variables.items()},
            )
        undo.enter_context(self.process)
        undo.callback(self.process.kill)

    def read(self, kind: str) -> Any:
        path = self._files.with_suffix(f".{kind}")
        return read_pickle(path) if path.exists() else None

    def _last_lines(self, kind: str, count: int) -> list[str]:
        path = self._files.with_suffix(f".{kind}")
        text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        return text.splitlines()[-count:]

    def progress(self) -> str:
        return "".join(self._last_lines("progress", 1))

    def raise_if_dead(self) -> None:
        if (status := self.process.poll()) is None:
            return
        how = f"status {status}" if status >= 0 else signal.Signals(-status).name
        what = f"rank {self.number} ended with {how} {self.progress() or 'while starting'}"
        what = "\n    ".join([what, *self._last_lines("log", _LOG_LINES)])
        if status == 1:  # An exception that no boundary took for the model's.
            raise RuntimeError(what)
        cause = "a crash, a lack of memory, or ranks that make different collective calls."
        raise Fault(what, None, cause)

    def raise_if_failed(self) -> None:
        if isinstance(self.result, Fault):
            self.result.what = f"on rank {self.number}, {self.result.what}"
        if isinstance(self.result, Exception):
            raise self.result


def _place(rank: _Rank) -> str:
    if rank.result is not None:
        return f"rank {rank.number} has finished its last step"
    rank.process.stdin.write(b"?")
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not (place := rank.read("place")) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    when = rank.progress() or "while starting"
    return f"rank {rank.number} waits {when}, {place or 'and does not answer'}"


def _write(work: Work, path: Path) -> None:
    """Lambdas and local classes travel by value, and so do modules that a rank cannot import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            if name not in registered and _is_unreachable(name, module):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            attempt(write_pickle, work, path, cloudpickle.Pickler)
        except ModelError as error:
            raise OptionError(
                f"make_setup, the step and the batches must go to other processes, and pickling "
                f"them raised {summary(error)}. Create such objects inside make_setup."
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


def _end_descendants(folder: str) -> None:
    """End what the ranks started, such as a loader's workers. They inherit the folder's name,
    which still tells them from all other processes when their parent has died."""
    marked = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # It has ended, or is another user's.
            if process.environ().get(_FOLDER) == folder:
                process.kill()
                marked.append(process)
    psutil.wait_procs(marked, _ANSWER_SECONDS)


def main() -> None:
    """One rank. It stays until the parent ends it or dies: if it closed its sockets, a peer that
    waits for it in vain would raise an error about them instead of showing where it waits."""
    folder, rank = Path(os.environ[_FOLDER]), int(os.environ["RANK"])
    size = int(os.environ["WORLD_SIZE"])
    listener = threading.Thread(target=_listen, args=(folder / f"{rank}.place",), daemon=True)
    listener.start()
    work: Work = read_pickle(folder / "work")
    torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports for seconds, which is no hang.
    store = distributed.FileStore(str(folder / "store"), size)  # type: ignore[attr-defined]
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    # It is appended to, as Windows cannot replace a file that the parent is reading.
    with (folder / f"{rank}.progress").open("a", encoding="utf-8") as progress:
        try:
            result = work(rank, lambda text: print(text, file=progress, flush=True))
        except (Fault, PytestTorchError) as error:
            result = error
    write_pickle(result, folder / f"{rank}.result")
    listener.join()


def _listen(path: Path) -> None:
    """Say where the main thread is when asked. The input ends when the parent has gone."""
    while os.read(0, 1):
        stack = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0])
        theirs = [f" at {short_path(f.filename)}:{f.lineno}" for f in stack if is_users(f.filename)]
        write_pickle(f"in {stack[-1].name}(){''.join(theirs[-1:])}", path)
    os._exit(1)
