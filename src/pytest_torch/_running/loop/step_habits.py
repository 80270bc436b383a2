"""What a training step does that keeps two correct runs apart: draw random numbers, and round."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from pytest_torch._running.adapter import uses_batch_statistics
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.setup import unwrapped
from pytest_torch._running.loop.steps import StepFn
from pytest_torch._running.state import RandomState
from pytest_torch._values.tree import tensors

__tracebackhide__ = True


@dataclass
class Habits:
    precision: torch.dtype = torch.float64
    """The coarsest dtype that any module returned, which under autocast no weight has."""
    random: list[str] = field(default_factory=list)
    """The modules whose own code draws random numbers."""
    random_step: bool = False
    """Whether numbers are also drawn outside of the modules."""
    batch_norms: list[str] = field(default_factory=list)


def habits_of(plan: Plan, step: StepFn, quiet: Iterable[str] = ()) -> Habits:
    """Watch one step of a new setup, with the `quiet` modules in eval mode."""
    habits = Habits()
    running: list[str] = []
    state: RandomState

    def account() -> None:
        nonlocal state
        if state.consumed():
            state = RandomState(plan.device)
            if not running:
                habits.random_step = True
            elif running[-1] not in habits.random:
                habits.random.append(running[-1])

    def coarsen(found: Iterable[torch.Tensor]) -> None:
        dtypes = [t.dtype for t in found if t.is_floating_point() and t.element_size() > 1]
        habits.precision = max([habits.precision, *dtypes], key=lambda d: torch.finfo(d).eps)

    def enter(path: str, module: nn.Module, _: Any) -> None:
        account()
        running.append(path)
        if uses_batch_statistics(module) and path not in habits.batch_norms:
            habits.batch_norms.append(path)

    def leave(module: nn.Module, _: Any, output: Any) -> None:
        account()
        running.pop()
        coarsen(tensors(output).values())

    with plan.started() as setup:
        model = unwrapped(setup.model)
        hold_in_eval_mode(model, quiet)
        coarsen(model.parameters())
        for path, module in model.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_pre_hook(partial(enter, path))
                module.register_forward_hook(leave, always_call=True)
        batch = plan.batch(0)
        state = RandomState(plan.device)
        plan.take(setup, step, 0, batch)
        account()
    return habits


def hold_in_eval_mode(model: nn.Module, paths: Iterable[str]) -> None:
    """For good, also against a step that calls `train()`. Their children are left as they are."""

    def hold(module: nn.Module, _: Any = None) -> None:
        if isinstance(module, nn.RNNBase):
            module.dropout = 0.0  # cuDNN has no backward pass in eval mode.
        else:
            module.training = False

    for path in paths:
        hold(module := model.get_submodule(path))
        module.register_forward_pre_hook(hold, prepend=True)
