"""What the fuzzer generates, what it takes for a finding, and how far it shrinks."""

from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pytest
from faulty_backends import FAULTY
from msgspec.structs import replace

from pytest_conda_solvers import models
from pytest_conda_solvers._cli.fuzz import DEFAULT_CASES
from pytest_conda_solvers._errors import CaseError
from pytest_conda_solvers._fuzz import relations
from pytest_conda_solvers._fuzz.cases import expectation_of
from pytest_conda_solvers._fuzz.generate import Story
from pytest_conda_solvers._fuzz.groups import Groups, Lead
from pytest_conda_solvers._judging.pool import Runner, WorkerPool
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._judging.symptom import Symptom
from pytest_conda_solvers._judging.verdict import judge
from pytest_conda_solvers._oracle.policy import undisputed_state
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._shrink.edits import EVERYTHING
from pytest_conda_solvers._shrink.faults import observe, right_answer
from pytest_conda_solvers._shrink.shrinker import Shrinker
from pytest_conda_solvers._solving.outcome import Died, Raised, Solved
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._world.features import features_of
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import Package

ABLE = Registry().get("classic").capabilities - {"base-url"}
REFUSED = Raised(classes=("UnsatisfiableError",), message="no", refusal=True)
LIBS = [Package(name="lib", version="1"), Package(name="lib", version="2")]
APP = Package(name="app", version="1", depends="lib 2")
# Only by giving up the history can app be installed, so a backend may solve or refuse.
DISPUTED = models.TestInput(
    packages=[*LIBS, APP], prefix="lib-1-0", history_specs="lib 1", specs_to_add="app"
)


@pytest.fixture(scope="module")
def worlds():
    return [Story(0, index, ABLE).world for index in range(300)]


def scripted(answer, oracle="valid", in_a_hurry=None):
    """Return a runner whose backend is a function from a world to an outcome."""

    def run(case):
        world = World(case.input, {})
        outcome = (in_a_hurry if case.limits and in_a_hurry else answer)(world)
        return outcome, judge(case, world, outcome, oracle)

    return SimpleNamespace(run=run)


def solved(records):
    return Solved(final_state=tuple(record.dist for record in records), ordered=False)


def correct(world):
    state = find_state(world)
    return REFUSED if state is None else solved(state)


def check(relation, given, answer):
    runner = scripted(answer)
    return relation(runner, observe(runner, World(given, {})))


