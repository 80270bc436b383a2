"""The script that repeats a solve with the plain program."""

import subprocess
from pathlib import Path

import pytest
from cases import case, suite

from pytest_conda_solvers._solving.names import WELL_KNOWN

# The licence would end a here-document, and run a command, if it were not kept as text.
PACKAGES = [
    {"name": "app", "version": "1", "depends": ["lib <2"], "license": "\nEND\n$(touch /x) '`"},
    {"name": "lib", "version": "1.5"},
    {"name": "lib", "version": "2"},
]


@pytest.mark.parametrize(
    ("solver", "served_as"), [*((name, "json") for name in WELL_KNOWN), ("py-rattler", "shards")]
)
def test_a_script_solves_the_case_on_its_own(write_suite, cli, solver, served_as):
    repodata = {"inline": {"served_as": served_as}}
    given = {
        "packages": PACKAGES,
        "prefix": "lib-2-0",
        "history_specs": "lib",
        "repodata": repodata,
    }
    write_suite(suite(case(given=given | {"specs_to_add": ["app", "lib"]})))

    status, script, _ = cli("serve", "cases.yaml", f"--solver={solver}", "--script")
    done = subprocess.run(["sh"], input=script, capture_output=True, text=True, timeout=200)

    assert (status, done.returncode, done.stderr.count("Traceback")) == (0, 0, 0), done.stderr
    assert "1.5" in done.stdout + done.stderr
    assert str(Path.cwd()) not in script
    assert ".pixi/envs" not in script


def test_a_script_has_the_python_that_mamba_asks_about_pip(write_suite, cli):
    given = {"packages": [*PACKAGES, {"name": "pip", "version": "1"}], "prefix": "pip-1-0"}
    write_suite(suite(case(given=given | {"specs_to_add": "app"})))

    _, script, _ = cli("serve", "cases.yaml", "--solver=micromamba", "--script")
    done = subprocess.run(["sh"], input=script, capture_output=True, text=True, timeout=200)

    assert (done.returncode, "1.5" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize("solver", ["libmamba", "rattler"])
def test_a_script_takes_a_request_that_names_its_channel(write_suite, cli, solver):
    packages = [{"name": "lib", "version": v, "channel": c} for v, c in (("2", "a"), ("1.5", "b"))]
    given = {"packages": packages, "channels": ["a", "b"], "specs_to_add": "b::lib"}
    write_suite(suite(case(given=given)))

    _, script, _ = cli("serve", "cases.yaml", f"--solver={solver}", "--script")
    done = subprocess.run(["sh"], input=script, capture_output=True, text=True, timeout=200)

    assert (done.returncode, "lib-1.5-0" in done.stdout) == (0, True), done.stderr
