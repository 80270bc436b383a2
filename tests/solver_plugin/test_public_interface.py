"""The names that are promised to users. Add to these lists, and never take from them."""

import re
from importlib import import_module

import pytest

NAMES = {
    "": "CaseError SolverTestsError SuiteError",
    ".base_tests.install": "TestBasic",
    ".base_tests.solve": "TestSolveRegressions",
    ".models": """FORMAT_VERSION Constriction ConstrictionsOutput DetermineConstrictingSpecsTestSpec
        DiffTestOutput Limits Package PipPackage PrefixRecord Provenance SolveForDiffTestSpec
        SolveTestSpec TestError TestInput TestModule TestOutput TestSpec UnsatisfiableTestSpec""",
}
LIMITS = "--conda-time-limit --conda-memory-limit"
PYTEST = {
    "--help": f"--conda-solver --no-bundled-solver-tests --conda-channels conda_channels {LIMITS}",
    "--fixtures": "solver_backend channel_server get_solver",
    "--markers": "conda_solver_test",
}
CAPTURE = f"-p -n -c --solver --override-channels --no-pin --offline --out --plugin {LIMITS}"
COMMANDS = {
    "compare": f"--solver --json --markdown --html --baseline --plugin --conda-channels {LIMITS}",
    "check": "--plugin --conda-channels",
    "fuzz": f"--solver --seed --cases --seconds --out --jobs --plugin {LIMITS}",
    "reduce": f"--solver --out --plugin --conda-channels {LIMITS}",
    "capture create": f"{CAPTURE} --file --platform --strict-channel-priority --no-deps",
    "capture install": f"{CAPTURE} --file --freeze-installed --force-reinstall --repodata-fn",
    "capture update": f"{CAPTURE} --all --update-deps",
    "capture remove": f"{CAPTURE} --force",
    "schema": "--help",
    "serve": "--solver --port --conda-channels",
}


def missing(promised, text):
    return set(promised.split()) - set(re.findall(r"[\w-]+", text))


@pytest.mark.parametrize("module", NAMES)
def test_python_names(module):
    assert not missing(NAMES[module], " ".join(dir(import_module(f"pytest_conda_solvers{module}"))))


@pytest.mark.parametrize("listing", PYTEST)
def test_pytest_flags_fixtures_and_markers(run, listing):
    assert not missing(PYTEST[listing], run(listing).stdout.str())


@pytest.mark.parametrize("command", COMMANDS)
def test_command_flags(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(*command.split(), "--help")

    assert not missing(COMMANDS[command], capsys.readouterr().out)


def test_the_channel_server(channel_server):
    base = f"http://{channel_server.host}:{channel_server.port}"

    assert channel_server.get_base_url() == base
    assert channel_server.get_channel_url("bundled-pystack") == f"{base}/bundled-pystack"
