"""The dataset fails a backend that misreads any one of the recent standards."""

import pytest
from misreading_backends import MISREADINGS, WRAPPED, Misreading

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._judging.harness import Harness, needs_of
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._solving.outcome import Solved
from pytest_conda_solvers._world.world import World


@pytest.fixture(scope="module")
def harness():
    with Harness(RunSettings(in_process=True)) as harness:
        yield harness


@pytest.fixture(scope="module")
def aside():
    """Serves the worlds as the backends misread them."""
    with Harness(RunSettings(in_process=True)) as harness:
        yield harness


@pytest.mark.parametrize("name", MISREADINGS)
def test_the_dataset_catches(name, harness, aside):
    topic, edit = MISREADINGS[name]

    for entry in load_suite(bundled_suite() / f"{topic}.yaml"):
        spec = entry.spec
        control = Misreading(aside, spec.input, lambda given: None)
        lacks = needs_of(spec, World(spec.input, harness.folders)) - control.capabilities
        if "core" not in spec.tags or entry.known_fault(WRAPPED) or lacks:
            continue
        result = harness.run(spec, Misreading(aside, spec.input, edit))
        # A crash could be a slip in the fault's own code, so only a wrong answer counts.
        answered = isinstance(result.outcome, Solved) or result.outcome.refusal
        if answered and not result.verdict.passed:
            assert harness.run(spec, control).verdict.lines() == []
            print(f'{spec.id} "{spec.name}"', *result.verdict.lines(), sep="\n  ")
            return

    pytest.fail(f"No core case in {topic}.yaml catches {name}. Add one.")
