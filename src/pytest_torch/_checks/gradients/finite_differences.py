"""Gradient sub-checks: the backward pass agrees with finite differences in float64.

The whole model is tried first, and only if that disagrees each module alone, the innermost first.
A straight-through estimator, a hook, a running statistic or a stop-gradient is design, and such a
module is bridged while those around it are tried. Each custom `autograd.Function` is tried alone,
so that what stands beside it excuses nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import Function, FunctionCtx
from torch.overrides import TorchFunctionMode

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
from pytest_torch._probing.slopes import RTOL, STEPS, Line
from pytest_torch._running.adapter import inside_custom_function
from pytest_torch._running.boundary import ModelError, relay
from pytest_torch._running.calling import as_module
from pytest_torch._running.locate import running_module, source, summary
from pytest_torch._running.optimise import LossFn, backward, forward
from pytest_torch._running.precision import float64
from pytest_torch._running.trace import Call, Trace, add_forward_hook
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import flatten, same_values, tensors

_TOLERANCE = f"rtol={RTOL}, in float64"
_USES_OF_EACH = 4
"""Layers repeat, so a Function's first few calls stand for the rest."""
_STEP_FUNCTIONS = ("round", "sign", "floor", "ceil", "trunc", "fake_quant")
_SCALING = ("mul", "div", "truediv", "rmul", "rdiv", "rtruediv")
_SHIFTING = ("sub", "add", "rsub", "radd")
_TO_NUMBERS = ("item", "float", "tolist")


@sub_check("gradients_finite", order=40)
def finite_differences(subject: Subject) -> Result:
    """No norm or gate has a detached part, and no hook bends a gradient by mistake."""
    if not has_float64(subject.device):
        return NotChecked(f"{subject.device.type} has no float64")
    tried = "the example along a random direction, in float64"
    try:
        with generic(subject).applied(), torch.enable_grad():
            if not (whole := Line(subject.model, subject.inputs, subject.device)).mismatch():
                return Passed(tried)
            whole.state.restore()
            with float64(subject.model), (trace := Trace(subject.model)).recording():
                subject.forward(whole.inputs)
            excused = _excused_calls(trace.calls, subject.device)
    except ModelError as error:
        return NotChecked(f"the model cannot run in float64: {summary(error)}")
    reasons = "; ".join(dict.fromkeys(excused.values()))
    if not excused or trace.calls[-1] in excused:
        return NotChecked(reasons or "the model is not smooth")
    return Passed(f"{tried}, except that {reasons}")


def _excused_calls(calls: list[Call], device: torch.device) -> dict[Call, str]:
    """Those whose gradient is untrue on purpose, each with the reason. Any other is a fault."""
    excused: dict[Call, str] = {}
    for call in calls:
        bridged = list({inner.module: None for inner in excused if inner.within(call)})
        line, name = Line(call.module, call.inputs, device, bridged), call.path or "the model"
        if (found := line.mismatch()) and not found.smooth:
            excused[call] = f"{name} is not smooth"
        elif found and not _scales_by_itself(line):
            excused[call] = f"{name} stops or replaces a gradient"
        elif found and line.state.changes():
            excused[call] = f"{name} uses a running statistic"
        elif found:
            raise Fault(
                f"the backward pass gives {found.words('a random direction')}",
                call.module,
                "it scales or centres a tensor by a detached function of that tensor. "
                "If that is meant, skip finite_differences.",
                _TOLERANCE,
            )
        line.state.restore()
    return excused


def _scales_by_itself(line: Line) -> bool:
    """A quantiser does so too, but then rounds the very tensor that it has scaled."""
    watch = _DetachedScales()
    with ExitStack() as undo:
        for module in line.module.modules():
            undo.enter_context(add_forward_hook(module, watch.make_roots))
        line.at(0, watch)
    return bool(watch.scales - watch.before_rounding)


class _DetachedScales(TorchFunctionMode):
    """Finds the detached values that scale or centre a tensor with which they share a root.

    A root is an input, a weight, or the result of a layer, a step function or a custom Function.
    """

    def __init__(self) -> None:
        super().__init__()
        self.scales: set[Tensor] = set()
        self.before_rounding: set[Tensor] = set()
        self._read_as_numbers: set[Tensor] = set()
        self._roots: dict[Tensor, set[Tensor]] = {}
        self._scaled_by: dict[Tensor, set[Tensor]] = {}

    def make_roots(self, module: nn.Module, args: Any, output: Any) -> None:
        for tensor in tensors(output).values():
            self._roots.pop(tensor, None)

    def _roots_of(self, found: list[Tensor]) -> set[Tensor]:
        return {r for t in found for r in self._roots.get(t, [t] if t.requires_grad else [])}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        given = list(flatten([*args, *(kwargs or {}).values()]))
        live = [tensor for tensor in given if tensor.requires_grad]
        # Python's arithmetic is not seen, so any number may stem from those read from its operand.
        roots = self._roots_of(given) if any(isinstance(each, float) for each in args) else set()
        scaled_by = {each for each in self._read_as_numbers if self._roots_of([each]) & roots}
        scaled_by.update(*(self._scaled_by.get(tensor, ()) for tensor in given))
        self._scaled_by |= dict.fromkeys(flatten(result), scaled_by)
        if name.startswith(_STEP_FUNCTIONS):
            self.before_rounding |= scaled_by
            return result
        if inside_custom_function() or name.endswith("_like") or name.startswith("new_"):
            return result
        if live and name in _TO_NUMBERS and not isinstance(result, Tensor):
            self.scales.add(live[0])
            self._read_as_numbers.add(live[0])
        for tensor in [each for each in flatten(result) if each.is_floating_point()]:
            roots = self._roots[tensor] = self._roots_of(live if tensor.requires_grad else given)
            for other in given if tensor.requires_grad else ():
                scales = name in _SCALING or (name in _SHIFTING and other.numel() < tensor.numel())
                if scales and not other.requires_grad and self._roots_of([other]) & roots:
                    self.scales.add(other)
                    scaled_by.add(other)
        return result


