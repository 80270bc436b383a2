"""What of a world can bear on a solve, and which of the newer standards that part uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._specs import Spec, spec_of
from .records import Record, specs_in

if TYPE_CHECKING:
    from .world import World


@dataclass(frozen=True)
class Reach:
    names: set[str]
    """Each package that the request, the prefix or a pin leads to."""
    records: list[Record]
    """Every record of those packages that a final state may hold."""
    specs: list[Spec]
    """The specs in those records, each once."""


def reach_of(world: "World") -> Reach:
    pending = [*world.add, *world.remove, *world.history, *world.pins]
    pending += map(spec_of, world.installed)
    names: set[str] = set()
    records: list[Record] = []
    specs: dict[Spec, None] = {}
    while pending:
        spec = pending.pop()
        pending += spec.when.leaves() if spec.when else ()
        for name in filter(spec.takes_name, world.names()) if spec.is_pattern else [spec.name]:
            if name in names:
                continue
            names.add(name)
            records += world.candidates(name)
            if name == "python" and world.input.add_pip:
                pending.append(spec_of("pip"))
            found = specs_in([world.installed[name]] if name in world.installed else [])
            for channel in world.searched:
                for subdir in world.searched_subdirs:
                    found += channel.specs(subdir, name)
            pending += (each for each in found if each not in specs)
            specs.update(dict.fromkeys(found))
    return Reach(names, records, list(specs))


def features_of(world: "World") -> frozenset[str]:
    return frozenset(name for name, used in _facts(world) if used)


def _facts(world: "World") -> Iterator[tuple[str, object]]:
    asked, needed = [*world.add, *world.remove, *world.history, *world.pins], world.reach.specs
    conditions = [leaf for s in (*asked, *needed) if s.when for leaf in s.when.leaves()]
    yield "when-request", any(spec.when for spec in asked)
    yield "when-dependency", any(spec.when for spec in needed)
    yield "extras", any(spec.extras for spec in (*asked, *needed))
    yield "flags", any(spec.flags for spec in (*asked, *needed, *conditions))
    yield "exclude-newer", world.exclude_newer

    # These three are made so that an older client can pass them over. A folder may be a mirror
    # that merely has them, so they count only where the case itself asks for them.
    own = [record for record in world.reach.records if record.channel in world.inline]
    yield "repodata-v3", any(record.v3 for record in own)
    yield "removed", any(package.removed for package in world.input.packages)
    yield "base-url", any(each.base_url for each in world.input.repodata.values())

    offers = [c.encodings(subdir) for c in world.searched for subdir in world.searched_subdirs]
    yield "repodata-zst", any("zst" in each and "json" not in each for each in offers)
    yield "repodata-shards", any(set(each) == {"shards"} for each in offers)
    yield "channel-labels", any("/" in channel.name for channel in world.searched)
    given = {m for name in world.channels + world.asked_for for m in world.catalog.members(name)}
    brought = {channel.name for channel in world.searched} - given - world.catalog.stand_ins.keys()
    yield "channel-relations", brought or world.channel_error
