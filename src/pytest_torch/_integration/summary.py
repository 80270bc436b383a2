"""The end of a run: suites by checks, what did not run, and with -v all that did."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pytest

from pytest_torch._context import Outcome

ATTRIBUTE = "pytest_torch"
"""The report's attribute that carries our facts, also from an xdist worker."""
_HEADINGS = {
    **dict.fromkeys(("not checked", "skipped"), "sub-checks that did not run:"),
    "not applicable": "sub-checks that do not apply:",
    "note": "notes:",
}


def is_left_out(outcome: Outcome) -> bool:
    """Whether a part of a test did not run. pytest itself reports a whole test that did not."""
    return outcome.status not in ("passed", "failed") and outcome.name != outcome.check


class Summary:
    def __init__(self) -> None:
        self._cells: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self._columns: dict[str, int] = {}
        self._skipped: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        self._outcomes: dict[str, list[Outcome]] = defaultdict(list)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (facts := getattr(report, ATTRIBUTE, None)) is None:
            return
        for each in (Outcome(**fields) for fields in facts["outcomes"]):
            self._outcomes[report.nodeid].append(each)
            if is_left_out(each):
                self._skipped[_HEADINGS[each.status], each.name, each.message].append(report.nodeid)
        if facts["check"]:
            outcome = "xfail" if hasattr(report, "wasxfail") else report.outcome
            self._cells[facts["suite"]][facts["check"]][outcome] += 1
            self._columns[facts["check"]] = facts["column"]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        details = list(self._details()) if terminalreporter.config.get_verbosity() > 0 else []
        if not self._cells and not self._skipped and not details:
            return
        terminalreporter.section("pytest-torch")
        for line in [*details, *self._table()]:
            terminalreporter.line(line)
        for heading in dict.fromkeys(_HEADINGS.values()):
            if lines := list(self._left_out(heading)):
                terminalreporter.line("\n".join([heading, *lines]))

    def _left_out(self, heading: str) -> Iterator[str]:
        alike = defaultdict(list)
        for (under, name, reason), tests in sorted(self._skipped.items()):
            if under == heading:
                where = tests[0].partition("::")[2] if len(tests) == 1 else f"{len(tests)} tests"
                alike[reason, where].append(name)
        for (reason, where), names in alike.items():
            verb = "" if heading == _HEADINGS["note"] else " skipped"
            yield f"  {', '.join(names)}{verb}: {reason} ({where})"

    def _details(self) -> Iterator[str]:
        for test, outcomes in sorted(self._outcomes.items()):
            yield test
            inputs = ""
            for each in outcomes:
                if each.inputs and each.inputs != inputs:
                    yield f"  example: {(inputs := each.inputs)}"
                yield f"  {each.name} {each.status}: {each.message}"

    def _table(self) -> list[str]:
        if not self._cells:
            return []
        checks = sorted(self._columns, key=self._columns.__getitem__)
        short = Counter(suite.rpartition("::")[2] for suite in self._cells)
        rows = [["suite", *checks]]
        for suite, cells in sorted(self._cells.items()):
            name = suite.rpartition("::")[2]
            rows.append([name if short[name] == 1 else suite, *(_cell(cells[c]) for c in checks)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cell(outcomes: Counter[str]) -> str:
    """The worst outcome, and its share if there were others."""
    words = {"failed": "FAIL", "xfail": "xfail", "passed": "ok", "skipped": "skip"}
    worst = next((outcome for outcome in words if outcomes[outcome]), None)
    if worst is None:
        return "-"
    share = f" {outcomes[worst]}/{outcomes.total()}" if outcomes[worst] < outcomes.total() else ""
    return words[worst] + share
