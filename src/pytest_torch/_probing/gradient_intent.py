"""Tell whether a module's gradient is untrue on purpose.

Straight-through estimators, gradient reversal, hooks, running statistics and stop-gradients
between layers are design. A tensor that is scaled or centred by a detached function of itself is
not, unless that very tensor is then rounded. Custom Functions are judged alone, elsewhere.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._running.adapter import inside_custom_function
from pytest_torch._running.boundary import relay
from pytest_torch._values.tree import flatten, tensors

_STEPS = ("round", "sign", "floor", "ceil", "trunc", "fake_quant")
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
        self.stops = False
        self.rescaled: set[int] = set()
        """The rescalings that no step function has followed."""
        self._numbers: list[tuple[Any, int]] = []
        self._scales: set[int] = set()
        self._after: dict[int, set[int]] = {}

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
        after = set[int]().union(*(self._after.get(id(tensor), ()) for tensor in given))
        if name.startswith(_STEPS):
            self.rescaled -= after
        self.seen |= {id(tensor): tensor for tensor in flatten(result)}
        self._after |= {id(tensor): set(after) for tensor in flatten(result)}
        if inside_custom_function() or name.endswith("_like") or name.startswith("new_"):
            return result
        roots = [self._of(tensor) for tensor in given]
        live = frozenset[int]().union(*(each.live for each in roots))
        stopped = frozenset[int]().union(*(each.stopped for each in roots))
        tracked = any(tensor.requires_grad for tensor in given)
        if tracked and name in _NUMBERS and not isinstance(result, Tensor):
            self.stops = True
            self.rescaled.add(id(given[0]))
            self._numbers.append((result, id(given[0])))
        # A number has no identity, so a rescaling by one is known by its value.
        for number, source in self._numbers:
            if any(isinstance(each, float) and each == number for each in args):
                for tensor in flatten(result):
                    self._after[id(tensor)].add(source)
        for tensor in [t for t in flatten(result) if t.is_floating_point()]:
            if not tensor.requires_grad:
                self._roots[id(tensor)] = _Roots(stopped=stopped | live)
                continue
            self._roots[id(tensor)] = _Roots(live)
            self.stops |= bool(stopped)
            for other, its in zip(given, roots, strict=True):
                centres = name in _SHIFTING and other.numel() < tensor.numel()
                if its.stopped & live and (name in _SCALING or centres):
                    # The way back from a quantiser uses the same scale again.
                    if id(other) not in self._scales:
                        self.rescaled.add(id(other))
                    self._scales.add(id(other))
                    self._after[id(tensor)].add(id(other))
        return result


def read_intent(module: nn.Module, run: Callable[[float], Any], *, stateful: bool) -> Intent:
    """`run(step)` calls the module with its inputs and parameters moved by `step`."""
    watch = _Watch()
    with ExitStack() as undo:
        for each in module.modules():
            undo.enter_context(each.register_forward_hook(watch.new_layer_output))
        undo.enter_context(module.register_forward_pre_hook(watch.reset))
        with watch:
            run(0)
    if watch.stops and stateful:
        return Intent("uses a running statistic", deliberate=True)
    if watch.rescaled:
        what = "scales or centres a tensor by a detached function of that tensor"
        return Intent(what, deliberate=False)
    return Intent("stops a gradient" if watch.stops else "replaces a gradient", deliberate=True)
