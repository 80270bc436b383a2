"""Under autocast the model stays as close to full precision as rounding its weights would."""

from dataclasses import replace
from functools import partial
from typing import Any

import pytest
import torch
from torch import nn

from ._errors import OptionError
from ._frame import checking
from ._subject import Run
from ._tensors import parse_dtype

__tracebackhide__ = True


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
        subject.expect_same(
            Run(subject.inputs, partial(torch.autocast, device, dtype)),
            replace(subject.rule("autocast_parity", rtol, atol), precision=dtype, same_dtype=False),
            f"under {str(dtype).removeprefix('torch.')} autocast",
            "a step that needs float32, such as positions in a matmul. "
            "Put it under torch.autocast(device_type, enabled=False).",
        )
