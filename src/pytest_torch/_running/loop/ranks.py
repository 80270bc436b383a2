"""One rank. It stays alive until the parent ends it, or dies itself.

A rank that left on finishing would close its sockets, and a peer that waits for it in vain would
raise an error about the connection instead of showing where it waits.
"""

import os
import sys
import threading
import traceback
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from pytest_torch._errors import Fault, PytestTorchError
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash
from pytest_torch._running.loop.plan import MakeSetup, Plan
from pytest_torch._running.loop.setup import StepFn, unwrapped
from pytest_torch._running.loop.watching import Cycle, hold_in_eval_mode, run_cycle
from pytest_torch._running.settings import plain_arithmetic
from pytest_torch._running.store import read_pickle, write_pickle


@dataclass
class Job:
    make_setup: MakeSetup
    device: torch.device
    seed: int
    step: StepFn
    cut: list[list[Any]]
    """For each step, the batch of each rank."""
    leaders: list[Cycle]
    quiet: list[str]
    ddp_kwargs: dict[str, Any]
    dtype: torch.dtype = field(default_factory=torch.get_default_dtype)


@dataclass
class Report:
    """How one rank ended: after its last step, or at the first one that went wrong."""

    cycles: list[Cycle] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    error: Exception | None = None

    @property
    def failed(self) -> bool:
        return bool(self.unused or self.error)


@dataclass
class Hang(Exception):
    places: list[str]
    """Where each rank stands."""


@dataclass
class Death(Exception):
    rank: int
    how: str
    progress: str | None
    output: str


@dataclass(frozen=True)
class Mailbox:
    folder: Path
    rank: int

    def file(self, kind: str) -> Path:
        return self.folder / f"{self.rank}.{kind}"

    def put(self, kind: str, value: Any) -> None:
        """Once for each kind, as Windows cannot replace a file that the parent is reading."""
        write_pickle(value, self.file(kind))

    def tell(self, progress: str) -> None:
        with self.file("progress").open("a", encoding="utf-8") as file:
            print(progress, file=file)

    def progress(self) -> str | None:
        path = self.file("progress")
        lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
        return lines[-1] if lines else None

    def get(self, kind: str) -> Any:
        return read_pickle(self.file(kind)) if self.file(kind).exists() else None


def main(folder: str, rank: int, size: int) -> None:
    mailbox = Mailbox(Path(folder), rank)
    listener = threading.Thread(target=_listen, args=(mailbox,), daemon=True)
    listener.start()
    job: Job = read_pickle(Path(folder, "job"))
    torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports for seconds, which is no hang.
    torch.set_default_dtype(job.dtype)
    store = distributed.FileStore(str(Path(folder, "store")), size)  # type: ignore[attr-defined]
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    report = Report()
    try:
        with plain_arithmetic(job.device):
            _train(job, mailbox, report)
    except Fault as fault:
        report.error = Fault(fault.what, fault.module, fault.cause)
    except PytestTorchError as mistake:
        report.error = type(mistake)(str(mistake))
    mailbox.put("report", report)
    listener.join()


def _listen(mailbox: Mailbox) -> None:
    """Answer each line with the main thread's stack. The input ends when the parent has gone."""
    while os.read(0, 1):
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        mailbox.put(
            "stack", [(f.filename, f.lineno, f.name) for f in traceback.extract_stack(frame)]
        )
    os._exit(1)


def _train(job: Job, mailbox: Mailbox, report: Report) -> None:
    rank = mailbox.rank
    plan = Plan(job.make_setup, lambda step: job.cut[step][rank], job.device, job.seed)
    mailbox.tell("while building the setup")
    with plan.started(offset=rank) as setup:
        model = unwrapped(setup.model)
        hold_in_eval_mode(model, job.quiet)
        if setup.model is model:
            try:
                setup.model = attempt(DistributedDataParallel, model, **job.ddp_kwargs)
            except ModelError as error:
                cause = "the ranks build different models, or ddp_kwargs do not suit this one."
                raise crash(model, error, "DistributedDataParallel", cause) from error
        tolerant = setup.model.find_unused_parameters or setup.model.static_graph
        synced = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad and name not in setup.model.parameters_to_ignore
        }
        reached: set[str] = set()
        for name, parameter in synced.items():
            parameter.register_hook(partial(_reach, reached, name))
        for number, leader in enumerate(job.leaders):
            mailbox.tell(f"in step {number}")
            reached.clear()
            report.cycles.append(
                run_cycle(plan, setup, job.step, number, [plan.batch(number)], leader)
            )
            if reached and not tolerant:
                report.unused = [name for name in synced if name not in reached]
            if report.unused:
                return


def _reach(reached: set[str], name: str, _: Tensor) -> Any:
    reached.add(name)
