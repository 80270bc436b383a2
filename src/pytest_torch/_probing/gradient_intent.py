"""Tell whether a module's gradient is untrue on purpose.

Straight-through estimators, gradient reversal, hooks, running statistics and stop-gradients
between layers are design. Two things are not: a hand-written backward for a smooth function, and
a tensor that is scaled or centred by a detached function of itself.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._running.adapter import function_class, inside_custom_function
from pytest_torch._running.boundary import relay
from pytest_torch._running.state import same_values
from pytest_torch._values.tree import flatten, tensors

_STEPS = ("round", "sign", "floor", "ceil", "trunc", "argm", "bernoulli", "gumbel", "fake_quant")
_SCALING = ("mul", "div", "truediv", "rmul", "rdiv", "rtruediv")
_SHIFTING = ("sub", "add", "rsub", "radd")
_NUMBERS = ("item", "float", "tolist")


@dataclass(frozen=True)
class Intent:
    what: str
    deliberate: bool


@dataclass(frozen=True)
class _Roots:
    """The inputs, weights and layer outputs behind a tensor, with a gradient and without."""

    live: frozenset[int] = frozenset()
    stopped: frozenset[int] = frozenset()


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.reset()

    def reset(self, *_: Any) -> None:
        self.seen: dict[int, Tensor] = {}
        self._roots: dict[int, _Roots] = {}
        self.steps = self.stops = self.rescales = False

    def new_layer_output(self, module: nn.Module, args: Any, output: Any) -> None:
        for tensor in tensors(output).values():
            self.seen[id(tensor)] = tensor
            if self._roots.pop(id(tensor), _Roots()).stopped:
                self._roots[id(tensor)] = _Roots(stopped=frozenset([-1]))

    def _of(self, tensor: Tensor) -> _Roots:
        return self._roots.get(id(tensor), _Roots(frozenset([id(tensor)] * tensor.requires_grad)))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        given = list(flatten((args, tuple((kwargs or {}).values()))))
        self.seen |= {id(tensor): tensor for tensor in given}
        self.steps |= name.startswith(_STEPS)
        if inside_custom_function() or name.endswith("_like") or name.startswith("new_"):
            return result
        roots = [self._of(tensor) for tensor in given]
        live = frozenset[int]().union(*(each.live for each in roots))
        stopped = frozenset[int]().union(*(each.stopped for each in roots))
        tracked = any(tensor.requires_grad for tensor in given)
        if tracked and name in _NUMBERS and not isinstance(result, Tensor):
            self.stops = self.rescales = True
        for tensor in [t for t in flatten(result) if t.is_floating_point()]:
            self.seen[id(tensor)] = tensor
            if not tensor.requires_grad:
                self._roots[id(tensor)] = _Roots(stopped=stopped | live)
                continue
            self._roots[id(tensor)] = _Roots(live)
            self.stops |= bool(stopped)
            for other, its in zip(given, roots, strict=True):
                centres = name in _SHIFTING and other.numel() < tensor.numel()
                self.rescales |= bool(its.stopped & live) and (name in _SCALING or centres)
        return result

    def custom_outputs(self) -> list[Tensor]:
        return [tensor for tensor in self.seen.values() if function_class(tensor.grad_fn)]


def _watch(module: nn.Module, run: Callable[[float], Any], step: float) -> _Watch:
    watch = _Watch()
    with ExitStack() as undo:
        for each in module.modules():
            undo.enter_context(each.register_forward_hook(watch.new_layer_output))
        undo.enter_context(module.register_forward_pre_hook(watch.reset))
        with watch:
            run(step)
    return watch


def read_intent(module: nn.Module, run: Callable[[float], Any], *, stateful: bool) -> Intent:
    """`run(step)` calls the module with its inputs and parameters moved by `step`."""
    here, nearby = _watch(module, run, 0), _watch(module, run, 1e-8)
    if here.steps:
        return Intent("passes a gradient through a step function", deliberate=True)
    if here.stops and stateful:
        return Intent("uses a running statistic", deliberate=True)
    if here.rescales:
        what = "scales or centres a tensor by a detached function of that tensor"
        return Intent(what, deliberate=False)
    if here.stops:
        return Intent("stops a gradient", deliberate=True)
    ordinary = [t for t in here.seen.values() if t.requires_grad and not function_class(t.grad_fn)]
    for output, moved in zip(here.custom_outputs(), nearby.custom_outputs(), strict=False):
        is_identity = any(same_values(output, tensor) for tensor in ordinary)
        if not is_identity and not torch.equal(output, moved):
            name = function_class(output.grad_fn).__name__
            return Intent(f"calls {name}, whose backward is not its derivative", deliberate=False)
    return Intent("replaces a gradient", deliberate=True)
