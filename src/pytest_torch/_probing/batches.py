"""Find the batch axis of each input and output by running the model on other batches.

An axis is a candidate if the model still runs when it is resized, and some output follows.
Time passes that test too, so among the candidates the batch is the one whose samples give the
same results alone. When the first axis fails that test and the second passes, the model is
either sequence-first or has forgotten `batch_first`. Only the rest of the model can tell which.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

import torch
from torch import Tensor, nn

from pytest_torch._errors import NotChecked, OptionError, did_you_mean
from pytest_torch._probing.noise import noise
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject, fact
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.inputs import Inputs, counts_up
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

BatchAxis = int | Mapping[str, int | None] | None
_MAX_ASSIGNMENTS = 16
"""Readings of the other inputs to try for one axis. That is all of them for four inputs."""
_MAX_LEADS = 3
"""Later inputs are masks and extras, which have no batch that the first ones lack."""
_BATCH_FIRST = ("attention_mask", "key_padding_mask", "input_ids", "pixel_values")
"""Inputs that torch and transformers define as batch-first."""
_TAKE_BATCH_FIRST = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.BatchNorm2d, nn.BatchNorm3d)


@dataclass(eq=False, repr=False)
class Batch:
    size: int
    inputs: dict[str, int]
    """The batch axis of each input that has one."""
    outputs: dict[str, int] = field(default_factory=dict)
    """The axis of each output that grows with the batch. It may hold several rows a sample."""
    runs: dict[tuple[int, ...], Leaves | ModelError] = field(default_factory=dict)
    rival: "Batch | None" = None
    """The first axis, if it mixes like time and nothing shows that it is not the batch."""

    def take(self, inputs: Inputs, rows: Sequence[int]) -> Inputs:
        def select(path: str, tensor: Tensor) -> Tensor:
            if path not in self.inputs:
                return tensor
            return tensor.index_select(self.inputs[path], torch.tensor(rows, device=tensor.device))

        return inputs.map(select)

    def run(self, subject: Subject, rows: tuple[int, ...]) -> Leaves | ModelError:
        if rows not in self.runs:
            try:
                self.runs[rows] = subject.run(Run(self.take(subject.inputs, rows)))
            except ModelError as error:
                self.runs[rows] = error
        return self.runs[rows]

    @property
    def probe(self) -> tuple[int, ...]:
        """Another batch size, with the samples in order, as packed sequences need."""
        return (0, self.size - 1) if self.size > 2 else (0, 0, self.size - 1)

    def selections(self) -> list[tuple[int, ...]]:
        rows = sorted({0, 1, self.size // 2, self.size - 1} & set(range(self.size)))
        return [*((row,) for row in rows), self.probe]

    def mixing(self, subject: Subject, rule: Rule) -> tuple[tuple[int, ...], Difference] | None:
        """The first selection of samples whose results are not those in the whole batch."""
        for rows in self.selections():
            part = self.run(subject, rows)
            if not isinstance(part, ModelError) and (
                found := self._differs(subject, rule, rows, part)
            ):
                return rows, found
        return None

    def _differs(
        self, subject: Subject, rule: Rule, rows: tuple[int, ...], part: Leaves
    ) -> Difference | None:
        # The part is written into the whole, so that tolerances come from the whole output.
        expected = {path: subject.expected[path] for path in self.outputs}
        actual = dict(expected)
        for path, axis in self.outputs.items():
            whole, piece = expected[path], part.get(path)
            if not isinstance(piece, Tensor) or piece.ndim != whole.ndim:
                continue
            readings = [
                whole.index_copy(axis, index, piece.to(whole.dtype))
                for index in positions(whole.shape[axis], self.size, rows)
                if piece.shape == (*whole.shape[:axis], len(index), *whole.shape[axis + 1 :])
            ]
            if len(readings) > 1 and not whole.is_complex():
                readings.sort(key=lambda r: float((r.double() - whole.double()).abs().nansum()))
            actual[path] = readings[0] if readings else whole
        return compare(actual, expected, rule, noise(subject, rule))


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


def _resizes(subject: Subject, batch: Batch) -> bool:
    """Probe a candidate, and note which outputs follow it."""
    part = batch.run(subject, batch.probe)
    if isinstance(part, ModelError):
        return False
    pieces = only_tensors(part)
    for path, whole in only_tensors(subject.expected).items():
        if path in pieces:
            axis = growing_axis(whole, pieces[path], batch.size, len(batch.probe))
            if axis is not None:
                batch.outputs[path] = axis
    return True


def _assignments(inputs: Inputs, lead: str, axis: int) -> Iterator[Batch]:
    """Each way in which the other inputs could share the lead input's axis, the likeliest first."""
    size = inputs.tensors[lead].shape[axis]
    choices = {
        path: [
            *sorted((a for a, n in enumerate(t.shape) if n == size), key=lambda a: a != axis),
            -1,
        ]
        for path, t in inputs.tensors.items()
        if is_dense(t)
    } | {lead: [axis]}
    for axes in islice(product(*choices.values()), _MAX_ASSIGNMENTS):
        yield Batch(size, {path: a for path, a in zip(choices, axes, strict=True) if a >= 0})


def _best(subject: Subject, rule: Rule, lead: str, axis: int) -> tuple[Batch | None, bool]:
    """The best reading of one axis, and whether its samples are independent."""
    working = []
    for batch in _assignments(subject.inputs, lead, axis):
        if _resizes(subject, batch):
            if batch.outputs and not batch.mixing(subject, rule):
                return batch, True
            working.append(batch)
    return max(working, key=lambda batch: bool(batch.outputs), default=None), False


