"""Gradient sub-check: the loss pairs each prediction with its own target.

A loss that broadcasts (N, 1) against (N,) compares every prediction with every target. That is
meant in a ranking loss, so the targets are handed to other samples, which must change the loss.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import IN_THE_LOSS, Fault, Passed, Result
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import relay
from pytest_torch._running.optimise import LossFn, forward, traced_loss
from pytest_torch._values.tree import graph_nodes, is_dense

_SAME_LOSS_ULPS = 16
"""The same terms, summed in another order, differ by a few units in the last place."""


class _Broadcasts(TorchFunctionMode):
    """Notes each such broadcast, and rotates the targets of the one numbered `rotated`."""

    def __init__(self, rotated: int | None = None) -> None:
        super().__init__()
        self._rotated = rotated
        self.found: list[tuple[str, Tensor]] = []
        """Each in words, with its predictions."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        pair = [each for each in args[:2] if isinstance(each, Tensor) and is_dense(each)]
        if len(pair) < 2 or not isinstance(result, Tensor):
            return result
        target, prediction = sorted(pair, key=lambda tensor: tensor.requires_grad)
        if not _crossed(prediction, target, result):
            return result
        name = getattr(func, "__name__", "").strip("_")
        words = f"{name} broadcasts {tuple(prediction.shape)} against {tuple(target.shape)}"
        self.found.append((words, prediction))
        if len(self.found) - 1 != self._rotated:
            return result
        axis = next(axis for axis, size in enumerate(target.shape) if size > 1)
        rotated = [each.roll(1, axis) if each is target else each for each in pair]
        return relay(func, *rotated, *args[2:], **(kwargs or {}))


def _crossed(prediction: Tensor, target: Tensor, result: Tensor) -> bool:
    """Whether two tensors with the same sizes but for an axis of one were crossed."""
    if prediction.ndim == target.ndim or not prediction.requires_grad or target.requires_grad:
        return False
    sizes = list(zip(reversed(prediction.shape), reversed(target.shape), strict=False))
    if prediction.squeeze().shape != target.squeeze().shape or any(
        1 != a != b != 1 for a, b in sizes
    ):
        return False
    crossed = torch.broadcast_shapes(prediction.shape, target.shape)
    reduced = not result.ndim and target.is_floating_point()
    varies = bool((target != target.flatten()[:1]).any())
    return crossed.numel() > target.numel() and (result.shape == crossed or reduced) and varies


@sub_check("gradients_finite", order=30)
def pairing(subject: Subject, loss_fn: LossFn) -> Result:
    """A loss that broadcasts predictions against targets depends on which belongs to which."""

    def loss(each: Subject, mode: _Broadcasts) -> float:
        with each.restoring(), mode:
            return forward(each, loss_fn).item()

    loss(subject, seen := _Broadcasts())
    for number in range(len(seen.found)):
        # Where all predictions start alike, no pairing matters.
        with generic(subject).applied() as moved:
            before, after = loss(moved, _Broadcasts()), loss(moved, _Broadcasts(number))
        slack = _SAME_LOSS_ULPS * torch.finfo(subject.precision).eps
        if not math.isclose(before, after, rel_tol=slack):
            continue
        with subject.restoring(), _Broadcasts() as again:
            trace, total = traced_loss(subject, loss_fn)
        words, prediction = again.found[number]
        if prediction.grad_fn in set(graph_nodes([total])):
            # The outermost module below the model that returns the predictions as they are.
            makers = [c for c in trace.calls if c.parent and prediction in set(c.output.values())]
            call = makers[-1] if makers else trace.owners.get(prediction.grad_fn)
            return Fault(
                f"{words}, and the loss stays {before:.6g} when the samples swap their targets",
                call.module if call else IN_THE_LOSS,
                "each prediction is compared with every target. Give both the same shape.",
            )
    return Passed(f"the loss, with {len(seen.found)} broadcasts of a prediction against a target")
