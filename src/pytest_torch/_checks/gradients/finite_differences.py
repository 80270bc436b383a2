"""Gradient sub-check: the backward pass agrees with finite differences in float64.

The whole model is tried along one random direction. Only if that disagrees is each module tried
alone, the innermost first. A module that bends its gradient on purpose is no fault, and is
bridged while the modules around it are tried.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.slopes import (
    RTOL,
    Intent,
    Moved,
    Slopes,
    random_direction,
    read_intent,
    slopes,
)
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import summary
from pytest_torch._running.precision import float64
from pytest_torch._running.state import Snapshot
from pytest_torch._running.store import keep
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Tensors, is_dense, map_tensors, tensors

_INDICES = (torch.argmax, Tensor.argmax, torch.argmin, Tensor.argmin)
_TOP = (torch.topk, Tensor.topk)


class _Function:
    """A module on fixed inputs, as a function of one step along a random direction."""

    def __init__(
        self, module: nn.Module, inputs: Inputs, device: torch.device, bridged: list[nn.Module]
    ) -> None:
        self._module, self._inputs, self._bridged = module, inputs, bridged
        self._state = Snapshot(module, device)
        self._parameters = [p for p in module.parameters() if p.requires_grad]
        generator = torch.Generator().manual_seed(0)
        moving = [*self._parameters, *(t for t in inputs.tensors.values() if t.requires_grad)]
        self._directions = {id(each): keep(random_direction(each, generator)) for each in moving}
        self._choices, self._bridges = HeldChoices(), _Bridges()

    def along(self, step: float) -> tuple[Tensors, Moved]:
        self._state.restore()
        moved: Moved = []
        for parameter in self._parameters:
            parameter.grad = None
            if step:  # In place, as a second copy of the weights in float64 may not fit.
                for piece, direction in self._directions[id(parameter)].beside(parameter.detach()):
                    piece.add_(direction.to(piece.device), alpha=step)
            moved.append((parameter, self._directions[id(parameter)]))

        def move(_: str, tensor: Tensor) -> Tensor:
            if not tensor.requires_grad:
                return tensor.clone()
            direction = self._directions[id(tensor)].load().to(tensor.device)
            leaf = (tensor.detach() + step * direction).requires_grad_()
            moved.append((leaf, self._directions[id(tensor)]))
            return leaf.clone()

        inputs = self._inputs.map(move)
        with self._choices.again(), self._bridges.over(self._bridged):
            return tensors(attempt(inputs.call, self._module)), moved

    def intent(self) -> Intent:
        try:
            self.along(0)
            return read_intent(self._module, self.along, stateful=bool(self._state.changes()))
        finally:
            self._state.restore()

    def slopes(self) -> Slopes:
        try:
            return slopes(self.along)
        finally:
            self._state.restore()


class _Bridges:
    """Holds modules' outputs as they first were, plus the mean change of their inputs.

    That is smooth, and keeps the gradient of all that comes before them alive.
    """

    def __init__(self) -> None:
        self._first: list[tuple[Tensors, Tensor | int]] = []

    @contextmanager
    def over(self, modules: list[nn.Module]) -> Iterator[None]:
        turns = count()

        def bridge(module: nn.Module, args: Any, kwargs: Any, output: Any) -> Any:
            live = [t for t in tensors((args, kwargs)).values() if t.requires_grad and is_dense(t)]
            level = sum(t.real.nan_to_num(0, 0, 0).mean() for t in live if t.numel())
            if (turn := next(turns)) == len(self._first):
                held = {path: t.detach().clone() for path, t in tensors(output).items()}
                self._first.append((held, level.detach() if isinstance(level, Tensor) else 0))
            held, start = self._first[turn]
            return map_tensors(
                lambda path, t: held[path] + (level - start) if t.requires_grad else t,
                output,
                "output",
            )

        with ExitStack() as undo:
            for module in modules:
                undo.enter_context(module.register_forward_hook(bridge, with_kwargs=True))
            yield


@sub_check("gradients_finite", order=40)
def finite_differences(subject: Subject) -> Result:
    """No norm or gate has a detached part, and no hook bends a gradient by mistake."""
    if not has_float64(subject.device):
        return NotChecked(f"{subject.device.type} has no float64")
    try:
        with generic(subject).applied(), float64(subject.model), torch.enable_grad():
            return _check(subject)
    except ModelError as error:
        return NotChecked(f"the model cannot run in float64: {summary(error)}")


def _check(subject: Subject) -> Result:
    model, inputs = subject.model, subject.inputs.cast(torch.float64).copy()
    tried = "the example along a random direction, in float64"
    if _Function(model, inputs, subject.device, []).slopes().agree:
        return Passed(tried)
    trace = Trace(model)
    with trace.recording():
        subject.forward(inputs)
    excused: dict[Call, str] = {}
    for call in trace.calls:
        bridged = list({inner.module: None for inner in excused if inner.within(call)})
        function = _Function(call.module, call.inputs, subject.device, bridged)
        if (found := function.slopes()).agree:
            continue
        intent = function.intent() if found.settled else Intent("is not smooth", deliberate=True)
        if not intent.deliberate:
            return Fault(
                f"the backward pass gives {found.words('a random direction')}",
                call.module,
                f"it {intent.what}. If that is meant, skip finite_differences.",
                f"rtol={RTOL}, in float64",
            )
        excused[call] = f"{call.path or 'the model'} {intent.what}"
    reasons = "; ".join(dict.fromkeys(excused.values()))
    if not excused or trace.calls[-1] in excused:
        return NotChecked(reasons or "the model is not smooth")
    return Passed(f"{tried}, except that {reasons}")


class HeldChoices(TorchFunctionMode):
    """Each run gets the `argmax`, `argmin` and `topk` indices of the first."""

    def __init__(self) -> None:
        super().__init__()
        self._first: list[Tensor] = []
        self._turn = 0

    def again(self) -> Self:
        self._turn = 0
        return self

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        if func not in _INDICES and func not in _TOP:
            return result
        indices = result if func in _INDICES else result[1]
        if self._turn == len(self._first):
            self._first.append(indices.clone())
        held = self._first[self._turn]
        self._turn += 1
        if held.shape != indices.shape or torch.equal(held, indices):
            return result
        if func in _INDICES:
            return held.clone()
        named = dict(zip(("input", "k", "dim"), args, strict=False)) | (kwargs or {})
        return type(result)((named["input"].gather(named.get("dim", -1), held), held.clone()))
