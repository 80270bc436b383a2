"""Find the module whose shapes do not follow the size of the batch."""

import torch

from pytest_torch._errors import Fault
from pytest_torch._probing.batch_axes import Batch
from pytest_torch._running.locate import crash, describe_call
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import Call
from pytest_torch._values.tree import Tensors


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
