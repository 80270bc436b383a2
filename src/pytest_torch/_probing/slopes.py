"""Measure a module's slope along a random direction, by its backward pass and by differences."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

from pytest_torch._running.boundary import attempt, relay
from pytest_torch._running.precision import float64
from pytest_torch._running.state import Snapshot
from pytest_torch._running.store import is_large, keep
from pytest_torch._running.trace import add_forward_hook
from pytest_torch._values.compare import numbers, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, is_dense, map_tensors, tensors

RTOL = 1e-4
"""Central differences in float64 are good to about 1e-7, and a wrong term is rarely below 1e-2."""
STEPS = (1e-6, 1e-7, 1e-8)
"""The first balances rounding against curvature. The others get past a kink close by."""
_ROUNDING = 1e-8
"""Of the size of the terms: what float64's 1e-16 becomes when divided by the smallest step."""
_in_float64 = partial(float64, nn.Identity())
"""For a module that has been converted. Our own work is several times faster outside of it."""


@dataclass(frozen=True)
class Mismatch:
    backward: float
    measured: float
    smooth: bool
    """Whether smaller steps give the same slope. Across a kink or a jump they do not."""

    def words(self, direction: str) -> str:
        return (
            f"a slope of {self.backward:.6g} along {direction}, "
            f"and finite differences give {self.measured:.6g}"
        )


class Line:
    """A module on fixed inputs, as a function of one step along a random direction, in float64.

    Its weights and inputs move, or `only` the input with that path. The caller restores the dtype.
    """

    def __init__(
        self,
        module: nn.Module,
        inputs: Inputs,
        device: torch.device,
        bridged: Sequence[nn.Module] = (),
        only: str | None = None,
    ) -> None:
        with float64(module):
            self.inputs = inputs.cast(torch.float64).copy()
        self.module, self.state = module, Snapshot(module, device)
        self._bridged, self._replay = bridged, Replay()
        self._parameters: Tensors = dict(module.named_parameters())
        self._leaves = self._parameters | self.inputs.tensors
        generator = torch.Generator().manual_seed(0)
        self._directions = {
            name: keep(_direction(tensor.detach(), generator))
            for name, tensor in self._leaves.items()
            if tensor.requires_grad and is_dense(tensor) and only in (None, name)
        }

    def at(self, step: float, observer: TorchFunctionMode | None = None) -> Tensors:
        """The outputs that have a gradient."""
        self.state.restore()
        inputs = self.inputs.copy()
        self._leaves = self._parameters | inputs.tensors
        for name, direction in self._directions.items():
            self._leaves[name].grad = None
            # In place, as a second copy of the weights in float64 may not fit.
            for piece, values in direction.beside(self._leaves[name].detach()) if step else ():
                piece.add_(values.to(piece.device), alpha=step)
        inputs = inputs.map(lambda _, tensor: tensor.clone())  # A leaf may not be changed in place.
        with _in_float64(), self._replay.again(), ExitStack() as undo:
            for each in self._bridged:
                undo.enter_context(add_forward_hook(each, self._bridge, with_kwargs=True))
            undo.enter_context(observer or nullcontext())
            found = tensors(attempt(inputs.call, self.module))
        return {path: t for path, t in found.items() if t.requires_grad and is_dense(t)}

    def _bridge(self, module: nn.Module, args: Any, kwargs: Any, output: Any) -> Any:
        """A module's outputs as they first were, plus the mean change of its inputs.

        That is smooth, and keeps the gradient of all that comes before the module alive.
        """
        live = [t for t in tensors((args, kwargs)).values() if t.requires_grad and is_dense(t)]
        level = sum((t.real.nan_to_num(0, 0, 0).mean() for t in live if t.numel()), torch.zeros(()))
        first = self._replay.as_first
        change = level - first(level)
        return map_tensors(lambda _, t: first(t) + change if t.requires_grad else t, output, "")

    def backward_slope(self, total: Tensor) -> float:
        """Large gradients are used up as they arrive, since all of them in float64 may not fit."""
        parts: list[float] = []

        def use_up(name: str, leaf: Tensor) -> None:
            if leaf.grad is not None:
                pairs = self._directions[name].beside(leaf.grad.to_dense().conj())
                parts.extend(float((a * b.to(a.device)).sum().real) for a, b in pairs)
                leaf.grad = None

        with _in_float64(), ExitStack() as undo:
            for name in self._directions:
                if is_large(leaf := self._leaves[name]):
                    hook = partial(use_up, name)
                    undo.enter_context(leaf.register_post_accumulate_grad_hook(hook))
            # Given a tensor, backward leaves the function modes, which a checkpoint needs to run
            # again. Given a gradient, it imports sympy.
            attempt(torch.autograd.backward, [get_gradient_edge(total)])
        for name in self._directions:
            use_up(name, self._leaves[name])
        return sum(parts)

    def mismatch(self) -> Mismatch | None:
        """How the two slopes of a random mix of the outputs differ, if they do."""
        generator, weights = torch.Generator().manual_seed(1), {}
        for path, output in (outputs := self.at(0)).items():
            values = numbers(output.detach())
            mix = torch.randn(values.shape, generator=generator, dtype=torch.float32, device="cpu")
            weights[path] = mix.to(values) * ordinary(values)
        if not weights:
            return None

        def terms(found: Tensors) -> Tensor:
            pairs = [(numbers(found[path]), each) for path, each in weights.items()]
            return torch.cat([(values.where(w != 0, 0) * w).flatten() for values, w in pairs])

        def close(a: float, b: float) -> bool:
            return abs(a - b) <= RTOL * max(abs(a), abs(b)) + _ROUNDING * float(here.norm())

        here = terms(outputs)
        backward, here, measured = self.backward_slope(here.sum()), here.detach(), []
        for step in STEPS:
            up = terms(self.at(step)).detach()
            if close(backward, float((up - here).sum()) / step):  # One side mostly suffices.
                return None
            measured.append(float((up - terms(self.at(-step)).detach()).sum()) / (2 * step))
            if close(backward, measured[-1]):
                return None
        return Mismatch(backward, measured[0], any(map(close, measured, measured[1:])))


def _direction(tensor: Tensor, generator: torch.Generator) -> Tensor:
    size = tensor.abs().nan_to_num(0, 0).mean().nan_to_num().clamp(0, 1)
    noise = torch.randn(tensor.shape, dtype=torch.float32, generator=generator, device="cpu")
    return noise.to(tensor) * (float(size) or 1)


class Replay(TorchFunctionMode):
    """Each run gets the `argmax`, `argmin` and `topk` indices of the first."""

    def __init__(self) -> None:
        super().__init__()
        self._first: dict[int, Tensor] = {}

    def again(self) -> Self:
        self._turns = count()
        return self

    def as_first(self, value: Tensor) -> Tensor:
        """The value that was given at this turn of the first run."""
        first = self._first.setdefault(next(self._turns), value.detach().clone())
        return first if (first.shape, first.dtype) == (value.shape, value.dtype) else value.detach()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in ("argmax", "argmin"):
            return self.as_first(result).clone()
        if name != "topk" or torch.equal(first := self.as_first(result[1]), result[1]):
            return result
        named = dict(zip(("input", "k", "dim"), args, strict=False)) | (kwargs or {})
        return type(result)((named["input"].gather(named.get("dim", -1), first), first.clone()))
