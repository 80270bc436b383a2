"""The rules for best answers one by one, and each against brute force."""

import itertools
import random
from collections import Counter

import pytest
from small_worlds import NAMES, all_states, random_spec, world_of

from pytest_conda_solvers._oracle.best import shortfalls
from pytest_conda_solvers._oracle.rules import Rules, broken_rules, violations
from pytest_conda_solvers._specs import spec_of


def package(text, **fields):
    name, version, *build = text.split("-")
    return {"name": name, "version": version, "build": "".join(build) or "0", **fields}


LIBS = [package("lib-1"), package("lib-2"), package("app-1", depends="lib")]
PAIRS = [*LIBS[:2], package("app-1", depends="lib 1"), package("app-2", depends="lib 2")]
HIGH_AND_LOW = {
    "packages": [package("lib-1", channel="high"), package("lib-2", channel="low")],
    "channels": ["high", "low"],
    "specs_to_add": "lib",
}
STRICT = {**HIGH_AND_LOW, "channel_priority": "strict"}
APP = {"packages": LIBS, "specs_to_add": "app"}
WITHDRAWN = package("lib-2", removed=True, still_listed=True)
TOOL = package("tool-1")
WITH_APP = [package("app-1", depends="lib"), package("lib-1", depends='tool[when="app"]')]
HAS_LIB = {"packages": LIBS, "prefix": "lib-1-0"}


def of_lib(*packages, **given):
    return {"packages": list(packages), "specs_to_add": "lib", **given}


# The input, a valid final state, and the rules that it falls short of.
ANSWERS = [
    (APP, "app-1 lib-2", []),
    (APP, "app-1 lib-1", ["swap"]),
    # The channel has since given the installed app a bound, or a dependency.
    (
        {
            "packages": PAIRS[:3],
            "prefix": [package("app-1", depends="lib"), "lib-1-0"],
            "update_modifier": "update_all",
        },
        "app-1 lib-1",
        [],
    ),
    ({**APP, "prefix": [package("app-1")]}, "app-1 lib-2", []),
    ({**APP, "pinned_packages": "lib 1"}, "app-1 lib-1", []),
    ({**APP, "pinned_packages": "lib 1", "ignore_pinned": True}, "app-1 lib-1", ["swap"]),
    ({**APP, "history_specs": "lib <2"}, "app-1 lib-1", []),
    ({**HAS_LIB, "specs_to_add": "app"}, "app-1 lib-1", []),
    ({**HAS_LIB, "specs_to_add": "lib"}, "lib-1", []),
    ({**HAS_LIB, "specs_to_add": "lib", "command": "update"}, "lib-1", ["swap"]),
    ({**HAS_LIB, "update_modifier": "update_all"}, "lib-1", ["swap"]),
    ({**HAS_LIB, "update_modifier": "update_all", "pinned_file": "lib"}, "lib-1", []),
    (of_lib(package("lib-1"), package("lib-1-b", build_number=1)), "lib-1", ["swap"]),
    (of_lib(package("lib-1"), package("lib-1-b", build_number=1, noarch=True)), "lib-1", []),
    (of_lib(package("lib-1", track_features="x"), package("lib-1-b")), "lib-1", ["swap"]),
    (of_lib(package("lib-1"), package("lib-2", track_features="x")), "lib-1", []),
    (of_lib(package("lib-1"), package("lib-2", track_features="x")), "lib-2", []),
    (of_lib(package("lib-1"), package("lib-2.1"), specs_to_add="lib !=2"), "lib-1", []),
    (of_lib(package("lib-1"), package("lib-2", v3=True)), "lib-1", []),
    (of_lib(package("lib-1"), WITHDRAWN), "lib-1", []),
    (of_lib(package("lib-1"), WITHDRAWN, prefix="lib-2-0"), "lib-1", []),
    ({"packages": PAIRS, "specs_to_add": "app"}, "app-1 lib-1", ["newest"]),
    ({"packages": PAIRS, "specs_to_add": ["app", "lib"]}, "app-1 lib-1", []),
    ({"packages": PAIRS, "specs_to_add": "app", "prefix": "lib-1-0"}, "app-1 lib-1", []),
    ({"packages": PAIRS, "specs_to_add": "app", "pinned_file": "lib 1"}, "app-1 lib-1", []),
    ({**APP, "specs_to_add": "lib"}, "app-1 lib-2", ["needless"]),
    ({**APP, "specs_to_add": "lib", "history_specs": "app"}, "app-1 lib-2", []),
    ({**APP, "specs_to_add": "lib", "prefix": ["app-1-0", "lib-2-0"]}, "app-1 lib-2", []),
    ({**APP, "specs_to_add": ["lib", 'app[when="__win"]']}, "app-1 lib-2", ["needless"]),
    ({**APP, "deps_modifier": "only_deps"}, "lib-2", []),
    (
        {**APP, "packages": [*LIBS, TOOL], "deps_modifier": "only_deps"},
        "lib-2 tool-1",
        ["needless"],
    ),
    ({**APP, "packages": [*WITH_APP, TOOL], "deps_modifier": "only_deps"}, "lib-1 tool-1", []),
    (HIGH_AND_LOW, "lib-1", []),
    (HIGH_AND_LOW, "lib-2", []),
    ({**HIGH_AND_LOW, "channel_priority": "disabled"}, "lib-1", ["swap", "newest"]),
    (STRICT, "lib-1", []),
    (STRICT, "lib-2", ["priority"]),
    ({**STRICT, "specs_to_add": "low::lib"}, "lib-2", []),
    ({**STRICT, "prefix": "lib-2-0"}, "lib-2", []),
]


