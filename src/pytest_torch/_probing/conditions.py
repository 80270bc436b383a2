"""The conditions under which an invariant must hold: other weights, inputs and attention code.

A gate of zero, a LayerScale of 1e-6 or a signal that fades from layer to layer hides what lies
behind it, so any invariant holds. Weights are only scaled or, where constant, shifted. So a row
of zeros, a triangle or a symmetry in them survives.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._probing.conventions import attention_switches
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import H, Harness, fact
from pytest_torch._values.compare import largest, numbers, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

FAINT = 0.2
"""A factor below this hides a fault within a few layers. torch's own layers start at 0.58."""
SHIFT = 0.3
"""The spread of a constant that is moved: enough to matter, and too small to saturate."""
FADED = 1e-2
"""Outputs that other inputs move by less than this share are mostly the last layers' biases."""
NEGLIGIBLE_ULPS = 1024
"""A response within this many roundings leaves no room between a fault and the tolerance."""
_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


def generic(subject: H) -> H:
    """The model at weights that hide nothing, which may be its own."""
    return _at_generic_point(subject) or subject


@fact
def weights_and_attention(subject: H) -> list[H]:
    found = [base := generic(subject)]
    for label, switch in list(attention_switches(subject.model)):
        with base.applied(), suppress(ModelError):
            if switch() and (other := subject.anew()).baseline:
                other.origin, other.label = subject, " and ".join(filter(None, (label, base.label)))
                found.append(other)
    return found


@fact
def response(subject: Harness) -> float | None:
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


def ignores_inputs(subject: Harness) -> bool:
    share, rounding = response(subject), NEGLIGIBLE_ULPS * torch.finfo(subject.precision).eps
    return share is not None and share < min(FADED, rounding)


@fact
def _at_generic_point(subject: H) -> H | None:
    """The same model at other weights, or None if its own hide nothing or no others work."""
    with warnings.catch_warnings(action="ignore"):  # They would speak of runs that only we make.
        return _with_larger_weights(subject)


def _movable(subject: Harness) -> list[nn.Parameter]:
    """Beside weights that learn, a frozen one is a constant of the design."""
    found = [p for p in subject.parameters if p.requires_grad] or subject.parameters
    return [p for p in found if p.is_floating_point() and is_dense(p) and p.numel()]


def faint_weights(subject: Harness) -> list[tuple[nn.Parameter, Tensor]]:
    """The parameters that start near zero, each with larger values."""
    generator = torch.Generator().manual_seed(0)
    moves = ((p, _enlarged(p.detach(), generator)) for p in _movable(subject))
    return [(p, values) for p, values in moves if values is not None]


def _with_larger_weights(subject: H) -> H | None:
    movable, faint = _movable(subject), faint_weights(subject)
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
        moved = subject.anew()
        moved.origin, moved.label = subject, "faint weights moved to a generic point"
        return moved if _nonfinite(moved) <= _nonfinite(subject) else None
    except ModelError:
        return None


def _nonfinite(subject: Harness) -> int:
    return sum(int((~t.isfinite()).sum()) for t in only_tensors(subject.expected).values())


def _size(tensor: Tensor) -> float:
    wide = torch.promote_types(tensor.dtype, torch.float32)
    return float(torch.linalg.vector_norm(tensor.detach(), dtype=wide)) / math.sqrt(tensor.numel())


def _enlarged(values: Tensor, generator: torch.Generator) -> Tensor | None:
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


def other_inputs(subject: Harness, wanted: int) -> Iterator[tuple[Inputs, Leaves]]:
    """Varied inputs that the model accepts, with its outputs for them."""
    nans = _count_nans(subject.expected)
    # Every second variant leaves the example's range, which a model may refuse.
    tries = 2 * wanted + 2 if subject.inputs.tensors else 0
    for inputs in islice(subject.inputs.variants(), tries):
        if (outputs := subject.accepts(inputs)) is not None and _count_nans(outputs) <= nans:
            yield inputs, outputs
            if not (wanted := wanted - 1):
                return


def _count_nans(outputs: Leaves) -> int:
    return sum(int(tensor.isnan().sum()) for tensor in only_tensors(outputs).values())
