"""Outputs have the shapes, dtypes and ranges that a spec states."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import torch
from torch import Tensor

from pytest_torch._checks.relations import nonfinite, outputs
from pytest_torch._checks.report import seed_line
from pytest_torch._checks.runner import check
from pytest_torch._errors import CheckFailure, Fault, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.batches import with_rows
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.samples import batch_size
from pytest_torch._values.tree import same_values

Shape = tuple[int | str | EllipsisType | None, ...]


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's shape, dtype and bounds. A shape holds sizes, symbols, None and one `...`."""

    shape: Shape | None = None
    dtype: torch.dtype | tuple[torch.dtype, ...] | None = None
    finite: bool = True
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        shape: Any = () if self.shape is None else self.shape
        valid = isinstance(shape, tuple | list) and all(
            isinstance(size, int | str | EllipsisType | None) for size in shape
        )
        if not valid or list(shape).count(...) > 1:
            raise OptionError(
                f"{self.shape!r} is not a shape. Give a tuple of sizes, names, None and at most "
                "one ..., such as ('B', ..., 4)."
            )

    def _problem(self, tensor: Tensor, dims: dict[str, int]) -> str | None:
        if self.shape is not None and not _fits(self.shape, tensor.shape, dims):
            bound = ", ".join(f"{name}={dims[name]}" for name in dims if name in self.shape)
            return f"has shape {tuple(tensor.shape)} instead of {self.shape} {bound}".rstrip()
        dtypes = self.dtype if isinstance(self.dtype, tuple | list) else (self.dtype,)
        if self.dtype is not None and tensor.dtype not in dtypes:
            return f"has dtype {tensor.dtype} instead of {self.dtype}"
        if self.finite and (count := int((~tensor.isfinite()).sum())):
            return f"has {count} values that are not finite (finite=False allows them)"
        if self.min is not None and (below := tensor[tensor < self.min]).numel():
            return f"goes down to {float(below.min()):.7g}, below min={self.min}"
        if self.max is not None and (above := tensor[tensor > self.max]).numel():
            return f"goes up to {float(above.max()):.7g}, above max={self.max}"
        return None


@dataclass(frozen=True)
class Probabilities(TensorSpec):
    """Values from 0 to 1 that sum to 1 along `dim`, or with `log` their logarithms."""

    dim: int = -1
    atol: float = 1e-4
    log: bool = False

    def _problem(self, tensor: Tensor, dims: dict[str, int]) -> str | None:
        if problem := super()._problem(tensor, dims):
            return problem
        if not -tensor.ndim <= self.dim < tensor.ndim:
            return f"has shape {tuple(tensor.shape)}, without a dim {self.dim}"
        values = tensor.double().exp() if self.log else tensor.double()
        if ((values < 0) | (values > 1 + self.atol)).any():
            return f"holds probabilities from {values.min():.4g} to {values.max():.4g}"
        errors = [(values.sum(dim) - 1).abs() for dim in range(values.ndim)]
        if (errors[self.dim] <= self.atol).all():
            return None
        fits = [dim for dim, error in enumerate(errors) if (error <= self.atol).all()]
        return (
            f"misses a sum of 1 along dim {self.dim} by up to {errors[self.dim].max():.3g} "
            f"(atol={self.atol}){f'; it sums to 1 along dim {fits[0]}' if fits else ''}"
        )


def _fits(shape: Shape, actual: torch.Size, dims: dict[str, int]) -> bool:
    wanted = list(shape)
    if ... in wanted:
        at = wanted.index(...)
        wanted[at : at + 1] = [None] * (len(actual) - len(wanted) + 1)
    return len(wanted) == len(actual) and all(
        size == (dims.setdefault(want, size) if isinstance(want, str) else want) or want is None
        for want, size in zip(wanted, actual, strict=True)
    )


def symbols(spec: Any) -> set[str]:
    """The names in a spec's shapes. Refuses a spec that is malformed or states nothing."""
    found = _specs(spec, "output_spec")
    if not found:
        raise OptionError(f"the spec {spec!r} holds no TensorSpec, so it would check nothing.")
    return {size for each in found for size in each.shape or () if isinstance(size, str)}


