"""Learn along which axes a model's inputs can be cut, and which outputs follow them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, cycle, islice

import torch
from torch import Tensor

from pytest_torch._errors import OptionError
from pytest_torch._probing.batch_axes import batch_or_none
from pytest_torch._probing.batches import Batch
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.masks import Mask, is_mask_like, read_masks, spread
from pytest_torch._running.harness import Harness, Run, layout_fact
from pytest_torch._values.compare import all_nan
from pytest_torch._values.inputs import Inputs, counts_up, path_of, perturbed
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

SHORTEST = 3
"""A sequence needs a past, a present and a future before anything can be told from it."""
MOST_GROUPS = 16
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
    masks: list[Mask] = field(default_factory=list)
    outputs: Axes = field(default_factory=dict)
    """The axes of each output that have one entry for each step."""
    can_be_cut: bool = True
    batch: Batch | None = None
    twins: tuple[str, ...] = ()
    """Inputs that are redrawn with the lead, as keys and values are with their queries."""

    @property
    def axis(self) -> int:
        return self.inputs[self.lead][0]

    def window(self, inputs: Inputs, start: int, stop: int) -> Inputs:
        """Some of the steps, with masks that call all of them real."""

        def cut(path: str, tensor: Tensor) -> Tensor:
            for axis in self.inputs.get(path, ()):
                tensor = tensor.narrow(axis, start, stop - start)
            return tensor.contiguous() if path in self.inputs else tensor

        return self.unpadded(inputs.map(cut), stop - start)

    def piece(self, start: int, stop: int, *, masks_grow: bool = False) -> Inputs:
        """Some of the steps, with the example's own padding where a mask can say it."""
        inputs = self.window(self.example, start, stop)
        for mask in self.masks:
            keep = mask.form.keep | mask.form.counts
            inputs = mask.with_keep(inputs, keep[:, 0 if masks_grow else start : stop])
        return inputs

    def unpadded(self, inputs: Inputs, length: int) -> Inputs:
        for mask in self.masks:
            shape = len(mask.form.keep), length
            inputs = mask.with_keep(inputs, torch.ones(shape, dtype=torch.bool, device="cpu"))
        return inputs

    def redraw_after(self, cut: Cut, inputs: Inputs | None = None) -> Inputs:
        """The example, or these inputs, with other values from step `cut` on."""
        return self._redrawn(~self._before(cut), inputs or self.example)

    def up_to(self, cut: Cut) -> Keep:
        """The outputs for the steps before `cut`."""
        return self._only(self._before(cut))

    def leak(self, subject: Harness, base: Run, cut: Cut, *, forwards: bool = False) -> Comparison:
        """Whether the steps from `cut` on reach earlier ones, or with `forwards` the reverse."""
        changed = self._before(cut) == forwards
        return Comparison(
            subject, Run(self._redrawn(changed, base.inputs)), base, self._only(~changed)
        )

    def first_leak(self, subject: Harness, base: Run) -> tuple[int, Comparison] | None:
        leaks = ((cut, self.leak(subject, base, cut)) for cut in self.cuts)
        return next((each for each in leaks if each[1].difference), None)

    def remembers(self, subject: Harness, base: Run) -> bool:
        """Whether earlier steps reach later outputs."""
        return bool(self.leak(subject, base, self.length // 2, forwards=True).difference)

    @property
    def cuts(self) -> list[int]:
        """Two neighbours in the middle, since a leak within a chunk does not cross its border."""
        wanted = (self.length // 2, self.length // 2 + 1, 1, self.length - 1)
        return list(dict.fromkeys(cut for cut in wanted if 0 < cut < self.length))

    def cuts_by_row(self, outputs: Leaves) -> list[Cut]:
        """All the cuts in as few runs as can hold them, with another in each sample."""
        batch = self.batch
        if (
            not batch
            or self.lead not in batch.inputs
            or any(
                path not in batch.outputs or outputs[path].shape[batch.outputs[path]] != batch.size
                for path in self.outputs
            )
        ):
            return list(self.cuts)
        turns = cycle(self.cuts)
        return [list(islice(turns, batch.size)) for _ in range(0, len(self.cuts), batch.size)]

    def _before(self, cut: Cut) -> Tensor:
        return torch.arange(self.length, device="cpu") < torch.tensor(cut, device="cpu")[..., None]

    def _marked(self, steps: Tensor, path: str, like: Tensor, axis: int) -> Tensor:
        if self.batch and steps.ndim == 2:
            return spread(steps, like, (self.batch.inputs | self.batch.outputs)[path], axis)
        return steps.to(like.device).reshape(-1, *[1] * (like.ndim - 1 - axis))

    def _redrawn(self, steps: Tensor, inputs: Inputs) -> Inputs:
        leads = {path: inputs.tensors[path] for path in (self.lead, *self.twins)}
        return inputs.replace(
            {
                p: perturbed(t).where(self._marked(steps, p, t, self.axis), t)
                for p, t in leads.items()
            }
        )

    def _only(self, steps: Tensor) -> Keep:
        def outputs(actual: Leaves, base: Leaves) -> Leaves:
            kept = {p: actual[p] for p in self.outputs if p in base and not all_nan(base[p])}
            for path in kept:
                for axis in self.outputs[path] if kept[path].shape == base[path].shape else ():
                    marked = self._marked(steps, path, base[path], axis)
                    kept[path] = kept[path].where(marked, base[path])
            return kept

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


@layout_fact
def time_along(subject: Harness, lead: str, axis: int) -> TimeAxis:
    """Cut the lead with as few other inputs as the model allows."""
    batch, masks = batch_or_none(subject), read_masks(subject)
    length = subject.inputs.tensors[lead].shape[axis]
    own = [
        mask
        for each in masks.readings
        for mask in islice((m for m in each if (m.content, m.time_axis) == (lead, axis)), 1)
    ]
    taken = {lead, *(mask.path for mask in masks.likeliest)}
    others = {
        path: axes
        for path, tensor in subject.inputs.tensors.items()
        if path not in taken and (axes := _time_axes(tensor, batch, path, axis, length))
    }
    groups = (group for n in range(len(others) + 1) for group in combinations(others, n))
    for group in islice(groups, MOST_GROUPS):
        together: Axes = {lead: (axis,), **{path: others[path] for path in group}}
        shared = [
            m for m in masks.likeliest if m.content in group and m.path not in {o.path for o in own}
        ]
        found = TimeAxis(subject.inputs, lead, length, together, own + shared, batch=batch)
        if (shorter := subject.accepts(found.window(subject.inputs, 0, length - 1))) is not None:
            return replace(found, outputs=_following(subject.expected, shorter, length))
    sized = {
        path: axes
        for path, tensor in only_tensors(subject.expected).items()
        if (axes := _sized(tensor, batch.outputs.get(path) if batch else None, length)[:1])
    }
    return TimeAxis(subject.inputs, lead, length, {lead: (axis,)}, own, sized, False, batch)


def _sized(tensor: Tensor, batch_axis: int | None, length: int) -> tuple[int, ...]:
    return tuple(a for a, n in enumerate(tensor.shape) if n == length and a != batch_axis)


def _time_axes(
    tensor: Tensor, batch: Batch | None, path: str, usual: int, length: int
) -> tuple[int, ...]:
    if not is_dense(tensor):
        return ()
    axes = _sized(tensor, batch.inputs.get(path) if batch else None, length)
    return axes if is_mask_like(tensor) else (usual,) if usual in axes else axes[:1]


def _following(whole: Leaves, shorter: Leaves, length: int) -> Axes:
    found = {}
    for path, part in only_tensors(shorter).items():
        if isinstance(full := whole.get(path), Tensor) and full.ndim == part.ndim:
            sizes = enumerate(zip(full.shape, part.shape, strict=True))
            if axes := tuple(axis for axis, pair in sizes if pair == (length, length - 1)):
                found[path] = axes
    return found


def candidate_axes(subject: Harness) -> list[tuple[str, int]]:
    """Each input that says something, with each axis that could be its time."""
    inputs, batch = subject.inputs, batch_or_none(subject)
    found = [
        (path, axis)
        for path, tensor in inputs.tensors.items()
        if is_dense(tensor) and not is_mask_like(tensor) and not counts_up(tensor)
        for axis, size in enumerate(tensor.shape)
        if size >= SHORTEST and (not batch or (batch.inputs and axis != batch.inputs.get(path)))
    ]
    if (stated := subject.options.layout.get("time_axis")) is None:
        return found
    axes = dict.fromkeys(inputs.tensors, stated)
    if not isinstance(stated, int):
        axes = {
            path_of(name, inputs.names(subject.model), "time_axis"): stated[name] for name in stated
        }
    found = [(p, a) for p, a in found if axes.get(p) in (a, a - inputs.tensors[p].ndim)]
    if not found:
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
    batch = batch_or_none(subject)
    fits = partial(_sized, subject.expected[main], batch.outputs.get(main) if batch else None)
    found = [
        time_along(subject, path, axis)
        for path, axis in candidate_axes(subject)
        if fits(subject.inputs.tensors[path].shape[axis])
    ]
    found = [each for each in found if main in each.outputs]
    return [each for each in found if each.can_be_cut] or found
