"""A model under test: run it from the same state every time, and leave it as it was found."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, tee
from typing import Any

import torch
from torch import nn

from pytest_torch._errors import Fault
from pytest_torch._running.locate import (
    Align,
    describe,
    describe_call,
    first_divergence,
    first_nonfinite,
    raiser,
    same_shape,
    summary,
)
from pytest_torch._running.precision import Jitter, float64
from pytest_torch._running.state import Place, Snapshot
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Difference, Rule, Samples, all_nan, compare, given
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, is_dense, leaves, only_tensors

__tracebackhide__ = True

Setting = Callable[[], AbstractContextManager[Any]]
_GRAD_MODES: tuple[Setting, ...] = (torch.inference_mode, torch.no_grad, torch.enable_grad)


@dataclass(frozen=True)
class Run:
    """One way to run the model."""

    inputs: Inputs
    setting: Setting = nullcontext
    """Entered first. It may change the model, which is restored afterwards."""
    prepare: Callable[[Inputs], Inputs] = Inputs.copy


class Subject:
    def __init__(self, model: nn.Module, inputs: Inputs, device: torch.device) -> None:
        self.model, self.inputs, self.device = model, inputs, device
        self.example = Run(inputs)
        self.grad_mode = _GRAD_MODES[0]
        materialise(model, inputs)
        self.parameters = list(model.parameters())
        self.snapshot = Snapshot(model, device)
        self.draws_random_numbers = self.cannot_run = False
        self._noise: dict[object, Samples] = {}

    @cached_property
    def precision(self) -> torch.dtype:
        held = chain(self.model.parameters(), self.inputs.tensors.values())
        dtypes = {t.dtype for t in held if t.is_floating_point() and t.element_size() > 1}
        return max(dtypes, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)

    @cached_property
    def expected(self) -> Leaves:
        """The outputs for the example, in the strictest grad mode that the model can run in."""
        errors = []
        for self.grad_mode in _GRAD_MODES:
            try:
                outputs = self.call(self.inputs)
                if self.snapshot.random.consumed():
                    # Layer drop draws a number in eval mode too, and ignores it.
                    rule = Rule("deterministic", self.precision)
                    self.draws_random_numbers = bool(compare(self.call(self.inputs), outputs, rule))
                return outputs
            except Exception as error:
                errors.append(error)
            finally:
                self.snapshot.restore()
        self.cannot_run = True
        raise errors[-1]

    def held_tensors(self) -> list[tuple[Place, torch.Tensor]]:
        """The tensors that the model holds now."""
        return list(Snapshot(self.model, self.device).tensors())

    def require_outputs(self) -> Leaves:
        """The outputs for the example, which must be worth comparing."""
        if all(leaf is None for leaf in self.expected.values()):
            cause = "forward has no return statement, or returns an empty container."
            raise Fault("the model returned nothing", describe(self.model, self.model), cause)
        for path, leaf in self.expected.items():
            if all_nan(leaf):
                raise self.nonfinite(f"{path} is all NaN, so it proves nothing")
        return self.expected

    def nonfinite(self, what: str) -> Fault:
        module = describe_call(self.model, first_nonfinite(self.trace(self.example)))
        cause = "a division by zero, log or sqrt out of range, an overflow, or a fully masked row."
        return Fault(what, module, cause)

    def call(self, inputs: Inputs) -> Leaves:
        """Run the model and leave its state as the run left it."""
        inputs = inputs.copy()
        with self.grad_mode():
            return leaves(inputs.call(self.model))

    @contextmanager
    def restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.snapshot.restore()

    def run(self, run: Run, observer: Setting = nullcontext) -> Leaves:
        inputs = run.prepare(run.inputs)
        with self.restoring(), run.setting(), observer(), self.grad_mode():
            output = inputs.call(self.model)
        return leaves(output)

    def trace(self, run: Run) -> Trace:
        """Record a run, as far as it gets."""
        trace = Trace(self.model)
        with suppress(Exception):
            self.run(run, trace.recording)
        return trace

    def rule(self, check: str, rtol: float | None = None, atol: float | None = None) -> Rule:
        return Rule(check, self.precision, self.device.type, given(rtol, atol))

    def noise(self, rule: Rule, run: Run | None = None) -> Callable[[], Samples]:
        """The outputs of a run under other rounding, for `compare` to draw on as it needs."""
        if run is not None:
            return partial(self._samples, rule, run)
        key = (rule.precision, rule.same_dtype, rule.check == "autocast_parity")
        samples = self._noise.setdefault(key, tee(self._samples(rule, self.example), 1)[0])
        return partial(copy, samples)  # A copy of a tee starts from the first sample.

    def _samples(self, rule: Rule, run: Run) -> Samples:
        half_ulp = torch.finfo(rule.precision).eps / 2
        plans: list[tuple[Run, Setting, float]] = []
        # A float64 run would draw other random numbers, and their effect is not noise.
        if self.precision != torch.float64 and rule.same_dtype and not self.draws_random_numbers:
            wide = Run(run.inputs.cast(torch.float64), run.setting)
            plans.append((wide, partial(float64, self.model), 3 if rule.low else 16))
        # The larger sizes find the near ties that real rounding may flip.
        sizes = (1, 1, *[2] * 6, *[3] * 8) if rule.low else (4, 4, 8, 8, 16, 16, 32, 32)
        everything = rule.check != "autocast_parity"
        observer: Setting
        for seed, size in enumerate(sizes):
            jitter = Jitter(size * half_ulp, seed)
            inputs = run.inputs.map(partial(_jitter_input, jitter, everything))
            observer = partial(jitter.applied, self.model, everything=everything)
            plans.append((Run(inputs, run.setting), observer, (3 if rule.low else 8) / size))
        for each, observer, weight in plans:
            try:
                with warnings.catch_warnings(action="ignore"):
                    sample = self.run(each, observer)
            except Exception:
                continue  # Fewer samples only make the tolerance tighter.
            yield sample, weight

    def differs(self, actual: Leaves, rule: Rule) -> Difference | None:
        return compare(actual, self.expected, rule, self.noise(rule))

    def diverging(
        self, run: Run, reference: Run, rule: Rule, relative: float = 1, align: Align = same_shape
    ) -> str | None:
        """Name the module at which two runs part."""
        failing = self.trace(run)
        call = first_divergence(
            failing, self.trace(reference), relative=relative, precision=rule.precision, align=align
        )
        return describe_call(self.model, call or (failing.open[-1] if failing.open else None))

    def expect_same(self, run: Run, rule: Rule, when: str, cause: str) -> None:
        """Raise a located `Fault` unless the run gives the example's outputs."""
        self.require_outputs()
        try:
            actual = self.run(run)
        except Exception as error:
            raise crash(self.model, error, f"{when}, the model", cause) from error
        if found := self.differs(actual, rule):
            module = self.diverging(run, self.example, rule, found.relative)
            raise Fault(f"{when}, {found.what}", module, cause, found.tolerance)

    def other_inputs(self, wanted: int) -> Iterator[tuple[Inputs, Leaves]]:
        """Varied inputs that the model accepts, with its outputs for them."""
        nans = _count_nans(self.expected)
        for _, inputs in zip(range(2 * wanted + 2), self.inputs.variants(), strict=False):
            try:
                outputs = self.run(Run(inputs))
            except Exception:
                continue
            if _count_nans(outputs) <= nans:
                yield inputs, outputs
                if not (wanted := wanted - 1):
                    return


def _jitter_input(jitter: Jitter, everything: bool, path: str, tensor: torch.Tensor) -> Any:
    if not tensor.is_floating_point() or not is_dense(tensor):
        return tensor
    # Whole numbers may be masks. Large ones may be times, which autocast need not round.
    exact = tensor == tensor.round()
    return jitter(path, tensor).where(~exact & (everything | (tensor.abs() < 16)), tensor)


def _count_nans(outputs: Leaves) -> int:
    return sum(int(tensor.isnan().sum()) for tensor in only_tensors(outputs).values())


def materialise(model: nn.Module, inputs: Inputs) -> None:
    """Give lazy layers the first call from which they take their shapes."""
    if any(map(nn.parameter.is_lazy, chain(model.parameters(), model.buffers()))):
        inputs.copy().call(model)


def crash(model: nn.Module, error: Exception, who: str, cause: str) -> Fault:
    return Fault(f"{who} raised {summary(error)}", describe(model, raiser(model, error)), cause)