def _is_time(subject: Subject, rule: Rule, first: Batch) -> bool:
    """Whether mixing along the first axis is that of a sequence model.

    Steps of a sequence influence each other, and their order matters. A statistic over the
    batch ignores the order, and a table indexed by row has no influence between rows.
    """
    if any(getattr(module, "batch_first", True) is False for module in subject.model.modules()):
        return True
    rows = list(range(first.size))
    shifted = first.run(subject, (*rows[1:], 0))
    replaced = [first.run(subject, (rows[-1], *rows[1:])), first.run(subject, (*rows[:-1], 0))]

    def differ(outputs: Leaves | ModelError, taken: list[int], of: list[int]) -> bool:
        if isinstance(outputs, ModelError):
            return False
        pair = [
            {
                path: found[path].index_select(
                    axis, positions(found[path].shape[axis], first.size, which)[0]
                )
                for path, axis in first.outputs.items()
            }
            for found, which in ((outputs, taken), (subject.expected, of))
        ]
        return compare(pair[0], pair[1], rule) is not None

    influence = differ(replaced[0], rows[1:], rows[1:]) or differ(replaced[1], rows[:-1], rows[:-1])
    return influence and differ(shifted, rows[:-1], rows[1:])


def _points_to(subject: Subject, batch: Batch, rival: Batch) -> bool:
    """Whether another input, or an output, has this batch and not the rival."""
    names = subject.inputs.names(subject.model)
    promised = [path for path, axis in batch.inputs.items() if names[path].endswith(_BATCH_FIRST)]
    if any(not batch.inputs[path] and rival.inputs.get(path) != 0 for path in promised):
        return True
    found = subject.inputs.tensors
    # One number for each sample is a length or a label. One for each step would be a position.
    flat = [path for path in batch.inputs.keys() - rival.inputs.keys() if found[path].ndim == 1]
    pooled = batch.outputs.keys() - rival.outputs.keys()
    return any(not counts_up(found[path]) for path in flat) or bool(pooled)


def _layer_takes_first(subject: Subject, second: Batch) -> bool:
    """Whether a layer that is batch-first by its nature gets the second axis as something else."""
    whole = {call.key: call for call in subject.trace(subject.example).calls}
    for call in subject.trace(Run(second.take(subject.inputs, second.probe))).calls:
        fixed = isinstance(call.module, _TAKE_BATCH_FIRST)
        if (fixed or getattr(call.module, "batch_first", None) is True) and call.key in whole:
            pair = [next(iter(c.inputs.tensors.values()), None) for c in (whole[call.key], call)]
            if pair[0] is not None and pair[1] is not None and pair[0].shape != pair[1].shape:
                return len(pair[0]) == len(pair[1])
    return False


def leads(inputs: Inputs) -> list[str]:
    found = inputs.tensors.items()
    return [p for p, t in found if is_dense(t) and t.ndim]


@fact
def find_batch(subject: Subject, stated: BatchAxis = None, rule: Rule | None = None) -> Batch:
    """The batch axes, as stated or as probed. Raises `NotChecked` if there seem to be none."""
    if stated is not None:
        batch = _stated(subject, stated)
        _resizes(subject, batch)
        return batch
    rule = rule or subject.rule("batch_invariance")
    candidates = leads(subject.inputs)[:_MAX_LEADS]
    for lead in candidates:
        first, independent = _best(subject, rule, lead, 0)
        if first and independent:
            return first
        ndim = subject.inputs.tensors[lead].ndim
        for axis in range(1, min(ndim, 2) if first else ndim):
            other, independent = _best(subject, rule, lead, axis)
            if other and independent and (not first or not first.outputs):
                return other
            if first and other and independent and _is_time(subject, rule, first):
                if _points_to(subject, first, other) or _layer_takes_first(subject, other):
                    return first
                other.rival = None if _points_to(subject, other, first) else first
                return other
        # Offsets and lists of edges can be resized too, and are no batch.
        if first and (lead == candidates[0] or (first.outputs and ndim > 1)):
            return first
    raise NotChecked("no batch axis was found; state it with the batch_axis option")


def batch_or_none(subject: Subject, stated: BatchAxis, rule: Rule) -> Batch | None:
    try:
        return find_batch(subject, stated, rule)
    except NotChecked:
        return None


def _stated(subject: Subject, stated: int | Mapping[str, int | None]) -> Batch:
    found = subject.inputs.tensors
    names = subject.inputs.names(subject.model)
    if isinstance(stated, int):
        axes = {p: stated for p, t in found.items() if -t.ndim <= stated < t.ndim}
        sizes = [found[path].shape[stated] for path in axes]
        axes = {path: stated for path in axes if found[path].shape[stated] == sizes[0]}
    else:
        known = {name: path for path, name in names.items()} | {path: path for path in found}
        for name in stated.keys() - known.keys():
            hint = did_you_mean(name, known)
            raise OptionError(f"batch_axis names {name!r}, which is not an input. {hint}")
        axes = {known[name]: axis for name, axis in stated.items() if axis is not None}
    fits = all(-found[path].ndim <= axis < found[path].ndim for path, axis in axes.items())
    if not fits or len({found[path].shape[axis] for path, axis in axes.items()}) != 1:
        shapes = ", ".join(f"{names[path] or path} {tuple(t.shape)}" for path, t in found.items())
        raise OptionError(
            f"batch_axis={stated!r} does not give one batch size for the inputs: {shapes}. "
            "Name each batched input with its axis, as in {'x': 1, 'mask': 0}."
        )
    size = next(found[path].shape[axis] for path, axis in axes.items())
    return Batch(size, {path: axis % found[path].ndim for path, axis in axes.items()})