def _specs(spec: Any, path: str) -> list[TensorSpec]:
    if spec is None or isinstance(spec, TensorSpec):
        return [spec] if spec else []
    if not isinstance(spec, Mapping | list | tuple):
        raise OptionError(
            f"{path} is {spec!r}. Give a TensorSpec, None, or a dict, list or tuple of them."
        )
    items = spec.items() if isinstance(spec, Mapping) else enumerate(spec)
    return [each for key, inner in items for each in _specs(inner, f"{path}[{key!r}]")]


def _mismatches(
    value: Any, spec: Any, path: str, dims: dict[str, int]
) -> Iterator[tuple[str, Any]]:
    """What is wrong, each with the value at fault."""
    kind = type(value).__name__
    if isinstance(spec, TensorSpec):
        if not isinstance(value, Tensor):
            yield f"{path} is a {kind} instead of a tensor", value
        elif problem := spec._problem(value.detach().cpu(), dims):
            yield f"{path} {problem}", value
    elif isinstance(spec, Mapping):
        for key, inner in spec.items():
            if isinstance(value, Mapping) and key in value:
                yield from _mismatches(value[key], inner, f"{path}[{key!r}]", dims)
            elif not isinstance(value, Tensor | dict) and hasattr(value, str(key)):
                yield from _mismatches(getattr(value, key), inner, f"{path}.{key}", dims)
            elif inner is not None:
                has = f"keys {list(value)}" if isinstance(value, Mapping) else kind
                yield f"{path} has no {key!r} (found: {has})", None
    elif spec is not None and isinstance(value, list | tuple) and len(value) == len(spec):
        for index, inner in enumerate(spec):
            yield from _mismatches(value[index], inner, f"{path}[{index}]", dims)
    elif spec is not None:
        size = f" of {len(value)}" if isinstance(value, list | tuple) else ""
        yield f"{path} is a {kind}{size} instead of a sequence of {len(spec)}", None


def assert_output_spec(output: Any, spec: Any, **dims: int) -> dict[str, int]:
    """Check an output against a spec of the same structure, and return the symbols' sizes."""
    symbols(spec)
    if mismatch := next(_mismatches(output, spec, "output", dims), None):
        raise CheckFailure(f"output_spec: {mismatch[0]}\n{seed_line()}")
    return dims


def _symbols_of(suite: Any) -> set[str] | None:
    spec = suite.output_spec
    return None if spec is None or isinstance(spec, property) else symbols(spec)


@check(
    "output_spec",
    order=90,
    reads_layout=True,
    needs=[outputs],
    wire=lambda case: {"spec": case.suite.output_spec},
    requires=["output_spec"],
    reads=["output_spec"],
    more_options=_symbols_of,
)
def meets_spec(subject: Subject, /, spec: Any, **dims: int) -> Result:
    """Outputs have the shapes, dtypes and ranges that the suite's `output_spec` states."""
    if "B" in symbols(spec) and "B" not in dims:
        try:
            dims["B"] = subject.layout.batch.size
        except NotChecked:
            dims |= {"B": size} if (size := batch_size(with_rows(subject.inputs))) else {}
    with subject.restoring(), subject.grad_mode():
        output = subject.forward()
    if mismatch := next(_mismatches(output, spec, "output", dims), None):
        return _located(subject, *mismatch)
    return Passed(", ".join(["the example", *(f"{name}={size}" for name, size in dims.items())]))


def _located(subject: Subject, what: str, value: Any) -> Fault:
    cause = "the last step of this module, such as the dim of a softmax, or an outdated spec."
    if not isinstance(value, Tensor):
        return Fault(what, subject.model, cause)
    if value.isnan().any():
        return nonfinite(subject, what)
    calls = subject.trace().calls
    value = value.detach().cpu()
    makers = (c.module for c in calls if any(same_values(t, value) for t in c.output.values()))
    return Fault(what, next(makers, subject.model), cause)
