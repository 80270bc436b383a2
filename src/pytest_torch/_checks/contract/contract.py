"""The contract that any model should keep in eval mode, as a list of named sub-checks."""

from collections.abc import Sequence

import torch

from pytest_torch._checks.declaring import check
from pytest_torch._errors import Passed, Result
from pytest_torch._probing.batch_axes import BatchAxis
from pytest_torch._probing.masks import PaddingMask
from pytest_torch._running.subject import Subject


@check("inference_contract", group="contract", order=10, umbrella=True)
def check_inference_contract(
    subject: Subject,
    *,
    checks: Sequence[str] | None = None,
    skip: Sequence[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    devices: Sequence[str] | None = None,
    device_rtol: float | None = None,
    device_atol: float | None = None,
    dtypes: Sequence[torch.dtype] = (),
    dtype_rtol: float | None = None,
    dtype_atol: float | None = None,
    raise_on_failure: bool = True,
    batch_axis: BatchAxis = None,
    padding_mask: PaddingMask = None,
    causal: bool | None = None,
) -> Result:
    """The model keeps the promises that any model in eval mode should."""
    return Passed("its sub-checks")
