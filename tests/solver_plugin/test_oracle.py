"""The oracle's rules one by one, and its SAT encoding against brute force."""

import random

import pytest
from cases import PACKAGES
from small_worlds import all_states, random_input, random_spec, world_of

from pytest_conda_solvers._oracle.policy import undisputed_state
from pytest_conda_solvers._oracle.rules import Rules, broken_rules, violations
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._specs import Reading, spec_of
from pytest_conda_solvers._world.records import Dist

MORE = [
    *PACKAGES,
    {"name": "strict", "version": "1", "constrains": ["lib 2"]},
    {"name": "gpu", "version": "1", "depends": ["__cuda"], "constrains": ["__glibc >=2.17"]},
    {"name": "python", "version": "3.12"},
    {"name": "shim", "version": "1", "depends": ['lib[version=">=2",when="app or __win"]']},
    {"name": "fence", "version": "1", "constrains": ['lib[version="2",when="python"]']},
    {
        "name": "kit",
        "version": "1",
        "extra_depends": {
            "old": ["lib 1"],
            "all": ["kit[extras=old]"],
        },
    },
    {"name": "suite", "version": "1", "depends": ["kit[extras=[all]]"]},
    {"name": "blas", "version": "1", "flags": ["cuda", "impl:mkl"]},
]
UNPATCHED = {"name": "app", "version": "1", "depends": ["lib"]}
BROKEN = {"prefix": ["app-1-0", "lib-2-0"]}
WHOLE = {"prefix": ["app-1-0", "lib-1-0"]}
ONLY_DEPS_OF_LIB = {"specs_to_add": "lib", "deps_modifier": "only_deps"}

# The input, the final state, and the rules that it breaks.
STATES = [
    ({"specs_to_add": "app"}, "app-1 lib-1", []),
    ({"specs_to_add": "app"}, "lib-1", ["request"]),
    ({"specs_to_add": "lib 2"}, "lib-1", ["request"]),
    ({"specs_to_add": "inline::lib"}, "lib-1", []),
    ({}, "lib-1 lib-2", ["duplicate"]),
    ({}, "lib-3", ["unknown"]),
    ({}, "app-1", ["dependency"]),
    ({}, "app-1 lib-2", ["dependency"]),
    ({}, "strict-1", []),
    ({}, "strict-1 lib-1", ["constraint"]),
    ({}, "gpu-1", ["dependency"]),
    ({"override_cuda": "12"}, "gpu-1", []),
    ({"override_cuda": "12", "override_glibc": "2.12"}, "gpu-1", ["constraint"]),
    ({"add_pip": True}, "python-3.12", ["dependency"]),
    ({"pinned_packages": "lib 1"}, "lib-2", ["pin"]),
    ({"pinned_file": "lib 1"}, "lib-2", ["pin"]),
    ({"pinned_packages": "lib 1"}, "", []),
    ({"pinned_packages": "lib 1", "ignore_pinned": True}, "lib-2", []),
    ({"pinned_packages": "lib 1", "prefix": "lib-2-0"}, "lib-2", []),
    ({**WHOLE, "specs_to_remove": "app"}, "lib-1", []),
    ({**WHOLE, "specs_to_remove": "a*"}, "app-1 lib-1", ["removal"]),
    ({**WHOLE, "specs_to_remove": "lib"}, "app-1", ["dependency"]),
    ({**WHOLE, "specs_to_remove": "lib", "force_remove": True}, "app-1", []),
    ({"specs_to_add": "app", "deps_modifier": "no_deps"}, "app-1", []),
    ({"specs_to_add": "app", "deps_modifier": "no_deps"}, "", ["request"]),
    ({"specs_to_add": "app", "deps_modifier": "only_deps"}, "lib-1", []),
    ({"specs_to_add": "app", "deps_modifier": "only_deps"}, "lib-2", ["request"]),
    ({**ONLY_DEPS_OF_LIB, "prefix": "lib-1-0"}, "strict-1 lib-1", []),
    (ONLY_DEPS_OF_LIB, "strict-1 lib-1", ["constraint"]),
    (BROKEN, "app-1 lib-2", []),
    (BROKEN, "app-1 lib-2 gpu-1", ["dependency"]),
    (WHOLE, "app-1 lib-2", ["dependency"]),
    # The channel's copy of an installed record may have been patched.
    ({"prefix": [UNPATCHED, "lib-1-0"]}, "app-1 lib-1", []),
    ({"prefix": [UNPATCHED, "lib-1-0"]}, "app-1 lib-2", ["dependency"]),
    ({"prefix": [UNPATCHED, "lib-2-0"]}, "app-1 lib-2", []),
    (
        {"prefix": [{**UNPATCHED, "depends": ["lib", "blas"]}, "lib-1-0", "blas-1-0"]},
        "app-1 lib-1",
        [],
    ),
    ({"prefix": [{"name": "strict", "version": "1"}]}, "strict-1 lib-1", ["constraint"]),
    ({"prefix": [{"name": "strict", "version": "1"}, "lib-1-0"]}, "strict-1 lib-1", []),
    # Conditions
    ({"specs_to_add": 'lib[when="__win"]'}, "", []),
    ({"specs_to_add": 'lib[when="__unix"]'}, "", ["request"]),
    ({}, "shim-1 lib-1", []),
    ({}, "shim-1 app-1 lib-1", ["dependency"]),
    ({"prefix": "shim-1-0"}, "shim-1 app-1 lib-1", ["dependency"]),
    ({"prefix": ["shim-1-0", "app-1-0", "lib-1-0"]}, "shim-1 app-1 lib-1", []),
    ({}, "fence-1 lib-1", []),
    ({}, "fence-1 lib-1 python-3.12", ["constraint"]),
    ({"pinned_packages": 'lib 1[when="__win"]'}, "lib-2", []),
    # Extras and flags
    ({"specs_to_add": "kit"}, "kit-1", []),
    ({"specs_to_add": "kit[extras=other]"}, "kit-1", []),
    ({"specs_to_add": "kit[extras=old]"}, "kit-1 lib-2", ["dependency"]),
    ({"specs_to_add": "kit[extras=old]", "prefix": "kit-1-0"}, "kit-1", ["dependency"]),
    ({"specs_to_add": 'kit[extras=old,when="__win"]'}, "kit-1", []),
    ({}, "suite-1 kit-1", ["dependency"]),
    ({}, "suite-1 kit-1 lib-1", []),
    ({"prefix": ["suite-1-0", "kit-1-0"]}, "suite-1 kit-1", []),
    ({"specs_to_add": 'blas[flags=[cuda,"impl:*"]]'}, "blas-1", []),
    ({"specs_to_add": "blas[flags=[cuda,debug]]"}, "blas-1", ["request"]),
    # The text excludes 3.12 from "!=3", and the solvers do not.
    ({"specs_to_add": "python !=3"}, "python-3.12", []),
    ({"specs_to_add": "python !=3.*"}, "python-3.12", ["request"]),
]


