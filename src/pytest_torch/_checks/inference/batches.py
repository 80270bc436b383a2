"""A sample's result does not depend on the batch that it came in, or on its size."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from pytest_torch._checks.relations import outputs, repeatable, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.batches import (
    Batch,
    BatchAxis,
    find_batch,
    growing_axis,
    leads,
    positions,
)
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.difference import diverging
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import crash, describe_call
from pytest_torch._running.optimise import LossFn
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import Rule
from pytest_torch._values.tree import Tensors, is_dense, map_tensors, tensors

_FIXED_SIZE = (
    "a reshape, a table or a saved state spells out the batch size. "
    "If the inputs are not a batch, skip batch_invariance."
)
_SQUEEZE = "squeeze() without a dim also removes a batch of one."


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


@sub_check("inference_contract", order=120, needs=[outputs])
def batch_of_one(
    subject: Subject,
    *,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """A batch of one keeps its batch axis, which a bare `squeeze()` would remove."""
    batch = find_batch(subject, batch_axis, subject.rule("batch_invariance", rtol, atol))
    if batch.size < 2:
        raise NotChecked("the example has one sample")
    alone = batch.run(subject, (0,))
    if isinstance(alone, ModelError):
        who = "on a batch of one, the model"
        raise smaller_batch_fault(subject, batch, (0,), alone, who, _SQUEEZE) from alone
    for path in batch.outputs:
        whole, piece = subject.expected[path], alone.get(path)
        if not isinstance(piece, Tensor) or piece.ndim != whole.ndim:
            shape = f"has shape {tuple(piece.shape)}" if isinstance(piece, Tensor) else "is missing"
            raise Fault(
                f"for a batch of one {path} {shape}, "
                f"and for {batch.size} samples it has shape {tuple(whole.shape)}",
                first_misshapen(subject, batch, (0,)),
                _SQUEEZE,
            )
    return Passed("the first sample alone")


def smaller_batch_fault(
    subject: Subject, batch: Batch, rows: tuple[int, ...], error: Exception, who: str, cause: str
) -> Fault:
    fault = crash(subject.model, error, who, cause)
    fault.module = first_misshapen(subject, batch, rows) or fault.module
    return fault


def first_misshapen(subject: Subject, batch: Batch, rows: tuple[int, ...]) -> str | None:
    """The first module whose outputs' shapes did not follow the batch, though its inputs' did."""
    part = subject.trace(Run(batch.take(subject.inputs, rows)))
    twins = {call.key: call for call in subject.trace(subject.example).calls}

    def follows(small: Tensors, large: Tensors) -> bool:
        pairs = [(small[path], large[path]) for path in small.keys() & large.keys()]
        return all(_follows(a.shape, b.shape, len(rows), batch.size) for a, b in pairs)

    def fed_well(call: Call) -> bool:
        return call.key in twins and follows(call.inputs.tensors, twins[call.key].inputs.tensors)

    broke = (c for c in part.calls if fed_well(c) and not follows(c.output, twins[c.key].output))
    raised = (call for call in reversed(part.open) if fed_well(call))
    return describe_call(subject.model, next(broke, None) or next(raised, None))


def _follows(small: torch.Size, large: torch.Size, rows: int, size: int) -> bool:
    if len(small) != len(large):
        return False
    # A hard-coded `view(8, -1)` keeps the first axis and shrinks the last.
    kept_batch = len(large) > 1 and small[0] == large[0] == size and small[-1] != large[-1]
    return not kept_batch and all(
        a == b or a * size == b * rows for a, b in zip(small, large, strict=True)
    )


def batch_of_loss(subject: Subject, loss_fn: LossFn, readings: list[Batch]) -> Batch | None:
    """The one reading of which the loss uses every sample, if there is just one."""
    with subject.restoring(), torch.enable_grad():
        output = map_tensors(
            lambda _, t: t.detach().requires_grad_(t.is_floating_point()), subject.forward(), ""
        )
        try:
            loss = attempt(loss_fn, output)
            attempt(torch.autograd.backward, loss)
        except ModelError:
            return None  # The loss is written for the outputs of training mode.
    grads = {path: t.grad for path, t in tensors(output).items() if t.grad is not None}

    def counts_all(batch: Batch) -> bool:
        rows = [grads[p].movedim(axis, 0) for p, axis in batch.outputs.items() if p in grads]
        return any(bool(each.reshape(batch.size, -1).any(1).all()) for each in rows)

    found = list(filter(counts_all, readings))
    return found[0] if len(found) == 1 else None
