"""The main jobs with POSIX's own parts hidden, and a locale that is not UTF-8."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cases import case, conflict, suite

HERE = Path(__file__).parent


@pytest.fixture
def python(pytester):
    paths = [HERE / "without_posix", HERE, *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "cp1252",
        "PYTHONWARNDEFAULTENCODING": "1",
    }

    def call(*args):
        done = subprocess.run(
            [sys.executable, *args], env=variables, capture_output=True, encoding="cp1252"
        )
        print(done.stdout, done.stderr)
        return pytest.RunResult(done.returncode, done.stdout.splitlines(), [], 0)

    return call


def test_the_parts_are_hidden(python):
    for code in ("import resource", "import os; os.fork", "import signal; signal.SIGKILL"):
        assert python("-c", code).ret == 0
        assert python("-c", f"__name__ = 'pytest_conda_solvers'; {code}").ret == 1


@pytest.mark.parametrize("solver", ["classic", "libmamba", "micromamba", "pixi", "py-rattler"])
def test_a_suite_runs(python, write_suite, solver):
    wrong = case("wrong ≤", id="W", output={"final_state": "lib-2-0"})
    write_suite(suite(case("é ≤", id="E"), conflict("no"), wrong), "sub/cases.yaml")
    command = ("-m", "pytest", "--no-bundled-solver-tests", f"--conda-solver={solver}")

    python(*command).assert_outcomes(passed=2, failed=1, deselected=9)


def test_a_limit_holds(python, write_suite):
    write_suite(suite(case(given={"specs_to_add": ["app", "lib"]})))
    limited = ("--plugin=unruly_backends", "--solver=stuck", "--conda-time-limit=1")

    result = python("-m", "pytest_conda_solvers", "compare", ".", *limited)

    result.stdout.fnmatch_lines(["*gave no answer within the limit of 1 s*"])


def test_the_commands_run(python, write_suite):
    write_suite(suite(case("é ≤", id="E"), conflict("no")), "sub/cases.yaml")

    for command in (
        "compare . --solver=py-rattler --jobs=2 --json=r.json --html=r.html --markdown=r.md",
        "reduce sub/cases.yaml::NO --solver=py-rattler",
        "why sub/cases.yaml::NO",
        "bench sub/cases.yaml --solver=py-rattler --rounds=1",
    ):
        assert python("-m", "pytest_conda_solvers", *command.split()).ret == 0

    assert {row["file"] for row in json.loads(Path("r.json").read_bytes())["cases"]} == {
        "sub/cases.yaml"
    }
    fuzz = python(
        "-m", "pytest_conda_solvers", "fuzz", "--solver=py-rattler", "--cases=2", "--seed=1"
    )
    fuzz.stdout.fnmatch_lines(["*seed 1: 2 cases*"])
