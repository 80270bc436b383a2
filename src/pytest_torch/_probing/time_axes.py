"""Learn along which axes a model's inputs can be cut, and which outputs follow them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import torch
from torch import Tensor

from pytest_torch._errors import OptionError
from pytest_torch._probing.batches import batch_or_none
from pytest_torch._probing.difference import Keep
from pytest_torch._probing.masks import Mask, is_content, is_mask_like, read_masks, spread
from pytest_torch._running.harness import Harness, layout_fact
from pytest_torch._values.compare import all_nan
from pytest_torch._values.inputs import Inputs, path_of, perturbed
from pytest_torch._values.tree import Leaves, Tensors, is_dense, only_tensors

SHORTEST = 3
"""A sequence needs a past, a present and a future before anything can be told from it."""
_MOST_GROUPS = 16
"""Groups of inputs to try cutting together. That is every group of four inputs."""

Axes = dict[str, tuple[int, ...]]
Cut = int | list[int]
"""A step, or one for each sample."""


@dataclass(frozen=True, eq=False)
class TimeAxis:
    example: Inputs
    lead: str
    length: int
    inputs: Axes
    """The time axes of the lead and of what must be cut with it. A square mask has two."""
    outputs: Axes = field(default_factory=dict)
    """The axes of each output that have one entry for each step."""
    masks: list[Mask] = field(default_factory=list)
    batch_axes: dict[str, int] = field(default_factory=dict)
    """Of the inputs and the outputs."""
    can_be_cut: bool = True
    twins: tuple[str, ...] = ()
    """Inputs that are redrawn with the lead, as keys and values are with their queries."""

    def __str__(self) -> str:
        return f"axis {self.axis} of {self.lead} is time"

    @property
    def axis(self) -> int:
        return self.inputs[self.lead][0]

    def window(self, start: int, stop: int, inputs: Inputs | None = None) -> Inputs:
        """Some steps of the example, or of these inputs, with masks that call all of them real."""

        def cut(path: str, tensor: Tensor) -> Tensor:
            for axis in self.inputs.get(path, ()):
                tensor = tensor.narrow(axis, start, stop - start).contiguous()
            return tensor

        inputs = (inputs or self.example).map(cut)
        for mask in self.masks:
            inputs = mask.with_keep(inputs, torch.ones_like(mask.form.keep[:, start:stop]))
        return inputs

    def piece(self, start: int, stop: int, *, masks_grow: bool = False) -> Inputs:
        """Some of the steps, with the example's own padding where a mask can say it."""
        inputs = self.window(start, stop)
        for mask in self.masks:
            keep = mask.form.keep | mask.form.counts
            inputs = mask.with_keep(inputs, keep[:, 0 if masks_grow else start : stop])
        return inputs

    def redraw_after(self, cut: Cut, inputs: Inputs | None = None) -> Inputs:
        """The example, or these inputs, with other values from step `cut` on."""
        return self.redraw_but(self.before(cut), inputs or self.example)

    def up_to(self, cut: Cut) -> Keep:
        """The outputs for the steps before `cut`."""
        return self.only(self.before(cut))

    def before(self, cut: Cut) -> Tensor:
        """Steps, as the methods below take them: true or false for each, perhaps by sample."""
        return torch.arange(self.length, device="cpu") < torch.tensor(cut, device="cpu")[..., None]

    def where(self, steps: Tensor, path: str, tensor: Tensor, other: Tensor) -> Tensor:
        """An input or an output at these steps, and `other` at the rest."""
        rows = self.batch_axes.get(path)
        for axis in self.outputs.get(path) or self.inputs.get(path, ()):
            if steps.shape == (tensor.shape[axis],):
                marks = steps.to(tensor.device).reshape(-1, *[1] * (tensor.ndim - 1 - axis))
                tensor = tensor.where(marks, other)
            elif rows is not None and steps.shape == (tensor.shape[rows], tensor.shape[axis]):
                tensor = tensor.where(spread(steps, tensor, rows, axis), other)
        return tensor

    def redraw_but(self, steps: Tensor, inputs: Inputs) -> Inputs:
        redrawn = {}
        for turn, path in enumerate((self.lead, *self.twins)):
            other = perturbed(old := inputs.tensors[path])
            if turn:  # Equal inputs that changed alike would hide a leak through their difference.
                other = other.where((rolled := other.roll(turn)) == old, rolled)
            redrawn[path] = self.where(steps, path, old, other)
        return inputs.replace(redrawn)

    def only(self, steps: Tensor) -> Keep:
        def outputs(actual: Leaves, base: Leaves) -> Leaves:
            kept = {p: actual[p] for p in self.outputs if p in base and not all_nan(base[p])}
            alike = [path for path in kept if kept[path].shape == base[path].shape]
            return kept | {path: self.where(steps, path, kept[path], base[path]) for path in alike}

        def activations(a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
            if a.shape == e.shape and self.length in a.shape:
                index = steps.reshape(-1, self.length).all(0).nonzero()[:, 0]
                for axis in [axis for axis, size in enumerate(a.shape) if size == self.length]:
                    a, e = a.index_select(axis, index), e.index_select(axis, index)
                yield a, e

        return Keep(outputs, activations, lenient=True)


def main_output(outputs: Leaves) -> str | None:
    """The first output that is more than a loss."""
    return next((path for path, t in only_tensors(outputs).items() if t.ndim > 1), None)


def _axes_of_length(subject: Harness, length: int) -> Axes:
    """Those of each input and output, but for its batch axis."""
    rows = _batch_axes(subject)
    found = subject.inputs.tensors | only_tensors(subject.expected)
    axes = {
        path: tuple(a for a, n in enumerate(tensor.shape) if n == length and a != rows.get(path))
        for path, tensor in found.items()
        if is_dense(tensor)
    }
    return {path: each for path, each in axes.items() if each}


def _batch_axes(subject: Harness) -> dict[str, int]:
    batch = batch_or_none(subject)
    return batch.inputs | batch.outputs if batch else {}


@layout_fact
def time_along(subject: Harness, lead: str, axis: int) -> TimeAxis:
    """Cut the lead with as few other inputs as the model allows."""
    inputs = subject.inputs
    whole = only_tensors(subject.expected)
    masks = read_masks(subject)
    length = inputs.tensors[lead].shape[axis]
    sized = _axes_of_length(subject, length)
    fitting = ([m for m in ms if (m.content, m.time_axis) == (lead, axis)] for ms in masks.readings)
    own = {each[0].path: each[0] for each in fitting if each}
    time = TimeAxis(
        inputs, lead, length, {lead: (axis,)}, {}, [*own.values()], _batch_axes(subject)
    )
    others: Axes = {}
    for path, tensor in inputs.tensors.items():
        if path in sized and path not in (lead, *(mask.path for mask in masks.likeliest)):
            likeliest = (axis,) if axis in sized[path] else sized[path][:1]
            others[path] = sized[path] if is_mask_like(tensor) else likeliest
    groups = (group for n in range(len(others) + 1) for group in combinations(others, n))
    for group in islice(groups, _MOST_GROUPS):
        shared = [m for m in masks.likeliest if m.content in group and m.path not in own]
        together = time.inputs | {path: others[path] for path in group}
        cut = replace(time, inputs=together, masks=time.masks + shared)
        if (shorter := subject.accepts(cut.window(0, length - 1))) is not None:
            return replace(cut, outputs=_following(whole, only_tensors(shorter), length))
    return replace(time, outputs={p: sized[p][:1] for p in whole if p in sized}, can_be_cut=False)


def _following(whole: Tensors, shorter: Tensors, length: int) -> Axes:
    found = {}
    for path in [p for p in shorter if p in whole and shorter[p].ndim == whole[p].ndim]:
        sizes = enumerate(zip(whole[path].shape, shorter[path].shape, strict=True))
        found[path] = tuple(axis for axis, pair in sizes if pair == (length, length - 1))
    return {path: axes for path, axes in found.items() if axes}


def candidate_axes(subject: Harness) -> list[tuple[str, int]]:
    """Each input that says something, with each axis that could be its time."""
    inputs, batch = subject.inputs, batch_or_none(subject)
    found = [
        (path, axis)
        for path, tensor in inputs.tensors.items()
        if is_content(tensor)
        for axis, size in enumerate(tensor.shape)
        if size >= SHORTEST and (not batch or (batch.inputs and axis != batch.inputs.get(path)))
    ]
    if (stated := subject.options.layout.get("time_axis")) is None:
        return found
    axes = dict.fromkeys(inputs.tensors, stated)
    if not isinstance(stated, int):
        names = inputs.names(subject.model)
        axes = {path_of(name, names, "time_axis"): axis for name, axis in stated.items()}
    if not (found := [(p, a) for p, a in found if axes.get(p) in (a, a - inputs.tensors[p].ndim)]):
        raise OptionError(
            f"time_axis={stated!r} is the batch axis, or has fewer than {SHORTEST} steps, in "
            f"{inputs.summary()}. Name the axis along which the sequence runs."
        )
    return found


@layout_fact
def timelines(subject: Harness) -> list[TimeAxis]:
    """The axes for whose every step the main output has an entry.

    An encoder's input has none, because the decoder's output does not follow its length.
    """
    if (main := main_output(subject.expected)) is None:
        return []
    found = [
        time_along(subject, path, axis)
        for path, axis in candidate_axes(subject)
        if main in _axes_of_length(subject, subject.inputs.tensors[path].shape[axis])
    ]
    found = [each for each in found if main in each.outputs]
    return [each for each in found if each.can_be_cut] or found
