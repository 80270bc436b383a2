"""Move a fresh model's weights to a point where every path carries a signal.

A gate of zero, a LayerScale of 1e-6 or a signal that fades from layer to layer hides what lies
behind it, so any invariant holds. Weights are only scaled or, where constant, shifted. So a row
of zeros, a triangle or a symmetry in them survives.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._probing.variants import other_inputs
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.subject import Subject, fact
from pytest_torch._values.compare import largest, numbers, ordinary
from pytest_torch._values.tree import is_dense, only_tensors

FAINT = 0.2
"""A factor below this hides a fault within a few layers. torch's own layers start at 0.58."""
SHIFT = 0.3
"""The spread of a constant that is moved: audible, and too small to saturate what follows."""
FADED = 1e-2
"""Outputs that other inputs move by less than this share are mostly the last layers' biases."""
DEAF_ULPS = 1024
"""A response within this many roundings leaves no room between a fault and the tolerance."""
_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@fact
def response(subject: Subject) -> float | None:
    """The largest share by which other inputs move an output. None if it takes no others."""
    shares = []
    for _, outputs in other_inputs(subject, 2):
        shares.append(0.0)
        for path, new in only_tensors(outputs).items():
            old = subject.expected.get(path)
            if not isinstance(old, Tensor) or old.shape != new.shape:
                return 1.0
            usable = ordinary(before := numbers(old)) & numbers(new).isfinite()
            change = largest(numbers(new) - before, usable)
            shares.append(change and change / max(change, largest(before, usable)))
        if max(shares) >= FADED:
            break
    return max(shares, default=None)


def is_deaf(subject: Subject) -> bool:
    share = response(subject)
    return share is not None and share < min(FADED, DEAF_ULPS * torch.finfo(subject.precision).eps)


@fact
def awake(subject: Subject) -> Subject | None:
    """The same model at other weights, or None if its own hide nothing or no others work."""
    with warnings.catch_warnings(action="ignore"):  # They would speak of runs that only we make.
        return _woken(subject)


def _woken(subject: Subject) -> Subject | None:
    # Beside weights that learn, a frozen one is a constant of the design.
    movable = [p for p in subject.parameters if p.requires_grad] or subject.parameters
    movable = [p for p in movable if p.is_floating_point() and is_dense(p) and p.numel()]
    generator = torch.Generator().manual_seed(0)
    moves = ((p, _louder(p.detach(), generator)) for p in movable)
    faint = [(p, values) for p, values in moves if values is not None]
    if not faint and ((share := response(subject)) is None or share >= FADED):
        return None
    for parameter, values in faint:
        parameter.data = values
    try:
        with _levelling(subject.model, {id(p) for p in movable}) as factors:
            subject.call(subject.inputs)
        weights = [
            (p, p.data * factors[id(p)] if factors.get(id(p), 1) != 1 else p.data) for p in movable
        ]
        subject.snapshot.restore()
        for parameter, values in weights:
            parameter.data = values
        woken = subject.anew()
        return woken if _nonfinite(woken) <= _nonfinite(subject) else None
    except ModelError:
        return None


def _nonfinite(subject: Subject) -> int:
    return sum(int((~t.isfinite()).sum()) for t in only_tensors(subject.expected).values())


def _size(tensor: Tensor) -> float:
    wide = torch.promote_types(tensor.dtype, torch.float32)
    return float(torch.linalg.vector_norm(tensor.detach(), dtype=wide)) / math.sqrt(tensor.numel())


def _louder(values: Tensor, generator: torch.Generator) -> Tensor | None:
    size = _size(values)
    inputs = values[0].numel() if values.ndim > 1 and values.numel() > max(values.shape) else 1
    if size < FAINT and bool((values == values.flatten()[0]).all()):
        noise = torch.randn(values.shape, generator=generator, device="cpu")
        return values + (noise * (inputs**-0.5 if inputs > 1 else SHIFT)).to(values)
    gain = size * math.sqrt(inputs)
    return values / gain if inputs > 1 and 0 < gain < FAINT else None


@contextmanager
def _levelling(model: nn.Module, movable: set[int]) -> Iterator[dict[int, float]]:
    """Find, in one run, the factor that brings each faint linear layer's result to size one."""
    factors: dict[int, float] = {}

    def level(layer: nn.Module, _: Any, output: Any) -> Tensor | None:
        own = dict(layer.named_parameters(recurse=False))
        if not isinstance(output, Tensor) or not output.numel() or "weight" not in own:
            return None
        bias = own.get("bias", output.new_zeros(()))
        if bias.ndim and not isinstance(layer, nn.Linear):
            bias = bias.reshape(-1, *[1] * (own["weight"].ndim - 2))
        weight, signal = id(own["weight"]), output - bias
        if weight in movable and weight not in factors:
            size = _size(signal)
            factors[weight] = 1 / size if 0 < size < 2 * FAINT else 1
        return signal * factors.get(weight, 1) + bias

    with ExitStack() as undo:
        for layer in model.modules():
            if any(type(layer).forward is kind.forward for kind in _LINEAR):
                undo.enter_context(layer.register_forward_hook(level))
        yield factors
