"""The forms in which a tensor can mark padding, each with a way to write other padding in it.

`keep` is always a boolean (batch, time) tensor on the CPU, true at real positions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pytest_torch._values.inputs import is_binary
from pytest_torch._values.tree import is_dense

LEAST_FILL = -1e3
"""Added to a score, this much or less leaves no weight after a softmax in any dtype."""

Write = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Form:
    keep: Tensor
    write: Write
    """From a `keep` of any length to the input that says the same."""
    counts: bool = False
    """Whether it holds lengths, and so can put padding only at the end."""
    square: bool = False
    """Whether it also says which positions see each other."""


def is_additive(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and bool(((tensor == 0) | (tensor <= LEAST_FILL)).all())


def is_mask_like(tensor: Tensor) -> bool:
    return is_dense(tensor) and (is_binary(tensor) or is_additive(tensor))


def could_mark_padding(tensor: Tensor) -> bool:
    """Whether it may be a mask or a length for each sample, as far as no run is needed to tell."""
    if not is_dense(tensor):
        return False
    return (not tensor.is_floating_point() and tensor.squeeze().ndim <= 1) or is_mask_like(tensor)


def hides_the_future(tensor: Tensor) -> bool:
    """Whether the last two axes are a mask that shows each position only itself and its past."""
    if tensor.ndim < 2 or not tensor.shape[-1] == tensor.shape[-2] > 2 or not tensor.numel():
        return False
    past = torch.ones(tensor.shape[-2:], dtype=torch.bool, device=tensor.device).tril()
    zeros = (tensor == 0).reshape(-1, *past.shape)
    triangle = (zeros == past).flatten(1).all(1) | (zeros != past).flatten(1).all(1)
    return bool(triangle.any()) and is_mask_like(tensor)


def lengths_form(lengths: Tensor, length: int) -> Form:
    keep = torch.arange(length, device="cpu") < lengths.cpu().reshape(-1, 1)
    return Form(keep, lambda new: new.sum(1).reshape(lengths.shape).to(lengths), counts=True)


def mask_forms(mask: Tensor, batch_axis: int, real: bool | None, *, sure: bool) -> Iterator[Form]:
    """Each reading of a mask. `real` is the value that its name gives to real positions.

    Unless the caller is `sure` that this marks padding, each row must be one run of real
    positions beside one of padding.
    """
    moved = mask.movedim(batch_axis, 0)
    wide = [axis for axis in range(1, moved.ndim) if moved.shape[axis] > 1]
    if not wide or not is_mask_like(mask) or (len(wide) > 1 and wide[-1] != moved.ndim - 1):
        return
    ones = (moved != 0).cpu().reshape(len(moved), -1, moved.shape[wide[-1]])
    square = len(wide) > 1 and moved.shape[-1] == moved.shape[-2]
    if is_binary(mask):
        real = _real_value(ones, real, square=square, sure=sure)
        if real is None:
            return
        values = [(float(real), float(not real))]
        if mask.is_floating_point() and not mask.any():
            values.append((0.0, torch.finfo(mask.dtype).min))
    else:
        real, values = False, [(0.0, float(mask.min()))]
    shown = ones == real
    keep = shown.any(1)
    if (sure or _one_run(keep)) and keep.any():
        pattern = shown.reshape(-1, *moved.shape[-2:]).any(0) if square else None
        for on, off in values:
            write = partial(_written, mask, batch_axis, wide[-1], pattern, on, off)
            yield Form(keep, write, square=square)


def _one_run(rows: Tensor) -> bool:
    return bool(((rows[:, 1:] != rows[:, :-1]).sum(1) <= 1).all())


def _real_value(ones: Tensor, named: bool | None, *, square: bool, sure: bool) -> bool | None:
    """A batch is as long as its longest sample, and a position sees itself."""
    if square:
        size = ones.shape[-1]
        ones = ones.reshape(len(ones), -1, size, size).diagonal(dim1=-2, dim2=-1)
    rows = ones[:, 0]
    full = {value for value in (True, False) if (rows == value).all(1).any()}
    starts = {value for value in (True, False) if (rows[:, 0] == value).all()}
    if len(full) == 1 and not (sure and named is not None and (rows == named).any(1).all()):
        return full.pop()
    return starts.pop() if named is None and len(starts) == 1 else named


def _written(
    example: Tensor,
    batch_axis: int,
    time_axis: int,
    pattern: Tensor | None,
    on: float,
    off: float,
    keep: Tensor,
) -> Tensor:
    shape = list(example.movedim(batch_axis, 0).shape)
    size, length = keep.shape
    shape[time_axis] = length
    shown = keep.reshape([size, *[1] * (time_axis - 1), length, *shape[time_axis + 1 :]])
    if pattern is not None:
        shape[-2] = length
        # A padded query sees itself, so that no row of the scores is empty.
        itself = torch.eye(length, dtype=torch.bool, device="cpu")
        shown = shown & pattern[:length, :length]
        shown = shown | (itself & ~shown.any(-1, keepdim=True))
    values = torch.tensor([off, on], dtype=torch.float64, device="cpu").to(example.dtype)
    written = values[shown.expand(shape).long()].movedim(0, batch_axis)
    return written.contiguous().to(example.device)
