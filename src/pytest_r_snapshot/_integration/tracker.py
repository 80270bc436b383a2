"""Follow a pytest run, to learn which test files ran whole, and sum it up at the end.

Under xdist each worker follows its own tests and sends its tally to the controller.
"""

import glob
import os
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from .._store import unused as _unused
from .._store.files import DEFAULT_FOLDER
from .._store.ledger import Event, Ledger
from ..errors import RSnapshotError
from ..settings import RSnapshotSettings
from .summary import Summary

_KEY = "r_snapshot"
_SET = "r_snapshot_variables"
_PASSED = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class Tracker:
    """A pytest plugin with the state of one run."""

    def __init__(
        self, config: pytest.Config, settings: RSnapshotSettings, shell: dict[str, str]
    ) -> None:
        self._config = config
        self._worker_input = getattr(config, "workerinput", None)
        self.ledger = Ledger(self._worker_input and Path(self._worker_input[_KEY]))
        set_by_controller = self._worker_input[_SET] if self._worker_input else ()
        self.shell = {name: shell[name] for name in shell.keys() - set_by_controller}
        """The environment variables before any conftest.py or test set one."""
        self.served: pytest.Item | None = None
        """The last test for which the fixture was set up."""
        self.snapshot_dirs: set[str] = set()
        """Each snapshot_dir that was in effect, with "" for none."""
        self.encodings = {settings.encoding}
        self._configured_dir = str(settings.snapshot_dir or "")
        self._shared: str | None = None
        self._current: pytest.Item | None = None
        self._directories: set[str] = set()
        self._collected: Counter[str] = Counter()
        self._ended: Counter[str] = Counter()
        self._cut_short: set[str] = set()
        self._lines: list[str] = []

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # Looking for tests among thousands of snapshots would cost more than replaying them.
        return collection_path.name == DEFAULT_FOLDER or None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        report = yield
        path = str(collector.path)
        if isinstance(collector, pytest.Directory):
            self._directories.add(path)
        elif isinstance(collector, pytest.File):
            self._directories.add(os.path.dirname(path))
            self._collected[path] += 0
        if not report.passed:
            self._cut_short.add(path)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected[str(item.path)] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self._current = item

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        """An xfail expects a difference from R, and a check that could not be made is none."""
        report = yield
        error = call.excinfo and call.excinfo.value
        if isinstance(error, RSnapshotError) and hasattr(report, "wasxfail"):
            marks = [mark.kwargs.get("raises") for mark in item.iter_markers("xfail")]
            named = [t for mark in marks for t in (mark if isinstance(mark, tuple) else [mark])]
            if not any(t in type(error).__mro__ and issubclass(t, RSnapshotError) for t in named):
                report.outcome = "failed"
                del report.wasxfail
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = self._current
        if item is None:
            return
        # A plugin that runs each test in a child process keeps from us what the test used.
        unseen = self.served is not item and _KEY in getattr(item, "fixturenames", ())
        if unseen or not report.passed:
            self._cut_short.add(str(item.path))
        if report.when == "teardown":
            self._ended[str(item.path)] += 1
            self._current = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._shared = self._shared or tempfile.mkdtemp(prefix="pytest-r-snapshot-")
        node.workerinput[_KEY] = self._shared
        node.workerinput[_SET] = [name for name, _ in os.environ.items() - self.shell.items()]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        tally = getattr(node, "workeroutput", {}).pop(_KEY, None) or defaultdict(dict)
        for event, paths in tally["events"].items():
            self.ledger.events[Event(event)].update(paths)
        self.snapshot_dirs.update(tally["snapshot_dirs"])
        self.encodings.update(tally["encodings"])
        self._directories.update(tally["directories"])
        self._cut_short.update(tally["cut_short"])
        self._ended.update(tally["ended"])
        for path, count in tally["collected"].items():
            self._collected[path] = count

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._worker_input is None:
            summary = self._conclude(exitstatus)
            self._lines = summary.lines
            if summary.doubts and self._config.getoption("r_snapshot_strict"):
                self._lines.append(
                    "FAILED --r-snapshot-strict: some snapshots above are unused, pending or not "
                    "fully checked."
                )
                if exitstatus in _PASSED:
                    session.exitstatus = pytest.ExitCode.TESTS_FAILED
            return
        self._config.workeroutput[_KEY] = {  # type: ignore[attr-defined]
            "events": {event.value: paths for event, paths in self.ledger.events.items()},
            "encodings": self.encodings,
            "snapshot_dirs": self.snapshot_dirs,
            "directories": self._directories,
            "cut_short": self._cut_short,
            "ended": dict(self._ended),
            "collected": dict(self._collected),
        }

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("pytest-r-snapshot")
            for line in self._lines:
                terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        if self._shared:
            shutil.rmtree(self._shared, ignore_errors=True)

    def _conclude(self, exitstatus: int) -> Summary:
        config = self._config
        hidden = self._hidden_selection()
        complete = {
            Path(path): not hidden and path not in self._cut_short and self._ended[path] >= count
            for path, count in self._collected.items()
        }
        used = set(self.ledger.events[Event.USED])
        survey = _unused.Survey(config.rootpath, complete, used, self.encodings)
        for snapshot_dir in sorted(self.snapshot_dirs or {self._configured_dir}):
            if snapshot_dir:
                survey.look_in(Path(os.path.normpath(snapshot_dir)))
            else:
                for directory in sorted(self._directories):
                    survey.look_beside(Path(directory))
        findings = survey.findings
        prune = config.getoption("r_snapshot_prune")
        if prune:
            survey.look_for_left_out(self._test_roots(), config.getini("norecursedirs"))
        refusal = prune and (hidden or self._why_partial(exitstatus, findings))
        if prune and not refusal:
            for snapshot in findings.unused:
                _unused.delete(snapshot)
        verbose = config.getoption("verbose", 0) > 0
        summary = Summary(self.ledger, findings, config.invocation_params.dir, verbose)
        summary.tell_what_r_did()
        summary.tell_doubts(pruned=prune and not refusal, refusal=refusal or None)
        return summary

    def _test_roots(self) -> list[Path]:
        """Where a whole run looks for tests."""
        root = self._config.rootpath
        patterns = self._config.getini("testpaths") or ["."]
        matches = (glob.glob(pattern, root_dir=root, recursive=True) for pattern in patterns)
        return [root / name for names in matches for name in names]

    def _hidden_selection(self) -> str | None:
        """A way of leaving tests out that counting the collected ones does not reveal."""
        if any("::" in str(argument) for argument in self._config.args):
            return "tests were chosen by ID"
        flags = {"lf": "--lf", "collectonly": "--collect-only", "setuponly": "--setup-only"}
        used = [flag for name, flag in flags.items() if self._config.getoption(name, False)]
        return f"{used[0]} was given" if used else None

    def _why_partial(self, exitstatus: int, findings: _unused.Findings) -> str | None:
        if exitstatus not in _PASSED:
            return "it did not pass"
        if any(self._ended[path] < count for path, count in self._collected.items()):
            return "some tests were deselected or did not run"
        if findings.left_out:
            return f"{min(findings.left_out)} has snapshots and was left out"
        if unread := findings.undecided + findings.chunk_gone:
            return f"{min(unread)} was not read, and a test of its file was skipped or xfailed"
        return None
