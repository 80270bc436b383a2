"""Find the batch by running the model on some of its samples, and find their results.

An axis is a candidate if the model still runs when it is resized, and some output follows.
Time passes that test too, so among the candidates the batch is the one whose samples give the
same results alone. When the first axis fails that test and the second passes, the model is
either sequence-first or has forgotten `batch_first`. Only the rest of the model can tell which.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product

import torch
from torch import Tensor, nn

from pytest_torch._context import Options
from pytest_torch._errors import NotChecked
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.conventions import BATCH_FIRST_INPUTS
from pytest_torch._probing.difference import Comparison, Keep, closest, corner, fits_into, written
from pytest_torch._probing.samples import NoBatch, Unbatched, stated_axes, unbatched
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Harness, Run, layout_fact
from pytest_torch._values.compare import Rule, compare
from pytest_torch._values.inputs import Inputs, counts_up, perturbed
from pytest_torch._values.tree import Leaves, Tensors, is_dense, only_tensors

_MOST_READINGS = 16
"""Of the other inputs, for one axis of the lead. That is all of them for four inputs."""
_MOST_LEADS = 3
"""Later inputs are masks and extras, which have no batch that the first ones lack."""
_TAKE_BATCH_FIRST = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.BatchNorm2d, nn.BatchNorm3d)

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
    whole: Run | None = None
    """All samples, if batching them does not give the very example."""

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

    @property
    def selections(self) -> list[Rows]:
        """Between them, every sample loses a neighbour, and all but the first change their row."""
        return list(dict.fromkeys(filter(None, [(0,), tuple(range(1, self.size)), self.probe])))

    def resizes(self, subject: Harness) -> bool:
        """Whether the model takes another size. Notes which outputs follow it."""
        pieces = subject.accepts(self.take(self.probe))
        whole = only_tensors(subject.expected)
        for path, piece in only_tensors(pieces or {}).items():
            if path in whole and (axis := self._axis(self.probe, piece, whole[path])) is not None:
                self.outputs[path] = axis
        return pieces is not None

    def compared(self, subject: Harness, rows: Rows) -> Comparison:
        """Some samples by themselves, against the same in the whole batch."""

        def activations(part: Tensor, whole: Tensor) -> list[tuple[Tensor, Tensor]]:
            return [(each, whole) for each in self._overlays(rows, part, whole)]

        keep = Keep(partial(self._kept, rows), activations)
        return Comparison(subject, Run(self.take(rows)), self.whole, keep, _batch_rule(subject))

    def mixing(self, subject: Harness) -> Rows | None:
        """The first selection of samples whose results are not those in the whole batch."""
        for rows in self.selections:
            with suppress(ModelError, NotChecked):
                if self.compared(subject, rows).difference:
                    return rows
        return None

    def is_independent(self, subject: Harness) -> bool:
        return bool(self.outputs) and not self.mixing(subject)

    def _kept(self, rows: Rows, part: Leaves, base: Leaves) -> Leaves:
        kept = {}
        for path, piece in only_tensors(part).items():
            if path in self.outputs and (readings := self._overlays(rows, piece, base[path])):
                kept[path] = closest(readings, base[path])
        return kept

    def _axis(self, rows: Rows, part: Tensor, whole: Tensor) -> int | None:
        """The one axis whose length is in proportion to the batch size."""
        size = self.size
        pairs = enumerate(zip(part.shape, whole.shape, strict=False))
        axes = [a for a, (m, n) in pairs if n and n % size == 0 and n * len(rows) == m * size]
        return axes[0] if len(axes) == 1 and part.ndim == whole.ndim else None

    def _overlays(self, rows: Rows, part: Tensor, whole: Tensor) -> list[Tensor]:
        """The whole tensor with the part in its place, for each place that it could have."""
        if (axis := self._axis(rows, part, whole)) is None or _other_axes(part, whole) != [axis]:
            return []
        places = self._places(rows, whole.shape[axis])
        return [whole.index_copy(axis, index, part.to(whole.dtype)) for index in places]

    def _places(self, rows: Rows, length: int) -> list[Tensor]:
        """Where samples lie on an axis: in blocks as in (batch * time), or interleaved."""
        grid = torch.arange(length)
        blocks = grid.view(self.size, -1)[list(rows)].flatten()
        interleaved = grid.view(-1, self.size)[:, list(rows)].flatten()
        return [blocks] if length == self.size else [blocks, interleaved]

    def picked(self, outputs: Leaves, rows: Rows) -> Tensors:
        """Some rows of the outputs for a batch of the example's size."""
        return {
            path: outputs[path].index_select(axis, self._places(rows, outputs[path].shape[axis])[0])
            for path, axis in self.outputs.items()
        }


