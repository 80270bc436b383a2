"""The oracle's rules one by one, and its SAT encoding against brute force."""

import itertools
import random

import pytest
from cases import PACKAGES

from pytest_conda_solvers._cases.decode import decode_input
from pytest_conda_solvers._oracle.rules import Rules, broken_rules, violations
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._world.records import Dist, spec_of
from pytest_conda_solvers._world.world import World

MORE = [
    *PACKAGES,
    {"name": "strict", "version": "1", "constrains": ["lib 2"]},
    {"name": "gpu", "version": "1", "depends": ["__cuda"], "constrains": ["__glibc >=2.17"]},
    {"name": "python", "version": "3.12"},
]
BROKEN = {"prefix": ["app-1-0", "lib-2-0"]}
WHOLE = {"prefix": ["app-1-0", "lib-1-0"]}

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
    (BROKEN, "app-1 lib-2", []),
    (BROKEN, "app-1 lib-2 gpu-1", ["dependency"]),
    (WHOLE, "app-1 lib-2", ["dependency"]),
    # The channel's copy of an installed record may have been patched.
    ({"prefix": [{"name": "strict", "version": "1"}]}, "strict-1 lib-1", []),
]


@pytest.mark.parametrize(("given", "state", "rules"), STATES)
def test_validity(given, state, rules):
    world = World(decode_input({"packages": MORE, **given}), {})
    dists = [Dist("inline", "linux-64", *each.split("-"), "0") for each in state.split()]

    assert [violation.rule for violation in violations(world, dists)] == rules


def random_input(rng):
    names = "abcd"

    def spec(pool=names):
        return rng.choice(pool) + rng.choice(["", " 1", " 2", " <3", " >=2", " !=2"])

    def specs(most, pool=names):
        return [spec(pool) for _ in range(rng.randint(0, most))]

    packages = [
        {
            "name": name,
            "version": version,
            "depends": specs(2, [*names, "__cuda"]),
            "constrains": specs(1, [*names, "__cuda"]),
        }
        for name in names
        for version in rng.sample("123", rng.randint(1, 3))
    ]
    installed = {p["name"]: p for p in rng.sample(packages, rng.randint(0, 3))}
    return {
        "packages": packages,
        "prefix": [f"{p['name']}-{p['version']}-0" for p in installed.values()],
        "specs_to_add": [spec(), *specs(1)],
        "specs_to_remove": [spec()] if rng.random() < 0.2 else [],
        "pinned_packages": specs(1),
        "override_cuda": rng.choice(["", "1", "2"]),
        "deps_modifier": rng.choice([None, None, None, "no_deps", "only_deps"]),
    }, specs(1)


def test_the_encoding_agrees_with_brute_force():
    satisfiable = 0
    for seed in range(600):
        given, required = random_input(random.Random(seed))
        world = World(decode_input(given), {})
        rules, required = Rules(world), [spec_of(text) for text in required]

        def is_valid(records, rules=rules, required=required):
            state = {record.name: record for record in records}
            return all(rules.holds(s, state) for s in required) and not broken_rules(rules, records)

        choices = itertools.product(*([None, *world.candidates(name)] for name in "abcd"))
        exists = any(is_valid([record for record in choice if record]) for choice in choices)
        found = find_state(world, required)

        assert (found is not None) == exists, (seed, given)
        assert found is None or is_valid(found), (seed, given)
        satisfiable += exists
    assert 120 < satisfiable < 480
