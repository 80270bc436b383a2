"""The examples in the solver plugin's manual work, and its reference is complete."""

import re
from pathlib import Path

import msgspec
import pytest

from pytest_conda_solvers import models
from pytest_conda_solvers._judging.symptom import KINDS
from pytest_conda_solvers._solving.capabilities import CAPABILITIES

DOCS = Path(__file__).parents[2] / "docs" / "solvers"


def test_first_steps_pass_and_then_fail_as_shown(doc_example, run, cli):
    cases, failure = doc_example("docs/solvers/first-steps.md")
    run().assert_outcomes(passed=1, deselected=3)

    cases.write_text(cases.read_text().replace("==2", "==3"))

    run().stdout.fnmatch_lines(re.sub(r"\d+\.\d+\.\d+", "*", failure.read_text()).splitlines())
    assert "no valid state meets includes" in cli("check", cases)[1]


@pytest.mark.parametrize(("solver", "known"), [("classic", 1), ("libmamba", 0), ("rattler", 0)])
def test_the_recipes_pass(doc_example, run, solver, known):
    doc_example("docs/solvers/recipes.md")

    run(f"--conda-solver={solver}").assert_outcomes(passed=9 - known, xfailed=known)


def test_the_examples_of_the_standards_pass(doc_example, run, cli):
    (cases,) = doc_example("docs/solvers/cases.md")

    run("--conda-solver=py-rattler").assert_outcomes(passed=7)
    assert cli("check", "--strict", cases)[0] == 0


def test_the_reference_names_every_field():
    text = (DOCS / "reference.md").read_text(encoding="utf-8")
    structs = [s for s in vars(models).values() if isinstance(s, type(msgspec.Struct))]
    fields = {name for struct in structs for name in struct.__struct_fields__}

    assert {name for name in fields if not re.search(rf"`{name}[`:]", text)} == set()


def test_the_readme_example(doc_example, run):
    doc_example("README.md")

    run("cases.yaml").assert_outcomes(passed=1)


def test_the_page_on_backends_names_every_capability_and_outcome():
    text = (DOCS / "backends.md").read_text(encoding="utf-8")

    assert [name for name in (*CAPABILITIES, *KINDS) if f"`{name}" not in text] == []
