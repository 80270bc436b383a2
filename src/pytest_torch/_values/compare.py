"""Decide whether two sets of outputs agree, and describe the first that does not.

Without a tolerance from the user, each output is allowed the larger of a few units in the last
place of its largest value, and its own rounding noise. Noise is measured only when the first
allowance is not enough, and only until the outputs agree.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pytest_torch._context import Tolerance, current
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Leaves

Samples = Iterable[tuple[Leaves, float]]
"""The same outputs under other rounding, each with the factor by which its deviation counts."""

EXACT = Tolerance(0.0, 0.0, "exact")
_DTYPE_RTOL = {torch.float64: 1e-7, torch.float16: 1e-3, torch.bfloat16: 1.6e-2}
_FLOAT32_RTOL = 1.3e-6
"""Those of `torch.testing.assert_close`, for a user who gives only `atol`."""
_ULPS, _ULPS_IN_16_BITS = 64, 2
"""Units in the last place that need no measuring. In 16 bits, sums are still kept in float32."""
FILL = 0.9e4
"""Masks are filled with -1e4 or less, which rounding and added logits move by under a tenth."""
_FILL_BAND, _FILL_GAP = 0.9, 100
"""Values this close to the largest are a fill, if the next largest is this many times smaller."""
_LENIENT = 1e-4
"""That share. A convolution by FFT spreads its rounding over all positions."""
_FLIPS = 3
"""One sample's count of flipped integers is a rough estimate, so several times as many may flip."""
_FEWEST_FOR_MEDIAN = 16
"""Of fewer values, the middle one may be near zero by chance."""


@dataclass(frozen=True)
class Difference:
    what: str
    tolerance: str | None = None
    relative: float = 1.0
    """The size of the difference over the size of the output."""
    share: float = 1.0
    """The share of the values that differ."""


@dataclass(frozen=True)
class Rule:
    """How to judge one comparison."""

    check: str
    precision: torch.dtype
    device: str = "cpu"
    given: Tolerance | None = None
    same_dtype: bool = True
    lenient: bool = False
    """Allow a fixed share of the largest value and measure nothing, where differences are usual."""

    @property
    def low(self) -> bool:
        return torch.finfo(self.precision).bits < 32

    def tolerance(self, dtype: torch.dtype) -> Tolerance | None:
        # A tolerance for float32 outputs says nothing about a run in bfloat16.
        name = str(dtype if self.same_dtype else self.precision).removeprefix("torch.")
        keys = [f"{self.device}.{self.check}", self.check, f"{self.device}.{name}", name]
        tables = current().tolerances
        return self.given or next((t[key] for t in tables for key in keys if key in t), None)


def given_tolerance(rtol: float | None, atol: float | None) -> Tolerance | None:
    return None if rtol is None and atol is None else Tolerance(rtol, atol, "the options")


def numbers(tensor: Tensor) -> Tensor:
    tensor = tensor if has_float64(tensor.device) else tensor.cpu()
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).double()


def ordinary(values: Tensor) -> Tensor:
    """Where values are real results: finite, and not a fill such as -1e9 that dwarfs the rest."""
    finite = values.isfinite()
    size = values.abs().where(finite, 0)
    if not values.numel() or (top := size.max()) < FILL:
        return finite
    fills = size >= _FILL_BAND * top
    rest = size.where(~fills, 0).max()
    return finite & ~fills if 0 < rest < top / _FILL_GAP else finite


def largest(values: Tensor, where: Tensor) -> float:
    return float(values.abs().where(where, 0).max()) if values.numel() else 0.0


