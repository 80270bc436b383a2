"""Measure how low a loss can go, whatever the weights are.

Label smoothing, soft targets and penalties keep a loss above zero. The floor is found by
optimising the model's outputs themselves. Where the loss has no minimum over free outputs, or is
computed inside the model, the last layer's output is optimised instead.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Harness
from pytest_torch._running.optimise import Adam, LossFn, forward, loss_of, traced_loss
from pytest_torch._running.trace import add_forward_hook
from pytest_torch._values.compare import numbers
from pytest_torch._values.tree import is_dense, map_tensors, tensors

_STEPS = 300
"""With a rate that grows by a tenth a step, enough to cross twelve orders of magnitude."""
_FIRST_RATE, _FASTER, _SLOWER = 0.05, 1.1, 0.5
"""The rate grows while the loss falls and is halved when it rises, so no scale is assumed."""
_ZERO = 1e-6
"""A loss this little below zero is zero in float32."""
_ALIKE = 1e-4
"""Values this close are one value after the rounding of a matrix product or a norm."""
_BOTTOMLESS = 1e4
"""A loss that falls by this many times its first value has no minimum."""
_SETTLED, _SETTLING_STEPS = 1e-5, 30
"""The descent ends when that many steps add less than this share to its gain."""


def loss_floor(subject: Harness, loss_fn: LossFn, *, signed: bool) -> float | None:
    """The floor, minus infinity if there is none, or None if it cannot be measured.

    `signed` says that the model has itself reached a loss of zero or less.
    """
    # Frozen layers at the end, as behind an adapter, may bound the outputs for good.
    if _ends_frozen(subject) and (floor := last_layer_floor(subject, loss_fn)) is not None:
        return floor if signed else max(floor, 0)
    with suppress(ModelError, OptionError):  # The loss may refuse free outputs.
        subject.snapshot.random.restore()
        if (floor := _over_outputs(subject, loss_fn)) is not None and floor > -_ZERO:
            return floor
    floor = last_layer_floor(subject, loss_fn)
    return floor if floor is None or signed else max(floor, 0)


def _ends_frozen(subject: Harness) -> bool:
    if all(parameter.requires_grad for parameter in subject.parameters):
        return False
    owned = [list(call.module.parameters(False)) for call in subject.trace().calls]
    return not any(p.requires_grad for p in next(filter(None, reversed(owned)), []))


def _over_outputs(subject: Harness, loss_fn: LossFn) -> float | None:
    with torch.enable_grad():
        output = subject.forward()
    # A single number among the outputs is a penalty or a loss, and stays as it is.
    free = {
        path: _Free(tensor, subject)
        for path, tensor in tensors(output).items()
        if tensor.requires_grad and tensor.numel() > 1
    }

    def value(path: str, tensor: Tensor) -> Tensor:
        return free[path].value() if path in free else tensor.detach()

    variables = [each.variable for each in free.values()]
    return _minimum(lambda: loss_of(map_tensors(value, output, "output"), loss_fn), variables)


def last_layer_floor(subject: Harness, loss_fn: LossFn) -> float | None:
    """The lowest loss over all results of the last layer that learns."""

    def loss() -> Tensor:
        subject.snapshot.random.restore()
        return forward(subject, loss_fn)

    def replace(module: Any, args: Any, output: Tensor) -> Tensor:
        return free.value() if output.shape == free.shape else output

    with suppress(ModelError, OptionError):
        for call in reversed(traced_loss(subject, loss_fn)[0].calls):
            learns = any(p.ndim > 1 and p.requires_grad for p in call.module.parameters(False))
            if learns and call.turn == 0 and "output" in call.output:
                free = _Free(call.output["output"], subject)
                with add_forward_hook(call.module, replace):
                    return _minimum(loss, [free.variable])
    return None


class _Free:
    """A tensor that may take any value, but keeps what no weights could change.

    Unit vectors stay unit vectors, log-probabilities stay normalised, masked values stay masked,
    and equal rows that stem from equal inputs stay equal.
    """

    def __init__(self, tensor: Tensor, subject: Harness) -> None:
        self._start = start = tensor.detach()
        self.shape = start.shape
        rows = start.nan_to_num(0, 0, 0).reshape(-1, start.shape[-1] if start.ndim > 1 else 1)
        self._rows = torch.arange(len(rows), device=rows.device)
        if (histories := _histories(subject, start, len(rows))) is not None:
            # Equal rows of one matrix product may differ in their last digits.
            coarse = (rows / (_ALIKE * float(rows.abs().max()) or 1)).round()
            keys = torch.cat([coarse, histories[:, None].to(coarse)], 1)
            keys, self._rows = keys.unique(dim=0, return_inverse=True)
            rows = rows.new_empty(len(keys), rows.shape[1]).index_copy(0, self._rows, rows)
        self.variable = rows.to(torch.promote_types(rows.dtype, torch.float32)).clone()
        self.variable.requires_grad_()
        wide = start.ndim > 1 and start.shape[-1] > 1
        self._unit = wide and bool(((start.norm(dim=-1) - 1).abs() < _ALIKE).all())
        self._log = wide and bool((start.logsumexp(-1).abs() < _ALIKE).all())

    def value(self) -> Tensor:
        value = self.variable[self._rows].reshape(self.shape).to(self._start.dtype)
        value = value.where(self._start.isfinite(), self._start)
        if self._unit:
            return F.normalize(value, dim=-1)
        return value.log_softmax(-1) if self._log else value


def _histories(subject: Harness, output: Tensor, rows: int) -> Tensor | None:
    """Number an output's rows by what they have seen: their sample, or its steps so far."""
    inputs = [t for t in subject.inputs.tensors.values() if is_dense(t) and t.ndim]
    inputs = [numbers(t.detach()) for t in inputs if len(t) == len(output)]
    if not inputs:
        return None
    each = rows // len(output)

    def seen(steps: int) -> Tensor:
        parts = [t[:, :steps] if t.shape[1:2] == (each,) else t for t in inputs]
        samples = torch.cat([part.reshape(len(part), -1) for part in parts], 1)
        ids: Tensor = samples.unique(dim=0, return_inverse=True)[1]
        return ids

    stepwise = any(t.shape[1:2] == (each,) for t in inputs)
    ids = [seen(step + 1) for step in range(each)] if stepwise else [seen(each)] * each
    return torch.stack(ids, 1).flatten()


@torch.enable_grad()
def _minimum(loss: Callable[[], Tensor], variables: list[Tensor]) -> float | None:
    """Descend in steps that grow while they help. A loss that keeps falling has no minimum."""
    optimizer, losses = Adam(variables, _FIRST_RATE), [math.inf]
    for _ in range(_STEPS):
        value = loss()
        if not value.requires_grad or not value.isfinite():
            return None
        optimizer.lr *= _FASTER if value.item() < losses[-1] else _SLOWER
        losses.append(value.item())
        if losses[-1] < -_BOTTOMLESS * (1 + abs(losses[1])):
            return -math.inf
        earlier = min(losses[: -_SETTLING_STEPS - 1], default=math.inf)
        if earlier - min(losses) <= _SETTLED * (losses[1] - min(losses)):
            break
        grads = attempt(torch.autograd.grad, value, variables, allow_unused=True)
        for variable, grad in zip(variables, grads, strict=True):
            variable.grad = grad
        optimizer.step()
    return min(losses)
