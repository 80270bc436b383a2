"""A batch: how to run some of its samples, and where their results lie in the outputs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from pytest_torch._context import Options
from pytest_torch._errors import NotChecked
from pytest_torch._probing.difference import Comparison, Keep, written
from pytest_torch._probing.samples import Unbatched
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Harness, Run
from pytest_torch._values.compare import Rule
from pytest_torch._values.inputs import Inputs, perturbed
from pytest_torch._values.tree import Leaves, only_tensors

Rows = tuple[int, ...]


@dataclass(eq=False, repr=False)
class Batch:
    """Samples that lie along an axis of each input."""

    example: Inputs
    size: int
    inputs: dict[str, int]
    """The batch axis of each input that has one."""
    outputs: dict[str, int] = field(default_factory=dict)
    """The axis of each output that grows with the batch. It may hold several rows a sample."""
    rival: "Batch | None" = None
    """The first axis, if it mixes like time and nothing shows that it is not the batch."""

    def __str__(self) -> str:
        return ", ".join(f"axis {axis} of {path}" for path, axis in self.inputs.items())

    def take(self, rows: Rows) -> Inputs:
        def select(path: str, tensor: Tensor) -> Tensor:
            if path not in self.inputs:
                return tensor
            return tensor.index_select(self.inputs[path], torch.tensor(rows, device=tensor.device))

        return self.example.map(select)

    @property
    def probe(self) -> Rows:
        """Another batch size, with the samples in order, as packed sequences need."""
        return (0, self.size - 1) if self.size > 2 else (0, 0, self.size - 1)

    def selections(self) -> list[Rows]:
        """Between them, every sample loses a neighbour, and all but the first change their row."""
        return list(dict.fromkeys(filter(None, [(0,), tuple(range(1, self.size)), self.probe])))

    def resizes(self, subject: Harness) -> bool:
        """Whether the model takes another size. Notes which outputs follow it."""
        pieces = subject.accepts(self.take(self.probe))
        for path, piece in only_tensors(pieces or {}).items():
            if isinstance(whole := subject.expected.get(path), Tensor):
                axis = growing_axis(whole, piece, self.size, len(self.probe))
                self.outputs |= {} if axis is None else {path: axis}
        return pieces is not None

    def compared(self, subject: Harness, rows: Rows) -> Comparison:
        keep = Keep(partial(self._kept, rows), partial(self._aligned, rows))
        return Comparison(subject, Run(self.take(rows)), None, keep, layout_rule(subject))

    def mixing(self, subject: Harness) -> Rows | None:
        """The first selection of samples whose results are not those in the whole batch."""
        for rows in self.selections():
            with suppress(ModelError, NotChecked):
                if self.compared(subject, rows).difference:
                    return rows
        return None

    def _kept(self, rows: Rows, part: Leaves, base: Leaves) -> Leaves:
        kept: Leaves = {}
        for path, axis in self.outputs.items():
            whole, piece = base[path], part.get(path)
            if isinstance(piece, Tensor):
                readings = [
                    whole.index_copy(axis, index, piece.to(whole.dtype))
                    for index in positions(whole.shape[axis], self.size, rows)
                    if piece.shape == (*whole.shape[:axis], len(index), *whole.shape[axis + 1 :])
                ]
                if len(readings) > 1 and not whole.is_complex():
                    readings.sort(key=lambda r: float((r.double() - whole.double()).abs().nansum()))
                kept |= {path: readings[0]} if readings else {}
        return kept

    def _aligned(self, rows: Rows, part: Tensor, whole: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        if (axis := growing_axis(whole, part, self.size, len(rows))) is not None:
            for index in positions(whole.shape[axis], self.size, rows):
                yield part, whole.index_select(axis, index)


class RaggedBatch(Batch):
    """Samples of any sizes, such as graphs or a list of images.

    An output follows the batch if it is in a list with an item for each sample, or if the outputs
    of the two halves add up to it along one axis. Integers may number nodes, and are left out.
    """

    def __init__(self, example: Inputs, samples: Unbatched) -> None:
        super().__init__(example, samples.size, {})
        self.samples, self._lists = samples, set[str]()
        self._whole = Run(self.take(tuple(range(self.size))))  # With the edges in graph order.

    def __str__(self) -> str:
        return self.samples.words

    def take(self, rows: Rows) -> Inputs:
        return Inputs.of(self.samples.take(rows))

    @property
    def probe(self) -> Rows:
        return tuple(range(max(1, self.size // 2)))

    def selections(self) -> list[Rows]:
        rest = tuple(range(len(self.probe), self.size))
        return list(dict.fromkeys([(0,), self.probe, rest or (0,)]))

    def resizes(self, subject: Harness) -> bool:
        first, rest = (
            subject.accepts(self.take(rows)) for rows in (self.probe, self.selections()[-1])
        )
        if first is None or rest is None:
            return False
        whole = only_tensors(subject.outputs(self._whole))
        counts = [_list_lengths(each) for each in (whole, first, rest)]
        wanted = [self.size, len(self.probe), self.size - len(self.probe)]
        self._lists = {name for name in counts[0] if [c.get(name) for c in counts] == wanted}
        for path, tensor in whole.items():
            pair = [each[path] for each in (first, rest) if isinstance(each.get(path), Tensor)]
            axes = [_other_axis(each, tensor) for each in pair]
            if not tensor.is_floating_point():
                continue
            if path.startswith(tuple(f"{name}[" for name in self._lists)):
                self.outputs[path] = -1
            elif len(pair) == 2 and (axis := axes[0]) is not None and axis == axes[1]:
                adds_up = pair[0].shape[axis] + pair[1].shape[axis] == tensor.shape[axis]
                self.outputs |= {path: axis} if adds_up else {}
        return True

    def compared(self, subject: Harness, rows: Rows) -> Comparison:
        return replace(super().compared(subject, rows), base=self._whole)

    def leak(self, subject: Harness) -> Comparison:
        """The first sample beside others of the same sizes, with other values."""
        first, alone = self.take((0,)), subject.outputs(Run(self.take((0,))))
        own = set(map(id, first.tensors.values()))
        varied = self.example.map(
            lambda _, t: perturbed(t) * 2 if t.is_floating_point() and id(t) not in own else t
        )

        def kept(actual: Leaves, base: Leaves) -> Leaves:
            cut = {
                p: a[tuple(map(slice, alone[p].shape))]
                for p, a in only_tensors(actual).items()
                if p in alone
            }
            return self._kept(
                (0,), actual | {p: cut[p] for p in cut if self.outputs.get(p) != -1}, base
            )

        return Comparison(subject, Run(varied), self._whole, Keep(kept))

    def _kept(self, rows: Rows, part: Leaves, base: Leaves) -> Leaves:
        kept = {}
        for path, axis in self.outputs.items():
            if axis < 0:
                name = next(name for name in self._lists if path.startswith(f"{name}["))
                row, _, rest = path.removeprefix(f"{name}[").partition("]")
                if int(row) in rows:
                    kept[path] = part.get(f"{name}[{rows.index(int(row))}]{rest}")
            elif (
                isinstance(piece := part.get(path), Tensor)
                and _other_axis(piece, base[path]) == axis
            ):
                kept[path] = written(piece, base[path], _offsets(rows, piece, base[path]))
        return kept

    def _aligned(self, rows: Rows, part: Tensor, whole: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        if part.is_floating_point() and _other_axis(part, whole) is not None:
            yield written(part, whole, _offsets(rows, part, whole)), whole


def _offsets(rows: Rows, part: Tensor, whole: Tensor) -> list[int]:
    """The rows are the first or the last."""
    return [n - m if rows[0] else 0 for m, n in zip(part.shape, whole.shape, strict=True)]


def _other_axis(part: Tensor, whole: Tensor) -> int | None:
    """The one axis in which two shapes differ, if the first is shorter there."""
    sizes = list(enumerate(zip(part.shape, whole.shape, strict=False)))
    axes = [(axis, m < n) for axis, (m, n) in sizes if m != n]
    return axes[0][0] if part.ndim == whole.ndim and len(axes) == 1 and axes[0][1] else None


def _list_lengths(paths: Iterable[str]) -> dict[str, int]:
    items = [(path, match) for path in paths for match in re.finditer(r"\[(\d+)]", path)]
    return {path[: match.start()]: int(match[1]) + 1 for path, match in items}


def layout_rule(subject: Harness) -> Rule:
    """A tolerance for an export, say, has no bearing on which axis is the batch."""
    key = Options().key
    return subject.rule if subject.rule.check == key else subject.rule_for(key)


def positions(length: int, size: int, rows: Sequence[int]) -> list[Tensor]:
    """Where samples lie on an axis: in blocks as in (batch * time), or interleaved."""
    each = length // size
    grid = torch.arange(each * size)
    blocks = grid.view(size, each)[list(rows)].flatten()
    return [blocks] if each == 1 else [blocks, grid.view(each, size)[:, list(rows)].flatten()]


def growing_axis(whole: Tensor, part: Tensor, size: int, rows: int) -> int | None:
    """The one axis whose length is in proportion to the batch size."""
    if whole.ndim != part.ndim:
        return None
    pairs = enumerate(zip(whole.shape, part.shape, strict=True))
    axes = [axis for axis, (w, p) in pairs if w and w % size == 0 and w * rows == p * size]
    return axes[0] if len(axes) == 1 else None
