"""Contract sub-checks: the model gives the same results on another device or in another dtype."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from pytest_torch._errors import CannotRun, Fault, OptionError
from pytest_torch._running.locate import describe_call, first_to_produce
from pytest_torch._running.precision import plain_arithmetic
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import Rule
from pytest_torch._values.tensors import available_devices, is_available, parse_dtype


@contextmanager
def _moved(model: nn.Module, device: torch.device) -> Iterator[None]:
    with plain_arithmetic(device):
        model.to(device)
        yield


@contextmanager
def _cast(model: nn.Module, dtype: torch.dtype) -> Iterator[None]:
    model.to(dtype)
    yield


def device_parity(subject: Subject, devices: Sequence[str] | None, rule: Rule) -> None:
    if devices is None:
        devices = [name for name in available_devices() if name != subject.device.type]
    if not devices:
        raise CannotRun("no other device is available")
    for name in filter(is_available, devices):
        device = torch.device(name)
        run = Run(subject.inputs.to(device), partial(_moved, subject.model, device))
        cause = "a tensor that stays on one device, or a branch on the device."
        subject.expect_same(run, replace(rule, device=device.type), f"on {name}", cause)
    if missing := [str(name) for name in devices if not is_available(name)]:
        raise CannotRun(f"not available: {', '.join(missing)}")


def dtype_parity(subject: Subject, dtypes: Sequence[torch.dtype | str], rule: Rule) -> None:
    if not dtypes:
        raise CannotRun("the dtypes option is empty")
    for dtype in map(parse_dtype, dtypes):
        if not dtype.is_floating_point:
            raise OptionError(f"dtypes holds {dtype}. Give floating dtypes, such as bfloat16.")
        _one_dtype(subject, dtype, rule)


def _one_dtype(subject: Subject, dtype: torch.dtype, rule: Rule) -> None:
    coarser = max(dtype, subject.precision, key=lambda each: torch.finfo(each).eps)
    run = Run(subject.inputs.cast(dtype), partial(_cast, subject.model, dtype))
    try:
        subject.expect_same(
            run,
            replace(rule, precision=coarser, same_dtype=False),
            f"in {str(dtype).removeprefix('torch.')}",
            "a tensor with a fixed dtype, an overflow, or a step that needs float32.",
        )
    except Fault as fault:
        # The layer that raises is often just the first to receive a tensor of the old dtype.
        if fault.__cause__:
            trace = subject.trace(run)
            origin = first_to_produce(trace, lambda t: t.is_floating_point() and t.dtype != dtype)
            fault.module = describe_call(subject.model, origin) or fault.module
        raise
