"""Learn along which axes a model's inputs can be cut, and which outputs follow them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import torch
from torch import Tensor

from pytest_torch._context import Tolerance
from pytest_torch._probing.batches import Batch
from pytest_torch._probing.masks import Mask, Masks, is_mask_like
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject, fact
from pytest_torch._values.compare import Difference, Rule, largest, ordinary
from pytest_torch._values.inputs import Inputs, counts_up, shuffled
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

SHORTEST = 3
"""A sequence needs a past, a present and a future before anything can be told from it."""
MOST_GROUPS = 16
"""Groups of inputs to try cutting together. That is every group of four inputs."""

Axes = dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Sequence:
    lead: str
    length: int
    inputs: Axes
    """The time axes of the lead and of what must be cut with it. A square mask has two."""
    masks: list[Mask]
    outputs: Axes = field(default_factory=dict)
    """The axes of each output that have one entry for each step."""
    can_be_cut: bool = True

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

    def piece(self, inputs: Inputs, start: int, stop: int, *, masks_grow: bool = False) -> Inputs:
        """Some of the steps, with the example's own padding where a mask can say it."""
        inputs = self.window(inputs, start, stop)
        for mask in self.masks:
            keep = mask.form.keep | mask.form.counts
            inputs = mask.with_keep(inputs, keep[:, 0 if masks_grow else start : stop])
        return inputs

    def unpadded(self, inputs: Inputs, length: int) -> Inputs:
        for mask in self.masks:
            shape = len(mask.form.keep), length
            inputs = mask.with_keep(inputs, torch.ones(shape, dtype=torch.bool, device="cpu"))
        return inputs


def main_output(outputs: Leaves) -> str | None:
    """The first output that is more than a loss."""
    return next((path for path, t in only_tensors(outputs).items() if t.ndim > 1), None)


@fact
def sequence_along(subject: Subject, masks: Masks, lead: str, axis: int) -> Sequence:
    """Cut the lead with as few other inputs as the model allows."""
    batch = masks.batch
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
        found = Sequence(lead, length, together, own + shared)
        try:
            shorter = subject.run(Run(found.window(subject.inputs, 0, length - 1)))
        except ModelError:
            continue
        return replace(found, outputs=_following(subject.expected, shorter, length))
    sized = {
        path: axes
        for path, tensor in only_tensors(subject.expected).items()
        if (axes := _sized(tensor, batch.outputs.get(path) if batch else None, length)[:1])
    }
    return Sequence(lead, length, {lead: (axis,)}, own, sized, can_be_cut=False)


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


def candidate_axes(subject: Subject, masks: Masks) -> Iterator[tuple[str, int]]:
    """Each input that says something, with each axis that could be its time."""
    for path, tensor in subject.inputs.tensors.items():
        if is_dense(tensor) and not is_mask_like(tensor) and not counts_up(tensor):
            batch_axis = masks.batch.inputs.get(path) if masks.batch else None
            sizes = enumerate(tensor.shape)
            yield from ((path, a) for a, n in sizes if n >= SHORTEST and a != batch_axis)


@fact
def timelines(subject: Subject, masks: Masks) -> list[Sequence]:
    """The sequences for whose every step the main output has an entry.

    An encoder's input is none of them, because the decoder's output does not follow its length.
    """
    main, batch = main_output(subject.expected), masks.batch
    if main is None:
        return []
    output = subject.expected[main]
    found = [
        sequence_along(subject, masks, path, axis)
        for path, axis in candidate_axes(subject, masks)
        if _sized(
            output,
            batch.outputs.get(main) if batch else None,
            subject.inputs.tensors[path].shape[axis],
        )
    ]
    found = [each for each in found if main in each.outputs]
    return [each for each in found if each.can_be_cut] or found


def perturbed(tensor: Tensor) -> Tensor:
    """Other values everywhere, within the range that the example shows."""
    tensor = tensor.detach()
    if tensor.is_floating_point() or tensor.is_complex():
        other = shuffled(tensor, 0)
        return other.where(other != tensor, tensor / 2 + tensor.abs().max() / 4)
    seen: Tensor = tensor.unique()
    return seen[(torch.searchsorted(seen, tensor.contiguous()) + len(seen) // 2) % len(seen)]


SPREAD_OF_ROUNDING = 1e-4
"""As a share of the largest output. A convolution by FFT spreads rounding over all positions."""


@dataclass(frozen=True)
class Leak:
    cut: int
    """The first step that was changed."""
    changed: Inputs
    difference: Difference


@dataclass(frozen=True)
class Flow:
    leak: Leak | None
    """A change of later steps that reached earlier outputs."""
    forwards: bool
    """Whether, with no leak, earlier steps reach later outputs."""


def cuts(length: int) -> list[int]:
    """Two neighbours in the middle, since a leak within a chunk does not cross its border."""
    return list(
        dict.fromkeys(c for c in (length // 2, length // 2 + 1, 1, length - 1) if 0 < c < length)
    )


def with_changed_steps(tensor: Tensor, axis: int, start: int, stop: int) -> Tensor:
    changed = tensor.detach().clone()
    span = axis, start, stop - start
    changed.narrow(*span).copy_(perturbed(tensor).narrow(*span))
    return changed


def lenient(rule: Rule, output: Tensor) -> Rule:
    if rule.tolerance(output.dtype) or rule.low or not output.is_floating_point():
        return rule
    atol = SPREAD_OF_ROUNDING * largest(output, ordinary(output))
    return Rule(rule.check, rule.precision, given=Tolerance(0, atol, "the size of its outputs"))
