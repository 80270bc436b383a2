"""The dataset is sharp: it fails every faulty backend, and passes their wrapper without a fault."""

import inspect
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import Mock

import faulty_backends as faulty
import pytest
from conda.exceptions import UnsatisfiableError

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._errors import InexpressibleError
from pytest_conda_solvers._integration.inside import open_solver
from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._solving.outcome import Died, Raised
from pytest_conda_solvers._solving.registry import as_backend
from pytest_conda_solvers.base_tests import solve

TOPICS = sorted({backend.topic for backend in faulty.FAULTY.values()})


@pytest.fixture(scope="module")
def harness():
    with Harness(RunSettings(in_process=True)) as harness:
        yield harness


def results(harness, topic, backend):
    """Yield the cases of a file that the wrapped backend passes, each with its result."""
    for entry in load_suite(bundled_suite() / f"{topic}.yaml"):
        if not entry.known_fault(faulty.WRAPPED):
            try:
                with redirect_stdout(StringIO()):
                    result = harness.run(entry.spec, as_backend(faulty.WRAPPED, backend))
            except InexpressibleError:
                continue
            yield entry.spec, result


def crashed(outcome):
    return isinstance(outcome, Died) or (isinstance(outcome, Raised) and not outcome.refusal)


@pytest.mark.parametrize("topic", TOPICS)
def test_the_control_passes(topic, harness):
    verdicts = {spec.id: result.verdict for spec, result in results(harness, topic, faulty.Control)}

    assert {key: verdict.lines() for key, verdict in verdicts.items() if not verdict.passed} == {}


@pytest.mark.parametrize("name", faulty.FAULTY)
def test_the_dataset_catches(name, harness):
    backend = faulty.FAULTY[name]

    for spec, result in results(harness, backend.topic, backend):
        verdict = result.verdict
        # A crash could be a slip in the fault's own code, so only a wrong answer counts.
        caught = verdict.differences and not crashed(result.outcome)
        if caught and (verdict.violations or not backend.breaks_validity):
            print(f'{spec.id} "{spec.name}"', *verdict.lines(), sep="\n  ")
            return

    pytest.fail(f"No case in {backend.topic}.yaml catches {name}. Add one.")


def test_a_faulty_backend_fails_a_real_run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(faulty.__file__).parent))
    options = ["-p", "faulty_backends", "--conda-solver=faulty-links-alphabetically"]
    suite = bundled_suite() / "link-order.yaml"

    result = pytester.runpytest_subprocess(*options, "--no-bundled-solver-tests", suite)

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*(ORD01) fails on faulty-links-alphabetically*"])


class LeavesVirtualPackagesOut(faulty.Control):
    def _add_specs(self, ssc):
        del ssc.specs_map["__cuda"]
        return super()._add_specs(ssc)


class SkipsConflictAnalysis(faulty.Control):
    def answer(self, records):
        self.ssc.r.solve = Mock(side_effect=UnsatisfiableError({}))
        return records


class AnnouncesEveryRequest(faulty.Control):
    def get_constrained_packages(self, *states):
        return self.specs_to_add


class AnnouncesNoRequest(faulty.Control):
    def get_constrained_packages(self, *states):
        return set()


WHITE_BOX_FAULTS = {
    "test_a_virtual_package_enters_the_spec_map": LeavesVirtualPackagesOut,
    "test_a_broken_package_is_set_aside_and_put_back": faulty.DropsBrokenPackages,
    "test_putting_records_back_doubles_no_name": faulty.KeepsTheReplacedVersion,
    "test_the_members_of_a_multichannel_rank_in_order": faulty.ReversesChannelPriority,
    "test_an_empty_reduced_index_leads_to_conflict_analysis": SkipsConflictAnalysis,
    "test_a_held_update_is_announced_unless_pruning": faulty.ReportsNoConstrictions,
    "test_a_package_left_below_the_newest_is_held_back": AnnouncesNoRequest,
    "test_a_package_that_moved_is_not_held_back": AnnouncesEveryRequest,
    "test_a_package_at_the_newest_is_not_held_back": AnnouncesEveryRequest,
}


@pytest.mark.parametrize("name", [n for n in vars(solve.TestSolveRegressions) if n[:5] == "test_"])
def test_a_fault_fails_the_white_box(name, harness, capsys):
    method = getattr(solve.TestSolveRegressions(), name)
    others = {"capsys": capsys} if "capsys" in inspect.signature(method).parameters else {}

    def run_on(backend):
        method(lambda **given: open_solver(harness, "classic", backend, **given), **others)

    run_on(faulty.Control)
    with pytest.raises(AssertionError):
        run_on(WHITE_BOX_FAULTS[name])
