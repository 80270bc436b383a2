"""Which of the newer standards a solve uses."""

from collections.abc import Iterator

from .world import World


def features_of(world: World) -> frozenset[str]:
    """Return what a backend must understand, or it would solve some other world."""
    return frozenset(name for name, used in _facts(world) if used)


def _facts(world: World) -> Iterator[tuple[str, object]]:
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
