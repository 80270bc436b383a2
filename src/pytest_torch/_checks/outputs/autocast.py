"""Under autocast the model stays as close to full precision as rounding its weights would."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pytest
import torch
from torch import nn

from pytest_torch._checks.frame import checking
from pytest_torch._context import current
from pytest_torch._errors import Fault, OptionError
from pytest_torch._running.subject import Run
from pytest_torch._values.tensors import parse_dtype

__tracebackhide__ = True

# torch gives a float32 LSTM to oneDNN before autocast lowers it, so it never asks whether the
# processor has the lower dtype. This is how oneDNN then refuses.
_NO_KERNEL = "could not create a primitive descriptor"


def assert_autocast_parity(
    model: nn.Module,
    inputs: Any,
    *,
    dtype: torch.dtype = torch.bfloat16,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Compare the model under `torch.autocast` with the model without it."""
    dtype = parse_dtype(dtype)
    if dtype not in (torch.bfloat16, torch.float16):
        raise OptionError(f"autocast does nothing in {dtype}. Give bfloat16 or float16.")
    with checking("autocast_parity", model, inputs) as subject:
        device = subject.device.type
        if not torch.amp.is_autocast_available(device):
            pytest.skip(f"{device} has no autocast")
        if device == "cuda" and dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported():
            pytest.skip("this GPU has no bfloat16; set the dtype option to torch.float16")
        name = str(dtype).removeprefix("torch.")
        rule = subject.rule("autocast_parity", rtol, atol)
        expect_same = partial(
            subject.expect_same,
            Run(subject.inputs, partial(torch.autocast, device, dtype)),
            replace(rule, precision=dtype, same_dtype=False),
            f"under {name} autocast",
            "a step that needs float32, such as positions in a matmul. "
            "Put it under torch.autocast(device_type, enabled=False).",
        )
        try:
            expect_same()
        except Fault as fault:
            if _NO_KERNEL not in str(fault.__cause__):
                raise
            reason = f"it has no {name} kernel for a layer on this processor, so torch's own ran"
            current().skipped.append(("onednn", reason))
            with _without_onednn():
                expect_same()


@contextmanager
def _without_onednn() -> Iterator[None]:
    # torch.backends.mkldnn.flags would also reset the user's other oneDNN settings.
    onednn: Any = torch.backends.mkldnn
    before, onednn.enabled = onednn.enabled, False
    try:
        yield
    finally:
        onednn.enabled = before
