"""Pad an example on one side, and learn which values of each output belong to real positions.

The shapes of a sample's outputs when it is cut to its own length tell that, for subsampled
frames, attention maps and pooled results alike.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from pytest_torch._probing.masks import Mask, Masks, spread
from pytest_torch._probing.noise import noise
from pytest_torch._probing.time_axes import Sequence, perturbed
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Setting, Subject
from pytest_torch._values.compare import Difference, Rule, Samples, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, Tensors, only_tensors

Side = Literal["right", "left"]
MOST_LENGTHS = 4
"""Each length costs a run. The longest, the shortest, an odd and an even one are enough."""
_POSITIONS = "position_ids"
STRIDED = 2 / 3
"""An axis with a stride of two or more follows at most this share of a change in length."""


def sample_lengths(mask: Mask) -> list[int]:
    """Falling, as packed sequences need, of both parities, and down to less than half."""
    size, length = mask.form.keep.shape
    short = max(1, length // 3)
    middle = max(short, min(length - 1, 2 * length // 3 + 1 - (2 * length // 3 - short) % 2))
    wanted = [length, *[middle] * (size - 2), short] if size > 1 else [middle]
    own = mask.form.keep.sum(1).clamp(min=1).tolist()
    return [
        have if have < length and row < size - 1 else min(have, want)
        for row, (have, want) in enumerate(zip(own, wanted, strict=True))
    ]


def pad_id(model: nn.Module, mask: Mask, ids: Tensor) -> int | None:
    """The token that the model declares to be padding."""
    if ids.is_floating_point() or ids.is_complex():
        return None
    configs = (getattr(module, "config", None) for module in model.modules())
    declared = [getattr(config, "pad_token_id", None) for config in configs]
    declared += [m.padding_idx for m in model.modules() if isinstance(m, nn.Embedding)]
    known = [each for each in declared if isinstance(each, int)]
    shown = mask.under_padding(ids).unique().tolist()
    return next((each for each in known if [each] == shown), known[0] if known else None)


@dataclass
class Padded:
    subject: Subject
    masks: Masks
    mask: Mask
    sequence: Sequence
    example: Inputs
    side: Side
    judged: list[str]
    """The outputs that belong to samples."""
    rule: Rule

    @cached_property
    def lengths(self) -> list[int]:
        return sample_lengths(self.mask)

    @cached_property
    def keep(self) -> Tensor:
        keep = (
            torch.arange(self.sequence.length, device="cpu")
            < torch.tensor(self.lengths, device="cpu")[:, None]
        )
        return keep if self.side == "right" else keep.flip(1)

    @cached_property
    def pad(self) -> int | None:
        return pad_id(self.subject.model, self.mask, self.example.tensors[self.mask.content])

    def _arranged(self, side: Side) -> Inputs:
        """Each sample's real steps first or last. What goes along with them moves with them."""
        order = (~self.mask.form.keep).long().argsort(dim=1, stable=True)
        if side == "left":
            order = torch.stack([row.roll(-n) for row, n in zip(order, self.lengths, strict=True)])
        batch_axes = self.masks.batch_axes(self.example)

        def arrange(path: str, tensor: Tensor) -> Tensor:
            axes = self.sequence.inputs.get(path, ())
            if (
                len(axes) != 1
                or path not in batch_axes
                or tensor.shape[batch_axes[path]] != len(order)
            ):
                return tensor
            return tensor.gather(axes[0], spread(order, tensor, batch_axes[path], axes[0]))

        return self.example.map(arrange)

    def _real(self, keep: Tensor) -> Tensor:
        content = self.example.tensors[self.mask.content]
        return spread(keep, content, self.mask.batch_axis, self.mask.time_axis)

    @cached_property
    def base(self) -> Run:
        inputs = self._arranged(self.side)
        for mask in self.sequence.masks:
            inputs = mask.with_keep(inputs, self.keep)
        if self.pad is not None:
            ids = inputs.tensors[self.mask.content].where(self._real(self.keep), self.pad)
            inputs = inputs.replace({self.mask.content: ids})
        return Run(inputs)

    def changed(self, spared: Tensor) -> Run:
        """The base run, with other values at all positions but the `spared` ones."""
        inputs, same = self.base.inputs, self._real(spared)
        content = inputs.tensors[self.mask.content]
        setting: Setting = nullcontext
        if self.pad is None or not self._outputs_and_lookups[1]:
            inputs = inputs.replace({self.mask.content: content.where(same, perturbed(content))})
        else:  # A model may also find padding by its id, so the ids stay and their vectors move.
            setting = partial(_other_vectors, self.subject.model, content, same, [])
        return Run(inputs, setting)

    def alone(self, length: int) -> Run:
        """The batch cut to one length, in which the samples of that length have no padding."""
        return Run(self.sequence.window(self._arranged("right"), 0, length))

    @cached_property
    def _outputs_and_lookups(self) -> tuple[Leaves, list[nn.Module]]:
        tables: list[nn.Module] = []
        content = self.base.inputs.tensors[self.mask.content]
        same = torch.ones_like(content, dtype=torch.bool)
        spy = partial(_other_vectors, self.subject.model, content, same, tables)
        return self.subject.run(self.base, nullcontext if self.pad is None else spy), tables

    @property
    def outputs(self) -> Leaves:
        return self._outputs_and_lookups[0]

    @cached_property
    def _noise(self) -> Callable[[], Samples]:
        return noise(self.subject, self.rule, self.base)

    def differs(self, actual: Tensors) -> Difference | None:
        """How some outputs differ from those of the base run, beyond rounding."""
        return compare(
            actual, {path: self.outputs[path] for path in actual}, self.rule, self._noise
        )

    @cached_property
    def outputs_alone(self) -> dict[int, Tensors]:
        found = {}
        lengths = sorted(set(self.lengths))
        for length in (
            {*lengths[: MOST_LENGTHS - 1], lengths[-1]} if self.sequence.can_be_cut else ()
        ):
            try:
                found[length] = only_tensors(self.subject.run(self.alone(length)))
            except ModelError:
                continue  # Too short for a kernel, for one.
        return found

    def by_sample(self, path: str, tensor: Tensor) -> Tensor:
        """A view whose first axis is the samples, and whose second the rows of each."""
        axis = self.masks.batch.outputs[path] if self.masks.batch else 0
        moved, size = tensor.movedim(axis, 0), len(self.lengths)
        if self.mask.batch_axis > self.mask.time_axis:
            return torch.unflatten(moved, 0, (-1, size)).transpose(0, 1)
        return torch.unflatten(moved, 0, (size, -1))

    def _blocks(self, path: str) -> Iterator[tuple[int, tuple[slice, ...], Tensor | None]]:
        """For each sample, the block of an output that is its own, and its values alone."""
        whole, full = self.by_sample(path, self.outputs[path]), self.sequence.length
        for row, length in enumerate(self.lengths):
            part = self.outputs_alone.get(length, {}).get(path)
            if part is not None and part.ndim == whole.ndim - 1:
                part = self.by_sample(path, part)[row]
                sizes = list(part.shape)
            elif self.sequence.can_be_cut or (full not in whole.shape[1:] and whole.ndim > 3):
                continue
            else:
                part, sizes = None, [length if n == full else n for n in whole.shape[1:]]
            pairs = list(zip(sizes, whole.shape[1:], strict=True))
            if self.side == "right" and all(n <= all_ for n, all_ in pairs):
                yield row, tuple(slice(n) for n in sizes), part
            elif self.side == "left" and all(
                n == all_ or (n, all_) == (length, full) for n, all_ in pairs
            ):
                yield row, tuple(slice(all_ - n, None) for n, all_ in pairs), part

    @cached_property
    def real(self) -> Tensors:
        """Where each output's values belong to the real positions of a padded sample."""
        found = {}
        for path in self.judged:
            where = torch.zeros(self.outputs[path].shape, dtype=torch.bool, device="cpu")
            for row, block, _ in self._blocks(path):
                self.by_sample(path, where)[row][block] = self.lengths[row] < self.sequence.length
            if where.any():
                found[path] = where
        return found

    def with_samples_alone(self, rows: list[int]) -> Tensors:
        """The outputs, in which these samples have the values that they get alone."""
        found = {
            path: self.outputs[path].clone(memory_format=torch.contiguous_format)
            for path in self.real
        }
        for path, tensor in found.items():
            for row, block, part in self._blocks(path):
                # On the left, an integer may be a position, which rightly moves.
                if (
                    part is not None
                    and row in rows
                    and (self.side == "right" or part.is_floating_point())
                ):
                    self.by_sample(path, tensor)[row][block] = part
        return found

    @property
    def rows_alone(self) -> list[int]:
        """The padded samples that the model also takes at their own length."""
        known = self.outputs_alone.keys() - {self.sequence.length}
        return [row for row, length in enumerate(self.lengths) if length in known]


