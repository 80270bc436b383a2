"""Pad an example on one side, and learn which values of each output belong to real positions.

The shapes of a sample's outputs when it is cut to its own length tell that, for subsampled
frames, attention maps and pooled results alike.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from pytest_torch._probing.batch_axes import batch_axes, batch_or_none
from pytest_torch._probing.conventions import POSITION_IDS, declared_pad_ids
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.masks import Mask, spread
from pytest_torch._probing.streams import state_outputs
from pytest_torch._probing.time_axes import TimeAxis, time_along
from pytest_torch._running.harness import Harness, Run
from pytest_torch._values.compare import compare
from pytest_torch._values.inputs import Inputs, parameters_of, perturbed
from pytest_torch._values.tree import Leaves, Tensors, only_tensors

Side = Literal["right", "left"]
SIDES: tuple[Side, ...] = ("right", "left")
MOST_LENGTHS = 4
"""Each length costs a run. The longest, the shortest, an odd and an even one are enough."""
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


@dataclass
class Padded:
    subject: Harness
    mask: Mask
    time: TimeAxis
    side: Side
    judged: dict[str, int]
    """The outputs that belong to samples, with their batch axes."""
    batch_axes: dict[str, int]

    @cached_property
    def lengths(self) -> list[int]:
        return sample_lengths(self.mask)

    @cached_property
    def keep(self) -> Tensor:
        steps = torch.arange(self.time.length, device="cpu")
        keep = steps < torch.tensor(self.lengths, device="cpu")[:, None]
        return keep if self.side == "right" else keep.flip(1)

    @cached_property
    def pad(self) -> int | None:
        """The token that the model declares to be padding."""
        ids = self.time.example.tensors[self.mask.content]
        if ids.is_floating_point() or ids.is_complex():
            return None
        known = declared_pad_ids(self.subject.model)
        shown = self.mask.under_padding(ids).unique().tolist()
        return next((each for each in known if [each] == shown), known[0] if known else None)

    def _arranged(self, side: Side) -> Inputs:
        """Each sample's real steps first or last. What goes along with them moves with them."""
        order = (~self.mask.form.keep).long().argsort(dim=1, stable=True)
        if side == "left":
            order = torch.stack([row.roll(-n) for row, n in zip(order, self.lengths, strict=True)])

        def arrange(path: str, tensor: Tensor) -> Tensor:
            axes, rows = self.time.inputs.get(path, ()), self.batch_axes.get(path)
            if len(axes) != 1 or rows is None or tensor.shape[rows] != len(order):
                return tensor
            return tensor.gather(axes[0], spread(order, tensor, rows, axes[0]))

        return self.time.example.map(arrange)

    def _real(self, keep: Tensor) -> Tensor:
        content = self.time.example.tensors[self.mask.content]
        return spread(keep, content, self.mask.batch_axis, self.mask.time_axis)

    @cached_property
    def base(self) -> Run:
        inputs = self._arranged(self.side)
        for mask in self.time.masks:
            inputs = mask.with_keep(inputs, self.keep)
        if self.pad is not None:
            ids = inputs.tensors[self.mask.content].where(self._real(self.keep), self.pad)
            inputs = inputs.replace({self.mask.content: ids})
        return Run(inputs)

    def changed(self, spared: Tensor) -> Run:
        """The base run, with other values at all positions but the `spared` ones."""
        inputs, same = self.base.inputs, self._real(spared)
        content = inputs.tensors[self.mask.content]
        if self.pad is not None:
            # A model may also find padding by its id, so the ids stay and their vectors move.
            tables: list[nn.Module] = []
            run = Run(inputs, partial(_other_vectors, self.subject.model, content, same, tables))
            self.subject.outputs(run)
            if tables:
                return run
        return Run(inputs.replace({self.mask.content: content.where(same, perturbed(content))}))

    @cached_property
    def scrambled(self) -> Run:
        """Other values at all padded positions."""
        return self.changed(self.keep)

    @cached_property
    def alone(self) -> dict[int, Run]:
        """The batch cut to the length of each padded sample, as far as the model takes that."""
        lengths = sorted(set(self.lengths))
        wanted = sorted({*lengths[: MOST_LENGTHS - 1], lengths[-1]} - {self.time.length})
        cut = {
            n: self.time.window(self._arranged("right"), 0, n)
            for n in wanted
            if self.time.can_be_cut
        }
        return {
            n: Run(inputs) for n, inputs in cut.items() if self.subject.accepts(inputs) is not None
        }

    def _by_sample(self, path: str, tensor: Tensor) -> Tensor:
        """A view whose first axis is the samples, and whose second the rows of each."""
        moved, size = tensor.movedim(self.judged[path], 0), len(self.lengths)
        if self.mask.batch_axis > self.mask.time_axis:
            return torch.unflatten(moved, 0, (-1, size)).transpose(0, 1)
        return torch.unflatten(moved, 0, (size, -1))

    def _blocks(self, path: str, output: Tensor) -> Iterator[tuple[int, tuple[slice, ...]]]:
        """For each padded sample, the block of an output that is its own."""
        shape, full = self._by_sample(path, output).shape[1:], self.time.length
        for row, length in enumerate(self.lengths):
            part = (
                self.subject.outputs(self.alone[length]).get(path) if length in self.alone else None
            )
            if part is not None and part.ndim == output.ndim:
                sizes = list(self._by_sample(path, part).shape[1:])
            elif self.time.can_be_cut or length == full or (full not in shape and len(shape) > 2):
                continue
            else:
                sizes = [length if n == full else n for n in shape]
            pairs = list(zip(sizes, shape, strict=True))
            if self.side == "right" and all(m <= n for m, n in pairs):
                yield row, tuple(slice(m) for m in sizes)
            elif self.side == "left" and all(m == n or (m, n) == (length, full) for m, n in pairs):
                yield row, tuple(slice(n - m, None) for m, n in pairs)

    @cached_property
    def real(self) -> Tensors:
        """Where each output's values belong to the real positions of a padded sample."""
        found: Tensors = {}
        outputs = self.subject.outputs(self.scrambled)
        for path in self.judged:
            where = torch.zeros(outputs[path].shape, dtype=torch.bool, device="cpu")
            for row, block in self._blocks(path, where):
                self._by_sample(path, where)[row][block] = True
            found |= {path: where} if where.any() else {}
        return found

    def without_padding(self, outputs: Leaves) -> Leaves:
        """The outputs of samples, with zeros at the padded steps."""
        found = {path: outputs[path] for path in self.judged if path in outputs}
        for path, tensor in found.items():
            for axis in self.time.outputs.get(path, ()):
                if (tensor.shape[self.judged[path]], tensor.shape[axis]) == self.keep.shape:
                    padding = ~spread(self.keep, tensor, self.judged[path], axis)
                    found[path] = found[path].masked_fill(padding, 0)
        return found

    def leak(self, run: Run) -> Comparison:
        """A run with other values at some positions, against the base run at the real ones."""

        def kept(new: Leaves, old: Leaves) -> Leaves:
            return {
                path: new[path].where(where, old[path])
                if new[path].shape == where.shape
                else new[path]
                for path, where in self.real.items()
            }

        return Comparison(self.subject, run, self.base, Keep(kept, self._at_real_positions))

    def unlike_alone(self, padded: Run) -> Comparison | None:
        """The first length at which the samples of that length differ from a padded run."""
        each = (
            Comparison(
                self.subject, run, padded, Keep(partial(self._own, n), partial(self._sample, n))
            )
            for n, run in self.alone.items()
        )
        return next((comparison for comparison in each if comparison.difference), None)

    def is_told_by_samples_alone(self) -> bool:
        """Whether `unlike_alone` sees every real value of every padded sample."""
        outputs = [(path, self.subject.expected[path]) for path in self.judged]
        return (
            not self.subject.baseline.random_outputs
            and self.alone.keys() >= set(self.lengths) - {self.time.length}
            and (self.side == "right" or all(t.is_floating_point() for _, t in outputs))
            and any(next(self._blocks(*each), None) for each in outputs)
        )

    def _own(self, length: int, alone: Leaves, padded: Leaves) -> Leaves:
        # On the left, an integer may be a position, which rightly moves.
        paths = [p for p in self.judged if self.side == "right" or padded[p].is_floating_point()]
        found = {p: padded[p].clone(memory_format=torch.contiguous_format) for p in paths}
        for path, tensor in found.items():
            for row, block in self._blocks(path, tensor):
                if self.lengths[row] == length:
                    self._by_sample(path, tensor)[row][block] = self._by_sample(path, alone[path])[
                        row
                    ]
        return found

    def _sample(self, length: int, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """An activation's axes are unknown, so it agrees if it does under any reading of them."""
        size, rows = len(self.lengths), [row for row, n in enumerate(self.lengths) if n == length]
        if a.ndim != e.ndim or any(m > n for m, n in zip(a.shape, e.shape, strict=True)):
            return
        axes = [n for n in (0, 1) if a.shape[n : n + 1] == (size,) == e.shape[n : n + 1]]
        pairs = [(a.movedim(n, 0), e.movedim(n, 0)) for n in axes]
        if not pairs and a.ndim and len(a) % size == len(e) % size == 0 and len(a):
            pairs = [(a.unflatten(0, (size, -1)), e.unflatten(0, (size, -1)))]
        for part, whole in pairs:
            ends, left = zip(part.shape, whole.shape, strict=True), self.side == "left"
            yield (
                part[rows],
                whole[tuple(slice(n - m, n) if left else slice(m) for m, n in ends)][rows],
            )

    def _at_real_positions(self, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        size, length = self.keep.shape
        if a.shape != e.shape:
            return
        if e.ndim and len(e) == size * length:
            yield a.where(self.keep.reshape(-1, *[1] * (e.ndim - 1)), e), e
        for axis in [axis for axis in range(min(2, e.ndim)) if e.shape[axis] == size]:
            real = torch.ones_like(e, dtype=torch.bool)
            for time in [time for time, n in enumerate(e.shape) if n == length and time != axis]:
                real = real & spread(self.keep, e, axis, time)
            yield a.where(real, e), e

    def with_positions(self) -> "Padded":
        """The same, with positions from each sample's first step if the model takes any."""
        example, mask = self.time.example, self.mask
        if POSITION_IDS in example.names(self.subject.model).values():
            return self
        if POSITION_IDS not in parameters_of(self.subject.model) or (
            mask.batch_axis,
            mask.time_axis,
        ) != (0, 1):
            return self
        counts = (mask.form.keep.cumsum(1) - 1).clamp(min=0).to(self.subject.device)
        example = replace(example, kwargs=example.kwargs | {POSITION_IDS: counts})
        path = next(path for path, tensor in example.tensors.items() if tensor is counts)
        time = replace(self.time, example=example, inputs=self.time.inputs | {path: (1,)})
        return replace(self, time=time, batch_axes=self.batch_axes | {path: 0})


def padded_by(subject: Harness, mask: Mask, side: Side) -> Padded:
    time, batch = time_along(subject, mask.content, mask.time_axis), batch_or_none(subject)
    time = replace(time, masks=[mask, *(m for m in time.masks if m.path != mask.path)])
    rows = {
        p: 0
        for p, t in only_tensors(subject.expected).items()
        if t.shape[:1] == mask.form.keep.shape[:1]
    }
    judged = {
        p: a
        for p, a in (batch.outputs if batch else rows).items()
        if p not in state_outputs(subject)
    }
    return Padded(subject, mask, time, side, judged, batch_axes(subject))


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
    subject, mask = left.subject, left.mask
    calls = subject.trace(left.base).calls
    if any(isinstance(each, PackedSequence) for call in calls for each in call.inputs.args):
        return "it packs its sequences"
    flipped, unmasked = (
        mask.with_keep(left.base.inputs, k) for k in (left.keep.flip(1), left.keep | True)
    )
    if not _matters(left, flipped) and _matters(left, unmasked):
        return f"it reads {mask.name} only as lengths"
    for length, alone in list(left.alone.items())[-1:]:
        cut = {call.key: call.output for call in subject.trace(alone).calls}
        for call in calls:
            for path, part in cut.get(call.key, {}).items():
                sizes = zip(call.output.get(path, part).shape, part.shape, strict=False)
                if any(0 < a - b <= STRIDED * (left.time.length - length) for a, b in sizes):
                    return "it subsamples time"
    return None


def _matters(padded: Padded, inputs: Inputs) -> bool:
    subject = padded.subject
    return bool(compare(subject.outputs(Run(inputs)), subject.outputs(padded.base), subject.rule))


def positions_follow_padding(left: Padded, told: Padded) -> bool:
    """Whether the model is told where each sample starts, or derives that from the mask.

    Positions that count from the start of the batch rightly change a shifted sample.
    """
    inputs, model = told.base.inputs, left.subject.model
    for path in [path for path, name in inputs.names(model).items() if name == POSITION_IDS]:
        if told is left:
            return path in left.time.inputs and path in left.batch_axes
        return _matters(told, inputs.replace({path: torch.zeros_like(inputs.tensors[path])}))
    unmasked = Run(left.mask.with_keep(inputs, torch.ones_like(left.keep)))
    for new, old in zip(
        *(_lookups(left.subject, run) for run in (left.base, unmasked)), strict=False
    ):
        if new.shape == old.shape:
            moved = (new != old).cpu()
            if (moved & left.keep if moved.shape == left.keep.shape else moved).any():
                return True
    return False


def _lookups(subject: Harness, run: Run) -> list[Tensor]:
    """What each table of embeddings is asked for."""
    calls = [c for c in subject.trace(run).calls if type(c.module).forward is nn.Embedding.forward]
    return [indexes for call in calls for indexes in call.inputs.args[:1]]
