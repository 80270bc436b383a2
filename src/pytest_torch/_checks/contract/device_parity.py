"""Contract sub-check: the model gives the same results on another device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import expect_same
from pytest_torch._errors import NotApplicable, NotChecked, Passed, Result, as_list
from pytest_torch._running.boundary import attempt
from pytest_torch._running.settings import plain_arithmetic
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.tensors import available_devices, is_available


@contextmanager
def _moved(model: nn.Module, device: torch.device) -> Iterator[None]:
    with plain_arithmetic(device):
        attempt(model.to, device)
        yield


@sub_check("inference_contract", order=50, declared_by=["devices"], tolerance="device_parity")
def device_parity(
    subject: Subject,
    *,
    devices: Sequence[str] | None = None,
    device_rtol: float | None = None,
    device_atol: float | None = None,
) -> Result:
    """The other available devices, or those in `devices`, give the same results."""
    rule = subject.rule("device_parity", device_rtol, device_atol)
    if devices is None:
        devices = [name for name in available_devices() if name != subject.device.type]
    if not (devices := as_list(devices)):
        return NotApplicable("no other device is available")
    for name in filter(is_available, devices):
        device = torch.device(name)
        run = Run(subject.inputs.to(device), partial(_moved, subject.model, device))
        cause = "a tensor that stays on one device, or a branch on the device."
        expect_same(subject, run, replace(rule, device=device.type), f"on {name}", cause)
    if missing := [str(name) for name in devices if not is_available(name)]:
        return NotChecked(f"not available: {', '.join(missing)}")
    return Passed(f"the example on {', '.join(map(str, devices))}")
