"""Compare a backward pass with finite differences, and tell whether it is untrue on purpose.

Straight-through estimators, gradient reversal, hooks, running statistics and stop-gradients
between layers are design. A tensor that is scaled or centred by a detached function of itself is
not, unless that very tensor is then rounded. Custom Functions are judged alone, elsewhere.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

from pytest_torch._running.adapter import inside_custom_function
from pytest_torch._running.boundary import attempt, relay
from pytest_torch._running.store import Kept, is_large
from pytest_torch._values.compare import numbers, ordinary
from pytest_torch._values.tree import Tensors, flatten, is_dense, tensors

RTOL = 1e-4
"""Central differences in float64 are good to about 1e-7, and a wrong term is rarely below 1e-2."""
STEPS = (1e-6, 1e-7, 1e-8)
"""The first balances rounding against curvature. The others get past a kink close by."""
ROUNDING = 1e-8
"""Of the size of the terms: what float64's 1e-16 becomes when divided by the smallest step."""

Moved = list[tuple[Tensor, Tensor | Kept]]
"""Each tensor that was moved, with its direction."""
Along = Callable[[float], tuple[Tensors, Moved]]
"""A function's outputs at a step along a direction."""
_STEP_FUNCTIONS = ("round", "sign", "floor", "ceil", "trunc", "fake_quant")
_SCALING = ("mul", "div", "truediv", "rmul", "rdiv", "rtruediv")
_SHIFTING = ("sub", "add", "rsub", "radd")
_NUMBERS = ("item", "float", "tolist")


@dataclass(frozen=True)
class Slopes:
    backward: float
    measured: list[float]
    rounding: float

    def _close(self, a: float, b: float) -> bool:
        return abs(a - b) <= RTOL * max(abs(a), abs(b)) + self.rounding

    @property
    def agree(self) -> bool:
        return any(self._close(self.backward, slope) for slope in self.measured)

    @property
    def settled(self) -> bool:
        """Whether smaller steps give the same slope. Across a kink or a jump they do not."""
        return any(map(self._close, self.measured, self.measured[1:]))

    def words(self, direction: str) -> str:
        return (
            f"a slope of {self.backward:.6g} along {direction}, "
            f"and finite differences give {self.measured[0]:.6g}"
        )


def random_direction(tensor: Tensor, generator: torch.Generator) -> Tensor:
    size = tensor.detach().abs().nan_to_num(0, 0).mean().nan_to_num().clamp(0, 1)
    noise = torch.randn(tensor.shape, dtype=torch.float32, generator=generator, device="cpu")
    return noise.to(tensor) * (float(size) or 1)


def _dot(grad: Tensor, direction: Tensor | Kept) -> float:
    pairs = direction.beside(grad) if isinstance(direction, Kept) else [(grad, direction)]
    return sum(float((a * b.to(a.device)).sum().real) for a, b in pairs)


def _by_backward(total: Tensor, moved: Moved) -> float:
    """Large gradients are used up as they arrive, since all of them in float64 may not fit."""
    parts = []

    def use_up(direction: Tensor | Kept, tensor: Tensor) -> None:
        if tensor.grad is not None:
            parts.append(_dot(tensor.grad.to_dense().conj(), direction))
            tensor.grad = None

    with ExitStack() as undo:
        for tensor, direction in moved:
            if is_large(tensor):
                hook = partial(use_up, direction)
                undo.enter_context(tensor.register_post_accumulate_grad_hook(hook))
        # Given a tensor, backward leaves the function modes, which a checkpoint needs to run again.
        # Given a gradient, it imports sympy.
        attempt(torch.autograd.backward, [get_gradient_edge(total)])
    for tensor, direction in moved:
        use_up(direction, tensor)
    return sum(parts)


def slopes(along: Along, scale: float = 1) -> Slopes:
    """The slopes of a random mix of the outputs, times `scale`."""
    outputs, moved = along(0)
    generator, weights = torch.Generator().manual_seed(1), {}
    for path, output in outputs.items():
        if output.requires_grad and is_dense(output):
            values = numbers(output.detach())
            mix = torch.randn(values.shape, generator=generator, device="cpu").to(values)
            weights[path] = scale * mix * ordinary(values)
    if not weights:
        return Slopes(0, [0], 0)

    def terms(found: Tensors) -> Tensor:
        pairs = [(numbers(found[path]), each) for path, each in weights.items()]
        return torch.cat([(values.where(w != 0, 0) * w).flatten() for values, w in pairs])

    here = terms(outputs)
    del outputs
    found = Slopes(_by_backward(here.sum(), moved), [], ROUNDING * float(here.detach().norm()))
    for step in STEPS:
        up, down = (terms(along(each)[0]).detach() for each in (step, -step))
        found.measured.append(float((up - down).sum()) / (2 * step))
        if found.agree:
            break
    return found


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
        self._rounded: set[int] = set()
        """The tensors whose whole gradient passes a step function, so that nothing can bend it."""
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
        if name.startswith(_STEP_FUNCTIONS):
            self.rescaled -= after
        self.seen |= {id(tensor): tensor for tensor in flatten(result)}
        self._after |= {id(tensor): set(after) for tensor in flatten(result)}
        if (
            name.startswith(_STEP_FUNCTIONS)
            or {id(t) for t in given if t.requires_grad} <= self._rounded
        ):
            self._rounded |= {id(tensor) for tensor in flatten(result) if tensor.requires_grad}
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
                if (
                    its.stopped & live
                    and (name in _SCALING or centres)
                    and id(tensor) not in self._rounded
                ):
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
