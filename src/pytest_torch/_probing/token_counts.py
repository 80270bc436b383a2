"""How many tokens each row of a batch holds, read from the padding in its tensors."""

from typing import Any

from torch import Tensor

from pytest_torch._values.inputs import is_binary
from pytest_torch._values.tree import is_dense, tensors


def token_counts(batch: Any, rows: int) -> dict[str, Tensor]:
    """The tokens in each row, by each tensor that is a mask or has padding. Labels come first."""
    found = {}
    for path, tensor in tensors(batch, "batch").items():
        if is_dense(tensor) and tensor.ndim > 1 and len(tensor) == rows and tensor.numel():
            values = tensor.detach().cpu().flatten(1)
            if (real := _real(values)) is not None:
                found[path] = (bool(values.min() >= 0), real.sum(1))
    return {path: counts for path, (_, counts) in sorted(found.items(), key=lambda e: e[1][0])}


def _real(values: Tensor) -> Tensor | None:
    if is_binary(values):
        return values != 0
    if values.is_floating_point() or values.is_complex():
        return None
    if values.min() < 0:  # An ignore_index, which may also stand in the middle of a row.
        return values != values.min()
    for edge in (values, values.flip(1)):
        for value in edge[:, -1].unique():
            padding: Tensor = edge == value
            only_at_the_end = padding.flip(1).cumprod(1).flip(1).bool().equal(padding)
            # Any row's last token may occur nowhere else by chance, but not twice running.
            if only_at_the_end and padding.sum(1).max() > 1:
                return ~padding
    return None
