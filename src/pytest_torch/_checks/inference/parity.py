"""The outputs stay on another device, in another dtype or memory layout, and under autocast."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from pytest_torch._checks.relations import expect_same, outputs
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._context import note
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    as_list,
)
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.difference import Keep
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import lacks_onednn_kernel
from pytest_torch._running.boundary import attempt
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import first_to_produce
from pytest_torch._running.settings import changed, plain_arithmetic, plain_rnns
from pytest_torch._values.compare import Rule
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import (
    available_devices,
    coarsest,
    has_float64,
    is_available,
    parse_dtype,
)
from pytest_torch._values.tree import is_dense, only_tensors


def _expect_same_without_noise(
    subject: Subject, run: Run, when: str, cause: str, rule: Rule
) -> None:
    """Another device or dtype draws other random numbers from the same seed."""
    random = subject.baseline.random_outputs
    if not (fixed := [path for path in outputs(subject) if path not in random]):
        raise NotChecked("every output depends on random numbers")
    keep = Keep(lambda actual, _: {path: actual.get(path) for path in fixed}) if random else None
    expect_same(subject, run, when, cause, keep=keep, rule=rule)


@contextmanager
def _moved(subject: Subject, to: torch.device | torch.dtype) -> Iterator[None]:
    with plain_arithmetic(to if isinstance(to, torch.device) else subject.device):
        attempt(subject.model.to, to)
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
    rule = subject.rule_for("device_parity", device_rtol, device_atol)
    if devices is None:
        devices = [name for name in available_devices() if name != subject.device.type]
    if not (devices := as_list(devices)):
        return NotApplicable("no other device is available")
    cause = "a tensor that stays on one device, or a branch on the device."
    for device in map(torch.device, filter(is_available, devices)):
        run = Run(subject.inputs.to(device), partial(_moved, subject, device))
        its_rule = replace(rule, device=device.type)
        _expect_same_without_noise(subject, run, f"on {device}", cause, its_rule)
    if missing := [str(name) for name in devices if not is_available(name)]:
        return NotChecked(f"not available: {', '.join(missing)}")
    return Passed(f"the example on {', '.join(map(str, devices))}")


@sub_check("inference_contract", order=60, declared_by=["dtypes"], tolerance="dtype_parity")
def dtype_parity(
    subject: Subject,
    *,
    dtypes: Sequence[torch.dtype | str] = (),
    dtype_rtol: float | None = None,
    dtype_atol: float | None = None,
) -> Result:
    """The model runs in each of `dtypes`, and gives the same results up to their rounding."""
    dtypes = [dtypes] if isinstance(dtypes, torch.dtype | str) else dtypes
    if not dtypes:
        return NotApplicable("the dtypes option is empty")
    for dtype in map(parse_dtype, dtypes):
        if not dtype.is_floating_point:
            raise OptionError(f"dtypes holds {dtype}. Give floating dtypes, such as bfloat16.")
        if dtype == torch.float64 and not has_float64(subject.device):
            return NotChecked(f"{subject.device.type} has no float64")
        # A signal that fades at fresh weights underflows, which says nothing about the code.
        floats = [t for t in only_tensors(outputs(subject)).values() if t.is_floating_point()]
        fades = any(t.any() and t.abs().max() < torch.finfo(dtype).tiny for t in floats)
        with (generic(subject) if fades else subject).applied() as each:
            _one_dtype(each, dtype, subject.rule_for("dtype_parity", dtype_rtol, dtype_atol))
    return Passed(f"the example in {', '.join(map(str, dtypes))}")


def _one_dtype(subject: Subject, dtype: torch.dtype, rule: Rule) -> None:
    rule = replace(rule, precision=coarsest([dtype, subject.precision]), same_dtype=False)
    run = Run(subject.inputs.cast(dtype), partial(_moved, subject, dtype))
    cause = "a tensor with a fixed dtype, an overflow, or a step that needs float32."
    try:
        when = f"in {str(dtype).removeprefix('torch.')}"
        _expect_same_without_noise(subject, run, when, cause, rule)
    except Fault as fault:
        # The layer that raises is often just the first to receive a tensor of the old dtype.
        if fault.__cause__:
            trace = subject.trace(run)
            origin = first_to_produce(trace, lambda t: t.is_floating_point() and t.dtype != dtype)
            fault.module = origin or fault.module
        raise


@check("autocast_parity", group="autocast", order=70, tolerance=True)
def assert_autocast_parity(subject: Subject, *, dtype: torch.dtype = torch.bfloat16) -> Result:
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
    run = Run(subject.inputs, partial(torch.autocast, device, dtype))
    cause = (
        "a step that needs float32, such as positions in a matmul. "
        "Put it under torch.autocast(device_type, enabled=False)."
    )
    rule = replace(subject.rule, precision=dtype, same_dtype=False)
    judge = partial(_expect_same_without_noise, subject, run, f"under {name} autocast", cause, rule)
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


def _strided(tensor: Tensor) -> Tensor:
    """Every second element of a larger tensor, as slicing with a step gives."""
    return torch.stack([tensor, torch.zeros_like(tensor)], -1)[..., 0]


def transposed(tensor: Tensor) -> Tensor:
    if tensor.ndim < 2 or not tensor.is_floating_point():
        return tensor
    return tensor.transpose(-1, -2).contiguous().transpose(-1, -2)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.ndim in (4, 5) else tensor


LAYOUTS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "noncontiguous": (_strided, transposed),
    "channels_last": (_channels_last,),
}


def laid_out(arrange: Callable[[Tensor], Tensor], inputs: Inputs) -> Inputs:
    def change(_: str, tensor: Tensor) -> Tensor:
        if not is_dense(tensor):
            return tensor
        return arrange(tensor.detach()).requires_grad_(tensor.requires_grad)

    return inputs.copy().map(change)


@check(
    "layout_invariance",
    group="layouts",
    order=110,
    needs=[outputs],
    choices={"layouts": LAYOUTS},
    declared_by=["layouts"],
    tolerance=True,
)
def assert_layout_invariant(
    subject: Subject, *, layouts: Sequence[str] = ("noncontiguous", "channels_last")
) -> Result:
    """The same input values in other memory layouts give the same outputs."""
    if not (names := as_list(layouts)):
        raise OptionError(f"layouts is empty. Choose from: {', '.join(LAYOUTS)}.")
    ran = set()
    cause = ".view() where .reshape() is needed, or code that assumes the strides."
    subject.enter(plain_rnns(subject.model))
    for name in names:
        for arrange in LAYOUTS[name]:
            arranged = laid_out(arrange, subject.inputs).tensors.values()
            if any(is_dense(t) and not t.is_contiguous() for t in arranged):
                ran.add(name)
                run = Run(subject.inputs, prepare=partial(laid_out, arrange))
                expect_same(subject, run, f"with {name} inputs", cause)
    reason = "no input has a shape that the layout would change"
    if not ran:
        return NotApplicable(reason)
    for name in sorted(set(names) - ran):
        note(name, reason)
    return Passed(f"the example as {' and '.join(sorted(ran))}")
