"""All that a training run carries from one step to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from pytest_torch._errors import OptionError


@dataclass
class TrainingSetup:
    """A model with its optimizers and schedulers, each given alone, as a list or by name."""

    model: Any
    optimizers: Any
    schedulers: Any = None
    scaler: Any = None
    state: dict[str, Any] = field(default_factory=dict)
    """Anything else that a checkpoint must hold, such as an average of the weights."""
    step_index: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.model, nn.Module):
            raise OptionError(
                f"the model of a TrainingSetup is a {type(self.model).__name__}. "
                "Give a torch.nn.Module, and put several into an nn.ModuleDict."
            )
        self.optimizers = named_optimizers(self.optimizers)
        self.schedulers = _named(self.schedulers, "scheduler")

    @property
    def optimizer(self) -> Any:
        return _only(self.optimizers, "optimizer")

    @property
    def scheduler(self) -> Any:
        return _only(self.schedulers, "scheduler")


def named_optimizers(given: Any) -> dict[str, Any]:
    found = _named(given, "optimizer")
    if not found:
        raise OptionError("there is no optimizer. Give one, a list of them, or a dict by name.")
    for name, optimizer in found.items():
        if not hasattr(optimizer, "param_groups"):
            raise OptionError(
                f"{name} is a {type(optimizer).__name__}. Give a torch.optim.Optimizer."
            )
    return found


def _named(given: Any, word: str) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if isinstance(given, list | tuple):
        return {f"{word}[{index}]": each for index, each in enumerate(given)}
    return {word: given}


def _only(found: dict[str, Any], word: str) -> Any:
    if len(found) != 1:
        raise AttributeError(
            f"the setup has {len(found)} {word}s. Take one from setup.{word}s: {list(found)}."
        )
    return next(iter(found.values()))


def unwrapped(model: nn.Module) -> nn.Module:
    """The user's own model, whose parameters have the names that they know."""
    return model.module if isinstance(model, nn.parallel.DistributedDataParallel) else model
