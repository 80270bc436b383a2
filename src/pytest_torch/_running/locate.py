"""Name the one module at fault, from the traces of a failing run.

Nothing here runs unless a check has already failed.
"""

import inspect
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import Fault, Location
from pytest_torch._running.boundary import ModelError, is_users
from pytest_torch._running.calling import forward_of, original_of
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import largest, numbers, ordinary
from pytest_torch._values.tree import Tensors, leaves, only_tensors

Align = Callable[[Tensor, Tensor], Iterable[tuple[Tensor, Tensor]]]
"""The readings under which a tensor of the failing run should equal that of the reference run."""
_ULPS, _ULPS_IN_16_BITS = 32, 4
"""The rounding of one layer stays below this many units in the last place."""
_AMPLIFICATION = 20
"""Later layers may enlarge a fault, so at its source it may be this much smaller."""
_ALWAYS_VISIBLE = 1e-3
"""No rounding in float32 comes near this, however large the error at the output is."""
_GROWTH = 4
"""A module that enlarges its inputs' error by less is only passing it on."""


def short_path(file: str | Path) -> str:
    path = Path(file)
    if "site-packages" in path.parts:
        return Path(*path.parts[path.parts.index("site-packages") + 1 :]).as_posix()
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def source(function: object) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return f"{short_path(code.co_filename)}:{code.co_firstlineno}" if code else "no source"


def locate(model: nn.Module, module: nn.Module | None, line: str | None = None) -> Location | None:
    """The runner does this for a module of the model under test, so a check rarely has to."""
    if module is None:
        return None
    paths = [*model.named_modules(), ("", original_of(model))]
    path = next((path for path, each in paths if each is module), None)
    return Location(path, type(module).__name__, line or source(forward_of(module)))


def module_at(model: nn.Module, frame: traceback.FrameSummary) -> nn.Module | None:
    """The first module whose class has the method that holds a line of source."""
    for module in model.modules():
        for kind in type(module).__mro__:
            for method in filter(inspect.isfunction, vars(kind).values()):
                code = getattr(inspect.unwrap(method), "__code__", method.__code__)
                same_file = code.co_filename == frame.filename
                if same_file and frame.lineno in (line for *_, line in code.co_lines()):
                    return module
    return None


def qualified(model: nn.Module, module: nn.Module, name: str) -> str:
    path = next((path for path, each in model.named_modules() if each is module), "")
    return f"{path}.{name}".lstrip(".")


def module_named(model: nn.Module, path: str) -> nn.Module:
    """The innermost on a path, which may go on to a tensor. TorchScript has no `get_submodule`."""
    modules: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
    while path not in modules:
        path = path.rpartition(".")[0]
    return modules[path]


def owner_of(model: nn.Module, key: str) -> nn.Module | None:
    """The module that holds the parameter or buffer with this name."""
    return dict(model.named_modules(remove_duplicate=False)).get(key.rpartition(".")[0])


def original(error: BaseException) -> BaseException:
    return error.error if isinstance(error, ModelError) else error


def crash(model: nn.Module | None, error: Exception, who: str, cause: str) -> Fault:
    module = None if model is None else locate(model, raiser(model, error))
    return Fault(f"{who} raised {summary(error)}", module, cause)


def summary(error: BaseException) -> str:
    """An exception on one line, with the last line of the user's code on the way to it."""
    error = original(error)
    text = " ".join(str(error).strip().split("\n\n")[0].split())
    theirs = [each for each in traceback.extract_tb(error.__traceback__) if is_users(each.filename)]
    where = f" (at {short_path(theirs[-1].filename)}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {text[:300]}{'...' * (len(text) > 300)}{where}"


def raiser(model: nn.Module, error: BaseException) -> nn.Module | None:
    """The innermost module of the model that was running when the exception was raised."""
    return _innermost(model, reversed(list(traceback.walk_tb(original(error).__traceback__))))


def running_module(model: nn.Module) -> nn.Module | None:
    return _innermost(model, traceback.walk_stack(None))


def _innermost(model: nn.Module, frames: Iterable[tuple[Any, int]]) -> nn.Module | None:
    modules = {id(module) for module in model.modules()}
    running = (frame.f_locals.get("self") for frame, _ in frames)
    return next((module for module in running if id(module) in modules), None)


def same_shape(a: Tensor, e: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    return [(a, e)]


def relative_error(actual: Tensor, expected: Tensor) -> float:
    if actual.shape != expected.shape:
        return torch.inf
    a, e = numbers(actual), numbers(expected)
    usable = ordinary(e)
    size = largest((a - e).nan_to_num(torch.inf), usable)
    return size and size / (largest(e, usable) or size)


def visible_error(relative: float, precision: torch.dtype) -> float:
    """The relative error from which a module counts as changed, given that of the output."""
    info = torch.finfo(precision)
    if info.bits < 32:
        return _ULPS_IN_16_BITS * info.eps
    return max(_ULPS * info.eps, min(relative / _AMPLIFICATION, _ALWAYS_VISIBLE))


def first_divergence(
    failing: Trace,
    reference: Trace,
    *,
    relative: float = 1.0,
    precision: torch.dtype = torch.float32,
    align: Align = same_shape,
) -> nn.Module | None:
    """The first module to return whose inputs agree in both runs and whose outputs do not.

    Errors are relative to each tensor's scale. `relative` is the error seen at the model's
    output, so a fault that is small at its source still counts. To raise is to disagree.
    """
    low = torch.finfo(precision).bits < 32
    threshold = visible_error(relative, precision)

    def error(actual: Tensors, expected: Tensors) -> float:
        errors = [0.0]
        for path in actual.keys() & expected.keys():
            if not low or expected[path].is_floating_point():
                readings = align(actual[path], expected[path])
                errors.append(min((relative_error(a, e) for a, e in readings), default=0.0))
        return max(errors)

    twins = {call.key: call for call in reference.calls}
    for call in failing.calls:
        twin = twins.get(call.key)
        if twin and (after := error(call.output, twin.output)) > threshold:
            before = error(call.given, twin.given)
            if before <= threshold and after > _GROWTH * before:
                return call.module
    # A layer that refuses what its parent made of good inputs is not at fault.
    for call in reversed(failing.open):
        if (twin := twins.get(call.key)) and error(call.given, twin.given) <= threshold:
            return call.module
    return failing.open[-1].module if failing.open else None


def first_to_produce(trace: Trace, is_bad: Callable[[Tensor], object]) -> nn.Module | None:
    """The module that turned good inputs into the bad tensors at the end of a run.

    The end is the model's output, or the module that raised. The search goes backwards from
    there, because earlier bad tensors, such as a mask of -inf, may have done no harm.
    """

    def clean(found: Tensors) -> bool:
        return not any(is_bad(tensor) for tensor in only_tensors(leaves(found)).values())

    candidates = trace.open or trace.calls[-1:]
    culprit = next((call for call in reversed(candidates) if clean(call.inputs.tensors)), None)
    if trace.open and culprit is trace.open[-1]:
        return culprit.module
    for call in reversed(trace.calls):
        if culprit and call.parent is culprit and clean(call.inputs.tensors):
            culprit = culprit if clean(call.output) else call
    return culprit.module if culprit else None


def first_nonfinite(trace: Trace) -> nn.Module | None:
    """Where the NaN in the output began, or else the infinity."""
    if any(t.isnan().any() for call in trace.calls[-1:] for t in call.output.values()):
        return first_to_produce(trace, lambda tensor: tensor.isnan().any())
    return first_to_produce(trace, lambda tensor: tensor.isinf().any())
