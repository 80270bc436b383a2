"""Gradient sub-check: the backward pass agrees with finite differences in float64.

The whole model is tried along one random direction. Only if that disagrees is each module tried
alone, the innermost first. A module that bends its gradient on purpose is no fault.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.gradient_intent import Intent, read_intent
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import describe_call, summary
from pytest_torch._running.precision import float64
from pytest_torch._running.state import Snapshot
from pytest_torch._running.subject import Subject
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import numbers, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import is_dense, tensors

_RTOL = 1e-4
_STEPS = (1e-6, 1e-7, 1e-8)


@dataclass(frozen=True)
class _Slopes:
    backward: float
    measured: list[float]
    rounding: float

    def _close(self, a: float, b: float) -> bool:
        return abs(a - b) <= _RTOL * max(abs(a), abs(b)) + self.rounding

    @property
    def agree(self) -> bool:
        return any(self._close(self.backward, slope) for slope in self.measured)

    @property
    def settled(self) -> bool:
        """Whether smaller steps give the same slope. Across a kink or a jump they do not."""
        return any(map(self._close, self.measured, self.measured[1:]))


class _Function:
    """A module on fixed inputs, as a function of one step along a random direction."""

    def __init__(self, module: nn.Module, inputs: Inputs, device: torch.device) -> None:
        self._module, self._inputs = module, inputs
        self._state = Snapshot(module, device)
        self._parameters = [p for p in module.parameters() if p.requires_grad]
        generator = torch.Generator().manual_seed(0)
        moving = [*self._parameters, *(t for t in inputs.tensors.values() if t.requires_grad)]
        self._directions = {id(tensor): _direction(tensor, generator) for tensor in moving}
        self._weights: dict[str, Tensor] = {}

    def run(self, step: float) -> tuple[dict[str, Tensor], list[tuple[Tensor, Tensor]]]:
        """The outputs, and each tensor that moved with its direction."""
        self._state.restore()
        moved: list[tuple[Tensor, Tensor]] = []
        for parameter in self._parameters:
            parameter.grad = None
            parameter.data = parameter.data + step * self._directions[id(parameter)]
            moved.append((parameter, self._directions[id(parameter)]))

        def move(_: str, tensor: Tensor) -> Tensor:
            if not tensor.requires_grad:
                return tensor.clone()
            leaf = (tensor.detach() + step * self._directions[id(tensor)]).requires_grad_()
            moved.append((leaf, self._directions[id(tensor)]))
            return leaf.clone()

        return tensors(attempt(self._inputs.map(move).call, self._module)), moved

    def intent(self) -> Intent:
        try:
            self.run(0)
            return read_intent(self._module, self.run, stateful=bool(self._state.changes()))
        finally:
            self._state.restore()

    def slopes(self) -> _Slopes:
        try:
            outputs, moved = self.run(0)
            generator = torch.Generator().manual_seed(1)
            for path, output in outputs.items():
                if output.requires_grad and is_dense(output):
                    values = numbers(output.detach())
                    weights = torch.randn(values.shape, generator=generator).to(values)
                    self._weights[path] = weights * ordinary(values)
            if not self._weights:
                return _Slopes(0, [0], 0)
            terms = self._terms(outputs)
            attempt(terms.sum().backward)
            pairs = [(t.grad.to_dense().conj(), d) for t, d in moved if t.grad is not None]
            slope = sum(float((grad * direction).sum().real) for grad, direction in pairs)
            found = _Slopes(slope, [], 1e-8 * float(terms.detach().norm()))
            for step in _STEPS:
                up, down = (self._terms(self.run(each)[0]).detach() for each in (step, -step))
                found.measured.append(float((up - down).sum()) / (2 * step))
                if found.agree:
                    break
            return found
        finally:
            self._state.restore()

    def _terms(self, outputs: dict[str, Tensor]) -> Tensor:
        pairs = [(numbers(outputs[path]), weights) for path, weights in self._weights.items()]
        return torch.cat([(values.where(w != 0, 0) * w).flatten() for values, w in pairs])


def _direction(tensor: Tensor, generator: torch.Generator) -> Tensor:
    size = tensor.detach().abs().nan_to_num(0, 0).mean().nan_to_num().clamp(0, 1)
    noise = torch.randn(tensor.shape, dtype=torch.float32, generator=generator).to(tensor.device)
    return noise.to(tensor.dtype) * (float(size) or 1)


@sub_check("gradients_finite")
def finite_differences(subject: Subject) -> Result:
    """No custom backward is wrong, and no norm or gate has a detached part."""
    if not has_float64(subject.device):
        return NotChecked(f"{subject.device.type} has no float64")
    try:
        with subject.restoring(), float64(subject.model), torch.enable_grad():
            _check(subject)
    except ModelError as error:
        return NotChecked(f"the model cannot run in float64: {summary(error)}")
    return Passed("the example along a random direction, in float64")


def _check(subject: Subject) -> None:
    model, inputs = subject.model, subject.inputs.cast(torch.float64).copy()
    # A layer that starts at zero hides the gradients behind it, and may sit on a kink.
    generator = torch.Generator().manual_seed(2)
    for parameter in subject.parameters:
        if parameter.requires_grad and not parameter.any():
            parameter.data = 1e-2 * _direction(parameter, generator)
    if _Function(model, inputs, subject.device).slopes().agree:
        return
    trace = Trace(model)
    with trace.recording():
        subject.forward(inputs)
    excused: dict[Call, str] = {}
    for call in trace.calls:
        if any(inner.within(call) for inner in excused):
            continue
        function = _Function(call.module, call.inputs, subject.device)
        if (slopes := function.slopes()).agree:
            continue
        intent = function.intent() if slopes.settled else Intent("is not smooth", deliberate=True)
        if not intent.deliberate:
            raise Fault(
                f"the backward pass gives a slope of {slopes.backward:.6g} along a random "
                f"direction, and finite differences give {slopes.measured[0]:.6g}",
                describe_call(model, call),
                f"it {intent.what}. If that is meant, skip finite_differences.",
                f"rtol={_RTOL}, in float64",
            )
        excused[call] = f"{call.path or 'the model'} {intent.what}"
    raise NotChecked(next(iter(excused.values()), "the model is not smooth"))
