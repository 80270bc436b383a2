"""Connect the plugin to pytest: options, the marker and the fixtures."""

import functools
import os
from collections.abc import Generator

import pytest

from ._integration import options
from ._integration.overrides import Overrides
from ._integration.tracker import Tracker
from ._session.session import Session
from .errors import RSnapshotError
from .runner import ForkRRunner, RRunner, SubprocessRRunner
from .settings import RSnapshotSettings, SnapshotMode
from .snapshot import RSnapshot

__tracebackhide__ = True

_TRACKER = pytest.StashKey[Tracker]()
_OVERRIDES = pytest.StashKey[Overrides]()
_DEFAULT_RUNNER = pytest.StashKey[RRunner]()
_SHELL = pytest.StashKey[dict[str, str]]()
_MARKERS = (
    "r_snapshot(name, ext=None): the test needs the R chunk with this label; "
    "ext is the default extension of its text snapshot",
    "r_snapshot_setup(label=None, code=None): run this R chunk or code before each other chunk",
    "r_snapshot_files(*patterns): further files whose change makes the R snapshots stale",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    early_config.stash[_SHELL] = dict(os.environ)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    try:
        settings = options.in_force(config, RSnapshotSettings())
    except RSnapshotError as error:
        raise pytest.UsageError(f"pytest-r-snapshot: {error}") from None
    if settings.mode is SnapshotMode.CHECK and config.getoption("r_snapshot_prune"):
        raise pytest.UsageError("--r-snapshot=check changes no file. Leave out --r-snapshot-prune.")
    tracker = config.stash[_TRACKER] = Tracker(
        config, settings, config.stash.get(_SHELL, dict(os.environ))
    )
    config.pluginmanager.register(tracker, "r-snapshot-tracker")
    config.pluginmanager.register(_Lean(), "r-snapshot-fixture")
    overrides = Overrides(config, _Declaring(), functools.partial(_other_session, config))
    config.stash[_OVERRIDES] = overrides
    config.pluginmanager.register(overrides, "r-snapshot-overrides")


def _built_in_runner(config: pytest.Config, settings: RSnapshotSettings) -> RRunner:
    runner = (ForkRRunner if settings.runner == "fork" else SubprocessRRunner)(
        rscript=settings.rscript,
        cwd=settings.cwd or config.rootpath,
        env_overrides=settings.env,
        timeout=settings.timeout,
        profile=bool(settings.profile),
    )
    if isinstance(runner, ForkRRunner):
        config.add_cleanup(runner.close)
    return runner


def _session(config: pytest.Config, settings: RSnapshotSettings, runner: RRunner) -> Session:
    tracker = config.stash[_TRACKER]
    tracker.snapshot_dirs.add(str(settings.snapshot_dir or ""))
    tracker.encodings.add(settings.encoding)
    return Session(settings, runner, tracker.ledger, config.rootpath, tracker.shell)


def _other_session(config: pytest.Config, override: RSnapshotSettings, runner: RRunner) -> Session:
    settings = options.in_force(config, override)
    if runner is config.stash.get(_DEFAULT_RUNNER, None):
        runner = _built_in_runner(config, settings)
    return _session(config, settings, runner)


@pytest.fixture(scope="session")
def r_snapshot_settings(pytestconfig: pytest.Config) -> RSnapshotSettings:
    """The ini settings. Override this to set fields in code; the others keep their ini values."""
    return options.from_ini(pytestconfig)


@pytest.fixture(scope="session")
def r_snapshot_effective_settings(
    pytestconfig: pytest.Config, r_snapshot_settings: RSnapshotSettings
) -> RSnapshotSettings:
    """The settings in force: the ini file, then `r_snapshot_settings`, then the command line."""
    return options.in_force(pytestconfig, r_snapshot_settings)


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


@pytest.fixture(scope="module")
def r_snapshot_module(request: pytest.FixtureRequest, r_snapshot_session: Session) -> RSnapshot:
    """`r_snapshot` for a fixture that a module's tests share, such as one costly fit."""
    return _for_node(request.node, request.config.stash[_OVERRIDES].session(request))


class _Lean:
    """`r_snapshot` with no dependencies, not even `request`. overrides.py says why."""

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
    return _for_node(item, session)


def _for_node(node: pytest.Item | pytest.Collector, session: Session) -> RSnapshot:
    snapshot = RSnapshot(session=session, test_path=node.path, nodeid=node.nodeid)
    snapshot._access.scope.enter(node)
    return snapshot
