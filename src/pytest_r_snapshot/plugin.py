"""Connect the plugin to pytest: options, the marker and the fixtures."""

import functools
import os

import pytest

from ._run.overrides import Overrides
from ._run.tracker import Tracker
from ._session.session import Session
from .errors import RSnapshotError
from .runner import ForkRRunner, RRunner, SubprocessRRunner
from .settings import RSnapshotSettings, _from_options, _layered
from .snapshot import RSnapshot

__tracebackhide__ = True

_TRACKER = pytest.StashKey[Tracker]()
_OVERRIDES = pytest.StashKey[Overrides]()
_DEFAULT_RUNNER = pytest.StashKey[RRunner]()
# For each field of the settings: the ini key, the flag, its placeholder and its help.
_OPTIONS = {
    "mode": (
        "r_snapshot_mode",
        "--r-snapshot",
        "MODE",
        "replay (default) never runs R; record runs it for every snapshot; "
        "auto runs it for those that are missing or stale",
    ),
    "snapshot_dir": (
        "r_snapshot_dir",
        "--r-snapshot-dir",
        "DIR",
        "One folder for all snapshots (default: __r_snapshots__ beside each test file)",
    ),
    "rscript": ("r_snapshot_rscript", "--r-snapshot-rscript", "PATH", "The Rscript to record with"),
    "cwd": (
        "r_snapshot_cwd",
        "--r-snapshot-cwd",
        "DIR",
        "R's working directory (default: rootdir)",
    ),
    "env": ("r_snapshot_env", "--r-snapshot-env", "KEY=VALUE", "Environment variables for R"),
    "timeout": ("r_snapshot_timeout", "--r-snapshot-timeout", "SECONDS", "Time limit of a chunk"),
    "encoding": (
        "r_snapshot_encoding",
        "--r-snapshot-encoding",
        "NAME",
        "Encoding of text snapshots (default: utf-8)",
    ),
    "runner": (
        "r_snapshot_runner",
        "--r-snapshot-runner",
        "RUNNER",
        "fork (default) starts R once and forks it for each chunk; subprocess starts R for each",
    ),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("r-snapshot", "checking Python against R")
    for field, (key, flag, metavar, text) in _OPTIONS.items():
        repeats = field == "env"
        action = "append" if repeats else "store"
        group.addoption(flag, dest=key, action=action, metavar=metavar, help=text)
        parser.addini(key, text, type="linelist" if repeats else "string")
    for mode in ("record", "auto"):
        group.addoption(
            f"--r-snapshot-{mode}",
            dest="r_snapshot_mode",
            action="store_const",
            const=mode,
            help=f"The same as --r-snapshot={mode}",
        )
    group.addoption(
        "--r-snapshot-prune",
        action="store_true",
        help="Delete unused snapshots, if the run is whole and passes",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "r_snapshot(name, ext=None): the test needs the R chunk with this label; "
        "ext is the default extension of its text snapshot",
    )
    try:
        settings = _settings(config, RSnapshotSettings())
    except RSnapshotError as error:
        raise pytest.UsageError(f"pytest-r-snapshot: {error}") from None
    tracker = config.stash[_TRACKER] = Tracker(config, settings.snapshot_dir)
    config.pluginmanager.register(tracker, "r-snapshot-tracker")
    config.pluginmanager.register(_Lean(), "r-snapshot-fixture")
    overrides = Overrides(config, _Declaring(), functools.partial(_other_session, config))
    config.stash[_OVERRIDES] = overrides
    config.pluginmanager.register(overrides, "r-snapshot-overrides")


def _ini_settings(config: pytest.Config) -> RSnapshotSettings:
    try:
        return _from_options({field: config.getini(key) for field, (key, *_) in _OPTIONS.items()})
    except TypeError as error:
        raise RSnapshotError(f"{error}. Put the value in quotes.") from None


def _settings(config: pytest.Config, from_fixture: RSnapshotSettings) -> RSnapshotSettings:
    if not isinstance(from_fixture, RSnapshotSettings):
        raise RSnapshotError(
            f"The r_snapshot_settings fixture returned {type(from_fixture).__name__}. "
            "Return an RSnapshotSettings."
        )
    flags = _from_options({field: config.getoption(key) for field, (key, *_) in _OPTIONS.items()})
    return _layered(config.rootpath, _ini_settings(config), from_fixture, flags)


def _built_in_runner(config: pytest.Config, settings: RSnapshotSettings) -> RRunner:
    forks = settings.runner == "fork" and hasattr(os, "fork")
    runner = (ForkRRunner if forks else SubprocessRRunner)(
        rscript=settings.rscript,
        cwd=settings.cwd or config.rootpath,
        env_overrides=settings.env,
        timeout=settings.timeout,
    )
    if isinstance(runner, ForkRRunner):
        config.add_cleanup(runner.close)
    return runner


def _session(config: pytest.Config, settings: RSnapshotSettings, runner: RRunner) -> Session:
    tracker = config.stash[_TRACKER]
    tracker.snapshot_dirs.add(str(settings.snapshot_dir or ""))
    return Session(settings, runner, tracker.ledger)


def _other_session(config: pytest.Config, override: RSnapshotSettings, runner: RRunner) -> Session:
    settings = _settings(config, override)
    if runner is config.stash.get(_DEFAULT_RUNNER, None):
        runner = _built_in_runner(config, settings)
    return _session(config, settings, runner)


@pytest.fixture(scope="session")
def r_snapshot_settings(pytestconfig: pytest.Config) -> RSnapshotSettings:
    """The ini settings. Override this to set fields in code; the others keep their ini values."""
    return _ini_settings(pytestconfig)


@pytest.fixture(scope="session")
def r_snapshot_effective_settings(
    pytestconfig: pytest.Config, r_snapshot_settings: RSnapshotSettings
) -> RSnapshotSettings:
    """The settings in force: the ini file, then `r_snapshot_settings`, then the command line."""
    return _settings(pytestconfig, r_snapshot_settings)


@pytest.fixture(scope="session")
def r_snapshot_runner(
    pytestconfig: pytest.Config, r_snapshot_effective_settings: RSnapshotSettings
) -> RRunner:
    """What runs R. Override this with any object that has `run(code: str) -> str`."""
    runner = _built_in_runner(pytestconfig, r_snapshot_effective_settings)
    pytestconfig.stash[_DEFAULT_RUNNER] = runner
    return runner


@pytest.fixture(scope="session")
def r_snapshot_session(
    pytestconfig: pytest.Config,
    r_snapshot_effective_settings: RSnapshotSettings,
    r_snapshot_runner: RRunner,
) -> Session:
    """The state that all `r_snapshot` fixtures of a process share."""
    return _session(pytestconfig, r_snapshot_effective_settings, r_snapshot_runner)


class _Lean:
    """`r_snapshot` with no dependencies, not even `request`. _overrides.py says why."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> None:
        self._request = request

    @pytest.fixture
    def r_snapshot(self) -> RSnapshot:
        """Check Python results against text or values recorded from R."""
        item = self._request.node
        overrides = item.config.stash[_OVERRIDES]
        return _snapshot(item, overrides.shared_session(self._request, item.parent))


class _Declaring:
    """`r_snapshot` for a run that overrides a session fixture."""

    @pytest.fixture
    def r_snapshot(self, request: pytest.FixtureRequest, r_snapshot_session: Session) -> RSnapshot:
        """Check Python results against text or values recorded from R."""
        return _snapshot(request.node, request.config.stash[_OVERRIDES].session(request))


def _snapshot(item: pytest.Item, session: Session) -> RSnapshot:
    item.config.stash[_TRACKER].served = item
    snapshot = RSnapshot(session=session, test_path=item.path, nodeid=item.nodeid)
    for marker in item.iter_markers("r_snapshot"):
        snapshot._declare(marker.args, marker.kwargs)
    return snapshot
