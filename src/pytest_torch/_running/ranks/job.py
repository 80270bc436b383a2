"""What the parent and the ranks tell each other, through files in one folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_torch._running.loop.cycles import Cycle
from pytest_torch._running.loop.plan import MakeSetup
from pytest_torch._running.loop.steps import StepFn
from pytest_torch._running.store import read_pickle, write_pickle


@dataclass
class Job:
    make_setup: MakeSetup
    step: StepFn
    cut: list[list[Any]]
    """For each step, the batch of each rank."""
    leaders: list[Cycle]
    quiet: list[str]
    ddp_kwargs: dict[str, Any]
    device: str
    seed: int
    dtype: Any


@dataclass
class Report:
    """How one rank ended: after its last step, or at the first one that went wrong."""

    cycles: list[Cycle] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    error: Exception | None = None

    @property
    def failed(self) -> bool:
        return bool(self.unused or self.error)


@dataclass(frozen=True)
class Mailbox:
    folder: Path
    rank: int

    def file(self, kind: str) -> Path:
        return self.folder / f"{self.rank}.{kind}"

    def put(self, kind: str, value: Any) -> None:
        write_pickle(value, self.file(kind))

    def get(self, kind: str) -> Any:
        return read_pickle(self.file(kind)) if self.file(kind).exists() else None
