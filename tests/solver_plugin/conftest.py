import textwrap

import pytest
import uvicorn

# pytester unloads the modules that an in-process run imports. conda's native parts cannot be
# loaded twice, and loading them once is far quicker, so they are imported before any such run.
import pytest_conda_solvers._capture._live
import pytest_conda_solvers._integration.collect
import pytest_conda_solvers._integration.inside
import pytest_conda_solvers._judging.report  # noqa: F401
from pytest_conda_solvers._cli import main
from pytest_conda_solvers._solving.names import WELL_KNOWN
from pytest_conda_solvers._solving.registry import Registry

# The server's thread would import these while pytester unloads them.
uvicorn.Config(print, log_config=None, lifespan="off", ws="none").load()
for name in WELL_KNOWN:
    Registry().get(name)


@pytest.fixture
def write_suite(pytester):
    """Write YAML, given as indented text, to a file in the pytester folder."""

    def write(text, name="cases.yaml"):
        path = pytester.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def run(pytester):
    """Run pytest in this process, without the bundled dataset or the wait for a child."""
    options = ("--no-bundled-solver-tests", "--conda-in-process")
    return lambda *args: pytester.runpytest_inprocess(*options, *args)


@pytest.fixture
def cli(pytester, capsys):
    """Run conda-solver-tests in this process. Returns the exit status, stdout and stderr."""

    def call(*args):
        capsys.readouterr()
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return call
