"""What the user of a random world asks for."""

from collections.abc import Sequence
from typing import Any

from ..._specs import spec_of
from ..._world.channels import INLINE_CHANNEL
from ..._world.records import Record
from ...models import TestInput
from .ground import Ground
from .packages import Vocabulary

_DRAWS = 6
_MODIFIERS = (
    (0.15, "freeze-installed", "update_modifier", "freeze_installed"),
    (0.15, "update-deps", "update_modifier", "update_deps"),
    (0.04, "specs-satisfied-skip-solve", "update_modifier", "specs_satisfied_skip_solve"),
    (0.03, "update-all-and-add", "update_modifier", "update_all"),
    (0.03, "no-deps", "deps_modifier", "no_deps"),
    (0.03, "only-deps", "deps_modifier", "only_deps"),
    (0.03, "force-reinstall", "force_reinstall", True),
    (0.04, "prune", "prune", True),
)


def request_in(
    words: Vocabulary, given: TestInput, ground: Ground, state: Sequence[Record]
) -> dict[str, Any]:
    """``state`` is the prefix. Only installed packages are updated or removed.

    No request both adds and removes: no command does, and two of conda's backends forbid it.
    """
    random, installed = words.random, [record.name for record in state]
    pinned = given.pinned_packages or given.pinned_file
    request: dict[str, Any] = {"ignore_pinned": True} if pinned and random.chance(0.1) else {}
    if installed and random.chance(0.12, "specs-to-remove"):
        names = random.some(installed, 2)
        if random.chance(0.1, "name-globs"):
            names[0] += "*"
        if random.chance(0.1, "force-remove"):
            request["force_remove"] = True
        return request | {"specs_to_remove": names}
    if installed and random.chance(0.14):
        return request | {"command": "update", "specs_to_add": random.some(installed, 2)}
    if installed and random.chance(0.1, "update-all"):
        return request | {"command": "update", "update_modifier": "update_all"}

    draws = [
        [words.likely(name, 0.65) for name in random.some(words.names, 3)]
        for _ in range(_DRAWS if random.chance(0.6) else 1)
    ]
    specs = ground.first_clash(draws, state) if draws[1:] else draws[0]
    if random.chance(0.05):
        specs = [spec_of(text).canonical for text in specs]
    if random.chance(0.04, "when-request"):
        specs.append(words.conditional(words.likely(random.choice(words.names), 0.5), words.names))
    if given.channels and random.chance(0.15, "channel-in-request"):
        specs[0] = f"{random.choice(given.packages).channel or INLINE_CHANNEL}::{specs[0]}"
    for probability, capability, key, value in _MODIFIERS:
        if (installed or key == "deps_modifier") and random.chance(probability, capability):
            request[key] = value
            break
    return request | {"specs_to_add": specs}
