import gc
import importlib
import importlib.util
import shutil
import sys

import pytest
from r_projects import Project, snapshot_in

from pytest_r_snapshot._store.ledger import Event
from pytest_r_snapshot.runner import ForkRRunner

collect_ignore = ["stored"]

# pytester forgets the modules that a run imported, and these cannot be imported twice.
for name in ("numpy", "pandas", "statsmodels.formula.api", "hypothesis.strategies"):
    if importlib.util.find_spec(name.partition(".")[0]):
        importlib.import_module(name)


def pytest_addoption(parser):
    parser.addoption("--require-r", action="store_true", help="Never skip a test for want of R")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_r: the test runs Rscript")


@pytest.fixture(scope="session", autouse=True)
def _cheap_inner_runs():
    """Each inner run would list the files of every package, and collect all of our objects."""
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.setenv("PYTEST_PLUGINS", "pytest_r_snapshot.plugin,xdist.plugin")
        patch.setattr(sys, "dont_write_bytecode", True)
        yield
    gc.unfreeze()


def pytest_runtest_setup(item):
    may_skip = item.get_closest_marker("real_r") and not item.config.getoption("require_r", False)
    if may_skip and not shutil.which("Rscript"):
        pytest.skip("R is not installed")


@pytest.fixture
def project(pytester):
    """A project that records through a fake runner."""
    return Project(pytester, fake=True)


@pytest.fixture
def r_project(pytester):
    """A project that records through the plugin's own runner."""
    return Project(pytester, fake=False)


@pytest.fixture(scope="session")
def fork_runner():
    runner = ForkRRunner(timeout=120)
    yield runner
    runner.close()


@pytest.fixture
def recorder(tmp_path, fork_runner):
    """An RSnapshot in record mode on real R, without the cost of a pytest run."""
    return snapshot_in(tmp_path, fork_runner)


@pytest.fixture
def search(tmp_path, fork_runner):
    """assert_equivalent for the snapshot "a", which returns the account of the search."""
    from hypothesis import strategies as st

    def search(port, code, inputs=None, mode="record", examples=40, seed=0, setup=(), **more):
        inputs = {"x": st.integers(0, 30)} if inputs is None else inputs
        runner = None if mode == "replay" else fork_runner
        snapshot = snapshot_in(tmp_path, runner, mode, examples=examples, seed=seed, setup=setup)
        snapshot.assert_equivalent(port, name="a", code=code, inputs=inputs, **more)
        return "".join(snapshot._access.session.ledger.events[Event.SEARCHED].values())

    search.file = tmp_path / "__r_snapshots__/test_x/a.json"
    return search
