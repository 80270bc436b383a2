"""Under autocast the model stays as close to full precision as rounding its weights would."""

from dataclasses import replace
from functools import partial

import torch

from pytest_torch._checks.declaring import check
from pytest_torch._checks.judging import expect_same
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked, OptionError, Passed, Result
from pytest_torch._running.adapter import lacks_onednn_kernel
from pytest_torch._running.settings import changed
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.tensors import parse_dtype

__tracebackhide__ = True


@check("autocast_parity", group="autocast", order=70)
def assert_autocast_parity(
    subject: Subject,
    *,
    dtype: torch.dtype = torch.bfloat16,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Under `torch.autocast` the outputs move no more than rounding the weights would move them."""
    dtype = parse_dtype(dtype)
    if dtype not in (torch.bfloat16, torch.float16):
        raise OptionError(f"autocast does nothing in {dtype}. Give bfloat16 or float16.")
    device = subject.device.type
    if not torch.amp.is_autocast_available(device):
        return NotChecked(f"{device} has no autocast")
    if device == "cuda" and dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported():
        return NotChecked("this GPU has no bfloat16; set the dtype option to torch.float16")
    name = str(dtype).removeprefix("torch.")
    rule = subject.rule("autocast_parity", rtol, atol)
    judge = partial(
        expect_same,
        subject,
        Run(subject.inputs, partial(torch.autocast, device, dtype)),
        replace(rule, precision=dtype, same_dtype=False),
        f"under {name} autocast",
        "a step that needs float32, such as positions in a matmul. "
        "Put it under torch.autocast(device_type, enabled=False).",
    )
    try:
        judge()
    except Fault as fault:
        if not lacks_onednn_kernel(fault.__cause__):
            raise
        reason = f"it has no {name} kernel for a layer on this processor, so torch's own ran"
        note("onednn", reason)
        with changed(torch.backends.mkldnn, "enabled", False):
            judge()
    return Passed(f"the example under {name} autocast")