class _Judge:
    """One pair of tensors, and the allowance that the samples seen so far give it."""

    def __init__(self, path: str, actual: Tensor, expected: Tensor, rule: Rule) -> None:
        self.path, self.rule = path, rule
        self.floating = expected.is_floating_point() or expected.is_complex()
        self.given = rule.tolerance(expected.dtype)
        self.actual, self.expected = a, e = numbers(actual), numbers(expected)
        self.ordinary = ordinary(e)
        self.scale = largest(e, self.ordinary)
        equal = (a == e) | (a.isnan() & e.isnan()) if self.floating else actual == expected
        if rule.low and self.floating and not self.given:
            # finfo(dtype).min is another number in each dtype, and -1e9 overflows in float16.
            equal |= ~self.ordinary & (a.abs() >= FILL) & (a.sign() == e.sign())
        self.unequal = ~equal
        self.error = (a - e).abs().nan_to_num(torch.inf, torch.inf).where(self.unequal, 0)
        self.noise = 0.0
        self.dtype = rule.precision
        if self.floating and torch.finfo(expected.dtype).eps > torch.finfo(self.dtype).eps:
            self.dtype = expected.dtype
        info = torch.finfo(self.dtype)
        self.rounding = info.eps * (_ULPS_IN_16_BITS if info.bits < 32 else _ULPS)
        if rule.lenient and not self.given:
            self.rounding = max(self.rounding, _LENIENT)

    @property
    def measured(self) -> bool:
        return self.given is None or self.given.atol is None

    @property
    def atol(self) -> float:
        if self.given and self.given.atol is not None:
            return self.given.atol
        return max(self.rounding * self.scale, self.noise) if self.floating else 0.0

    @property
    def rtol(self) -> float:
        if self.given and self.given.rtol is not None:
            return self.given.rtol
        return _DTYPE_RTOL.get(self.dtype, _FLOAT32_RTOL) if self.given else 0.0

    def wrong(self) -> Tensor:
        if not self.floating and not self.given:
            return self.unequal
        size = self.expected.abs().nan_to_num(0, 0)
        allowed = self.atol + self.rtol * size
        if self.measured:
            allowed = allowed + (self.rounding * size).where(~self.ordinary, 0)
        return self.error > allowed

    def agrees(self) -> bool:
        count = int(self.wrong().sum())
        return count <= (self.noise if self.measured and not self.floating else 0)

    def learn(self, sample: Any, weight: float) -> None:
        if not isinstance(sample, Tensor) or (values := numbers(sample)).shape != self.error.shape:
            return
        if self.floating:
            usable = self.ordinary & values.isfinite()
            self.noise = max(self.noise, weight * largest(values - self.expected, usable))
        else:
            self.noise = max(self.noise, _FLIPS * int((values != self.expected).sum()))

    def swamped(self) -> bool:
        """Whether most values have lost all their digits, which no amount of noise excuses."""
        sizes = self.expected.abs()[self.ordinary]
        if not (self.floating and self.measured and sizes.numel() >= _FEWEST_FOR_MEDIAN):
            return False
        return bool(0 < sizes.median() < 2 * self.error[self.ordinary].median())

    def difference(self, wrong: Tensor) -> Difference:
        worst = self.error.where(wrong, -1).argmax()
        # torch.unravel_index would import sympy, which takes longer than most tests.
        strides = [math.prod(wrong.shape[axis + 1 :]) for axis in range(wrong.ndim)]
        index = [int(worst) // each % n for each, n in zip(strides, wrong.shape, strict=True)]
        size, a, e = (float(t.flatten()[worst]) for t in (self.error, self.actual, self.expected))
        what = (
            f"{self.path} differs by up to {size:.3g} in {int(wrong.sum())} of {wrong.numel()} "
            f"values ({a:.7g} instead of {e:.7g} at {index})"
        )
        share = float(wrong.double().mean())
        return Difference(what, self._tolerance(), size / (self.scale or 1), share)

    def _tolerance(self) -> str:
        if self.given is EXACT:
            return "none, the values must be identical"
        if self.given:
            atol = f"atol={self.atol:.3g}{' (measured)' if self.measured else ''}"
            return f"rtol={self.rtol:.3g}, {atol}, from {self.given.source}"
        if not self.floating:
            return f"{self.noise:.0f} values may flip, measured from the near ties"
        if self.rule.lenient:
            return f"{self.atol:.3g}, for values up to {self.scale:.3g}"
        name = str(self.dtype).removeprefix("torch.")
        return (
            f"{self.atol:.3g}, measured from the {name} rounding noise "
            f"of values up to {self.scale:.3g}"
        )


def compare(
    actual: Leaves, expected: Leaves, rule: Rule, samples: Callable[[], Samples] = tuple
) -> Difference | None:
    if what := _structure(actual, expected):
        return Difference(what)
    judges = []
    for path, e in expected.items():
        a = actual[path]
        if isinstance(a, float) and isinstance(e, float):
            a, e = torch.tensor(a, dtype=torch.float64), torch.tensor(e, dtype=torch.float64)
        if what := _incomparable(path, a, e, rule):
            return Difference(what)
        if isinstance(e, Tensor) and not _plainly_close(a, e, rule):
            judges.append(_Judge(path, a, e, rule))
    suspects = failing = [judge for judge in judges if not judge.agrees()]
    if not rule.lenient and any(judge.measured for judge in failing):
        for sample, weight in samples():
            for judge in failing:
                judge.learn(_as_tensor(sample.get(judge.path)), weight)
            if not (failing := [judge for judge in failing if not judge.agrees()]):
                break
    if failing:
        first = min(failing, key=lambda judge: not judge.floating)
        return first.difference(first.wrong())
    for judge in suspects:
        if rule.low and judge.swamped():
            found = judge.difference(judge.unequal)
            return Difference(found.what, "most values must keep their first digit", found.relative)
    return None


def _plainly_close(a: Tensor, e: Tensor, rule: Rule) -> bool:
    """Equal, or within the least that is ever allowed. This needs no copies in float64."""
    if a.dtype != e.dtype or torch.equal(a, e):
        return a.dtype == e.dtype
    if e.dtype != torch.float32 or rule.low or rule.tolerance(e.dtype):
        return False
    scale = float(e.abs().max())
    return scale < FILL and float((a - e).abs().max()) < _ULPS * torch.finfo(e.dtype).eps * scale


def _as_tensor(leaf: Any) -> Any:
    return torch.tensor(leaf, dtype=torch.float64) if isinstance(leaf, float) else leaf


def _structure(actual: Leaves, expected: Leaves) -> str | None:
    groups = {
        "missing": [path for path in expected if path not in actual],
        "new": [path for path in actual if path not in expected],
    }
    parts = [f"{word} {listing(paths)}" for word, paths in groups.items() if paths]
    return f"the output's structure differs: {'; '.join(parts)}" if parts else None


def _incomparable(path: str, a: Any, e: Any, rule: Rule) -> str | None:
    if isinstance(a, Tensor) and isinstance(e, Tensor):
        if a.shape != e.shape:
            return f"{path} has shape {tuple(a.shape)} instead of {tuple(e.shape)}"
        both_float = a.is_floating_point() and e.is_floating_point()
        if a.dtype != e.dtype and (rule.same_dtype or not both_float):
            return f"{path} has dtype {a.dtype} instead of {e.dtype}"
        return f"{path} is all NaN, so it proves nothing" if all_nan(e) else None
    if type(a) is not type(e):
        return f"{path} is a {type(a).__name__} instead of a {type(e).__name__}"
    return f"{path} is {a!r:.80} instead of {e!r:.80}" if has_value(e) and a != e else None


def has_value(leaf: object) -> bool:
    """Whether `==` compares more than identity."""
    return leaf is None or any("__eq__" in vars(base) for base in type(leaf).__mro__[:-1])


def all_nan(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and not torch.equal(leaf, leaf) and bool(leaf.isnan().all())


def listing(names: list[str], most: int = 3) -> str:
    """The first few names, or with -v all."""
    most = len(names) if current().verbose else most
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