@pytest.mark.parametrize(("given", "state", "rules"), STATES)
def test_validity(given, state, rules):
    world = world_of(packages=MORE, **given)
    dists = [Dist("inline", "linux-64", *each.split("-"), "0") for each in state.split()]

    assert [violation.rule for violation in violations(world, dists)] == rules


NEW = {"name": "new", "version": "1", "timestamp": 1_700_000_000_000, "format": "conda"}
MESSAGES = [
    ({"exclude_newer": "2022-01-01"}, "new-1", "but exclude_newer leaves it out"),
    ({"use_only_tar_bz2": True}, "new-1", "but use_only_tar_bz2 leaves it out"),
    ({"use_only_tar_bz2": True}, "new-2", "neither installed nor in a channel of this case"),
    ({"specs_to_add": "app", "deps_modifier": "only_deps"}, "", '"app", but lib is absent'),
    ({"specs_to_add": "app 9", "deps_modifier": "only_deps"}, "", '"app 9", but app is absent'),
    (
        {"prefix": [UNPATCHED, "lib-1-0"]},
        "app-1 lib-2",
        'as its channel has patched it, depends on "lib <2", but the state has lib-2-0',
    ),
]


@pytest.mark.parametrize(("given", "state", "ending"), MESSAGES)
def test_a_violation_names_its_cause(given, state, ending):
    world = world_of(packages=[*PACKAGES, NEW], **given)
    dists = [Dist("inline", "linux-64", *each.split("-"), "0") for each in state.split()]

    (violation,) = violations(world, dists)

    assert violation.message.endswith(ending)


def test_a_forced_reinstall_may_hold_on_to_a_record_that_meets_the_request():
    given = {"packages": PACKAGES, "prefix": "lib-2-0", "force_reinstall": True}

    assert undisputed_state(world_of(**given, specs_to_add=["app", "lib"])) is None
    assert undisputed_state(world_of(**given, specs_to_add=["app", "lib 1"])) is not None
    assert undisputed_state(world_of(**given, specs_to_add="app")) is not None


def test_a_disputed_spec_allows_a_refusal_as_well_as_an_answer():
    world = world_of(packages=MORE, specs_to_add="python !=3")

    assert find_state(world) is not None
    assert undisputed_state(world) is None


def test_an_installed_record_that_no_channel_offers_is_undisputed_only_if_left_alone():
    given = {"packages": PACKAGES, "prefix": [{"name": "old", "version": "1"}]}

    assert undisputed_state(world_of(**given, specs_to_add="app")) is not None
    assert undisputed_state(world_of(**given, update_modifier="update_all")) is None


def test_a_bound_that_a_patch_dropped_allows_a_refusal_unless_all_is_updated():
    prefix = [{**UNPATCHED, "depends": ["blas"], "constrains": ["strict <1"]}, "blas-1-0"]
    given = {"packages": [*MORE[3:], {**UNPATCHED, "depends": ["blas"]}], "prefix": prefix}

    assert undisputed_state(world_of(**given, specs_to_add="strict")) is None
    assert undisputed_state(world_of(**given, specs_to_add="strict", update_modifier="update_all"))


def test_the_encoding_agrees_with_brute_force():
    satisfiable = 0
    for seed in range(600):
        rng = random.Random(seed)
        world, reading = world_of(**random_input(rng)), rng.choice(list(Reading))
        rules = Rules(world, reading)
        required = [spec_of(random_spec(rng)) for _ in range(rng.randint(0, 1))]

        def is_valid(records, rules=rules, required=required):
            state = rules.state_of(records)
            return all(rules.holds(s, state) for s in required) and not broken_rules(rules, records)

        exists = any(map(is_valid, all_states(world)))
        found = find_state(world, required, reading=reading)

        assert (found is not None) == exists, seed
        assert found is None or is_valid(found), seed
        satisfiable += exists
    assert 120 < satisfiable < 480
