"""The conditions under which an invariant must hold: other weights, inputs and attention code.

A gate of zero, a LayerScale of 1e-6 or a signal that fades from layer to layer hides what lies
behind it, so any invariant holds. Weights are only scaled or, where constant, shifted. So a row
of zeros, a triangle or a symmetry in them survives.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._probing.conventions import attention_switches
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.calling import forward_of
from pytest_torch._running.harness import H, Harness, fact
from pytest_torch._running.locate import relative_error
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

_FAINT = 0.2
"""A factor below this hides a fault within a few layers. torch's own layers start at 0.58."""
_SHIFT = 0.3
"""The spread of a constant that is moved: enough to matter, and too small to saturate."""
_FADED = 1e-2
"""Outputs that other inputs move by less than this share are mostly the last layers' biases."""
_NEGLIGIBLE_ULPS = 1024
"""A response within this many roundings leaves no room between a fault and the tolerance."""
_LINEAR = {kind.forward for kind in (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)}

Weights = list[tuple[nn.Parameter, Tensor]]


@fact
def generic(subject: H) -> H:
    """The model at weights that hide nothing. Those are its own, also if no others work."""
    # A warning would speak of a run that only we make.
    with warnings.catch_warnings(action="ignore"), suppress(ModelError):
        if not (faint := faint_weights(subject)) and _response(subject) >= _FADED:
            return subject
        for parameter, values in faint:
            parameter.data = values
        levelled = _levelled(subject)
        subject.snapshot.restore()  # Undoes whatever else that call has changed.
        for parameter, values in levelled:
            parameter.data = values
        moved = subject.anew()
        moved.origin, moved.label = subject, "faint weights moved to a generic point"
        # A scaled weight may overflow, or be read elsewhere too, which only a run with it shows.
        nonfinite = _count(_is_nonfinite, moved.expected)
        if not nonfinite or nonfinite <= _count(_is_nonfinite, subject.expected):
            return moved
    return subject


@fact
def weights_and_attention(subject: H) -> list[H]:
    """The model at its generic point, in each attention implementation that it offers."""
    found = [base := generic(subject)]
    for label, switch in list(attention_switches(subject.model)):
        with base.applied(), suppress(ModelError):
            if switch() and (other := subject.anew()).baseline:
                other.origin, other.label = subject, " and ".join(filter(None, (label, base.label)))
                found.append(other)
    return found


def other_inputs(subject: Harness, wanted: int) -> Iterator[tuple[Inputs, Leaves]]:
    """Varied inputs that the model accepts, with its outputs for them."""
    nans = _count(Tensor.isnan, subject.expected)
    # Every second variant leaves the example's range, which a model may refuse.
    variants = islice(subject.inputs.variants(), 2 * wanted + 2 if subject.inputs.tensors else 0)
    runs = ((inputs, subject.accepts(inputs)) for inputs in variants)
    sound = ((i, out) for i, out in runs if out is not None and _count(Tensor.isnan, out) <= nans)
    return islice(sound, wanted)


def _count(test: Callable[[Tensor], Tensor], outputs: Leaves) -> int:
    return sum(int(test(tensor).sum()) for tensor in only_tensors(outputs).values())


def _is_nonfinite(tensor: Tensor) -> Tensor:
    return ~tensor.isfinite()


@fact
def _response(subject: Harness) -> float:
    """The largest share by which other inputs move an output. Infinite if it takes no others."""
    old = only_tensors(subject.expected)
    shares = []
    for _, outputs in other_inputs(subject, 2):
        new = only_tensors(outputs)
        errors = (relative_error(new[path], old[path]) if path in old else 1 for path in new)
        shares.append(max(errors, default=0))
        if shares[-1] >= _FADED:
            break
    return max(shares, default=math.inf)


def ignores_inputs(subject: Harness) -> bool:
    return _response(subject) < min(_FADED, _NEGLIGIBLE_ULPS * torch.finfo(subject.precision).eps)


def _movable(subject: Harness) -> list[nn.Parameter]:
    """Beside weights that learn, a frozen one is a constant of the design."""
    found = [p for p in subject.parameters if p.requires_grad] or subject.parameters
    return [p for p in found if p.is_floating_point() and is_dense(p) and p.numel()]


def faint_weights(subject: Harness) -> Weights:
    """The parameters that start near zero, each with larger values."""
    generator = torch.Generator().manual_seed(0)
    found = []
    for parameter in _movable(subject):
        values, size = parameter.detach(), _rms(parameter)
        fan_in = values[0].numel() if values.numel() > max(values.shape, default=1) else 1
        first = values.flatten()[0]
        # The last value spares most matrices a pass over all the others.
        if size < _FAINT and first == values.flatten()[-1] and (values == first).all():
            noise = torch.randn(values.shape, generator=generator, device="cpu")
            spread = fan_in**-0.5 if fan_in > 1 else _SHIFT
            found.append((parameter, values + (noise * spread).to(values)))
        elif fan_in > 1 and 0 < (gain := size * math.sqrt(fan_in)) < _FAINT:
            found.append((parameter, values / gain))
    return found


def _rms(tensor: Tensor) -> float:
    wide = torch.promote_types(tensor.dtype, torch.float32)
    return float(torch.linalg.vector_norm(tensor.detach(), dtype=wide)) / math.sqrt(tensor.numel())


def _levelled(subject: Harness) -> Weights:
    """The weights, scaled so that no linear layer has a faint result."""
    movable = {id(parameter): parameter for parameter in _movable(subject)}
    factors: dict[int, float] = {}

    def level(layer: nn.Module, _: Any, output: Any) -> Tensor | None:
        own = dict(layer.named_parameters(recurse=False))
        weight = id(own.get("weight"))
        if not isinstance(output, Tensor) or not output.numel() or weight not in movable:
            return None
        bias = own.get("bias", output.new_zeros(1)).reshape(-1, *[1] * (own["weight"].ndim - 2))
        signal = output - bias
        size = _rms(signal)
        return signal * factors.setdefault(weight, 1 / size if 0 < size < 2 * _FAINT else 1) + bias

    with ExitStack() as undo:
        for layer in subject.model.modules():
            if forward_of(layer) in _LINEAR:
                undo.enter_context(layer.register_forward_hook(level))
        try:
            with torch.no_grad():  # Asking for the model's own grad mode would cost a run.
                subject.forward()
        except ModelError:
            subject.call(subject.inputs)
    scaled = {key: movable[key].data * factor for key, factor in factors.items() if factor != 1}
    return [(each, scaled.get(key, each.data)) for key, each in movable.items()]
