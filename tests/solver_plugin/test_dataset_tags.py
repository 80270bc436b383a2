"""Each case of the dataset has its tags, and a core case asks for no more than the rules do."""

import re
from pathlib import Path

import pytest
from known_faults import dataset
from latitude import allowed_states, excess
from msgspec.structs import replace

from pytest_conda_solvers._cases.decode import decode_spec
from pytest_conda_solvers._cases.steps import steps_of
from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._oracle.best import RULES
from pytest_conda_solvers._world.steps import continued
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import listed

VALIDITY = ("request", "removal", "pin", "dependency", "constraint")
PAGE = Path(__file__).parents[2] / "docs" / "solvers" / "dataset.md"


@pytest.fixture(scope="module")
def specs():
    return [entry.spec for entry in dataset()]


@pytest.fixture(scope="module")
def core(specs):
    return [spec for spec in specs if "core" in spec.tags]


@pytest.fixture(scope="module")
def folders():
    with Harness(RunSettings(in_process=True)) as harness:
        yield harness.folders


def excess_in_any_step(spec, folders):
    # The rules let an older client overlook v3 records. A case on CEP 48 asks for them to be read.
    packages = [replace(package, v3=False) for package in spec.input.packages]
    step, *later = steps_of(replace(spec, input=replace(spec.input, packages=packages)))
    world = World(step.input, folders)
    for following in later:
        if found := excess(step, world):
            return found
        state = next(allowed_states(world), None)
        step = continued(following, world, state and [record.dist for record in state])
        world = World(step.input, folders)
    return excess(step, world)


def test_each_case_is_core_or_policy_and_has_one_topic(specs):
    topics = re.findall(r"^\| `([a-z-]+)` \| [A-Z]+ \|", PAGE.read_text("utf-8"), re.MULTILINE)
    forms = {
        (kind, topic, *more)
        for kind in ("core", "conda-policy")
        for topic in topics
        for more in ((), ("disputed",))
    }

    assert [spec.id for spec in specs if tuple(listed(spec.tags)) not in forms] == []


def test_each_core_case_names_a_clause_or_a_rule_of_the_oracle(core):
    assert [spec.id for spec in core if not spec.cites and not spec.rule] == []
    assert {spec.rule for spec in core} <= {None, *VALIDITY, *RULES}


def test_no_core_case_rejects_an_answer_that_the_rules_allow(core, folders):
    found = {spec.id: excess_in_any_step(spec, folders) for spec in core}

    assert {key: text for key, text in found.items() if text} == {}


LIB = [{"name": "lib", "version": "1", "build": b, "timestamp": t} for b, t in (("a", 1), ("b", 2))]
TOOL = {"name": "tool", "version": "1"}
APP = {"name": "app", "version": "1", "depends": ["tool >=2"]}


@pytest.mark.parametrize(
    ("given", "expected", "message"),
    [
        ({"specs_to_add": "lib"}, {"output": {"final_state": "lib-1-b"}}, "may answer"),
        (
            {"specs_to_add": ["lib 1 a", "tool"]},
            {"output": {"final_state": ["lib-1-a", "tool-1-0"]}},
            "may link tool before lib",
        ),
        ({"specs_to_add": "tool", "deps_modifier": "no_deps"}, {"output": {}}, "may refuse"),
        ({"specs_to_add": "tool"}, {"error": {}}, "may answer"),
        ({"specs_to_add": "app"}, {"error": {"message_includes": "tool"}}, "has to name"),
        ({"specs_to_add": "app"}, {"error": {"exception": "ValueError"}}, "how to refuse"),
        (
            {"specs_to_add": "tool"},
            {
                "output": {},
                "steps": [{"input": {"specs_to_add": "lib"}, "output": {"includes": "lib 1 b"}}],
            },
            "may answer",
        ),
    ],
    ids=["timestamp", "order", "refusal", "solution", "message", "class", "later step"],
)
def test_a_matter_of_taste_is_found_out(given, expected, message, folders):
    kind = "solve" if "output" in expected else "unsatisfiable"
    given = {"packages": [*LIB, TOOL, APP], **given}
    spec = decode_spec({"name": "n", "id": "N1", "kind": kind, "input": given, **expected})

    assert message in excess_in_any_step(spec, folders)
