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
from pytest_torch._probing import conventions
from pytest_torch._probing.batches import batch_axes
from pytest_torch._running.harness import Harness, layout_fact
from pytest_torch._values.inputs import Inputs, counts_up, is_binary, path_of
from pytest_torch._values.tree import is_dense

_LEAST_FILL = -1e3
"""Added to a score, this much or less leaves no weight after a softmax in any dtype."""


@dataclass(frozen=True)
class Form:
    keep: Tensor
    """True at the real positions, over (batch, time)."""
    write: Callable[[Tensor], Tensor]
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
    """The path of the input whose positions it marks, along these two axes."""
    batch_axis: int
    time_axis: int

    def __str__(self) -> str:
        return f"{self.name} marks padding on axis {self.time_axis} of {self.content}"

    def with_keep(self, inputs: Inputs, keep: Tensor) -> Inputs:
        return inputs.replace({self.path: self.form.write(keep)})

    def under_padding(self, inputs: Inputs) -> Tensor:
        content = inputs.tensors[self.content].movedim((self.batch_axis, self.time_axis), (0, 1))
        return content.cpu()[~self.form.keep]

    def over_content(self, inputs: Inputs, keep: Tensor) -> Tensor:
        return spread(keep, inputs.tensors[self.content], self.batch_axis, self.time_axis)

    def lengths_to_try(self) -> list[int]:
        """Falling, as packed sequences need, of both parities, and down to less than half."""
        size, length = self.form.keep.shape
        short = max(1, length // 3)
        middle = max(short, min(length - 1, 2 * length // 3 + 1 - (2 * length // 3 - short) % 2))
        wanted = [length, *[middle] * (size - 2), short] if size > 1 else [middle]
        return [
            own if own < length and row < size - 1 else min(own, wanted[row])
            for row, own in enumerate(self.form.keep.sum(1).clamp(min=1).tolist())
        ]

    def pad_token(self, subject: Harness) -> int | None:
        """The one that the model declares, if the content is tokens."""
        shown = self.under_padding(subject.inputs)
        known = conventions.pad_ids(subject.model)
        if shown.is_floating_point() or shown.is_complex() or not known:
            return None
        return next((each for each in known if [each] == shown.unique().tolist()), known[0])


@dataclass(frozen=True, eq=False)
class Masks:
    readings: list[list[Mask]]
    """For each input that marks padding, its readings, the likeliest first."""

    @property
    def likeliest(self) -> list[Mask]:
        return [each[0] for each in self.readings]

    def unpadded(self, inputs: Inputs) -> Inputs:
        for mask in self.likeliest:
            inputs = mask.with_keep(inputs, torch.ones_like(mask.form.keep))
        return inputs


def spread(keep: Tensor, like: Tensor, batch_axis: int, time_axis: int) -> Tensor:
    """A (batch, time) tensor in the shape of `like`."""
    wide = keep.reshape(*keep.shape, *[1] * (like.ndim - 2)).to(like.device)
    return wide.movedim((0, 1), (batch_axis, time_axis)).expand(like.shape)


def is_mask_like(tensor: Tensor) -> bool:
    """Whether it holds zeros and ones, or is additive."""
    if not is_dense(tensor) or is_binary(tensor):
        return is_dense(tensor)
    negative = tensor.is_floating_point() and tensor.max() <= 0
    return bool(negative and ((tensor == 0) | (tensor <= _LEAST_FILL)).all())


def is_content(tensor: Tensor) -> bool:
    """Masks, token types and positions go along with a sequence, and are not what it says."""
    return is_dense(tensor) and not is_mask_like(tensor) and not counts_up(tensor)


def could_mark_padding(tensor: Tensor) -> bool:
    """Whether it may be a mask or a length for each sample, as far as no run is needed to tell."""
    lengths = is_dense(tensor) and not tensor.is_floating_point() and tensor.squeeze().ndim <= 1
    return lengths or is_mask_like(tensor)


@layout_fact
def read_masks(subject: Harness) -> Masks:
    stated = subject.options.layout.get("padding_mask")
    names = subject.inputs.names(subject.model)
    if isinstance(stated, str):
        path = path_of(stated.removeprefix("~"), names, "padding_mask")
        if found := _readings(subject, names, path, real=not stated.startswith("~"), sure=True):
            return Masks([found])
        raise OptionError(
            f"padding_mask names {names[path] or path!r}, which is neither a mask over (batch, "
            "time) nor a length for each sample, beside an input with those two axes."
        )
    readings = []
    for path, tensor in subject.inputs.tensors.items():
        if stated is not False and could_mark_padding(tensor):
            real = conventions.value_at_real_positions(names[path])
            sure = bool(conventions.SURE_MASK.fullmatch(names[path]))
            readings.append(_readings(subject, names, path, real=real, sure=sure))
    return Masks(list(filter(None, readings)))


def _readings(
    subject: Harness, names: dict[str, str], path: str, *, real: bool | None, sure: bool
) -> list[Mask]:
    """The name, or else the example's own padding, tells whose positions an input marks."""
    inputs = subject.inputs
    name = names[path] or path
    rows = batch_axes(subject)
    found = [
        Mask(path, name, form, content, rows[content], axis)
        for content, tensor in inputs.tensors.items()
        if content != path and {path, content} <= rows.keys() and is_content(tensor)
        for axis, form in _forms(
            inputs.tensors[path], rows[path], tensor, rows[content], real, sure
        )
    ]
    if not (sure := sure or bool(conventions.LENGTHS.fullmatch(name))):
        # Beside (batch, features), a mask more likely marks allowed actions.
        vectors = [p for p, t in inputs.tensors.items() if t.ndim == 2 and t.is_floating_point()]
        found = [mask for mask in found if mask.content not in vectors]
    owner = conventions.owner_in_name(name)
    owned = [mask for mask in found if owner and names[mask.content].startswith(owner)]
    blank = [mask for mask in found if _is_blank(mask.under_padding(inputs))]
    if sure:
        return owned or blank or found
    if owned or conventions.LIKELY_MASK.fullmatch(name):
        return [mask for mask in owned or blank or found if not mask.form.counts]
    return blank


def _is_blank(values: Tensor) -> bool:
    return len(values) > 2 and bool((values == values.flatten()[0]).all())


def _forms(
    marks: Tensor, its_rows: int, content: Tensor, rows: int, real: bool | None, sure: bool
) -> Iterator[tuple[int, Form]]:
    """Each axis of the content that `marks` may be about, and what it then says."""
    size = content.shape[rows]
    sizes = {a: n for a, n in enumerate(content.shape) if a != rows}
    sizes = {axis: n for axis, n in sizes.items() if n > 1}
    if marks.numel() != size or marks.dtype not in (torch.int64, torch.int32, torch.int16):
        for form in _mask_forms(marks, its_rows, real, sure=sure):
            yield from ((axis, form) for axis, n in sizes.items() if form.keep.shape == (size, n))
    elif marks.min() > 0:
        exact = [axis for axis, n in sizes.items() if n == marks.max()]
        for axis in exact or [axis for axis, n in sizes.items() if n > marks.max()]:
            keep = torch.arange(sizes[axis], device="cpu") < marks.cpu().reshape(-1, 1)
            yield axis, Form(keep, lambda new: new.sum(1).reshape(marks.shape).to(marks), True)


def _mask_forms(mask: Tensor, batch_axis: int, real: bool | None, *, sure: bool) -> Iterator[Form]:
    """`real` is the value that the mask's name gives to real positions.

    Unless the caller is `sure` that it marks padding, each row must be one run of real positions
    beside one of padding.
    """
    moved = mask.movedim(batch_axis, 0)
    wide = [axis for axis in range(1, moved.ndim) if moved.shape[axis] > 1]
    if not wide or not is_mask_like(mask) or (len(wide) > 1 and wide[-1] != moved.ndim - 1):
        return
    time = wide[-1]
    square = len(wide) > 1 and moved.shape[-1] == moved.shape[-2]
    ones = (moved != 0).cpu().reshape(len(moved), -1, moved.shape[time])
    if not is_binary(mask):
        real, fills = False, [float(mask.min())]
    elif (real := _real_value(ones, real, square=square, sure=sure)) is None:
        return
    else:
        may_be_additive = mask.is_floating_point() and not mask.any()
        fills = [float(not real), *([torch.finfo(mask.dtype).min] if may_be_additive else [])]
    keep = (ones == real).any(1)
    pattern = (ones == real).reshape(-1, *moved.shape[-2:]).any(0) if square else None

    def write(fill: float, new: Tensor) -> Tensor:
        shape = list(moved.shape)
        size, length = new.shape
        shape[time] = length
        shown = new.reshape([size, *[1] * (time - 1), length, *shape[time + 1 :]])
        if pattern is not None:
            shape[-2] = length
            shown = shown & pattern[:length, :length]
            # A padded query sees itself, so that no row of the scores is empty.
            shown |= torch.eye(length, dtype=torch.bool, device="cpu") & ~shown.any(-1, True)
        values = torch.tensor([fill, real], dtype=torch.float64, device="cpu").to(mask.dtype)
        written = values[shown.expand(shape).long()].movedim(0, batch_axis)
        return written.contiguous().to(mask.device)

    if keep.any() and (sure or ((keep[:, 1:] != keep[:, :-1]).sum(1) <= 1).all()):
        yield from (Form(keep, partial(write, fill), square=square) for fill in fills)


def _real_value(ones: Tensor, named: bool | None, *, square: bool, sure: bool) -> bool | None:
    """A batch is as long as its longest sample, and a position sees itself."""
    if square:
        ones = ones.unflatten(1, (-1, ones.shape[-1])).diagonal(dim1=-2, dim2=-1)
    rows = ones[:, 0]
    full = {value for value in (True, False) if (rows == value).all(1).any()}
    starts = {value for value in (True, False) if (rows[:, 0] == value).all()}
    if len(full) == 1 and not (sure and named is not None and (rows == named).any(1).all()):
        return full.pop()
    return starts.pop() if named is None and len(starts) == 1 else named