def dists(world, text):
    return [
        next(r.dist for r in world.candidates(name) if r.version == version and r.build == "0")
        for name, version in (each.split("-") for each in text.split())
    ]


@pytest.mark.parametrize(("given", "state", "rules"), ANSWERS)
def test_shortfalls(given, state, rules):
    world = world_of(**given)

    assert violations(world, dists(world, state)) == []
    assert [found.rule for found in shortfalls(world, dists(world, state))] == rules


@pytest.mark.parametrize(("channels", "rules"), [(["high", "low"], ["swap"]), (["both"], [])])
def test_the_members_of_a_multichannel_have_no_order(channels, rules):
    twins = [package("lib-1", channel=name) for name in ("high", "low")]
    both = {"both": ["high", "low"]} if "both" in channels else {}
    world = world_of(**of_lib(*twins, channels=channels, multichannels=both))

    assert [found.rule for found in shortfalls(world, [world.available("lib")[1].dist])] == rules


@pytest.mark.parametrize(
    ("index", "rules"), [("repodata.json", ["priority"]), ("current_repodata.json", [])]
)
def test_a_channel_hides_no_other_with_a_record_that_its_index_lacks(index, rules):
    twins = package("lib-1", channel="high", current=False), package("lib-1", channel="low")
    settings = {"channels": ["high", "low"], "channel_priority": "strict", "repodata_fn": index}
    world = world_of(**of_lib(*twins, **settings))

    assert [found.rule for found in shortfalls(world, [world.available("lib")[1].dist])] == rules


def test_a_shortfall_shows_the_better_state():
    world = world_of(packages=PAIRS, specs_to_add="app")

    [found] = shortfalls(world, dists(world, "app-1 lib-1"))

    assert found.message == (
        'the request for "app" got inline/linux-64::app-1-0, but a valid state has app 2. '
        "Better: inline/linux-64::app-2-0, inline/linux-64::lib-2-0."
    )


def test_a_large_state_is_shown_as_its_difference():
    many = [f"p{number}" for number in range(20)]
    world = world_of(
        packages=[*LIBS, *(package(f"{name}-1") for name in many)], specs_to_add=["lib", *many]
    )

    [found] = shortfalls(world, dists(world, " ".join(f"{name}-1" for name in ["lib", *many])))

    assert found.message.endswith("Better: the same state with inline/linux-64::lib-2-0.")