@sub_check("gradients_finite", order=10)
def custom_functions(subject: Subject, loss_fn: LossFn, *, skip: Sequence[str] = ()) -> Result:
    """The backward of each custom autograd Function is the derivative of its forward."""
    if "finite_differences" in as_list(skip):
        return NotApplicable("finite_differences is listed in skip")
    if not _uses(subject, loss_fn):
        return NotApplicable("the model calls no custom autograd Function")
    if not has_float64(subject.device):
        return NotChecked(f"{subject.device.type} has no float64")
    verdicts, unchecked = [], []
    for function, inputs, module in _uses(generic(subject), loss_fn):
        name = function.__name__
        try:
            # A Function may be handed a layer, as a checkpoint is.
            with generic(subject).applied(), float64(subject.model), torch.enable_grad():
                verdicts.append(f"{name} {_judge(function, inputs, module, subject.device)}")
        except ModelError as error:
            unchecked.append(f"{name} cannot run alone in float64: {summary(error)}")
        except NotChecked as reason:
            unchecked.append(f"{name} {reason}")
    return NotChecked(unchecked[0]) if unchecked else Passed(", ".join(dict.fromkeys(verdicts)))


def _judge(function: Any, inputs: Inputs, module: nn.Module | None, device: torch.device) -> str:
    """A flat Function has a surrogate gradient. One that returns its argument exists to change
    the gradient, but if that argument is a loss, must follow its scale for mixed precision."""

    def fault(what: str) -> Fault:
        return Fault(
            f"the backward of {function.__name__} ({source(function.backward)}) gives {what}",
            IN_THE_LOSS if module is None else module,
            "a missing term, a wrong saved tensor, or a mean for a sum. "
            "If that is meant, skip custom_functions.",
            _TOLERANCE,
        )

    alone = as_module(function.apply)
    lines = {n: Line(alone, inputs, device, only=f"inputs[{n}]") for n in _moving(inputs.args)}
    if not (wrong := {n: found for n, line in lines.items() if (found := line.mismatch())}):
        return "agrees with finite differences"
    line = lines[min(wrong)]
    outputs, given = line.at(0).values(), line.inputs.tensors.values()
    if all(any(same_values(output, each) for each in given) for output in outputs):
        for n, line in lines.items() if not any(output.ndim for output in outputs) else ():
            if slope := line.backward_slope(0 * torch.stack([*line.at(0).values()]).sum()):
                raise fault(f"its argument {n} a slope of {slope:.6g} for a loss times zero")
        return "only changes a gradient"
    if any(all(map(same_values, outputs, lines[n].at(STEPS[-1]).values())) for n in wrong):
        return "has a surrogate gradient"
    for n, found in wrong.items():
        if found.smooth:
            raise fault(found.words(f"its argument {n}"))
    raise NotChecked("is not smooth at its arguments")


def _moving(args: Sequence[Any]) -> list[int]:
    return [
        n for n, a in enumerate(args) if isinstance(a, Tensor) and a.requires_grad and a.numel()
    ]


def _uses(subject: Subject, loss_fn: LossFn) -> list[tuple[Any, Inputs, nn.Module | None]]:
    """The calls of custom Functions in one pass, each with the module that made it."""
    found: list[tuple[Any, Inputs, nn.Module | None]] = []

    def recorded(function: type, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def record(*args: Any) -> Any:
            given = args[1:] if args and isinstance(args[0], FunctionCtx) else args
            if _moving(given) and [each[0] for each in found].count(function) < _USES_OF_EACH:
                found.append((function, Inputs(given, {}).copy(), running_module(subject.model)))
            return relay(original, *args)

        return record

    if functions := set(_own_functions(Function)):
        with subject.applied(), ExitStack() as undo:
            # torch looks `forward` up on every call, while a model may have bound `apply` long ago.
            for function in functions:
                undo.callback(setattr, function, "forward", vars(function)["forward"])
                function.forward = staticmethod(recorded(function, function.forward))
            # A reentrant checkpoint calls its Functions with gradients only in the backward pass.
            backward(subject, loss_fn, forward(subject, loss_fn))
    return found


def _own_functions(base: type) -> Iterator[Any]:
    for each in base.__subclasses__():
        if not each.__module__.startswith("torch.") and "forward" in vars(each):
            yield each
        yield from _own_functions(each)
