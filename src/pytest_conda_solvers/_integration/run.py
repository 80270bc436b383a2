"""The state of one pytest run. It is cheap to import: conda loads only when a case runs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from conda.core.solve import Solver

    from .._cases.suite import Entry
    from .._judging.harness import Harness
    from ..models import TestSpec


@dataclass(eq=False)
class Run:
    solver: str
    channels: dict[str, Path]
    seconds: float | None
    memory_mib: int | None
    measured: list[dict[str, object]] = field(default_factory=list)
    """The properties that each case reported, from this process or an xdist worker."""

    def summary(self) -> list[str]:
        seconds = sum(float(str(case["solver_seconds"])) for case in self.measured)
        backend = self.measured[0]["solver_backend"]
        lines = [f"cases run on {backend}: {len(self.measured)}, {seconds:.2f} s inside the solver"]
        if unchecked := sum("solver_oracle_skipped" in case for case in self.measured):
            lines.append(f"cases that opted out of the validity check (skip_oracle): {unchecked}")
        return lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)
        if report.when == "call" and "solver_seconds" in properties:
            self.measured.append(properties)


RUN = pytest.StashKey[Run]()
ENTRY: "pytest.StashKey[Entry]" = pytest.StashKey()
UNBOUND = pytest.StashKey[bool]()


class WrongAnswer(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """The backend answered wrongly or crashed: the only failure that xfail_solvers expects."""

    __module__ = "builtins"  # as for pytest's own outcomes: the summary shows the bare name


def check_case(
    item: pytest.Item, harness: "Harness", backend: "type[Solver]", prefix: Path, test: "TestSpec"
) -> None:
    """Run the entry behind a test, and fail the test without a traceback of the harness."""
    from .._judging.report import run_entry
    from .._solving.registry import describe_backend

    assert item.parent is not None
    entry, solver = replace(item.parent.stash[ENTRY], spec=test), item.config.stash[RUN].solver
    report = run_entry(harness, entry, solver, backend, prefix)
    if report.outcome is not None:
        item.user_properties.append(("solver_backend", describe_backend(solver, backend)))
        item.user_properties.append(("solver_seconds", round(report.outcome.seconds, 4)))
        if entry.spec.skip_oracle:
            item.user_properties.append(("solver_oracle_skipped", entry.spec.skip_oracle))
    if report.status == "wrong":
        raise WrongAnswer(report.text, pytrace=False)
    if report.status == "error":
        pytest.fail(report.text, pytrace=False)
