"""Hooks and fixtures. Everything heavy is imported when a suite is found or a case runs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ._cases import detect
from ._cases.paths import bundled_suite, find_channels
from ._errors import SolverTestsError
from ._gc import freeze, rare_collections
from ._integration.run import ENTRY, RUN, UNBOUND, Run, WrongAnswer, check_case
from ._options import add_channels_option, add_limit_options, limits_of
from ._solving.registry import (
    DEFAULT_BACKEND,
    get_backend,
    registered_backends,
    require_backend,
    require_conda,
)

if TYPE_CHECKING:
    from conda.core.solve import Solver

    from ._cases.suite import Entry
    from ._judging.harness import Harness
    from ._world.server import ChannelServer
    from .models import TestSpec

_THAW = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conda-solvers", "conda solver cases")
    group.addoption(
        "--conda-solver",
        metavar="NAME",
        type=str.lower,
        help=f"the backend to test: any that is registered with conda (default: {DEFAULT_BACKEND})",
    )
    group.addoption(
        "--no-bundled-solver-tests",
        action="store_true",
        help="do not add the dataset that ships with the plugin to this run",
    )
    add_channels_option(group.addoption)
    add_limit_options(group.addoption)
    parser.addini("conda_channels", "folders whose subfolders are served as channels", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "conda_solver_test: a YAML case for a conda solver")
    given = [config.invocation_params.dir / path for path in config.getoption("conda_channels")]
    try:
        channels = find_channels([*config.getini("conda_channels"), *given])
    except SolverTestsError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[RUN] = Run(
        solver=config.getoption("conda_solver") or DEFAULT_BACKEND,
        channels=channels,
        seconds=config.getoption("conda_time_limit"),
        memory_mib=config.getoption("conda_memory_limit"),
    )
    config.pluginmanager.register(config.stash[RUN], "conda-solvers-run")
    # Clean-ups run in reverse, so this one follows the last collection of pytest's own.
    config.stash[_THAW] = ExitStack()
    config.add_cleanup(config.stash[_THAW].close)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if name := config.getoption("conda_solver"):
        try:
            require_backend(name)
        except SolverTestsError as error:
            raise pytest.UsageError(f"--conda-solver: {error}") from None
    if not config.getoption("no_bundled_solver_tests"):
        _add_bundled_suite(config)


def _add_bundled_suite(config: pytest.Config) -> None:
    """Append the dataset to the arguments, unless they name it, or a part of it, already."""
    bundled = bundled_suite()
    paths = (config.invocation_params.dir / arg.partition("::")[0] for arg in config.args)
    if not any(path.resolve().is_relative_to(bundled) for path in paths):
        config.args.append(str(bundled))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not detect.is_yaml(file_path) or not detect.may_be_suite(detect.read_head(file_path)):
        return None
    from ._integration.collect import claim

    return claim(file_path, parent)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    entry = _entry_of(metafunc.definition)
    if entry is None or metafunc.function.__name__ != entry.spec.test_function:
        return
    solver = metafunc.config.stash[RUN].solver
    marks = []
    if reason := entry.skip_reason(solver):
        marks.append(pytest.mark.skip(reason=reason))
    elif reason := entry.xfail_reason(solver):
        marks.append(pytest.mark.xfail(reason=reason, strict=True, raises=WrongAnswer))
    metafunc.parametrize("test", [pytest.param(entry.spec, id=entry.class_name, marks=marks)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if unbound := [item for item in items if UNBOUND in item.stash]:
        items[:] = [item for item in items if UNBOUND not in item.stash]
        config.hook.pytest_deselected(items=unbound)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    run = config.stash[RUN]
    if run.measured:
        terminalreporter.section("pytest-conda-solvers")
        for line in run.summary():
            terminalreporter.line(line)


@pytest.fixture(scope="session")
def solver_backend(pytestconfig: pytest.Config) -> "type[Solver]":
    """The solver class that --conda-solver names, from conda's plugin manager."""
    return _or_fail(get_backend, pytestconfig.stash[RUN].solver)  # type: ignore[no-any-return]


@pytest.fixture(scope="session")
def channel_server(_solver_harness: "Harness") -> "ChannelServer":
    """An HTTP server for the bundled channels and those of --conda-channels."""
    return _solver_harness.server


@pytest.fixture
def get_solver(
    _solver_harness: "Harness", solver_backend: "type[Solver]", pytestconfig: pytest.Config
) -> "Callable[..., AbstractContextManager[Solver]]":
    """Give the input of a case as keywords; get a context manager that yields the real solver."""
    from ._cases.decode import decode_input

    name = pytestconfig.stash[RUN].solver
    return lambda **given: _solver_harness.solver(decode_input(given), name, solver_backend)


@pytest.fixture(scope="session")
def _solver_harness(request: pytest.FixtureRequest) -> "Iterator[Harness]":
    _or_fail(require_conda)
    run, items, bundled = request.config.stash[RUN], request.session.items, bundled_suite()
    with rare_collections():
        from ._judging.harness import Harness

        if all(_entry_of(item) or item.path.is_relative_to(bundled) for item in items):
            registered_backends()  # imports them
            request.config.stash[_THAW].callback(freeze())

    limits = limits_of(run.seconds, run.memory_mib)
    with Harness(run.channels, limits) as harness:
        if limits or any(entry and entry.spec.limits for entry in map(_entry_of, items)):
            harness.start_child()
        yield harness


def _entry_of(node: pytest.Item) -> "Entry | None":
    return node.parent.stash.get(ENTRY, None) if node.parent else None


@pytest.fixture
def _check_solver_case(
    request: pytest.FixtureRequest,
    _solver_harness: "Harness",
    solver_backend: "type[Solver]",
    channel_server: "ChannelServer",
    tmpdir: Any,
) -> "Callable[[TestSpec], None]":
    return partial(check_case, request.node, _solver_harness, solver_backend, Path(tmpdir))


def _or_fail(function: Callable[..., Any], *args: Any) -> Any:
    """Turn a missing conda or backend into a failure of one line."""
    try:
        return function(*args)
    except SolverTestsError as error:
        message = str(error)
    pytest.fail(message, pytrace=False)
