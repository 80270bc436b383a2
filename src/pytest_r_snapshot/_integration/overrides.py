"""Give each test the session that its own settings and runner call for, at little cost.

pytest looks up every fixture that a test depends on anew for each test, and the four session
fixtures cost as much as replaying a snapshot. So `r_snapshot` asks for them once for each module
or class. That will not do for an override with `params`, which pytest must see while it collects,
so as soon as any override turns up, `declaring` takes over: a plugin whose `r_snapshot` names them.
"""

from collections.abc import Callable

import pytest

from .._session.session import Session
from ..runner import RRunner
from ..settings import RSnapshotSettings

__tracebackhide__ = True

_FIXTURES = (
    "r_snapshot_settings",
    "r_snapshot_effective_settings",
    "r_snapshot_runner",
    "r_snapshot_session",
)


class Overrides:
    """A pytest plugin. `make` builds a session from an override's settings and runner."""

    def __init__(
        self,
        config: pytest.Config,
        declaring: object,
        make: Callable[[RSnapshotSettings, RRunner], Session],
    ) -> None:
        self._plugins = config.pluginmanager
        self._declaring = declaring
        self._make = make
        self._by_parent: dict[object, Session] = {}
        self._last_scanned: object = None
        self._variants: dict[Session, dict[tuple[str, int], Session]] = {}

    def pytest_plugin_registered(self, plugin: object) -> None:
        if getattr(plugin, "__package__", None) != "pytest_r_snapshot":
            self._scan(plugin)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Module | pytest.Class) -> None:
        if collector is not self._last_scanned:
            self._last_scanned = collector
            self._scan(collector.obj)

    def _scan(self, holder: object) -> None:
        is_overridden = not set(_FIXTURES).isdisjoint(dir(holder))
        if is_overridden and not self._plugins.is_registered(self._declaring):
            self._plugins.register(self._declaring)

    def shared_session(self, request: pytest.FixtureRequest, parent: object) -> Session:
        """The session of all tests in one module or class."""
        if (session := self._by_parent.get(parent)) is None:
            session = self._by_parent[parent] = self.session(request)
        return session

    def session(self, request: pytest.FixtureRequest) -> Session:
        # pytest keeps the first r_snapshot_session, though the next folder has other overrides.
        settings, _, runner, first = map(request.getfixturevalue, _FIXTURES)
        key = repr(settings), id(runner)
        variants = self._variants.setdefault(first, {key: first})
        if key not in variants:
            variants[key] = self._make(settings, runner)
        return variants[key]
