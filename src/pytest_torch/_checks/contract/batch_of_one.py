"""Contract sub-check: a batch of one sample keeps its batch axis."""

from torch import Tensor

from pytest_torch._checks.contract.batch_shapes import first_misshapen, smaller_batch_fault
from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import outputs
from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.batch_axes import BatchAxis, find_batch
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.subject import Subject

_SQUEEZE = "squeeze() without a dim also removes a batch of one."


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
