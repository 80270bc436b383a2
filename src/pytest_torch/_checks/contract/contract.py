"""The contract that any model should keep in eval mode, as a list of named sub-checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import pytest
import torch
from torch import nn

from pytest_torch._checks.contract import state
from pytest_torch._checks.contract.batch import batch_invariance, batch_of_one, fixed_batch_size
from pytest_torch._checks.contract.casts import device_parity, dtype_parity
from pytest_torch._checks.contract.causality import causality
from pytest_torch._checks.contract.default_device import default_device
from pytest_torch._checks.contract.finite import finite_outputs
from pytest_torch._checks.contract.padding import padding_invariance
from pytest_torch._checks.contract.registration import registration
from pytest_torch._checks.frame import UNEXPECTED, checking, seed_line
from pytest_torch._context import current
from pytest_torch._errors import CannotRun, CheckFailure, Fault, OptionError, as_list, known_names
from pytest_torch._probing.batch_axes import Batch, BatchAxis, find_batch
from pytest_torch._probing.masks import PaddingMask
from pytest_torch._running.subject import Subject, crash

__tracebackhide__ = True

SUB_CHECKS = (
    "eval_mode",
    "finite_outputs",
    "deterministic",
    "batch_invariance",
    "device_parity",
    "dtype_parity",
    "no_state_mutation",
    "no_input_mutation",
    "no_hidden_state",
    "registration",
    "trains_after_inference",
    "batch_of_one",
    "padding_invariance",
    "causality",
    "default_device",
)
_MAX_OTHERS = 3
_NEED_REPEATABLE_RUNS = ("batch_invariance", "padding_invariance", "causality", "no_hidden_state")


@dataclass(frozen=True)
class CheckResult:
    """One sub-check. `message` is what failed or why it was skipped; `hint` is the likely cause."""

    name: str
    status: Literal["pass", "fail", "skip"]
    message: str = ""
    hint: str = ""


@dataclass
class ContractReport:
    results: list[CheckResult] = field(default_factory=list)
    _exception: BaseException | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if result.status == "fail"]

    @property
    def ok(self) -> bool:
        return not self.failures

    def format(self) -> str:
        """Every sub-check with its status."""
        lines = []
        for result in self.results:
            detail = f": {result.message}" if result.message else ""
            lines.append(f"[{result.status.upper()}] {result.name}{detail}")
            lines += [f"  likely cause: {result.hint}"] if result.hint else []
        return "\n".join(lines)

    def raise_if_failed(self) -> None:
        if self.ok:
            return
        first, *others = self.failures
        lines = [f"inference_contract ({first.name}): {first.message}"]
        lines += [f"  likely cause: {first.hint}", seed_line()]
        for other in others[:_MAX_OTHERS]:
            what, *details = other.message.splitlines()
            same_module = not details or details[0] in first.message
            lines += [f"also ({other.name}): {what}", *([] if same_module else details[:1])]
        if rest := [other.name for other in others[_MAX_OTHERS:]]:
            lines.append(f"also: {', '.join(rest)}")
        raise CheckFailure("\n".join(lines)) from self._exception

    def __str__(self) -> str:
        return self.format()


def selected(checks: Sequence[str] | None, skip: Sequence[str]) -> list[str]:
    chosen = known_names(SUB_CHECKS if checks is None else checks, SUB_CHECKS, "sub-check")
    if not set(chosen) - set(known_names(skip, SUB_CHECKS, "sub-check")):
        raise OptionError("checks and skip leave no sub-check to run. Select at least one.")
    return [name for name in SUB_CHECKS if name in chosen]


def check_inference_contract(
    model: nn.Module,
    inputs: Any,
    *,
    checks: Sequence[str] | None = None,
    skip: Sequence[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    devices: Sequence[str] | None = None,
    device_rtol: float | None = None,
    device_atol: float | None = None,
    dtypes: Sequence[torch.dtype] = (),
    dtype_rtol: float | None = None,
    dtype_atol: float | None = None,
    raise_on_failure: bool = True,
    batch_axis: BatchAxis = None,
    padding_mask: PaddingMask = None,
    causal: bool | None = None,
) -> ContractReport:
    """Run the contract's sub-checks on a model in eval mode, and report on each."""
    names = selected(checks, skip)
    report = ContractReport()
    with checking("inference_contract", model, inputs) as subject:
        rule = subject.rule("batch_invariance", rtol, atol)

        @cache
        def batch() -> Batch | None:
            try:
                return find_batch(subject, batch_axis, rule)
            except CannotRun:
                return None

        def known_batch(*, or_fixed: bool = False) -> Batch:
            if found := batch():
                return found
            if or_fixed and (fault := fixed_batch_size(subject)):
                raise fault
            raise CannotRun("no batch axis was found; state it with the batch_axis option")

        sub_checks: dict[str, Callable[[], None]] = {
            "eval_mode": lambda: state.eval_mode(subject),
            "finite_outputs": lambda: finite_outputs(subject),
            "deterministic": lambda: state.deterministic(subject),
            "batch_invariance": lambda: batch_invariance(subject, known_batch(or_fixed=True), rule),
            "device_parity": lambda: device_parity(
                subject,
                devices and as_list(devices),
                subject.rule("device_parity", device_rtol, device_atol),
            ),
            "dtype_parity": lambda: dtype_parity(
                subject,
                [dtypes] if isinstance(dtypes, torch.dtype | str) else dtypes,
                subject.rule("dtype_parity", dtype_rtol, dtype_atol),
            ),
            "no_state_mutation": lambda: state.no_state_mutation(subject),
            "no_input_mutation": lambda: state.no_input_mutation(subject),
            "no_hidden_state": lambda: state.no_hidden_state(subject, rule),
            "registration": lambda: registration(subject),
            "trains_after_inference": lambda: state.trains_after_inference(subject),
            "batch_of_one": lambda: batch_of_one(subject, known_batch()),
            "padding_invariance": lambda: padding_invariance(subject, batch(), padding_mask, rule),
            "causality": lambda: causality(subject, causal, rule),
            "default_device": lambda: default_device(subject),
        }
        for name in names:
            report.results.append(_result(subject, name, sub_checks[name], report, as_list(skip)))
    current().skipped += [(r.name, r.message) for r in report.results if r.status == "skip"]
    if raise_on_failure:
        report.raise_if_failed()
    if all(result.status == "skip" for result in report.results) and raise_on_failure:
        pytest.skip(f"no sub-check could run: {report.results[0].message}")
    return report


def _result(
    subject: Subject, name: str, run: Callable[[], None], report: ContractReport, skip: list[str]
) -> CheckResult:
    if name in skip:
        return CheckResult(name, "skip", "listed in skip")
    if subject.cannot_run:
        return CheckResult(name, "skip", "the model does not run")
    if subject.draws_random_numbers and name in _NEED_REPEATABLE_RUNS:
        return CheckResult(name, "skip", "the model draws random numbers")
    try:
        run()
    except CannotRun as reason:
        return CheckResult(name, "skip", str(reason))
    except Fault as found:
        fault, raised = found, found.__cause__
    except OptionError:
        raise
    except Exception as error:
        fault, raised = crash(subject.model, error, "the model", UNEXPECTED), error
    else:
        return CheckResult(name, "pass")
    report._exception = report._exception or raised
    message = "\n".join(fault.lines())
    # A model whose output is all NaN fails every sub-check in the same way.
    if same := next((each for each in report.failures if each.message == message), None):
        return CheckResult(name, "skip", f"{same.name} failed")
    return CheckResult(name, "fail", message, fault.cause)
