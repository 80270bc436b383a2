"""The end-of-run table of suites by checks, and the sub-checks that did not run."""

from collections import Counter, defaultdict

import pytest

ATTRIBUTE = "pytest_torch"
"""The report's attribute that carries our facts, also from an xdist worker."""


class Summary:
    def __init__(self) -> None:
        self._cells: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self._columns: dict[str, int] = {}
        self._skipped: dict[tuple[str, str], list[str]] = defaultdict(list)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (facts := getattr(report, ATTRIBUTE, None)) is None:
            return
        for name, reason in facts["skipped"]:
            self._skipped[name, reason].append(report.nodeid)
        if facts["check"]:
            outcome = "xfail" if hasattr(report, "wasxfail") else report.outcome
            self._cells[facts["suite"]][facts["check"]][outcome] += 1
            self._columns[facts["check"]] = facts["column"]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._cells and not self._skipped:
            return
        terminalreporter.section("pytest-torch")
        for line in self._table():
            terminalreporter.line(line)
        if self._skipped:
            terminalreporter.line("sub-checks that did not run:")
        alike = defaultdict(list)
        for (name, reason), tests in sorted(self._skipped.items()):
            where = tests[0].partition("::")[2] if len(tests) == 1 else f"{len(tests)} tests"
            alike[reason, where].append(name)
        for (reason, where), names in alike.items():
            terminalreporter.line(f"  {', '.join(names)} skipped: {reason} ({where})")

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