class RaggedBatch(Batch):
    """Samples of any sizes, such as graphs or a list of images.

    An output follows the batch if it is in a list with an item for each sample, or if the outputs
    of the two halves add up to it along one axis. Integers may number nodes, and are left out.
    """

    def __init__(self, example: Inputs, samples: Unbatched) -> None:
        super().__init__(example, samples.size, {})
        self.samples = samples
        self.whole = Run(self.take(tuple(range(self.size))))  # With the edges in graph order.
        self._items: dict[str, tuple[str, int, str]] = {}
        """For an output in such a list, its path before the sample's number, that, and the rest."""

    def __str__(self) -> str:
        return self.samples.words

    def take(self, rows: Rows) -> Inputs:
        return Inputs.of(self.samples.take(rows))

    @property
    def probe(self) -> Rows:
        return tuple(range(max(1, self.size // 2)))

    @property
    def selections(self) -> list[Rows]:
        rest = tuple(range(len(self.probe), self.size))
        return list(dict.fromkeys([(0,), self.probe, rest or (0,)]))

    def resizes(self, subject: Harness) -> bool:
        first, rest = (subject.accepts(self.take(r)) for r in (self.probe, self.selections[-1]))
        if first is None or rest is None:
            return False
        whole = only_tensors(subject.outputs(self.whole or subject.example))
        counts = [_list_lengths(each) for each in (whole, first, rest)]
        wanted = [self.size, len(self.probe), self.size - len(self.probe)]
        lists = [name for name in counts[0] if [each.get(name) for each in counts] == wanted]
        for path in [path for path in whole if whole[path].is_floating_point()]:
            halves = [each[path] for each in (first, rest) if isinstance(each.get(path), Tensor)]
            axes = {self._axis(self.probe, half, whole[path]) for half in halves}
            if name := next((name for name in lists if path.startswith(f"{name}[")), None):
                row, _, tail = path.removeprefix(f"{name}[").partition("]")
                self._items[path] = (name, int(row), tail)
                self.outputs[path] = -1
            elif len(halves) == 2 and len(axes) == 1 and (axis := axes.pop()) is not None:
                adds_up = sum(half.shape[axis] for half in halves) == whole[path].shape[axis]
                self.outputs |= {path: axis} if adds_up else {}
        return True

    def beside_other_values(self, subject: Harness) -> Comparison:
        """The first sample beside others of the same sizes, with other values."""
        first = self.take((0,))
        alone = only_tensors(subject.outputs(Run(first)))
        own = set(map(id, first.tensors.values()))
        varied = self.example.map(
            lambda _, t: perturbed(t) * 2 if t.is_floating_point() and id(t) not in own else t
        )

        def kept(actual: Leaves, base: Leaves) -> Leaves:
            paths = alone.keys() & actual.keys() - self._items.keys()
            cut = {path: actual[path][corner(alone[path].shape)] for path in paths}
            return self._kept((0,), actual | cut, base)

        return Comparison(subject, Run(varied), self.whole, Keep(kept))

    def _kept(self, rows: Rows, part: Leaves, base: Leaves) -> Leaves:
        kept = super()._kept(rows, {p: part[p] for p in part if p not in self._items}, base)
        for path, (name, row, tail) in self._items.items():
            if row in rows:
                kept[path] = part.get(f"{name}[{rows.index(row)}]{tail}")
        return kept

    def _axis(self, rows: Rows, part: Tensor, whole: Tensor) -> int | None:
        """The one axis on which the part is shorter."""
        axes = _other_axes(part, whole)
        return axes[0] if len(axes) == 1 and fits_into(part, whole) else None

    def _overlays(self, rows: Rows, part: Tensor, whole: Tensor) -> list[Tensor]:
        """The rows are the first or the last."""
        fits = part.is_floating_point() and self._axis(rows, part, whole) is not None
        return [written(part, whole, last=rows[0] > 0)] if fits else []


def _other_axes(part: Tensor, whole: Tensor) -> list[int]:
    return [a for a, (m, n) in enumerate(zip(part.shape, whole.shape, strict=False)) if m != n]


def _list_lengths(outputs: Leaves) -> dict[str, int]:
    items = [(path, match) for path in outputs for match in re.finditer(r"\[(\d+)]", path)]
    return {path[: match.start()]: int(match[1]) + 1 for path, match in items}


def _batch_rule(subject: Harness) -> Rule:
    """A tolerance for an export, say, has no bearing on which axis is the batch."""
    key = Options().key
    return subject.rule if subject.rule.check == key else subject.rule_for(key)


@layout_fact
def find_batch(subject: Harness) -> Batch:
    """The batch, as stated or as probed. Raises `NotChecked` if there seems to be none."""
    inputs, stated = subject.inputs, subject.options.layout
    with generic(subject).applied() as moved:
        if stated.get("batch_axis") is not None:
            size, axes = stated_axes(inputs, inputs.names(subject.model), stated["batch_axis"])
            (batch := Batch(inputs, size, axes)).resizes(moved)
            return batch
        if not (samples := unbatched(inputs.kwargs or inputs.args, stated.get("unbatch"))):
            return _along_an_axis(moved)
        ragged = RaggedBatch(inputs, samples)
        confirmed = ragged.resizes(moved) and ragged.outputs
        if samples.sure or ragged.is_independent(moved):
            return ragged
        with suppress(NotChecked):
            if (batch := _along_an_axis(moved)).is_independent(moved) or not confirmed:
                return batch
        if confirmed:
            return ragged
    raise NoBatch("neither the list nor an axis of its items acts as a batch. Give unbatch")


def batch_or_none(subject: Harness) -> Batch | None:
    with suppress(NotChecked):
        return find_batch(subject)
    return None


def batch_axes(subject: Harness) -> dict[str, int]:
    """Those of the inputs. Where no batch was found, the first axis is the best guess."""
    batch = batch_or_none(subject)
    return batch.inputs if batch else dict.fromkeys(with_rows(subject.inputs), 0)


def with_rows(inputs: Inputs) -> Tensors:
    return {path: t for path, t in inputs.tensors.items() if is_dense(t) and t.ndim}


def _along_an_axis(subject: Harness) -> Batch:
    for turn, (lead, tensor) in enumerate(islice(with_rows(subject.inputs).items(), _MOST_LEADS)):
        first = _best_reading(subject, lead, 0)
        if first and first.is_independent(subject):
            return first
        if turn == 0 and (index := _row_index(subject, lead)):
            raise NoBatch(f"{index} points at rows of {lead}, so they are no samples. Give unbatch")
        for axis in range(1, min(tensor.ndim, 2) if first else tensor.ndim):
            if (other := _best_reading(subject, lead, axis)) and other.is_independent(subject):
                return _first_or_other(subject, first, other) if first and first.outputs else other
        # Offsets and lists of edges can be resized too, and are no batch.
        if first and (turn == 0 or (first.outputs and tensor.ndim > 1)):
            return first
    raise NotChecked("no batch axis was found; state it with the batch_axis option")


def _readings(inputs: Inputs, lead: str, axis: int) -> Iterator[Batch]:
    """Each way in which the other inputs could share the lead's axis, the likeliest first."""
    size = inputs.tensors[lead].shape[axis]
    choices = {}
    for path, tensor in with_rows(inputs).items():
        axes = sorted((a for a, n in enumerate(tensor.shape) if n == size), key=lambda a: a != axis)
        choices[path] = [axis] if path == lead else [*axes, -1]
    for chosen in islice(product(*choices.values()), _MOST_READINGS):
        yield Batch(inputs, size, {p: a for p, a in zip(choices, chosen, strict=True) if a >= 0})


def _best_reading(subject: Harness, lead: str, axis: int) -> Batch | None:
    working = []
    for batch in _readings(subject.inputs, lead, axis):
        if batch.resizes(subject):
            if batch.is_independent(subject):
                return batch
            working.append(batch)
    return max(working, key=lambda batch: bool(batch.outputs), default=None)


def _row_index(subject: Harness, lead: str) -> str | None:
    """An input that may name a row beyond the last only if the lead has more rows."""
    inputs, size = subject.inputs, len(subject.inputs.tensors[lead])
    doubled = next(_readings(inputs, lead, 0)).take(tuple(range(size)) * 2)

    def takes_next_row(given: Inputs, path: str) -> bool:
        index = given.tensors[path]
        beyond = index.masked_fill(index == index.max(), size)
        return subject.accepts(given.replace({path: beyond})) is not None

    for path, values in with_rows(inputs).items():
        if path != lead and values.dtype in (torch.long, torch.int) and values.numel():
            near = size / 2 <= values.max() < size
            if near and takes_next_row(doubled, path) and not takes_next_row(inputs, path):
                return path
    return None


def _first_or_other(subject: Harness, first: Batch, other: Batch) -> Batch:
    """Choose between axis 0, whose rows are mixed, and another, whose rows are not."""
    if (
        not _mixes_like_time(subject, first)
        or _points_to(subject, first, other)
        or _layer_takes_first(subject, other)
    ):
        return first
    other.rival = None if _points_to(subject, other, first) else first
    return other


def _mixes_like_time(subject: Harness, first: Batch) -> bool:
    """Steps of a sequence influence each other, and their order matters.

    A statistic over the batch ignores the order, and a table indexed by row has no influence.
    """
    if any(getattr(module, "batch_first", True) is False for module in subject.model.modules()):
        return True

    def differ(batch: Rows, its_rows: Rows, example_rows: Rows) -> bool:
        if (outputs := subject.accepts(first.take(batch))) is None:
            return False
        pair = first.picked(outputs, its_rows), first.picked(subject.expected, example_rows)
        return bool(compare(*pair, _batch_rule(subject)))

    head, tail = tuple(range(first.size - 1)), tuple(range(1, first.size))
    influence = differ((first.size - 1, *tail), tail, tail) or differ((*head, 0), head, head)
    return influence and differ((*tail, 0), head, tail)


def _points_to(subject: Harness, batch: Batch, rival: Batch) -> bool:
    """Whether another input, or an output, has this batch and not the rival."""
    names, found = subject.inputs.names(subject.model), subject.inputs.tensors
    for path, axis in batch.inputs.items():
        if names[path].endswith(BATCH_FIRST_INPUTS) and axis == 0 != rival.inputs.get(path):
            return True
        # One number for each sample is a length or a label. One for each step would be a position.
        if path not in rival.inputs and found[path].ndim == 1 and not counts_up(found[path]):
            return True
    return bool(batch.outputs.keys() - rival.outputs.keys())


def _layer_takes_first(subject: Harness, second: Batch) -> bool:
    """Whether a layer that is batch-first by its nature gets the second axis as something else."""

    def shapes(run: Run) -> dict[object, torch.Size]:
        return {
            call.key: tensor.shape
            for call in subject.trace(run).calls
            if isinstance(call.module, _TAKE_BATCH_FIRST)
            or getattr(call.module, "batch_first", None) is True
            for tensor in islice(call.inputs.tensors.values(), 1)
        }

    whole, part = shapes(subject.example), shapes(Run(second.take(second.probe)))
    resized = [key for key in part if whole.get(key, part[key]) != part[key]]
    return bool(resized) and whole[resized[0]][0] == part[resized[0]][0]
