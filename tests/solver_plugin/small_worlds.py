"""Random worlds of four packages, and all of their states, to check the oracle by brute force."""

import itertools

from pytest_conda_solvers._cases.decode import decode_input
from pytest_conda_solvers._world.world import World

NAMES = "abcd"


def world_of(**given):
    return World(decode_input(given), {})


def random_spec(rng, pool=NAMES, modern=0.0):
    """``modern`` is the chance of each of a condition, an extra and a flag."""
    text = rng.choice(pool) + rng.choice(["", "", " 1", " 2", " <3", " >=2", " !=2"])
    keys = []
    if rng.random() < modern:
        one, two, three = (rng.choice([*NAMES, "__cuda"]) + rng.choice(["", ">=2"]) for _ in "123")
        keys.append(rng.choice([one, f"{one} or {two}", f"({one} or {two}) and {three}"]))
        keys[0] = f'when="{keys[0]}"'
    if rng.random() < modern:
        keys.append(f"extras={rng.choice(['x', 'y', '[x,y]'])}")
    if rng.random() < modern / 3:
        keys.append("flags=[fast]")
    return f"{text}[{','.join(keys)}]" if keys else text


def random_input(rng, most_requests=2):
    modern = rng.choice([0, 0.25])

    def specs(most, pool=NAMES):
        return [random_spec(rng, pool, modern) for _ in range(rng.randint(0, most))]

    packages = [
        {
            "name": name,
            "version": version,
            "depends": specs(2, [*NAMES, *NAMES, "__cuda"]),
            "constrains": specs(1, [*NAMES, "__cuda"]),
            "extra_depends": {"x": specs(2)} if modern else {},
            "flags": ["fast"] if modern and rng.random() < 0.6 else [],
        }
        for name in NAMES
        for version in rng.sample(["1", "2", "2.1", "3"], rng.randint(1, 3))
    ]
    installed = {p["name"]: p for p in rng.sample(packages, rng.randint(0, 3))}
    return {
        "packages": packages,
        "prefix": [
            {**p, "depends": specs(1)} if rng.random() < 0.1 else f"{p['name']}-{p['version']}-0"
            for p in installed.values()
        ],
        "specs_to_add": [random_spec(rng, NAMES, modern), *specs(most_requests - 1)],
        "specs_to_remove": [random_spec(rng)] if rng.random() < 0.2 else [],
        "pinned_packages": specs(1),
        "override_cuda": rng.choice(["", "1", "2"]),
        "deps_modifier": rng.choice([None, None, None, None, "no_deps", "only_deps"]),
    }


def all_states(world):
    for choice in itertools.product(*([None, *world.candidates(name)] for name in NAMES)):
        yield [record for record in choice if record]
