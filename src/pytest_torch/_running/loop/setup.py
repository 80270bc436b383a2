"""All that a training run carries from one step to the next, and the usual step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import relay
from pytest_torch._running.optimise import scalar

BatchLoss = Callable[[Any, Any], Tensor]
Weight = Callable[[Any], float | Tensor]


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


StepFn = Callable[[TrainingSetup, Any], Any]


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


def standard_step(
    loss_fn: BatchLoss,
    *,
    accumulation_steps: int = 1,
    max_grad_norm: float | None = None,
    weight: Weight | None = None,
) -> StepFn:
    """A step that accumulates `loss_fn(model, batch)`, clips, and steps optimizers and schedulers.

    `weight(batch)` is the number of terms that the loss is a mean of, such as the tokens that are
    not padding. Without it, each batch of a cycle counts the same.
    """
    if accumulation_steps < 1:
        raise OptionError(f"accumulation_steps={accumulation_steps} never steps. Give at least 1.")
    weights: list[float] = []

    def step(setup: TrainingSetup, batch: Any) -> Tensor:
        if setup.step_index % accumulation_steps == 0:
            weights.clear()
            for optimizer in setup.optimizers.values():
                optimizer.zero_grad()
        loss = scalar(relay(loss_fn, setup.model, batch))
        weights.append(float(relay(weight, batch)) if weight else 1 / accumulation_steps)
        share = loss * weights[-1]
        relay((setup.scaler.scale(share) if setup.scaler else share).backward)
        if (setup.step_index + 1) % accumulation_steps == 0:
            _update(setup, _total(weights) if weight else 1, max_grad_norm)
            for scheduler in setup.schedulers.values():
                metric = [loss.item()] if isinstance(scheduler, ReduceLROnPlateau) else []
                relay(scheduler.step, *metric)
        return loss.detach()

    return step


def _total(weights: list[float]) -> float:
    """DistributedDataParallel takes the mean of the ranks' gradients, so take that of weights."""
    total = sum(weights)
    if distributed.is_available() and distributed.is_initialized():
        totals = [0.0] * distributed.get_world_size()
        distributed.all_gather_object(totals, total)
        return sum(totals) / len(totals)
    return total


def _update(setup: TrainingSetup, total: float, max_grad_norm: float | None) -> None:
    optimizers = setup.optimizers.values()
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    parameters = {id(p): p for group in groups for p in group["params"]}.values()
    if total not in (0, 1):
        for parameter in parameters:
            if parameter.grad is not None:
                parameter.grad /= total
    if max_grad_norm is not None:
        for optimizer in optimizers if setup.scaler else ():
            relay(setup.scaler.unscale_, optimizer)
        relay(torch.nn.utils.clip_grad_norm_, parameters, max_grad_norm)
    for optimizer in optimizers:
        relay(setup.scaler.step, optimizer) if setup.scaler else relay(optimizer.step)
    if setup.scaler:
        relay(setup.scaler.update)


def chosen_step(step: StepFn | None, loss_fn: BatchLoss | None) -> StepFn:
    if step is not None and loss_fn is None:
        return step
    if step is None and loss_fn is not None:
        return standard_step(loss_fn)
    raise OptionError("give one of step(setup, batch) and loss_fn(model, batch).")
