"""The state of one pytest run. It is cheap to import: a backend loads only when a case runs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._errors import AdapterError
from .._judging.settings import RunSettings

if TYPE_CHECKING:
    from .._cases.suite import Entry
    from .._judging.harness import Harness
    from .._judging.known import ExpectationsFile
    from .._judging.report import Report
    from .._solving.backend import Backend
    from ..models import TestSpec


@dataclass(eq=False)
class Run:
    """Also a plugin, which gathers what the cases report, from this process or xdist's workers."""

    settings: RunSettings
    cases: list[dict[str, Any]] = field(default_factory=list)
    closing_words: list[str] = field(default_factory=list)
    _backend: "Backend | None" = None
    _collected: bool = True

    @property
    def solver(self) -> str:
        return self.settings.solvers[0]

    @property
    def known(self) -> "ExpectationsFile | None":
        return self.settings.known.get(self.solver)

    def backend(self) -> "Backend":
        self._backend = self._backend or self.settings.registry.get(self.solver)
        return self._backend

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)
        if report.when == "call" and "solver_status" in properties:
            self.cases.append(properties)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._collected &= not report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        differs = report.when == "call" and ("solver_status", "differs") in report.user_properties
        return ("differed", "d", "DIFFERS") if differs and report.skipped else None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if self.known is None or hasattr(config, "workerinput") or config.option.collectonly:
            return
        from .._errors import SolverTestsError

        ran = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        try:
            if self.known.updating:
                self.closing_words = self._update(self.known, ran and self._collected)
                return
            self.closing_words = self.known.complaints()
        except (SolverTestsError, OSError) as error:
            self.closing_words = [f"{self.known.path}: {error}"]
        if self.closing_words and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _update(self, known: "ExpectationsFile", complete: bool) -> list[str]:
        from .._errors import SolverTestsError
        from .._judging.known import Expectation
        from .._judging.symptom import Symptom

        if not complete:
            raise SolverTestsError("not updated, as the run did not get through its tests.")
        if not any(
            case["solver_status"] == "pass" or case.get("solver_works") for case in self.cases
        ):
            if not known.rows:
                known.write({}, self.solver)
            raise SolverTestsError(
                f"no failure was listed, as {self.solver} solved nothing, not even a request for "
                "one plain package. Run without --conda-update-expectations to see why."
            )
        seen = {
            case["solver_case"]: Expectation(
                Symptom.parse(case["solver_outcome"]), case["solver_reason"]
            )
            if "solver_outcome" in case
            else None
            for case in self.cases
            if case["solver_status"] != "error"
        }
        return known.write(seen, self.solver)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if lines := [*self._summary(), *self.closing_words]:
            terminalreporter.section("pytest-conda-solvers")
            for line in lines:
                terminalreporter.line(line)

    def _summary(self) -> list[str]:
        def values(key: str) -> list[Any]:
            return [case[key] for case in self.cases if key in case]

        lines = sorted({*values("solver_notice"), *values("solver_warnings")})
        if seconds := values("solver_seconds"):
            lines.append(
                f"cases run on {values('solver_backend')[0]}: {len(seconds)}, "
                f"{sum(seconds):.2f} s inside the solver"
            )
        if unchecked := len(values("solver_oracle_skipped")):
            lines.append(f"cases that opted out of the validity check (skip_oracle): {unchecked}")
        if differing := values("solver_status").count("differs"):
            lines.append(f"cases that differ from conda's policy, which -v shows: {differing}")
        if lacks := values("solver_lacks"):
            counts = Counter(name for each in sorted(lacks) for name in each.split())
            named = ", ".join(f"{name} {count}" for name, count in counts.most_common())
            lines.append(f"cases skipped for a missing capability: {len(lacks)} ({named})")
        return lines


RUN = pytest.StashKey[Run]()
ENTRY: "pytest.StashKey[Entry]" = pytest.StashKey()
UNBOUND = pytest.StashKey[bool]()


class WrongAnswer(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """The backend answered wrongly or crashed: the only failure that xfail_solvers expects."""

    __module__ = "builtins"  # as for pytest's own outcomes: the summary shows the bare name


def entry_of(node: pytest.Item) -> "Entry | None":
    return node.parent.stash.get(ENTRY, None) if node.parent else None


def check_case(
    item: pytest.Item, harness: "Harness", backend: "Backend", prefix: Path | None, test: "TestSpec"
) -> None:
    """Run the entry behind a test, and end the test without a traceback of the harness."""
    from .._judging.report import run_entry

    assert item.parent is not None
    entry, known = replace(item.parent.stash[ENTRY], spec=test), item.config.stash[RUN].known
    try:
        report = run_entry(harness, entry, backend, known, prefix)
    except AdapterError as error:
        item.session.shouldfail = f"{backend.name} cannot be asked"
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    properties = {
        **_properties(report, entry, backend),
        "solver_notice": harness.notice or None,
        "solver_warnings": _warnings(entry, harness) if report.status != "error" else None,
        "solver_case": known and known.key(entry),
        "solver_outcome": known and report.line and str(report.line.outcome),
        "solver_reason": known and report.line and report.line.reason,
    }
    if known and known.updating and report.status != "pass" and report.outcome:
        # A run may well hold nothing but the faults of a backend that works.
        properties["solver_works"] = harness.control(backend).passed
    item.user_properties += [each for each in properties.items() if each[1] is not None]

    if report.status == "skip":
        pytest.skip(report.reason)
    # Collection knows neither the backend's version nor what its own list will say.
    is_marked = not known and entry.known_fault(backend.family) is not None
    if report.status == "xfail" and not is_marked:
        item.add_marker(expected_to_fail(report.reason))
    if report.status == "differs":
        pytest.xfail(report.reason)
    elif report.status == "xfail" or (report.status == "fail" and not is_marked):
        raise WrongAnswer(report.text, pytrace=False)
    # The strict mark of the case fails an unexpected pass, and would excuse another symptom.
    elif report.status in ("error", "fail") or (report.status == "xpass" and not is_marked):
        pytest.fail(report.text, pytrace=False)


def _warnings(entry: "Entry", harness: "Harness") -> str | None:
    """Return the typos of a user's case. As pytest warnings they would fail ``-W error``."""
    from .._cases.paths import is_bundled
    from .._errors import CaseError
    from .._judging.typos import typos

    try:
        found = [] if is_bundled(entry.path) else typos(entry.spec, harness.folders)
    except CaseError as error:  # in a case or a step that this run did not reach
        found = [error]
    return "\n".join(map(entry.warn, found)) or None


def expected_to_fail(reason: str) -> pytest.MarkDecorator:
    return pytest.mark.xfail(reason=reason, strict=True, raises=WrongAnswer)


def _properties(report: "Report", entry: "Entry", backend: "Backend") -> dict[str, object]:
    from .._solving.backend import describe_backend

    facts: dict[str, object] = {"solver_status": report.status}
    if report.lacks:
        facts["solver_lacks"] = " ".join(report.lacks)
    if report.outcome is not None:
        facts["solver_backend"] = describe_backend(backend)
        facts["solver_seconds"] = round(report.outcome.seconds, 4)
        facts["solver_oracle_skipped"] = entry.spec.skip_oracle
    return facts
