"""The slope of a function along a random direction, by its backward pass and by differences."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge

from pytest_torch._running.boundary import attempt
from pytest_torch._running.store import Kept, is_large
from pytest_torch._values.compare import numbers, ordinary
from pytest_torch._values.tree import Tensors, is_dense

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
