"""conda-solver-tests check, schema and serve."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from cases import case, conflict, suite

UPGRADE = {"prefix": "lib-1-0", "specs_to_add": "lib 2"}
IMPOSSIBLE = {
    "invalid state": (
        case(output={"final_state": ["lib-2-0", "app-1-0"]}),
        'app-1-0 depends on "lib <2", but the state has lib-2-0',
    ),
    "incomplete state": (case(output={"final_state": "lib-1-0"}), 'the request is for "app"'),
    "includes": (case(output={"includes": "lib 2"}), "no valid state meets includes"),
    "excludes": (case(output={"excludes": "lib"}), "no valid state meets includes"),
    "state against excludes": (
        case(output={"final_state": ["lib-1-0", "app-1-0"], "excludes": "lib"}),
        "contradicts includes, excludes or names",
    ),
    "unsatisfiable": (case(given={"specs_to_add": ["app", "lib 2"]}), "request is unsatisfiable"),
    "satisfiable": (case(kind="unsatisfiable"), "a refusal is expected, but this is a solution"),
    "unlink": (
        case(kind="solve_for_diff", given=UPGRADE, output={"unlink_precs": "lib-2-0"}),
        "is not in the prefix",
    ),
    "link": (
        case(kind="solve_for_diff", given=UPGRADE, output={"link_precs": "lib-2-0"}),
        "would join",
    ),
    "set-up": (case(given={"prefix": "lib-9-0"}), "no channel holds"),
    "malformed": (case(colour="red"), 'unknown key "colour"'),
}


@pytest.mark.parametrize(("entry", "message"), IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_check_finds_an_impossible_expectation(write_suite, cli, entry, message):
    status, out, _ = cli("check", write_suite(suite(entry)))

    assert status == 1
    assert out.startswith("cases.yaml:")
    assert message in out


def test_check_accepts_what_a_backend_may_do(write_suite, cli):
    held_by_history = {"prefix": "lib-2-0", "history_specs": "lib 2"}
    write_suite("tests:\n  - script: a", "recipe.yaml")
    write_suite(
        suite(
            case("a", output={"final_state": ["lib-1-0", "app-1-0"]}),
            conflict("b"),
            case("c", kind="unsatisfiable", given=held_by_history),
            case("d", output={"final_state": "app-1-0"}, skip_oracle="on purpose"),
        )
    )

    assert cli("check", ".")[:2] == (0, "cases checked: 4 (1 with skip_oracle), problems: 0\n")


def test_check_passes_on_the_dataset(cli):
    status, out, _ = cli("check")

    assert status == 0, out


@pytest.mark.parametrize("command", ["check", "compare"])
@pytest.mark.parametrize("path", [".", "absent.yaml", "recipe.yaml"])
def test_finding_no_case_is_never_a_success(write_suite, cli, command, path):
    write_suite("tests:\n  - script: a", "recipe.yaml")

    assert cli(command, path)[0] != 0


class LikeAnEditor(yaml.CSafeLoader):
    """Editors read YAML 1.2, in which a date is text."""


LikeAnEditor.add_constructor("tag:yaml.org,2002:timestamp", LikeAnEditor.construct_scalar)


def test_the_schema_accepts_the_dataset_and_refuses_a_typo(cli):
    from pytest_conda_solvers._cases.paths import bundled_suite

    schema = json.loads(cli("schema")[1])
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)

    files = sorted(bundled_suite().glob("*.yaml"))
    assert files
    for path in files:
        validator.validate(yaml.load(path.read_bytes(), LikeAnEditor))
    assert not validator.is_valid({"tests": [case(given={"spec_to_add": "a"})]})
    assert not validator.is_valid({"tests": [case(test_function="test_slove")]})


@pytest.mark.parametrize(
    ("solver", "given", "plan"),
    [
        ("libmamba", {"specs_to_add": "lib >0", "pinned_packages": "lib 1"}, "linux-64::lib-1-0"),
        ("classic", {}, "inline/linux-64::app-1-0"),
        (
            "rattler",
            {"prefix": "lib-2-0", "specs_to_add": None, "specs_to_remove": "lib"},
            "REMOVED",
        ),
    ],
)
def test_serve_prints_a_conda_command_that_replays_the_case(
    write_suite, monkeypatch, solver, given, plan
):
    write_suite(suite(case("other"), case("it's $HOME", given=given)))
    monkeypatch.setenv("CONDA_PINNED_PACKAGES", "lib=9")
    serve = [sys.executable, "-m", "pytest_conda_solvers", "serve", "cases.yaml::it's $HOME"]

    with subprocess.Popen(
        [*serve, f"--solver={solver}"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            command = next(line for line in server.stdout if line.startswith("env "))
            replay = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
        finally:
            server.send_signal(signal.SIGTERM)

    assert plan in replay.stdout
    assert server.returncode == 0
    assert not Path(command.partition(" -p ")[2].split()[0]).exists()


def test_serve_says_how_to_name_a_case(write_suite, cli):
    write_suite(suite(case("first"), case("second")))

    assert "as in cases.yaml::FIRST" in cli("serve", "cases.yaml")[2]
    assert 'Did you mean "second"?' in cli("serve", "cases.yaml::secnod")[2]
