"""When one record of a package is plainly better than another, whatever a backend weighs most."""

from .._specs import version_of
from .._world.records import Record
from .._world.world import World


def tracked(record: Record) -> set[str]:
    """Return the features that a record tracks. Each one is a reason to avoid it."""
    value = record.track_features
    return set((value if isinstance(value, str) else " ".join(value)).replace(",", " ").split())


def rank(world: World, record: Record) -> int:
    """Return the place of a record's channel, 0 for the highest, and for all without priority."""
    if world.input.channel_priority == "disabled":
        return 0
    names = [channel.name for channel in world.searched]
    return names.index(record.channel) if record.channel in names else len(names)


def share_multichannel(world: World, record: Record, other: Record) -> bool:
    """classic ranks the members of a multichannel, and libmamba takes them as equals."""
    return any({record.channel, other.channel} <= {*m} for m in world.input.multichannels.values())


def is_newer(record: Record, other: Record) -> bool:
    return version_of(record.version) > version_of(other.version)


def advantage(world: World, record: Record, other: Record) -> str | None:
    """Say what makes a record better than the other, if nothing makes it worse.

    Backends weigh the channel, ``track_features`` and the version in different orders. They also
    put the subdir, or without priority the channel, before or after the build number.
    """
    higher = rank(world, other) - rank(world, record)
    fewer = len(tracked(other)) - len(tracked(record))
    if higher < 0 or fewer < 0 or is_newer(other, record):
        return None
    if is_newer(record, other):
        return "is newer"
    if higher and not share_multichannel(world, record, other):
        return "is from a higher channel"
    if (record.channel, record.subdir) != (other.channel, other.subdir):
        return None
    if record.build_number > other.build_number:
        return "has a higher build number"
    return "tracks fewer features" if fewer and record.build_number == other.build_number else None


def merit(world: World, record: Record) -> tuple[object, ...]:
    """Return a key that sorts records from worst to best, for choosing a state to show."""
    return (
        -rank(world, record),
        -len(tracked(record)),
        version_of(record.version).key,
        record.build_number,
    )