@contextmanager
def _other_vectors(
    model: nn.Module, ids: Tensor, same: Tensor, tables: list[nn.Module]
) -> Iterator[None]:
    """Move the vectors of these very ids, and list the tables that look them up."""

    def move(module: nn.Module, args: Any, output: Any) -> Tensor | None:
        given = args[0] if args and isinstance(args[0], Tensor) else None
        if given is None or not isinstance(output, Tensor) or output.shape[:-1] != given.shape:
            return None
        for tokens, kept in ((ids, same), (ids.transpose(0, 1), same.transpose(0, 1))):
            if given.shape == tokens.shape and torch.equal(given.long(), tokens.long()):
                tables.append(module)
                return output.where(kept[..., None], perturbed(output))
        return None

    with ExitStack() as undo:
        for module in model.modules():
            if isinstance(module, nn.Embedding):
                undo.enter_context(module.register_forward_hook(move))
        yield


def needs_right_padding(left: Padded) -> str | None:
    """What the model does that only works with the real steps first."""
    subject, mask, inputs = left.subject, left.mask, left.base.inputs
    calls = subject.trace(left.base).calls
    if any(isinstance(each, PackedSequence) for call in calls for each in call.inputs.args):
        return "it packs its sequences"

    def same(keep: Tensor) -> bool:
        outputs: Leaves = subject.run(Run(mask.with_keep(inputs, keep)))
        return not compare(outputs, left.outputs, left.rule)

    if same(left.keep.flip(1)) and not same(torch.ones_like(left.keep)):
        return f"it reads {mask.name} only as lengths"
    if left.rows_alone:
        length = left.lengths[left.rows_alone[0]]
        cut = {call.key: call.output for call in subject.trace(left.alone(length)).calls}
        for call in calls:
            for path, part in cut.get(call.key, {}).items():
                sizes = zip(call.output.get(path, part).shape, part.shape, strict=False)
                if any(0 < a - b <= STRIDED * (left.sequence.length - length) for a, b in sizes):
                    return "it subsamples time"
    return None


