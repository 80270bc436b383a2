"""Inputs that are longer than the example."""

from collections.abc import Iterator

import torch

from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import is_dense

FACTORS = (16, 4, 2)
"""The first passes the window of most tiny models. The others are for those that refuse it."""
MOST_STEPS = 512
"""Attention costs the square of the length, and this much takes milliseconds."""
MOST_VALUES = 2**16
"""Beyond this, as for images, one longer input would cost more than all other checks."""


def lengthened(inputs: Inputs) -> Iterator[list[Inputs]]:
    """For each leading axis of the first input, the inputs repeated, the longest first."""
    found = {path: t for path, t in inputs.tensors.items() if is_dense(t)}
    first = next(iter(found.values()), None)
    for axis, size in enumerate(() if first is None else first.shape[:3]):
        fits = {path: t for path, t in found.items() if t.shape[axis : axis + 1] == (size,)}
        values = sum(tensor.numel() for tensor in fits.values())
        factors = [n for n in FACTORS if n * size <= MOST_STEPS and n * values <= MOST_VALUES]
        yield [
            inputs.replace({path: torch.cat([t] * factor, axis) for path, t in fits.items()})
            for factor in factors
        ]
