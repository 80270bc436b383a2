"""Worlds that turn on how one spec is read, wherever it stands and however it is served.

The spec comes from the grammar, or from ``real_specs.txt``. Its package has a few records around
the versions and the build that it spells, so that a misreading gives another answer.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..._specs import spec_of
from ...models import Package, Repodata, TestInput
from .grammar import BUILDS, near, random_pair
from .randomness import WorldRandom

_NAME = "pkg"
_LITERAL = re.compile(r"\d[\w.+]*?(?=\.?\*|[,|)]|$)")


@cache
def real_specs() -> list[str]:
    lines = Path(__file__).with_name("real_specs.txt").read_text("utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def spelling_input(random: WorldRandom) -> TestInput:
    if random.chance(0.3):
        text, likely = renamed(random.choice(real_specs())), []
    else:
        pair = random_pair(random)
        text, likely = renamed(pair.spec), [Package(**pair.fields)]
    return input_around(random, text, likely)


def renamed(text: str) -> str:
    """Return the spec for our one package, whose name has a capital if the spec's has."""
    name, rest = re.split(r"(?![\w.*-])", text, maxsplit=1)
    return (_NAME if name == name.lower() else _NAME.title()) + rest


def input_around(random: WorldRandom, text: str, likely: list[Package]) -> TestInput:
    fields = spec_of(text).fields
    literals = _LITERAL.findall(fields.get("version", "")) or ["1"]
    versions = [*literals, *(near(random, each) for each in literals), "0.1", "99999"]
    builds = [fields.get("build", "0").replace("*", "x")] * 4 + BUILDS
    records = [
        Package(name=_NAME, version=random.choice(versions), build=random.choice(builds))
        for _ in range(random.randint(1, 4))
    ]
    packages = list({(p.version, p.build): p for p in (*records, *likely)}.values())
    given: dict[str, Any] = {"specs_to_add": [_NAME]}
    if random.chance(0.15, "pins"):
        given[random.choice(("pinned_packages", "pinned_file"))] = [text]
    elif random.chance(0.5):
        place: dict[str, Any] = {"constrains" if random.chance(0.25) else "depends": [text]}
        packages.append(Package(name="app", version="1", **place))
        given["specs_to_add"] = ["app", _NAME] if "constrains" in place else ["app"]
    else:
        given["specs_to_add"] = [text]
    if random.chance(0.3, "repodata-shards"):
        # A client may fall back on the whole index if the shards give it nothing for a subdir.
        packages += [
            Package(name="plain", version="1"),
            Package(name="pure", version="1", noarch=True),
        ]
        given["specs_to_add"] += ["plain", "pure"]
        given["repodata"] = {"inline": Repodata(served_as="shards")}
    elif random.chance(0.15, "repodata-zst"):
        given["repodata"] = {"inline": Repodata(served_as="zst")}
    elif random.chance(0.15, "repodata-v3"):
        packages = [replace(p, v3=True) if p.name == _NAME else p for p in packages]
    return TestInput(packages=packages, **given)
