"""Where backends may fairly differ: when a refusal is allowed although a valid state exists.

conda's documentation lets a backend protect the environment: it may hold on to what is
installed, to the history, to Python's minor version and to the order of channels. So a refusal
is certainly wrong only if a state exists that gives up none of these, under every reading.
"""

from collections.abc import Iterator
from functools import partial

from .._specs import Reading, Spec, spec_of, version_of
from .._world.records import Record
from .._world.world import World
from .catalogue import Catalogue
from .facts import Demand, facts_of, requests
from .rules import Rules
from .sat import Encoding


def undisputed_state(world: World) -> list[Record] | None:
    """Return a valid state that even the most careful backend has to accept, if there is one."""
    if world.channel_error or left_to_the_backend(world):
        return None
    rules = Rules(world, Reading.EVERY)
    if world.remove:
        # Strict priority can hide an installed record, which a backend must then replace.
        plain = not any(any(objections(world, record)) for record in world.installed.values())
        return after_removal(rules) if plain else None
    catalogue = Catalogue(rules)
    demands = [*requests(rules), *protected(world)]
    facts = facts_of(catalogue, demands, partial(objections, world))
    return Encoding(catalogue, facts).state(demands)


def left_to_the_backend(world: World) -> str | None:
    """Name something in the case for which conda documents no single outcome."""
    given = world.input
    rules = Rules(world, Reading.EVERY)
    reasons = {
        given.deps_modifier: drops_records(world),
        "the setting track_features": world.tracked_features,
        given.repodata_fn: given.repodata_fn != "repodata.json",
        "pip's packages": given.pip_installed,
        "conda's own environment": given.set_sys_prefix,
        "a request that both adds and removes": world.add and world.remove,
        # Nothing says whether a record that is too new still hides those of lower channels.
        "exclude_newer under strict priority": (
            given.exclude_newer and given.channel_priority == "strict"
        ),
        "the removal of something absent": not all(
            rules.matching(spec, world.installed) for spec in world.remove
        ),
        "a broken prefix": is_broken(world),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def drops_records(world: World) -> bool:
    """Whether backends solve and sort with all dependencies, and then drop some of the answer."""
    return world.input.deps_modifier in ("no_deps", "only_deps")


def is_broken(world: World) -> bool:
    """Whether the prefix breaks a dependency, a constraint, a pin or its own history."""
    rules = Rules(world, Reading.EVERY)
    limits = [spec for record in world.installed.values() for spec in rules.constraints(record)]
    return not (
        all(rules.holds(need.spec, rules.before) for need in rules.needs_before)
        and all(rules.allows(s, rules.before) for s in (*limits, *world.history, *rules.pins))
    )


def after_removal(rules: Rules) -> list[Record]:
    """Return the prefix without the removed records and all that depends on them."""
    kept = [
        record
        for record in rules.world.installed.values()
        if not any(rules.applies(spec, rules.before) for _, spec in rules.bans(record))
    ]
    while True:
        state = rules.state_of(kept)
        needs = rules.in_force((), kept, state)
        lost = {need.record for need in needs if not rules.holds(need.spec, state)}
        if not lost:
            return kept
        kept = [record for record in kept if record not in lost]


def protected(world: World) -> list[Demand]:
    """Return what a backend may insist on keeping, besides the request."""
    requested = {spec.name for spec in world.add}
    history = [s for s in world.history if s.name in world.installed and s.name not in requested]
    demands = [Demand("history", spec) for spec in history]
    if python := world.installed.get("python"):
        minor = ".".join(python.version.split(".")[:2])
        demands.append(Demand("python", spec_of(f"python {minor}.*")))
    if world.input.set_sys_prefix and "conda" in world.installed.keys() - requested:
        demands.append(Demand("conda", spec_of(f"conda >={world.installed['conda'].version}")))
    demands += (Demand("installed", spec_of(name)) for name in world.installed)
    if not world.remove:
        return demands
    staying = {record.name for record in after_removal(Rules(world))}
    return [demand for demand in demands if demand.spec.name in staying]


def objections(world: World, record: Record) -> Iterator[tuple[str, Spec | None]]:
    """Yield each ground on which a backend may keep a record out of its answer."""
    given = world.input
    if record.features:
        yield "features", None
    if (ground := world.why_optional(record)) and world.installed.get(record.name) is not record:
        yield ground, None
    if given.channel_priority == "strict":
        offered = world.available(record.name)
        if offered and record.channel != offered[0].channel:
            yield "priority", None
    installed = world.installed.get(record.name)
    if record is installed and _is_reopened(world, record.name) and not is_offered(world, record):
        yield "unlisted", None
    if installed is None or record is installed:
        return
    if record is world.patches.get(installed) and not _is_reopened(world, record.name):
        yield "unpatched", None
    elif given.update_modifier == "freeze_installed" or any(
        pin.name == record.name and pin.name_only for pin in world.pins
    ):
        yield "frozen", None
    elif given.force_reinstall and any(world.matches(spec, installed) for spec in world.add):
        yield "reinstall", None
    elif given.command == "update" and version_of(record.version) < version_of(installed.version):
        yield "downgrade", None


def is_offered(world: World, record: Record) -> bool:
    """Whether every backend finds the record, or its copy, in a channel."""
    plain = (r for r in world.available(record.name) if not world.why_optional(r))
    return any(other.dist.identity == record.dist.identity for other in plain)


def _is_reopened(world: World, name: str) -> bool:
    """Whether a backend may forget the installed record, and choose anew among the channels'."""
    named = any(spec.takes_name(name) for spec in world.add)
    filtered = world.exclude_newer is not None  # pixi applies the date to its lock too
    return named or filtered or world.input.update_modifier in ("update_all", "update_deps")
