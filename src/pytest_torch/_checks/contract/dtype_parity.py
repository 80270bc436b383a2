"""Contract sub-check: the model gives the same results in another dtype."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import expect_same, outputs
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.conditions import Condition, entered, generic
from pytest_torch._running.boundary import attempt
from pytest_torch._running.locate import describe_call, first_to_produce
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import Rule
from pytest_torch._values.tensors import has_float64, parse_dtype
from pytest_torch._values.tree import only_tensors


@contextmanager
def _cast(model: nn.Module, dtype: torch.dtype) -> Iterator[None]:
    attempt(model.to, dtype)
    yield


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
        condition = generic(subject) if _underflows(subject, dtype) else Condition(subject, "")
        with entered(condition, subject) as each:
            _one_dtype(each, dtype, subject.rule("dtype_parity", dtype_rtol, dtype_atol))
    return Passed(f"the example in {', '.join(map(str, dtypes))}")


def _underflows(subject: Subject, dtype: torch.dtype) -> bool:
    floats = [t for t in only_tensors(outputs(subject)).values() if t.is_floating_point()]
    return any(t.any() and t.abs().max() < torch.finfo(dtype).tiny for t in floats)


def _one_dtype(subject: Subject, dtype: torch.dtype, rule: Rule) -> None:
    coarser = max(dtype, subject.precision, key=lambda each: torch.finfo(each).eps)
    run = Run(subject.inputs.cast(dtype), partial(_cast, subject.model, dtype))
    try:
        expect_same(
            subject,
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
