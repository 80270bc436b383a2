"""Say how one state differs from another, and which of the differences are for the worse."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from .._world.records import Record
from .._world.world import World
from .best import is_updated
from .preference import is_newer, rank, tracked

Cost = tuple[str, str]
"""A phrase with a gap, and the package that fills it."""
_MOST_NAMED = 3


def changes(before: Sequence[Record], after: Sequence[Record]) -> list[str]:
    """Return a line for each kind of change."""
    old, new = ({record.name: record for record in each} for each in (before, after))
    kinds: dict[str, list[str]] = {k: [] for k in ("newer", "older", "rebuilt", "added", "dropped")}
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if not was or not now:
            kinds["dropped" if was else "added"].append(f"{name} {(was or new[name]).version}")
        elif is_newer(now, was) or is_newer(was, now):
            kind = "newer" if is_newer(now, was) else "older"
            kinds[kind].append(f"{name} {was.version} -> {now.version}")
        elif was.dist.identity != now.dist.identity:
            builds = (was.build, now.build) if was.build != now.build else (was, now)
            kinds["rebuilt"].append(f"{name} {builds[0]} -> {builds[1]}")
    return [f"  {kind}: {', '.join(items)}" for kind, items in kinds.items() if items]


def costs(world: World, before: Sequence[Record], after: Sequence[Record]) -> set[Cost]:
    """Return each thing that could make a backend prefer the state before."""
    old = {record.name: record for record in before}
    pairs = [(old[r.name], r) for r in after if old.get(r.name, r).dist.identity != r.dist.identity]
    added = [record for record in after if record.name not in old]
    kinds = {
        "an older {}": [new for was, new in pairs if is_newer(was, new)],
        "a lower build number of {}": [
            new
            for was, new in pairs
            if was.version == new.version
            if was.build_number > new.build_number
        ],
        "a lower channel for {}": [n for was, n in pairs if rank(world, n) > rank(world, was)],
        "track_features on {}": [
            *(new for was, new in pairs if tracked(new) - tracked(was)),
            *filter(tracked, added),
        ],
        "a change to the installed {}, which the request leaves alone": [
            new
            for was, new in pairs
            if world.installed.get(was.name) is was and not is_updated(world, was)
        ],
        "the addition of {}": added,
    }
    return {(text, record.name) for text, records in kinds.items() for record in records}


def in_words(price: Iterable[Cost]) -> str:
    groups = groupby(sorted(price), lambda cost: cost[0])
    return "; ".join(text.format(_named([name for _, name in each])) for text, each in groups)


def _named(names: list[str]) -> str:
    if names[_MOST_NAMED + 1 :]:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