def test_every_backend_that_breaks_validity_is_caught_where_classic_is_right(worlds, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    missed = []
    registry = Registry(plugins=["faulty_backends"])
    registry.load()
    with WorkerPool(RunSettings(registry=registry, in_process=True)) as pool:

        def fault(solver, world):
            return observe(Runner(pool, solver), world).fault

        for name in [name for name, backend in FAULTY.items() if backend.breaks_validity]:
            later = (Story(0, index, ABLE).world for index in range(len(worlds), DEFAULT_CASES))
            tried = chain(worlds, later)
            if not any(fault(name, w) and not fault("faulty-control", w) for w in tried):
                missed.append(name)

    assert missed == []


def test_any_valid_answer_and_any_fair_refusal_is_no_finding(worlds):
    def careful(world):
        return REFUSED if right_answer(world) == "either" else correct(world)

    for answer in (correct, careful):
        for relation in (relations.on_its_own, relations.shuffled):
            assert not any(check(relation, world.input, answer) for world in worlds[:100])


def test_a_needless_refusal_is_a_finding():
    given = replace(DISPUTED, history_specs="lib")

    assert check(relations.on_its_own, given, lambda _: REFUSED).fault.symptom == Symptom("refused")
    assert check(relations.on_its_own, DISPUTED, lambda _: REFUSED) is None


@pytest.mark.parametrize(("priority", "state"), [("flexible", ["lib"]), ("strict", None)])
def test_a_removal_must_succeed_unless_strict_priority_hides_the_prefix(priority, state):
    given = models.TestInput(
        packages=[
            Package(name="lib", version="2", depends="missing", channel="first"),
            Package(name="lib", version="1"),
            Package(name="app", version="1", depends="lib"),
            Package(name="plugin", version="1", depends="app"),
        ],
        channels=["first", "inline"],
        channel_priority=priority,
        prefix=["lib-1-0", "app-1-0", "plugin-1-0"],
        specs_to_remove="app",
    )

    found = undisputed_state(World(given, {}))

    assert (found and [record.name for record in found]) == state


@pytest.mark.parametrize(
    ("relation", "symptom"),
    [(relations.shuffled, "order"), (relations.with_unrelated_package, "unrelated")],
)
def test_satisfiability_that_depends_on_nothing_of_weight_is_a_finding(relation, symptom):
    def fickle(world):
        return correct(world) if world.input == DISPUTED else REFUSED

    finding = check(relation, DISPUTED, fickle)

    assert finding.fault.symptom.slug == symptom
    case = expectation_of(finding, name="-", id="-")
    assert not scripted(fickle).run(case)[1].passed
    assert scripted(correct).run(case)[1].passed


def test_an_answer_that_an_unreachable_record_changes_is_a_finding():
    def steady(world):
        return solved(world.available("lib")[:1])

    def fickle(world):
        return solved(world.available("lib")[1:]) if world.knows("unrelated") else steady(world)

    given = models.TestInput(packages=LIBS, specs_to_add="lib")
    finding = check(relations.with_unrelated_package, given, fickle)

    assert check(relations.with_unrelated_package, given, steady) is None
    assert finding.fault.summary.endswith("-inline/linux-64::lib-1-0, +inline/linux-64::lib-2-0")
    case = expectation_of(finding, name="-", id="-")
    assert not scripted(fickle).run(case)[1].passed
    assert scripted(steady).run(case)[1].passed


@pytest.mark.parametrize(("oracle", "symptom"), [("best", "not-best-newest"), ("valid", None)])
def test_an_old_version_is_a_finding_under_best(oracle, symptom):
    runner = scripted(lambda world: solved(world.available("lib")[:1]), oracle)

    fault = observe(runner, World(models.TestInput(packages=LIBS, specs_to_add="lib"), {})).fault

    assert (fault and fault.symptom.slug) == symptom


@pytest.mark.parametrize(("first", "second", "found"), [(1, 0, True), (0, 1, False), (0, 0, False)])
def test_a_repeated_request_may_only_improve(first, second, found):
    def answer(world):
        return Solved(
            final_state=(world.available("lib")[second if world.installed else first].dist,)
        )

    finding = check(relations.repeated, models.TestInput(packages=LIBS, specs_to_add="lib"), answer)

    assert bool(finding) == found


def test_nothing_can_be_dropped_from_a_shrunk_world(worlds):
    def is_unsatisfiable(given):
        world = World(given, {})
        return all(world.candidates(spec.name) for spec in world.add) and not find_state(world)

    def accepts(given):
        try:
            return bool(given.specs_to_add) and is_unsatisfiable(given)
        except CaseError:  # an edit may take away a channel that a spec names
            return False

    starts = [world.input for world in worlds if not world.installed and accepts(world.input)]
    assert len(starts) > 10
    for start in starts[:10]:
        best = Shrinker(start, accepts, EVERYTHING).run()

        assert accepts(best)
        for edit in EVERYTHING:
            smaller = [edit.apply(best, {item}) for item in edit.items(best)]
            assert not any(accepts(given) for given in smaller if given != best)


def file_all(worlds, answer, in_a_hurry=None):
    runner, groups = scripted(answer, in_a_hurry=in_a_hurry), Groups(save=lambda group: None)
    for index, world in enumerate(worlds):
        if finding := relations.on_its_own(runner, observe(runner, world)):
            groups.file(Lead(index, finding, relations.on_its_own, world.input), runner)
    return groups


def test_findings_are_grouped_by_what_they_need(worlds):
    def answer(world):
        fails = (world.add and world.pins) or world.remove
        return Raised(classes=("KeyError",), message="", refusal=False) if fails else correct(world)

    groups = file_all(worlds, answer).by_cause

    assert set(groups) == {"crash-KeyError-with-pin", "crash-KeyError-with-installed-remove"}
    assert sum(g.count for g in groups.values()) == sum(answer(w) != correct(w) for w in worlds)


def test_a_finding_keeps_only_the_part_of_a_spec_that_it_needs():
    depends = ['lib >=1[when="app", extras=[gui]]']
    given = replace(DISPUTED, packages=[*LIBS, replace(APP, depends=depends, timestamp=5)])

    def answer(world):
        crash = Raised(classes=("KeyError",), message="", refusal=False)
        return crash if "when-dependency" in features_of(world) else correct(world)

    ((cause, group),) = file_all([World(given, {})], answer).by_cause.items()

    assert cause == "crash-KeyError-with-when-spec"
    app = group.example.finding.given.packages[-1]
    assert app == Package(name="app", version="1", depends=['lib[when="app"]'])


def test_a_limit_that_is_met_only_once_is_no_finding(worlds):
    slow = [Died(cause="time", message="gave no answer")]

    groups = file_all(worlds[:2], lambda world: slow.pop() if slow else correct(world))

    assert (groups.by_cause, groups.hiccups) == ({}, 1)


def hangs_with(name, waits):
    def answer(world):
        if not world.candidates(name):
            return correct(world)
        waits.append(world)
        return Died(cause="time", message="gave no answer")

    return answer


def test_a_runaway_is_shrunk_without_waiting_for_the_limit_each_time():
    long, short = [], []

    groups = file_all([World(DISPUTED, {})], hangs_with("app", long), hangs_with("app", short))

    assert [p.name for p in groups.by_cause["runaway"].example.finding.given.packages] == ["app"]
    assert len(long) == 2  # the finding itself, and the shrunk case
    assert len(short) > 1


def test_a_solve_that_is_only_slow_does_not_replace_a_runaway():
    groups = file_all([World(DISPUTED, {})], hangs_with("lib", []), hangs_with("app", []))

    (group,) = groups.by_cause.values()
    assert "lib" in {package.name for package in group.example.finding.given.packages}
    assert group.example.shrunk


def test_a_record_that_is_too_new_may_hide_a_lower_channel_under_strict_priority():
    given = models.TestInput(
        packages=[
            Package(name="lib", version="2", timestamp=1_750_000_000_000),
            Package(name="lib", version="1", timestamp=1_600_000_000_000, channel="extra"),
        ],
        channels=["inline", "extra"],
        exclude_newer="2022-01-01",
        specs_to_add="lib",
    )

    assert right_answer(World(given, {})) == "solution"
    assert right_answer(World(replace(given, channel_priority="strict"), {})) == "either"


def test_pixi_keeps_an_installed_record_from_a_channel_with_a_base_url():
    given = models.TestInput(
        packages=[*LIBS, Package(name="tool", version="1")],
        repodata={"inline": models.Repodata(base_url="../../pool/")},
        prefix="lib-1-0",
        specs_to_add="tool",
    )

    with WorkerPool(RunSettings()) as pool:
        assert observe(Runner(pool, "pixi"), World(given, {})).fault is None
