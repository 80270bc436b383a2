"""Each explanation is true and minimal, as brute force over all states finds without any SAT."""

import random
import re
from collections import Counter

import pytest
from small_worlds import NAMES, all_states, random_input, random_spec, world_of

from pytest_conda_solvers._oracle.facts import Ban, Demand, Relation
from pytest_conda_solvers._oracle.ranges import version_range
from pytest_conda_solvers._oracle.rules import Rules, broken_rules
from pytest_conda_solvers._oracle.why import Inquiry, explain_conflict
from pytest_conda_solvers._specs import Reading, spec_of


def all_hold(world, facts, records):
    state = [*records, *world.virtual]

    def matching(specs):
        return [r for r in state if any(world.matches(spec, r) for spec in specs)]

    def applies(spec):
        return not (spec and spec.when) or spec.when.holds(lambda leaf: bool(matching([leaf])))

    chosen = set()
    for _ in facts:  # each round may choose further extras
        for fact in facts:
            if isinstance(fact, Ban):
                if applies(fact.spec) and set(fact.records) & set(state):
                    return False
                continue
            specs = [fact.spec] if isinstance(fact, Demand) else fact.specs
            active = isinstance(fact, Demand) or any(
                (r, fact.extra) in chosen if fact.extra else r in state for r in fact.records
            )
            if not active or not applies(specs[0]):
                continue
            if fact.kind == "constraint":
                if not matching(specs) and matching([spec_of(specs[0].name)]):
                    return False
            elif matching(specs):
                chosen |= {(r, extra) for r in matching(specs) for extra in specs[0].extras}
            else:
                return False
    return True


def conflict(world, facts):
    return not any(all_hold(world, facts, state) for state in all_states(world))


def matches(world, *specs):
    records = (*(r for name in NAMES for r in world.candidates(name)), *world.virtual)
    return {r for r in records if any(world.matches(spec, r) for spec in specs)}


def is_true(world, fact, wanted):
    if isinstance(fact, Demand):
        return fact.spec in (world.add if fact.kind == "request" else wanted)
    if fact.kind == "removal":
        return fact.spec in world.remove and set(fact.records) <= matches(world, fact.spec)
    if fact.kind == "pin":
        return fact.spec in world.pins and not set(fact.records) & matches(world, fact.spec)

    def own(record):
        plain = record.depends if fact.kind == "dependency" else record.constrains
        return map(spec_of, record.extra_depends[fact.extra] if fact.extra else plain)

    first = fact.specs[0]
    return all(
        any(
            (spec.name, spec.when, spec.extras) == (first.name, first.when, first.extras)
            and matches(world, spec) <= matches(world, *fact.specs)
            for spec in own(record)
        )
        for record in fact.records
    )


def clashing_input(rng):
    """Nearly every spec has a match, so that a conflict takes several facts."""

    def spec(pool):
        return f"{rng.choice(pool)} {rng.choice(['1', '2', '3', '4', '<3', '>=2', '>=3,<5', '<2'])}"

    packages = [
        {
            "name": name,
            "version": version,
            "depends": [spec([other]) for other in NAMES if other > name and rng.random() < 0.8],
            "constrains": [spec(NAMES)] if rng.random() < 0.1 else [],
        }
        for name in NAMES
        for version in "1234"
    ]
    return {"packages": packages, "specs_to_add": ["a", spec("bcd")]}


@pytest.mark.parametrize(("make", "seeds"), [(random_input, 500), (clashing_input, 60)])
def test_each_explanation_is_true_and_minimal(make, seeds):
    sizes = Counter()
    for seed in range(seeds):
        rng = random.Random(seed)
        world = world_of(**make(rng) | {"deps_modifier": None})
        wanted = [spec_of(random_spec(rng)) for _ in range(rng.randint(0, 1))]
        found = Inquiry(world, wanted).conflict()
        if found is None:
            continue
        facts = found.facts

        assert all(is_true(world, fact, wanted) for fact in facts), seed
        assert conflict(world, facts), seed
        for fact in facts:
            assert not conflict(world, [each for each in facts if each is not fact]), seed
        for fact, sentence in zip(facts, found.sentences, strict=True):
            if isinstance(fact, Relation):
                said = re.match(r'(?:The extra "." of )?(.*?) (?:needs|allows only) ', sentence)
                assert matches(world, spec_of(said[1])) == set(fact.records), (seed, sentence)
        sizes[len(facts)] += 1
    assert sum(count for size, count in sizes.items() if size > 3) > 15


def test_the_state_that_is_shown_is_valid_and_exists_whenever_one_does():
    shown = 0
    for seed in range(300):
        rng = random.Random(seed)
        world, wanted = world_of(**random_input(rng)), spec_of(random_spec(rng))
        inquiry, rules = Inquiry(world, [wanted]), Rules(world, Reading.USUAL)

        state = inquiry.state(rng.choice(list(all_states(world))))

        assert (state is None) == (inquiry.conflict() is not None), seed
        if state is not None:
            assert broken_rules(rules, state) == [], seed
            assert rules.holds(wanted, rules.state_of(state)), seed
            shown += 1
    assert shown > 50


@pytest.mark.parametrize(
    ("chosen", "specs", "text"),
    [
        ("12345", [], ""),
        ("3", [], "3"),
        ("12", [], "<=2"),
        ("12", ["lib <2.5", "lib <1.5", "lib <4"], "<2.5"),
        ("234", ["lib >=1.5,<5"], ">=1.5,<5"),
        ("1345", [], "1|>=3"),
    ],
)
def test_version_range(chosen, specs, text):
    records = world_of(packages=[{"name": "lib", "version": v} for v in "12345"]).candidates("lib")
    some = [record for record in records if record.version in chosen]

    assert version_range(some, records, list(map(spec_of, specs))) == text


def test_ranges_are_merged_only_where_the_conflict_survives():
    def explained(*request):
        packages = [{"name": "lib", "version": v} for v in "123"]
        for name, versions in (("app", "12"), ("tool", "21")):
            packages += [
                {"name": name, "version": own, "depends": [f"lib {lib}", f"base {own}"]}
                for own, lib in zip("12", versions, strict=True)
            ]
        packages += [{"name": "base", "version": v} for v in "12"]
        return explain_conflict(world_of(packages=packages, specs_to_add=list(request)))

    assert explained("app", "lib 3").sentences[2:] == ["app needs lib <=2."]
    assert explained("app", "lib 3").names == ["app", "lib"]
    assert len(explained("app", "tool").sentences) == 10
    assert explained("app", "lib 2") is None
