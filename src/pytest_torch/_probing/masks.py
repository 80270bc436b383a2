"""Find the inputs that mark padding, and the input whose positions each one marks.

A name or the example's values suggest that an input marks padding. Where the example allows
several readings of it, all are kept, and the model's behaviour picks among them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pytest_torch._errors import OptionError
from pytest_torch._probing.batch_axes import batch_axes
from pytest_torch._probing.conventions import (
    LENGTHS,
    LIKELY_MASK,
    OWNED_MASK,
    PADDING_HINT,
    SURE_MASK,
    value_at_real_positions,
)
from pytest_torch._running.harness import Harness, layout_fact
from pytest_torch._values.inputs import Inputs, counts_up, is_binary, path_of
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


@dataclass(frozen=True, eq=False)
class Mask:
    path: str
    name: str
    form: Form
    content: str
    """The path of the input whose positions it marks."""
    batch_axis: int
    time_axis: int
    """The axes of the content."""

    def with_keep(self, inputs: Inputs, keep: Tensor) -> Inputs:
        return inputs.replace({self.path: self.form.write(keep)})

    def under_padding(self, content: Tensor) -> Tensor:
        return content.movedim((self.batch_axis, self.time_axis), (0, 1)).cpu()[~self.form.keep]


@dataclass(frozen=True, eq=False)
class Masks:
    readings: list[list[Mask]]
    """For each input that marks padding, its readings, the likeliest first."""
    unread: list[str]
    """Inputs whose names speak of padding, in a form that could not be read."""

    def unpadded(self, inputs: Inputs) -> Inputs:
        for mask in self.likeliest:
            inputs = mask.with_keep(inputs, torch.ones_like(mask.form.keep))
        return inputs

    @property
    def likeliest(self) -> list[Mask]:
        return [each[0] for each in self.readings]


@layout_fact
def read_masks(subject: Harness) -> Masks:
    inputs, stated = subject.inputs, subject.options.layout.get("padding_mask")
    if stated is False:
        return Masks([], [])
    reader = _Reader(inputs.tensors, inputs.names(subject.model), batch_axes(subject))
    if isinstance(stated, str):
        path = path_of(stated.removeprefix("~"), reader.names, "padding_mask")
        return Masks([reader.stated(path, real=not stated.startswith("~"))], [])
    readings = {path: reader.guessed(path) for path in reader.batch_axes}
    unread = [reader.names[path] for path, each in readings.items() if not each]
    return Masks(list(filter(None, readings.values())), list(filter(PADDING_HINT.search, unread)))


def spread(keep: Tensor, like: Tensor, batch_axis: int, time_axis: int) -> Tensor:
    """A (batch, time) tensor in the shape of `like`."""
    wide = keep.reshape(*keep.shape, *[1] * (like.ndim - 2)).to(like.device)
    return wide.movedim((0, 1), (batch_axis, time_axis)).expand(like.shape)


@dataclass
class _Reader:
    tensors: dict[str, Tensor]
    names: dict[str, str]
    batch_axes: dict[str, int]

    def stated(self, path: str, *, real: bool) -> list[Mask]:
        name = self.names[path] or path
        if path in self.batch_axes and (found := self._read(path, real, sure=True)):
            return self._narrowed(found)
        raise OptionError(
            f"padding_mask names {name!r}, which is neither a mask over (batch, time) nor a "
            "length for each sample, beside an input with those two axes."
        )

    def guessed(self, path: str) -> list[Mask]:
        name = self.names[path]
        sure = bool(SURE_MASK.fullmatch(name))
        found = self._read(path, value_at_real_positions(name), sure=sure)
        if not sure and not LENGTHS.fullmatch(name):
            # Beside (batch, features), a mask more likely marks allowed actions.
            found = [m for m in found if not self._is_feature_vector(m.content)]
            if not LIKELY_MASK.fullmatch(name) and not any(map(self._owns, found)):
                found = list(filter(self._is_blank_under_padding, found))
            elif found and found[0].form.counts:
                return []
        return self._narrowed(found)

    def _narrowed(self, found: list[Mask]) -> list[Mask]:
        """The name, or else the example's own padding, tells whose positions are marked."""
        owned = list(filter(self._owns, found))
        return owned or list(filter(self._is_blank_under_padding, found)) or found

    def _owns(self, mask: Mask) -> bool:
        matches = (pattern.fullmatch(mask.name) for pattern in (SURE_MASK, LENGTHS, OWNED_MASK))
        prefix = next((match[1] for match in matches if match), None)
        return bool(prefix) and self.names[mask.content].startswith(str(prefix))

    def _is_feature_vector(self, path: str) -> bool:
        return self.tensors[path].ndim == 2 and self.tensors[path].is_floating_point()

    def _is_blank_under_padding(self, mask: Mask) -> bool:
        blank = mask.under_padding(self.tensors[mask.content])
        return len(blank) > 2 and bool((blank == blank.flatten()[0]).all())

    def _read(self, path: str, real: bool | None, *, sure: bool) -> list[Mask]:
        return [
            Mask(path, self.names[path] or path, form, content, self.batch_axes[content], axis)
            for content in self.batch_axes
            if content != path and _is_content(self.tensors[content])
            for axis, form in self._forms(path, content, real, sure=sure)
        ]

    def _forms(
        self, path: str, content: str, real: bool | None, *, sure: bool
    ) -> Iterator[tuple[int, Form]]:
        marks, shape = self.tensors[path], self.tensors[content].shape
        sizes = {a: n for a, n in enumerate(shape) if a != self.batch_axes[content] and n > 1}
        size = shape[self.batch_axes[content]]
        if marks.numel() == size and marks.dtype in (torch.int64, torch.int32, torch.int16):
            longest = int(marks.max())
            exact = [axis for axis, n in sizes.items() if n == longest]
            roomy = [axis for axis, n in sizes.items() if n > longest]
            for axis in (exact or roomy) if marks.min() > 0 else ():
                yield axis, lengths_form(marks, sizes[axis])
            return
        for form in mask_forms(marks, self.batch_axes[path], real, sure=sure):
            yield from ((a, form) for a, n in sizes.items() if form.keep.shape == (size, n))


def _is_content(tensor: Tensor) -> bool:
    """Masks, token types and positions go along with a sequence, and are not what it says."""
    return tensor.ndim > 1 and not is_mask_like(tensor) and not counts_up(tensor)


def is_additive(tensor: Tensor) -> bool:
    if not tensor.is_floating_point() or (tensor.numel() and tensor.max() > 0):
        return False
    return bool(((tensor == 0) | (tensor <= LEAST_FILL)).all())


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
