"""Where backends may fairly differ: when a refusal is allowed although a valid state exists.

conda's documentation lets a backend protect the environment: it may hold on to what is
installed, to the history, to Python's minor version and to the order of channels. So a refusal
is certainly wrong only if a state exists that gives up none of these.
"""

from conda.models.version import VersionOrder

from .._world.records import Record, Spec, spec_of
from .._world.world import World
from .rules import Rules
from .sat import find_state


def undisputed_state(world: World) -> list[Record] | None:
    """Return a valid state that even the most careful backend has to accept, if there is one."""
    if _is_left_to_the_backend(world):
        return None
    if world.remove:
        # Strict priority can hide an installed record, which a backend must then replace.
        plain = all(_is_undisputed(world, record) for record in world.installed.values())
        return _after_removal(world) if plain else None
    return find_state(world, _protected(world), lambda record: _is_undisputed(world, record))


def _is_left_to_the_backend(world: World) -> bool:
    """Whether the case involves something for which conda documents no single outcome."""
    given = world.input
    installed = list(world.installed.values())
    removes_nothing = any(not any(world.matches(s, r) for r in installed) for s in world.remove)
    return bool(
        # Backends solve with dependencies first, and drop records from the answer afterwards.
        given.deps_modifier in ("no_deps", "only_deps")
        or given.track_features
        or given.repodata_fn != "repodata.json"
        or given.pip_installed
        or given.set_sys_prefix
        or (world.add and world.remove)
        or removes_nothing
        or is_broken(world)
    )


def is_broken(world: World) -> bool:
    """Whether the prefix breaks a dependency, a constraint, a pin or its own history."""
    rules = Rules(world)
    state = {**world.installed, **rules.virtual}
    needs = [text for record in world.installed.values() for text in world.depends(record)]
    limits = [text for record in world.installed.values() for text in record.constrains]
    return not (
        all(rules.holds(spec_of(text), state) for text in needs)
        and all(rules.allows(s, state) for s in (*map(spec_of, limits), *world.history))
        and (world.input.ignore_pinned or all(rules.allows(pin, state) for pin in world.pins))
    )


def _after_removal(world: World) -> list[Record]:
    """Return the prefix without the removed records and all that depends on them."""
    rules = Rules(world)
    state = {name: r for name, r in world.installed.items() if not any(rules.bans(r))}
    while True:
        present = state | rules.virtual
        kept = {
            n: r for n, r in state.items() if all(rules.holds(s, present) for s in rules.needs(r))
        }
        if len(kept) == len(state):
            return list(kept.values())
        state = kept


def _protected(world: World) -> list[Spec]:
    """Return what a backend may insist on keeping, besides the request."""
    requested = {spec.name for spec in world.add}
    specs = [spec_of(name) for name in world.installed]
    specs += [s for s in world.history if s.name in world.installed and s.name not in requested]
    if python := world.installed.get("python"):
        specs.append(spec_of(f"python {'.'.join(python.version.split('.')[:2])}.*"))
    return specs


def _is_undisputed(world: World, record: Record) -> bool:
    given = world.input
    installed = world.installed.get(record.name)
    offered = world.available(record.name)
    if record.features or (
        given.channel_priority == "strict" and offered and record.channel != offered[0].channel
    ):
        return False
    if installed is None or record is installed:
        return True
    frozen = given.update_modifier == "freeze_installed" or any(
        pin.name == record.name and pin.name_only for pin in world.pins
    )
    downgrade = VersionOrder(record.version) < VersionOrder(installed.version)
    return not frozen and not (downgrade and given.command == "update")
