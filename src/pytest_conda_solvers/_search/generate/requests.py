"""What is installed in a random world, and what its user asks for."""

from typing import Any

from ..._oracle.facts import Catalogue, Demand, facts_of
from ..._oracle.rules import Rules
from ..._oracle.sat import Encoding, find_state
from ..._specs import Reading, spec_of
from ..._world.records import Record
from ..._world.world import World
from .packages import Vocabulary

_DRAWS = 8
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


def installed_in(words: Vocabulary, world: World) -> list[Record]:
    """Return a valid state that an earlier request may have left, or none."""
    dice = words.dice
    for size in (4, 3, 2, 1):
        wanted = [spec_of(name) for name in dice.sample(words.names, min(size, len(words.names)))]
        # Without some records, the search does not always take the same ones.
        kept = {r for n in words.names if (a := world.available(n)) for r in dice.some(a, len(a))}
        if state := find_state(world, wanted, {*kept, *world.virtual}.__contains__, Reading.EVERY):
            return state
    return []


def request_in(words: Vocabulary, world: World) -> dict[str, Any]:
    """Only installed packages are updated or removed."""
    dice = words.dice
    installed = [name for name in world.installed if name in words.names]
    request: dict[str, Any] = {"ignore_pinned": True} if world.pins and dice.chance(0.1) else {}
    if installed and dice.chance(0.12, "specs-to-remove"):
        names = dice.some(installed, 2)
        if dice.chance(0.1, "name-globs"):
            names[0] += "*"
        if dice.chance(0.1, "force-remove"):
            request["force_remove"] = True
        elif dice.chance(0.1, "add-and-remove"):
            request["specs_to_add"] = [n for n in words.names if n not in installed][:1] or None
        return request | {"specs_to_remove": names}
    if installed and dice.chance(0.14):
        return request | {"command": "update", "specs_to_add": dice.some(installed, 2)}
    if installed and dice.chance(0.1, "update-all"):
        return request | {"command": "update", "update_modifier": "update_all"}

    specs = _clashing(words, world) if dice.chance(0.6) else _specs(words)
    if dice.chance(0.05):
        specs = [spec_of(text).canonical for text in specs]
    if dice.chance(0.04, "when-request"):
        specs.append(words.conditional(words.likely(dice.choice(words.names), 0.5), words.names))
    if len(world.searched) > 1 and dice.chance(0.15, "channel-in-request"):
        specs[0] = f"{dice.choice(world.searched).name}::{specs[0]}"
    for probability, capability, key, value in _MODIFIERS:
        if (installed or key == "deps_modifier") and dice.chance(probability, capability):
            request[key] = value
            break
    return request | {"specs_to_add": specs}


def _specs(words: Vocabulary) -> list[str]:
    return [words.likely(name, 0.65) for name in words.dice.some(words.names, 3)]


def _clashing(words: Vocabulary, world: World) -> list[str]:
    """Draw until each spec can be met, but not all of them beside the installed records."""
    catalogue = Catalogue(Rules(world))
    encoding = Encoding(catalogue)
    draws = [_specs(words) for _ in range(_DRAWS)]
    texts = dict.fromkeys([*(text for specs in draws for text in specs), *world.installed])
    demands = {text: Demand("goal", spec_of(text)) for text in texts}

    def replaces(record: Record) -> list[tuple[str, None]]:
        return [("goal", None)] * (world.installed.get(record.name, record) is not record)

    facts = facts_of(catalogue, list(demands.values()), replaces)[len(demands) :]
    free = [fact for fact in facts if fact.kind != "goal"]
    for specs in draws:
        everything = [demands[text] for text in (*specs, *world.installed)]
        clash = len(everything) > 1 and encoding.conflict([*everything, *facts])
        if clash and not any(encoding.conflict([demands[text], *free]) for text in specs):
            break
    return specs
