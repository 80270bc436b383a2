"""Hooks and fixtures. Everything heavy is imported when a suite is found or a case runs."""

from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ._cases import detect
from ._cases.paths import bundled_suite
from ._errors import SolverTestsError
from ._gc import freeze, rare_collections
from ._integration.run import RUN, Run, check_case, entry_of, expected_to_fail
from ._integration.select import say_once_that_conda_is_missing, select
from ._judging.settings import RunSettings
from ._options import OPTIONS, declaration, settings_of
from ._solving.registry import as_backend

if TYPE_CHECKING:
    from conda.core.solve import Solver

    from ._judging.harness import Harness
    from ._solving.backend import Backend
    from ._world.server import ChannelServer
    from .models import TestSpec

_THAW = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("conda-solvers", "conda solver cases").addoption
    for flag, keywords in map(declaration, OPTIONS):
        add(flag, **keywords)
    add(
        "--no-bundled-solver-tests",
        action="store_true",
        help="do not add the dataset that ships with the plugin to this run",
    )
    add(
        "--conda-update-expectations",
        action="store_true",
        help="write what this run sees to the --conda-expectations file, and keep its reasons",
    )
    parser.addini("conda_channels", "folders whose subfolders are served as channels", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "conda_solver_test: a YAML case for a conda solver")
    try:
        config.stash[RUN] = Run(_settings(config))
    except SolverTestsError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(config.stash[RUN], "conda-solvers-run")
    # Clean-ups run in reverse, so this one follows the last collection of pytest's own.
    config.stash[_THAW] = ExitStack()
    config.add_cleanup(config.stash[_THAW].close)


def _settings(config: pytest.Config) -> RunSettings:
    option = config.option
    # Any plugin of pytest may declare an option, so only ours are passed on.
    ours = Namespace(**{key: v for key, v in vars(option).items() if key.startswith("conda_")})
    ours.conda_in_process |= any(getattr(option, key, False) for key in ("usepdb", "trace"))
    settings = settings_of(ours, config.invocation_params.dir, config.getini("conda_channels"))
    if option.conda_update_expectations:
        if not (known := settings.known.get(settings.solvers[0])):
            raise SolverTestsError("--conda-update-expectations needs --conda-expectations=FILE.")
        if known.lines and not (known.backend or option.conda_solver or settings.registry.named):
            raise SolverTestsError(
                f"{option.conda_expectations} does not say which backend it is of. "
                "Choose that with --conda-solver."
            )
    return settings


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config, run = session.config, session.config.stash[RUN]
    try:
        if run.solver in run.settings.registry.named or "@" in run.solver:
            run.backend()  # a command, path or release that does not work is said once, and at once
        elif config.getoption("conda_solver"):
            run.settings.registry.require(run.solver)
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


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    nodes = yield
    if not detect.is_yaml(file_path):
        return nodes
    # A file on the command line that no other plugin takes can only be meant for this one.
    named = not nodes and parent.session.isinitpath(file_path)
    if not named and not detect.may_be_suite(detect.read_head(file_path)):
        return nodes
    from ._integration.collect import claim

    return [*nodes, *filter(None, [claim(file_path, parent, named)])]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    entry = entry_of(metafunc.definition)
    if entry is None or metafunc.function.__name__ != entry.spec.test_function:
        return
    run = metafunc.config.stash[RUN]
    family, marks = run.settings.registry.family(run.solver), []
    # A list of the backend's own can overrule the case, so with one the run itself decides.
    if run.known is None:
        if reason := entry.skip_reason(family):
            marks.append(pytest.mark.skip(reason=reason))
        elif fault := entry.known_fault(family):
            marks.append(expected_to_fail(fault.reason))
    metafunc.parametrize("test", [pytest.param(entry.spec, id=entry.class_name, marks=marks)])


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    select(config, items)
    yield
    say_once_that_conda_is_missing(config, items)


@pytest.fixture(scope="session")
def solver_backend(pytestconfig: pytest.Config) -> "type[Solver] | Backend":
    """The solver class that --conda-solver names. For a tool that is not conda, its adapter."""
    run = pytestconfig.stash[RUN]
    try:
        with rare_collections():
            backend = run.backend()
    except SolverTestsError as error:
        message = (
            f"{error}\nTo run other tests without the dataset, pass --no-bundled-solver-tests."
        )
    else:
        return getattr(backend, "solver", backend)
    pytest.fail(message, pytrace=False)


@pytest.fixture(scope="session")
def channel_server(_solver_harness: "Harness") -> "ChannelServer":
    """An HTTP server for the bundled channels and those of --conda-channels."""
    return _solver_harness.server


@pytest.fixture
def get_solver(
    _solver_harness: "Harness", solver_backend: Any, pytestconfig: pytest.Config
) -> "Callable[..., AbstractContextManager[Solver]]":
    """Give the input of a case as keywords; get a context manager that yields the real solver."""
    name = pytestconfig.stash[RUN].solver
    if not isinstance(solver_backend, type):
        pytest.skip(f"looks inside a solver class of conda, which {name} does not have")
    from ._integration.inside import open_solver

    return partial(open_solver, _solver_harness, name, solver_backend)


@pytest.fixture(scope="session")
def _solver_harness(request: pytest.FixtureRequest) -> "Iterator[Harness]":
    settings = request.config.stash[RUN].settings
    items, bundled = request.session.items, bundled_suite()
    with rare_collections():
        from ._judging.harness import Harness

    with Harness(settings, echo=True) as harness:
        if not settings.in_process:
            harness.worker.start()  # it imports conda on another core, ahead of the first solve
        if all(entry_of(item) or item.path.is_relative_to(bundled) for item in items):
            request.config.stash[_THAW].callback(freeze())
        yield harness


@pytest.fixture
def _check_solver_case(
    request: pytest.FixtureRequest,
    _solver_harness: "Harness",
    solver_backend: Any,
    channel_server: "ChannelServer",
) -> "Callable[[TestSpec], None]":
    run = request.config.stash[RUN]
    backend = as_backend(run.solver, solver_backend)
    # The prefix is the test's tmp_path (or tmpdir) if a fixture of the user's looks at that.
    prefix = request.getfixturevalue("tmp_path") if "tmp_path" in request.fixturenames else None
    return partial(check_case, request.node, _solver_harness, backend, prefix)
