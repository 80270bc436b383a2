"""A sample's result does not depend on the batch that it came in, or on its size."""

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import at_generic_point, fault_of, outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.batches import Batch, RaggedBatch, Rows, with_rows
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.difference import ALL_RANDOM
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.samples import NoBatch
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import runs_torch_code
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import crash, first_divergence
from pytest_torch._running.optimise import LossFn
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import Leaves, is_dense, map_tensors, tensors

_FIXED_SIZE = (
    "a reshape, a table or a saved state spells out the batch size. "
    "If the inputs are not a batch, skip batch_invariance."
)
_MIXING = (
    "a softmax, mean or norm over the batch, a missing batch_first=True, a reshape in place of a "
    "transpose, or a table indexed by row."
)
_SQUEEZE = "squeeze() without a dim also removes a batch of one."


@sub_check("inference_contract", order=40, needs=[outputs])
@at_generic_point
def batch_invariance(subject: Subject, *, loss_fn: LossFn | None = None) -> Result:
    """Samples do not influence each other or depend on their row, and the batch size is free."""
    batch = batch_of(subject)
    if batch.rival:
        if not (told := loss_fn and _batch_of_loss(subject, loss_fn, [batch.rival, batch])):
            return NotChecked(
                "axis 0 mixes like time, so the model is sequence-first or lacks batch_first=True. "
                "Declare batch_axis=1 or batch_axis=0"
            )
        batch = told
        subject.layout.guesses["batch_axis"] = f"the batch is {batch}"
    require_size(subject, batch, batch.probe, _FIXED_SIZE)
    if batch.size < 2:
        return NotChecked("the example has one sample")
    if not batch.outputs:
        reason = "every output reduces over the batch"
        return NotApplicable(reason) if batch.inputs else NotChecked(f"no output follows {batch}")
    if rows := batch.mixing(subject):
        if isinstance(batch, RaggedBatch) and not batch.samples.sure:
            # Items are often padded to the largest of the list, and so depend on its size.
            if not (leak := batch.beside_other_values(subject)).difference:
                return NotChecked(f"results depend on the sizes in {batch}, not on their values")
            return fault_of(leak, "when only the other samples change", _MIXING)
        who = f"sample {rows[0]} alone" if len(rows) == 1 else f"a batch of samples {list(rows)}"
        return fault_of(batch.compared(subject, rows), f"for {who}", _MIXING)
    ran = [rows for rows in batch.selections if subject.accepts(batch.take(rows)) is not None]
    if not (judged := [p for p in batch.outputs if p not in subject.baseline.random_outputs]):
        return NotChecked(ALL_RANDOM)
    return Passed(f"{listing(judged)} for the samples {', '.join(str(list(rows)) for rows in ran)}")


def batch_of(subject: Subject) -> Batch:
    """The batch, or else axis 0 if the model seems to take a batch of only the example's size."""
    found = {path: t for path, t in subject.inputs.tensors.items() if not is_dense(t) or t.ndim}
    try:
        return subject.layout.batch
    except NotChecked as reason:
        if isinstance(reason, NoBatch) or not found or len(with_rows(subject.inputs)) < len(found):
            raise
        first, *others = found.values()
        size = len(first)
        # A graph has an adjacency matrix, or integers that number the rows.
        indexed = any(len(t) != size and not t.is_floating_point() for t in others)
        batch = Batch(subject.inputs, size, {p: 0 for p, t in found.items() if len(t) == size})
        if first.ndim < 2 or indexed or any(t.shape == (size, size) for t in others):
            raise
        if batch.resizes(subject) or _is_one_sample(subject, batch):
            raise
    subject.layout.guesses["batch_axis"] = f"the batch is {batch}"
    return batch


def _is_one_sample(subject: Subject, batch: Batch) -> bool:
    """Whether the first layer with weights, one of torch's own, reads axis 0 as its features."""
    fewer = batch.take(batch.probe)
    trace = subject.trace(Run(fewer))
    if not trace.open or any(list(call.module.parameters()) for call in trace.calls):
        return False
    refusing = trace.open[-1]
    shapes = [fewer.tensors[path].shape for path in batch.inputs]
    given = any(tensor.shape in shapes for tensor in refusing.inputs.tensors.values())
    return given and runs_torch_code(refusing.module, "torch.nn.")


@sub_check("inference_contract", order=120, needs=[outputs])
def batch_of_one(subject: Subject) -> Result:
    """A batch of one keeps its batch axis, which a bare `squeeze()` would remove."""
    if (batch := subject.layout.batch).size < 2:
        return NotChecked("the example has one sample")
    with generic(subject).applied() as moved:
        alone = require_size(moved, batch, (0,), _SQUEEZE)
    for path in [path for path, axis in batch.outputs.items() if axis >= 0]:
        whole, piece = subject.expected[path], alone.get(path)
        if not isinstance(piece, Tensor) or piece.ndim != whole.ndim:
            shape = f"has shape {tuple(piece.shape)}" if isinstance(piece, Tensor) else "is missing"
            return Fault(
                f"for a batch of one {path} {shape}, "
                f"and for {batch.size} samples it has shape {tuple(whole.shape)}",
                _first_misshapen(subject, batch, (0,)),
                _SQUEEZE,
            )
    return Passed("the first sample alone")


def require_size(subject: Subject, batch: Batch, rows: Rows, cause: str) -> Leaves:
    """The outputs for these samples. A model that refuses them is at fault."""
    try:
        return subject.outputs(Run(batch.take(rows)))
    except ModelError as error:
        size = "one" if len(rows) == 1 else f"{len(rows)} instead of {batch.size}"
        fault = crash(subject.model, error, f"on a batch of {size}, the model", cause)
        fault.module = _first_misshapen(subject, batch, rows) or fault.module
        raise fault from error


def _first_misshapen(subject: Subject, batch: Batch, rows: Rows) -> nn.Module | None:
    """The first module whose outputs' shapes did not follow the batch, though its inputs' did."""

    def misshapen(part: Tensor, whole: Tensor) -> list[tuple[Tensor, Tensor]]:
        sizes = list(zip(part.shape, whole.shape, strict=False))
        follows = all(m == n or m * batch.size == n * len(rows) for m, n in sizes)
        # A hard-coded `view(8, -1)` keeps the first axis and shrinks the last.
        fixed = sizes[:1] == [(batch.size, batch.size)] and part.shape[-1] != whole.shape[-1]
        return [] if follows and part.ndim == whole.ndim and not fixed else [(part, whole)]

    if isinstance(batch, RaggedBatch):
        return None
    return first_divergence(subject.trace(Run(batch.take(rows))), subject.trace(), align=misshapen)


def _batch_of_loss(subject: Subject, loss_fn: LossFn, readings: list[Batch]) -> Batch | None:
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
