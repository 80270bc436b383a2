"""The manual's examples run, and its reference is complete."""

import inspect
import re
from pathlib import Path

import pytest_torch
from pytest_torch._checks.table import TESTS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/torch/reference.md").read_text(encoding="utf-8")


def test_first_steps(pytester, doc_example, run):
    doc_example("docs/torch/first-steps.md")
    flags = (pytester.path / "command.txt").read_text().split()[1:]
    models = pytester.path / "models.py"

    run(*flags).stdout.fnmatch_lines((pytester.path / "output.txt").read_text().replace("...", "*"))

    models.write_text(models.read_text().replace("softmax(0)", "softmax(-1)"))
    run(*flags).assert_outcomes(passed=3)
    run().assert_outcomes(passed=8)


def test_recipes(doc_example, run):
    doc_example("docs/torch/recipes.md")
    run("--torch-update-golden", "-k", "golden").assert_outcomes(passed=1)

    result = run("-W", "error")

    result.assert_outcomes(passed=9)


def test_the_reference_gives_each_function_with_its_parameters():
    for name in pytest_torch.__all__:
        assert re.search(rf"`{name}\b", REFERENCE), name
        if inspect.isfunction(function := getattr(pytest_torch, name)):
            written = re.search(rf"`{name}\((.*?)\)`", REFERENCE)[1]
            assert re.findall(r"\w+", written) == list(inspect.signature(function).parameters)


def test_the_reference_gives_each_sub_check_and_flag(run):
    for wiring in TESTS.values():
        for name in wiring.choices.get("skip", ()):
            assert f"| `{name}` |" in REFERENCE
    for flag in re.findall(r"^  (--torch-[\w-]+)", run("--help").stdout.str(), re.MULTILINE):
        assert f"| `{flag}" in REFERENCE


def test_the_readme_example(doc_example, run):
    doc_example("README.md")

    run("test_model.py").assert_outcomes(passed=3)