def plain_world(rng):
    packages = [
        package(
            f"{name}-{version}",
            depends=[random_spec(rng) for _ in range(rng.randint(0, 2))],
            constrains=[random_spec(rng) for _ in range(rng.random() < 0.2)],
            channel=rng.choice(["high", "high", "low"]),
        )
        for name in NAMES
        for version in rng.sample("123", rng.randint(1, 3))
    ]
    return world_of(
        packages=packages,
        channels=sorted({each["channel"] for each in packages}),
        channel_priority=rng.choice(["disabled", "disabled", "strict"]),
        specs_to_add=[random_spec(rng) for _ in range(rng.choice([1, 1, 2]))],
    )


def reached(names, state):
    found = set(names)
    for _ in state:
        found |= {spec_of(text).name for r in state if r.name in found for text in r.depends}
    return found


def by_brute_force(world, state, valid):
    """Restate the rules over the list of all valid states."""

    def is_low(record):
        high = any(each.channel == "high" for each in world.available(record.name))
        return world.input.channel_priority == "strict" and high and record.channel == "low"

    requested = [spec.name for spec in world.add]
    rules = {"priority"} if any(map(is_low, state)) else set()
    if any(record.name not in reached(requested, state) for record in state):
        rules.add("needless")
    if rules:
        return rules
    versions = {record.name: record.version for record in state}
    for other in (each for each in valid if not any(map(is_low, each))):
        newer = [r.name for r in other if r.version > versions.get(r.name, "9")]
        if newer and len(other) == len(state) and len(set(other) - set(state)) == 1:
            rules.add("swap")
        if len(requested) == 1 and requested[0] in newer:
            rules.add("newest")
    return rules


def test_the_rules_agree_with_brute_force():
    counts = Counter()
    for seed in range(250):
        world = plain_world(random.Random(seed))
        valid = [state for state in all_states(world) if not broken_rules(Rules(world), state)]
        for state in valid:
            found = {each.rule for each in shortfalls(world, [record.dist for record in state])}

            assert found == by_brute_force(world, state, valid), (seed, list(map(str, state)))
            counts.update(found or ["none"])
    assert len(counts) == 5
    assert min(counts.values()) > 30


def test_the_rule_of_order_agrees_with_brute_force():
    counts = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        packages = [package(f"{n}-1", depends=rng.sample(NAMES, rng.randint(0, 2))) for n in NAMES]
        world = world_of(packages=packages, specs_to_add=list(NAMES))
        state = [world.candidates(name)[0] for name in NAMES]
        edges = [(r.name, d) for r in state for d in r.depends if r.name not in reached([d], state)]

        def is_right(names, edges=edges):
            return all(names.index(below) < names.index(above) for above, below in edges)

        for order in itertools.permutations(record.dist for record in state):
            found = shortfalls(world, order, order)

            assert (not found) == is_right([dist.name for dist in order]), (seed, order)
            assert all(is_right(each.message.split(": ")[-1][:-1].split(", ")) for each in found)
            counts[bool(found)] += 1
    assert min(counts[True], counts[False]) > 200


@pytest.mark.parametrize("prefix", [[], ["base-2-0"]])
@pytest.mark.parametrize(("closes", "rules"), [(["app"], []), ([], ["order"])])
def test_a_cycle_may_run_through_a_record_that_no_deps_drops(closes, rules, prefix):
    chain = [package("app-1", depends="lib"), package("lib-1", depends="base 1")]
    packages = [*chain, package("base-1", depends=closes), package("base-2")]
    request = {"specs_to_add": ["app", "lib"], "deps_modifier": "no_deps"}
    world = world_of(packages=packages, prefix=prefix, **request)
    order = dists(world, "app-1 lib-1")
    state = [*order, *(record.dist for record in world.installed.values())]

    assert [found.rule for found in shortfalls(world, state, order)] == rules


def test_the_pip_that_is_added_to_python_may_come_after_it():
    packages = [package("python-3.12"), package("pip-1")]
    world = world_of(packages=packages, specs_to_add="python", add_pip=True)
    order = dists(world, "python-3.12 pip-1")

    assert shortfalls(world, order, order) == []
