"""The results of one check and its sub-checks, and their wording."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from pytest_torch._context import current, skip_test
from pytest_torch._errors import CheckFailure

__tracebackhide__ = True

_MAX_OTHERS = 3
"""Later failures often follow from the first, so only so many get a line of their own."""


def seed_line() -> str:
    seed = current().seed
    return f"  seed: {torch.initial_seed() if seed is None else seed}"


@dataclass(frozen=True)
class CheckResult:
    """One sub-check. `message` is what failed or why it was skipped; `hint` is the likely cause."""

    name: str
    status: Literal["pass", "fail", "skip"]
    message: str = ""
    hint: str = ""

    @property
    def passed(self) -> bool:
        return self.status == "pass"


@dataclass
class ContractReport:
    results: list[CheckResult] = field(default_factory=list)
    _check: str = field(default="inference_contract", init=False, repr=False, compare=False)
    _value: Any = field(default=None, init=False, repr=False, compare=False)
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
        part = "" if first.name == self._check else f" ({first.name})"
        lines = [f"{self._check}{part}: {first.message}"]
        lines += [f"  likely cause: {first.hint}"] if first.hint else []
        lines.append(seed_line())
        for other in others[:_MAX_OTHERS]:
            what, *details = other.message.splitlines()
            same_module = not details or details[0] in first.message
            lines += [f"also ({other.name}): {what}", *([] if same_module else details[:1])]
        if rest := [other.name for other in others[_MAX_OTHERS:]]:
            lines.append(f"also: {', '.join(rest)}")
        raise CheckFailure("\n".join(lines)) from self._exception

    def __str__(self) -> str:
        return self.format()


def conclude(report: ContractReport) -> None:
    """End the test if something failed, or if nothing was checked."""
    report.raise_if_failed()
    if all(result.status == "skip" for result in report.results):
        skip_test(report.results[0].message)
