"""Gradient sub-check: each custom `autograd.Function` is tested alone, on the arguments it got.

What stands beside a Function then excuses nothing. Its own forward may: a Function that is flat
has a surrogate gradient, and one that returns its argument exists to change the gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import Function, FunctionCtx

from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import (
    IN_THE_LOSS,
    Fault,
    NotApplicable,
    NotChecked,
    Passed,
    Result,
    as_list,
)
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.slopes import RTOL, STEPS, Moved, random_direction, slopes
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import running_module, source, summary
from pytest_torch._running.optimise import LossFn, backward, forward
from pytest_torch._running.precision import float64
from pytest_torch._running.state import RandomState
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Tensors, same_values, tensors

USES_OF_EACH = 4
"""Layers repeat, so a Function's first few calls with distinct arguments stand for the rest."""


@dataclass(frozen=True)
class _Use:
    function: Any
    args: tuple[Any, ...]
    module: nn.Module | None

    @property
    def moving(self) -> list[int]:
        found = enumerate(self.args)
        return [
            n for n, arg in found if isinstance(arg, Tensor) and arg.requires_grad and arg.numel()
        ]

    def along(self, argument: int, random: RandomState, step: float) -> tuple[Tensors, Moved]:
        args = [_wide(each) for each in self.args]
        direction = random_direction(args[argument], torch.Generator().manual_seed(argument))
        leaf = (args[argument].detach() + step * direction).requires_grad_()
        args[argument] = leaf.clone()
        random.restore()
        return tensors(attempt(self.function.apply, *args)), [(leaf, direction)]


def _wide(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    wide = value.detach().double() if value.is_floating_point() else value.detach()
    return wide.clone().requires_grad_(value.requires_grad).clone()


@sub_check("gradients_finite", order=10)
def custom_functions(subject: Subject, loss_fn: LossFn, *, skip: Sequence[str] = ()) -> Result:
    """The backward of each custom autograd Function is the derivative of its forward."""
    if "finite_differences" in as_list(skip):
        return NotApplicable("finite_differences is listed in skip")
    if not _own_functions() or not _uses(subject, loss_fn):
        return NotApplicable("the model calls no custom autograd Function")
    if not has_float64(subject.device):
        return NotChecked(f"{subject.device.type} has no float64")
    verdicts: dict[str, None] = {}
    unchecked = []
    with generic(subject).applied() as moved:
        for use in _uses(moved, loss_fn):
            name = use.function.__name__
            try:
                with moved.restoring(), float64(moved.model), torch.enable_grad():
                    verdicts[f"{name} {_judge(use, moved.snapshot.random)}"] = None
            except ModelError as error:
                unchecked.append(f"{name} cannot run alone in float64: {summary(error)}")
            except NotChecked as reason:
                unchecked.append(f"{name} {reason}")
    return NotChecked(unchecked[0]) if unchecked else Passed(", ".join(verdicts))


def _judge(use: _Use, random: RandomState) -> str:
    found = {n: slopes(partial(use.along, n, random)) for n in use.moving}
    wrong = [n for n, each in found.items() if not each.agree]
    if not wrong:
        return "agrees with finite differences"
    outputs = [t for t in use.along(wrong[0], random, 0)[0].values() if t.requires_grad]
    given = [_wide(arg) for arg in use.args if isinstance(arg, Tensor)]
    if all(any(same_values(output, each) for each in given) for output in outputs):
        if not any(output.ndim for output in outputs):
            _require_scaling(use, random)
        return "only changes a gradient"
    if any(_is_flat(use, n, random) for n in wrong):
        return "has a surrogate gradient"
    for n in wrong:
        if found[n].settled:
            raise _fault(use, f"gives {found[n].words(f'its argument {n}')}")
    raise NotChecked("is not smooth at its arguments")


def _is_flat(use: _Use, argument: int, random: RandomState) -> bool:
    here, near = (use.along(argument, random, step)[0] for step in (0, STEPS[-1]))
    return all(same_values(here[path], near[path]) for path in here if here[path].requires_grad)


def _require_scaling(use: _Use, random: RandomState) -> None:
    """A loss gets scaled, for mixed precision or accumulation, and its gradients must follow."""
    for n in use.moving:
        if slope := slopes(partial(use.along, n, random), scale=0).backward:
            raise _fault(
                use, f"gives its argument {n} a slope of {slope:.6g} for a loss times zero"
            )


def _fault(use: _Use, what: str) -> Fault:
    return Fault(
        f"the backward of {use.function.__name__} ({source(use.function.backward)}) {what}",
        IN_THE_LOSS if use.module is None else use.module,
        "a missing term, a wrong saved tensor, or a mean for a sum. "
        "If that is meant, skip custom_functions.",
        f"rtol={RTOL}, in float64",
    )


def _uses(subject: Subject, loss_fn: LossFn) -> list[_Use]:
    """A reentrant checkpoint calls its Functions with gradients only in the backward pass."""
    found: list[_Use] = []
    with subject.restoring(), _recording(subject.model, found):
        backward(subject, loss_fn, forward(subject, loss_fn))
    return found


def _own_functions() -> set[Any]:
    found = _subclasses(Function)
    return {f for f in found if not f.__module__.startswith("torch.") and "forward" in vars(f)}


def _subclasses(base: type) -> Iterator[type]:
    for each in base.__subclasses__():
        yield each
        yield from _subclasses(each)


@contextmanager
def _recording(model: nn.Module, found: list[_Use]) -> Iterator[None]:
    """torch looks `forward` up on every call, while a model may have bound `apply` long ago."""

    def recorded(function: type, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def record(*args: Any) -> Any:
            given = args[1:] if args and isinstance(args[0], FunctionCtx) else args
            if sum(each.function is function for each in found) < USES_OF_EACH:
                kept = [
                    a.detach().clone().requires_grad_(a.requires_grad)
                    if isinstance(a, Tensor)
                    else a
                    for a in given
                ]
                if (use := _Use(function, tuple(kept), running_module(model))).moving:
                    found.append(use)
            return relay(original, *args)

        return record

    with ExitStack() as undo:
        for function in _own_functions():
            undo.callback(setattr, function, "forward", vars(function)["forward"])
            function.forward = staticmethod(recorded(function, function.forward))
        yield
