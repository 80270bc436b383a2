"""Keep conda's process-wide state apart from the user's, and from one case to the next.

This is the only module that uses private conda API. Each use states its reason.
"""

import atexit
import json
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from conda.base.context import context, reset_context
from conda.core.package_cache_data import PackageCacheData
from conda.core.prefix_data import PrefixData
from conda.core.solve import Solver
from conda.core.subdir_data import SubdirData
from conda.gateways.connection.session import CondaSession, get_session
from conda.models import match_spec
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec
from conda.plugins import hookimpl
from conda.plugins.types import CondaVirtualPackage

_USER_VARIABLES = ("CONDA", "_CONDA", "MAMBA", "RATTLER")


@contextmanager
def isolated(settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Use these settings in place of the user's and their proxies, and put everything back."""
    names = [name for name in os.environ if _is_user_variable(name)]
    variables = {name: os.environ.pop(name) for name in names}
    os.environ["no_proxy"] = "*"
    # reset_context() would read the user's files again and forget what their tests had set, so
    # the attributes of the context are saved instead. A reset builds new containers for them.
    state, prefix = dict(vars(context)), sys.prefix
    try:
        with _own_parses((settings or {}).get("solver", "")):
            configure(settings or {})
            yield
    finally:
        sys.prefix = prefix
        for name in [name for name in os.environ if _is_user_variable(name)]:
            del os.environ[name]
        os.environ.update(variables)
        vars(context).clear()
        vars(context).update(state)
        # A reset unregisters the plugins' settings; conda loads them again with this attribute.
        vars(context).pop("plugins", None)
        _forget_context_caches()


@contextmanager
def _own_parses(solver: str) -> Iterator[None]:
    """conda chooses its parser of specs by the solver, but has one private cache for all."""
    shared = match_spec._PARSE_CACHE
    own = match_spec._PARSE_CACHE = _parses_for(solver)
    try:
        yield
    finally:
        match_spec._PARSE_CACHE = shared
        # A parsed spec names its channel by the multichannel that held it at the time.
        for text in [text for text, parts in own.items() if "channel" in parts]:
            del own[text]


@cache
def _parses_for(solver: str) -> dict[str, Any]:
    return {}


def _is_user_variable(name: str) -> bool:
    return name.upper().startswith(_USER_VARIABLES) or name.upper().endswith("_PROXY")


def configure(settings: Mapping[str, Any]) -> None:
    """Make conda's context its defaults plus ``settings``. Call it inside ``isolated()``."""
    if any(isinstance(value, dict) for value in settings.values()):
        # A file is slower to read, but conda takes a mapping from no other source.
        with tempfile.TemporaryDirectory() as folder:
            condarc = Path(folder, "condarc.yaml")
            condarc.write_text(json.dumps(settings), encoding="ascii")
            reset_context([str(condarc)])
    else:
        reset_context((), Namespace(**settings))
    _forget_context_caches()


def _forget_context_caches() -> None:
    """Drop objects that were built from the previous context and would outlive it."""
    # Both hold channels whose URL was resolved against the previous channel alias.
    Channel._reset_state()
    matchers = MatchSpec._MATCHER_CACHE
    for key in [key for key in matchers if key[0] == "channel"]:
        del matchers[key]
    # A session keeps the proxies that were configured when it was made.
    get_session.cache_clear()
    CondaSession.cache_clear()


def forget_prefix(prefix: Path) -> None:
    """conda caches a prefix's records by path for good, and has no public way to drop them."""
    for key, data in list(PrefixData._cache_.items()):
        if data.prefix_path == prefix:
            del PrefixData._cache_[key]


def forget_channels(base_url: str, pkgs_dir: str) -> None:
    """conda caches repodata by URL for good; its public method drops every channel at once."""
    for key in [key for key in SubdirData._cache_ if key[0].startswith(base_url)]:
        del SubdirData._cache_[key]
    PackageCacheData._cache_.pop(pkgs_dir, None)


class _VirtualPackages:
    def __init__(self, packages: Iterable[tuple[str, str, str]]) -> None:
        self._packages = [
            CondaVirtualPackage(name.removeprefix("__"), version, build)
            for name, version, build in packages
        ]

    @hookimpl(wrapper=True)
    def conda_virtual_packages(self) -> Any:
        # The other plugins return generators. Left unread, they never probe the machine.
        yield
        return [self._packages]


@contextmanager
def virtual_packages(packages: Iterable[tuple[str, str, str]]) -> Iterator[None]:
    """Make these names, versions and builds the only virtual packages that conda sees."""
    plugin = _VirtualPackages(packages)
    context.plugin_manager.register(plugin)
    try:
        yield
    finally:
        context.plugin_manager.unregister(plugin)


def repodata_fn_of(solver: Solver) -> str:
    """A backend may replace the file name that it was given, and has no public way to say so."""
    return solver._repodata_fn


def solver_plugins() -> dict[str, type[Solver]]:
    """Return every backend that conda's plugin manager knows, by name."""
    # With shards on, conda returns a new subclass that no other process could import.
    with isolated({"repodata_use_shards": False}):
        manager = context.plugin_manager
        return {name: manager.get_solver_backend(name) for name in manager.get_solvers()}


def register_plugin(module: object) -> None:
    """conda ignores a module that has registered itself already."""
    context.plugin_manager.register(module)


@atexit.register
def _end_libmamba() -> None:
    """libmamba crashes the exiting process if its context outlives the interpreter.

    A global of the backend holds that context, and Python does not always clear a module's globals.
    """
    if module := sys.modules.get("conda_libmamba_solver.mamba_utils"):
        vars(module)["_libmamba_context"] = None