def with_positions(left: Padded) -> Padded | None:
    """The same padding with positions that start at each sample's first real step.

    None if the model cannot be told them, and does not derive them from the padding. Positions
    that count from the start of the batch rightly change a shifted sample.
    """
    subject, mask = left.subject, left.mask
    given = [p for p, name in left.example.names(subject.model).items() if name == _POSITIONS]
    if given:
        batched = given[0] in left.sequence.inputs and given[0] in left.masks.batch_axes(
            left.example
        )
        return left if batched else None
    if not _takes_positions(subject.model) or (mask.batch_axis, mask.time_axis) != (0, 1):
        return left if _derives_positions(left) else None
    counts = (mask.form.keep.cumsum(1) - 1).clamp(min=0).to(subject.device)
    example = replace(left.example, kwargs=left.example.kwargs | {_POSITIONS: counts})
    path = next(path for path, tensor in example.tensors.items() if tensor is counts)
    sequence = replace(left.sequence, inputs=left.sequence.inputs | {path: (1,)})
    masks = replace(left.masks, added={path: 0})
    told = replace(left, example=example, sequence=sequence, masks=masks)
    try:
        still = subject.run(Run(told.base.inputs.replace({path: torch.zeros_like(counts)})))
        return told if compare(still, told.outputs, left.rule) else None
    except ModelError:
        return None


def _takes_positions(model: nn.Module) -> bool:
    forward = model.forward
    return inspect.ismethod(forward) and _POSITIONS in inspect.signature(forward).parameters


def _derives_positions(left: Padded) -> bool:
    """Whether the mask alone changes what some table is asked for."""
    unmasked = Run(left.mask.with_keep(left.base.inputs, torch.ones_like(left.keep)))
    lookups = [_lookups(left.subject, run) for run in (left.base, unmasked)]
    pairs = zip(*lookups, strict=False)
    return any(new.shape == old.shape and _moves_real(left, new, old) for new, old in pairs)


def _lookups(subject: Subject, run: Run) -> list[Tensor]:
    found: list[Tensor] = []

    @contextmanager
    def noting() -> Iterator[None]:
        with ExitStack() as undo:
            for table in subject.model.modules():
                if type(table).forward is nn.Embedding.forward:
                    hook = table.register_forward_pre_hook(lambda _, args: found.extend(args[:1]))
                    undo.enter_context(hook)
            yield

    subject.run(run, noting)
    return found


def _moves_real(left: Padded, new: Tensor, old: Tensor) -> bool:
    moved = (new != old).cpu()
    return bool((moved & left.keep if moved.shape == left.keep.shape else moved).any())
