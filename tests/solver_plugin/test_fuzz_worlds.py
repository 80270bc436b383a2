"""What the fuzzer generates."""

from collections import Counter

import msgspec
import pytest
from real_specs import shape

from pytest_conda_solvers import models
from pytest_conda_solvers._errors import SolverTestsError
from pytest_conda_solvers._fuzz import generate
from pytest_conda_solvers._fuzz.generate import Story
from pytest_conda_solvers._fuzz.generate.randomness import random_of
from pytest_conda_solvers._fuzz.generate.spellings import real_specs, renamed, spelling_input
from pytest_conda_solvers._fuzz.traits import only_with, traits_of
from pytest_conda_solvers._oracle.policy import is_broken
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._shrink.edits import EVERYTHING
from pytest_conda_solvers._shrink.faults import right_answer
from pytest_conda_solvers._shrink.rewrite import SPELLINGS
from pytest_conda_solvers._shrink.shrinker import Shrinker
from pytest_conda_solvers._solving.capabilities import FEATURES, needs
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._specs import spec_of
from pytest_conda_solvers._world.features import features_of


@pytest.fixture(scope="module")
def worlds():
    return [Story(0, index).world for index in range(800)]


def test_a_world_depends_on_seed_and_index(worlds):
    assert Story(0, 7).world.input == worlds[7].input
    assert Story(1, 7).world.input != worlds[7].input != worlds[8].input


def test_worlds_have_each_kind_of_answer_and_a_sound_prefix(worlds):
    answers = Counter(map(right_answer, worlds[:200]))

    assert min(answers[each] for each in ("solution", "refusal", "either")) > 20
    assert not any(is_broken(world) for world in worlds if not world.input.pip_installed)


def test_conda_s_own_environment_has_conda(worlds):
    in_base = [world for world in worlds if world.input.set_sys_prefix]

    assert in_base
    assert all("conda" in world.installed for world in in_base)


def test_worlds_use_all_that_a_case_can_say(worlds):
    def unused(model, holders):
        used = {key for holder in holders for key in msgspec.to_builtins(holder)}
        return set(model.__struct_fields__) - used

    inputs = [world.input for world in worlds]

    # Other kinds of case, and a second spelling. subdir follows from noarch and subdirs.
    assert unused(models.TestInput, inputs) == {
        "solution_records",
        "index_records",
        "pre_packages",
        "post_packages",
        "custom_multichannels",
    }
    assert unused(models.Package, (p for each in inputs for p in each.packages)) == {"subdir"}
    assert not unused(models.Repodata, (r for each in inputs for r in each.repodata.values()))
    assert {feature for world in worlds for feature in features_of(world)} == FEATURES.keys()


@pytest.mark.parametrize("solver", ["micromamba", "pixi"])
def test_a_backend_gets_only_worlds_that_it_can_be_asked(solver):
    able = Registry().get(solver).capabilities

    needed = set().union(*(needs(Story(0, index, able).world) for index in range(100)))

    assert {"installed", "pins", "strict-priority"} <= needed <= able


def test_a_backend_that_can_be_asked_nothing_is_an_error(monkeypatch):
    monkeypatch.setattr(generate, "needs", lambda world: {"more"})

    with pytest.raises(SolverTestsError, match="can be asked none"):
        Story(0, 0)


def test_a_later_step_starts_from_the_answer():
    changes = Counter()
    for index in range(200):
        story = Story(0, index)
        first, state = story.world, find_state(story.world)
        if state and (later := story.next_world([record.dist for record in state])):
            assert sorted(map(str, later.installed.values())) == sorted(map(str, state))
            changes["published"] += len(later.input.packages) > len(first.input.packages)
            changes["pinned"] += later.input.pinned_file != first.input.pinned_file

    assert changes["published"] > 0 < changes["pinned"]


def test_every_trait_can_be_taken_away(worlds):
    assert {traits_of(only_with(world.input, ())) for world in worlds[:300]} == {()}


def test_spellings_stand_in_each_place_and_on_each_form_of_repodata():
    inputs = [spelling_input(random_of(str(n), generate.EVERY_CAPABILITY)) for n in range(1500)]
    traits = [set(traits_of(given)) for given in inputs]

    assert set().union(*traits) >= {*SPELLINGS, "pin", "constraint", "shards", "zst", "v3"}
    assert any({"capitals", "shards"} <= each for each in traits)
    assert any(each == {"build-glob"} for each in traits)


def test_each_real_spelling_is_read_and_has_a_shape_of_its_own():
    specs = real_specs()

    assert len(set(map(shape, specs))) == len(specs) > 100
    assert {spec_of(renamed(text)).name for text in specs} == {"pkg"}


def test_a_spelling_shrinks_to_the_part_that_matters():
    text = "PKG  >=1,(2|^3.*$)  py3*"
    given = models.TestInput(
        packages=[models.Package(name="pkg", version="1")], specs_to_add=[text]
    )

    smallest = Shrinker(given, lambda each: "py3*" in str(each.specs_to_add), EVERYTHING).run()

    assert traits_of(smallest) == ("build-glob",)
