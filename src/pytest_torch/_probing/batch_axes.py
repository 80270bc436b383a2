"""Find the batch axis of each input and output by running the model on other batches.

An axis is a candidate if the model still runs when it is resized, and some output follows.
Time passes that test too, so among the candidates the batch is the one whose samples give the
same results alone. When the first axis fails that test and the second passes, the model is
either sequence-first or has forgotten `batch_first`. Only the rest of the model can tell which.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

import torch
from torch import nn

from pytest_torch._errors import NotChecked
from pytest_torch._probing.batches import Batch, RaggedBatch, Rows, layout_rule, positions
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.conventions import BATCH_FIRST_INPUTS
from pytest_torch._probing.samples import NoBatch, stated_axes, unbatched
from pytest_torch._running.harness import Harness, Run, layout_fact
from pytest_torch._values.compare import compare
from pytest_torch._values.inputs import Inputs, counts_up
from pytest_torch._values.tree import Leaves, is_dense

_MAX_ASSIGNMENTS = 16
"""Readings of the other inputs to try for one axis. That is all of them for four inputs."""
_MAX_LEADS = 3
"""Later inputs are masks and extras, which have no batch that the first ones lack."""
_TAKE_BATCH_FIRST = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.BatchNorm2d, nn.BatchNorm3d)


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
        yield Batch(
            inputs, size, {path: a for path, a in zip(choices, axes, strict=True) if a >= 0}
        )


def _best(subject: Harness, lead: str, axis: int) -> tuple[Batch | None, bool]:
    """The best reading of one axis, and whether its samples are independent."""
    working = []
    for batch in _assignments(subject.inputs, lead, axis):
        if batch.resizes(subject):
            if batch.outputs and not batch.mixing(subject):
                return batch, True
            working.append(batch)
    return max(working, key=lambda batch: bool(batch.outputs), default=None), False


def _is_time(subject: Harness, first: Batch) -> bool:
    """Whether mixing along the first axis is that of a sequence model.

    Steps of a sequence influence each other, and their order matters. A statistic over the
    batch ignores the order, and a table indexed by row has no influence between rows.
    """
    if any(getattr(module, "batch_first", True) is False for module in subject.model.modules()):
        return True
    rows = tuple(range(first.size))

    def differ(batch: Rows, taken: Rows, of: Rows) -> bool:
        """Whether some rows of this batch have other results than some rows of the example."""
        outputs = subject.accepts(first.take(batch))
        return outputs is not None and bool(
            compare(picked(outputs, taken), picked(subject.expected, of), layout_rule(subject))
        )

    def picked(outputs: Leaves, rows: Rows) -> Leaves:
        return {
            path: outputs[path].index_select(
                axis, positions(outputs[path].shape[axis], first.size, rows)[0]
            )
            for path, axis in first.outputs.items()
        }

    head, tail = rows[:-1], rows[1:]
    influence = differ((rows[-1], *tail), tail, tail) or differ((*head, 0), head, head)
    return influence and differ((*tail, 0), head, tail)


def _points_to(subject: Harness, batch: Batch, rival: Batch) -> bool:
    """Whether another input, or an output, has this batch and not the rival."""
    names = subject.inputs.names(subject.model)
    promised = [
        path for path, axis in batch.inputs.items() if names[path].endswith(BATCH_FIRST_INPUTS)
    ]
    if any(not batch.inputs[path] and rival.inputs.get(path) != 0 for path in promised):
        return True
    found = subject.inputs.tensors
    # One number for each sample is a length or a label. One for each step would be a position.
    flat = [path for path in batch.inputs.keys() - rival.inputs.keys() if found[path].ndim == 1]
    pooled = batch.outputs.keys() - rival.outputs.keys()
    return any(not counts_up(found[path]) for path in flat) or bool(pooled)


def _layer_takes_first(subject: Harness, second: Batch) -> bool:
    """Whether a layer that is batch-first by its nature gets the second axis as something else."""
    whole = {call.key: call for call in subject.trace().calls}
    for call in subject.trace(Run(second.take(second.probe))).calls:
        fixed = isinstance(call.module, _TAKE_BATCH_FIRST)
        if (fixed or getattr(call.module, "batch_first", None) is True) and call.key in whole:
            pair = [next(iter(c.inputs.tensors.values()), None) for c in (whole[call.key], call)]
            if pair[0] is not None and pair[1] is not None and pair[0].shape != pair[1].shape:
                return len(pair[0]) == len(pair[1])
    return False


def leads(inputs: Inputs) -> list[str]:
    found = inputs.tensors.items()
    return [p for p, t in found if is_dense(t) and t.ndim]


@layout_fact
def find_batch(subject: Harness) -> Batch:
    """The batch, as stated or as probed. Raises `NotChecked` if there seems to be none."""
    inputs, stated = subject.inputs, subject.options.layout
    with generic(subject).applied() as moved:
        if stated.get("batch_axis") is not None:
            axes = stated_axes(inputs, inputs.names(subject.model), stated["batch_axis"])
            batch = Batch(inputs, next(inputs.tensors[p].shape[a] for p, a in axes.items()), axes)
            batch.resizes(moved)
            return batch
        if not (samples := unbatched(inputs.kwargs or inputs.args, stated.get("unbatch"))):
            return _along_an_axis(moved)[0]
        ragged = RaggedBatch(inputs, samples)
        confirmed = ragged.resizes(moved) and ragged.outputs
        if samples.sure or (confirmed and not ragged.mixing(moved)):
            return ragged
        with suppress(NotChecked):
            batch, independent = _along_an_axis(moved)
            if independent or not confirmed:
                return batch
        if confirmed:
            return ragged
    raise NoBatch("neither the list nor an axis of its items acts as a batch. Give unbatch")


def _along_an_axis(subject: Harness) -> tuple[Batch, bool]:
    """The likeliest reading, and whether its samples are independent."""
    candidates = leads(subject.inputs)[:_MAX_LEADS]
    for lead in candidates:
        first, independent = _best(subject, lead, 0)
        if first and independent:
            return first, True
        if lead == candidates[0] and (index := _row_index(subject, lead)):
            raise NoBatch(f"{index} points at rows of {lead}, so they are no samples. Give unbatch")
        ndim = subject.inputs.tensors[lead].ndim
        for axis in range(1, min(ndim, 2) if first else ndim):
            other, independent = _best(subject, lead, axis)
            if other and independent and (not first or not first.outputs):
                return other, True
            if first and other and independent and _is_time(subject, first):
                if _points_to(subject, first, other) or _layer_takes_first(subject, other):
                    return first, False
                other.rival = None if _points_to(subject, other, first) else first
                return other, True
        # Offsets and lists of edges can be resized too, and are no batch.
        if first and (lead == candidates[0] or (first.outputs and ndim > 1)):
            return first, False
    raise NotChecked("no batch axis was found; state it with the batch_axis option")


def _row_index(subject: Harness, lead: str) -> str | None:
    """An input that may name a row beyond the last only if the lead has more rows."""
    inputs = subject.inputs
    size = len(inputs.tensors[lead])
    doubled = next(_assignments(inputs, lead, 0)).take(tuple(range(size)) * 2)
    for path in leads(inputs):
        values = inputs.tensors[path]
        if path == lead or values.dtype not in (torch.long, torch.int) or not values.numel():
            continue
        if size / 2 <= values.max() < size:
            fits, beyond = (
                subject.accepts(
                    each.replace(
                        {
                            path: each.tensors[path].masked_fill(
                                each.tensors[path] == values.max(), size
                            )
                        }
                    )
                )
                for each in (doubled, inputs)
            )
            if fits is not None and beyond is None:
                return path
    return None


def batch_or_none(subject: Harness) -> Batch | None:
    with suppress(NotChecked):
        return find_batch(subject)
    return None


def batch_axes(subject: Harness) -> dict[str, int]:
    """Those of the inputs. Where no batch was found, the first axis is the best guess."""
    batch = batch_or_none(subject)
    return batch.inputs if batch else dict.fromkeys(leads(subject.inputs), 0)
