"""Contract sub-check: a sample's result does not depend on the batch that it came in."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor

from pytest_torch._checks.contract.batch_shapes import smaller_batch_fault
from pytest_torch._checks.contract.conditions import under_each
from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import outputs, repeatable
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.batch_axes import (
    Batch,
    BatchAxis,
    find_batch,
    growing_axis,
    leads,
    positions,
)
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.divergence import diverging
from pytest_torch._probing.loss_axes import batch_of_loss
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.optimise import LossFn
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import Rule
from pytest_torch._values.tree import is_dense

_FIXED_SIZE = (
    "a reshape, a table or a saved state spells out the batch size. "
    "If the inputs are not a batch, skip batch_invariance."
)


@sub_check(
    "inference_contract", order=40, needs=[outputs, repeatable], tolerance="batch_invariance"
)
def batch_invariance(
    subject: Subject,
    *,
    batch_axis: BatchAxis = None,
    loss_fn: LossFn | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Samples do not influence each other or depend on their row, and the batch size is free."""
    rule = subject.rule("batch_invariance", rtol, atol)
    return under_each(subject, [generic(subject)], partial(_independent, batch_axis, loss_fn, rule))


def _independent(stated: BatchAxis, loss_fn: LossFn | None, rule: Rule, subject: Subject) -> Result:
    try:
        batch = find_batch(subject, stated, rule)
    except NotChecked as reason:
        return fixed_batch_size(subject) or reason
    if batch.rival:
        told = loss_fn and batch_of_loss(subject, loss_fn, [batch.rival, batch])
        if not told:
            return NotChecked(
                "axis 0 mixes like time, so the model is sequence-first or lacks batch_first=True. "
                "Declare batch_axis=1 or batch_axis=0"
            )
        batch = told
    error = batch.run(subject, batch.probe)
    if isinstance(error, ModelError):
        who = f"on a batch of {len(batch.probe)}, the model"
        raise smaller_batch_fault(subject, batch, batch.probe, error, who, _FIXED_SIZE) from error
    if batch.size < 2:
        raise NotChecked("the example has one sample")
    if not batch.outputs:
        raise NotApplicable("every output reduces over the batch")
    if mixing := batch.mixing(subject, rule):
        rows, found = mixing
        part = Run(batch.take(subject.inputs, rows))
        align = partial(_align_rows, batch.size, rows)
        module = diverging(subject, part, subject.example, rule, found.relative, align)
        who = f"sample {rows[0]} alone" if len(rows) == 1 else f"a batch of samples {list(rows)}"
        axis = next(iter(batch.inputs.values()))
        raise Fault(
            f"for {who}, {found.what}",
            module,
            "a softmax, mean or norm over the batch, a missing batch_first=True, a reshape in "
            "place of a transpose, or a table indexed by row. "
            f"If the batch is not axis {axis}, set the batch_axis option.",
            found.tolerance,
        )
    ran = [list(rows) for rows in batch.selections() if isinstance(batch.run(subject, rows), dict)]
    return Passed(f"{', '.join(batch.outputs)} for the samples {', '.join(map(str, ran))}")


def _align_rows(
    size: int, rows: tuple[int, ...], part: Tensor, whole: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    axis = growing_axis(whole, part, size, len(rows))
    if axis is not None:
        for index in positions(whole.shape[axis], size, rows):
            yield part, whole.index_select(axis, index)


def fixed_batch_size(subject: Subject) -> Fault | None:
    """The fault of a model that seems to take a batch, but only of the example's size."""
    found = {path: t for path, t in subject.inputs.tensors.items() if not is_dense(t) or t.ndim}
    if not found or len(leads(subject.inputs)) < len(found):
        return None
    first, *others = found.values()
    size = len(first)
    # A graph has an adjacency matrix, or integers that number the rows.
    indexed = any(len(t) != size and not t.is_floating_point() for t in others)
    if first.ndim < 2 or indexed or any(t.shape == (size, size) for t in others):
        return None
    batch = Batch(size, {path: 0 for path, tensor in found.items() if len(tensor) == size})
    error = batch.run(subject, batch.probe)
    if not isinstance(error, ModelError) or _is_one_sample(subject, batch):
        return None
    who = f"on a batch of {len(batch.probe)} instead of {size}, the model"
    return smaller_batch_fault(subject, batch, batch.probe, error, who, _FIXED_SIZE)


def _is_one_sample(subject: Subject, batch: Batch) -> bool:
    """Whether the first layer with weights, one of torch's own, reads axis 0 as its features."""
    fewer = batch.take(subject.inputs, batch.probe)
    trace = subject.trace(Run(fewer))
    if not trace.open or any(list(call.module.parameters()) for call in trace.calls):
        return False
    refusing, shapes = trace.open[-1], [fewer.tensors[path].shape for path in batch.inputs]
    given = any(tensor.shape in shapes for tensor in refusing.inputs.tensors.values())
    return given and type(refusing.module).forward.__module__.startswith("torch.nn.")
