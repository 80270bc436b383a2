"""Cut conflicting facts down to a few, of which none can be left out.

Invariants of each step: the facts conflict, and each follows from the world. A fact is only ever
dropped or weakened, and weakening one fact of a minimal conflict leaves it minimal.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from .._specs import Spec, spec_of
from .facts import Ban, Demand, Fact, Relation, ways
from .ranges import version_range
from .sat import Encoding

T = TypeVar("T")


def minimal(items: Sequence[T], conflict: Callable[[list[T]], bool]) -> list[T]:
    """Return a minimal part of conflicting items, as near to their start as can be.

    This is Junker's QuickXplain: it takes about ``2 k log(n / k)`` tests to keep k of n items.
    """

    def within(kept: list[T], rest: Sequence[T], grown: bool) -> list[T]:
        if grown and conflict(kept):
            return []
        if len(rest) == 1:
            return list(rest)
        early, late = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        of_late = within([*kept, *early], late, True)
        return within([*kept, *of_late], early, bool(of_late)) + of_late

    return within([], items, False)


def core_of(encoding: Encoding, facts: Sequence[Fact]) -> list[Fact] | None:
    """Return a minimal conflict in which few packages take part, or None if there is none."""
    groups: dict[Hashable, list[Fact]] = {}
    for fact in _nearest_first(facts):
        groups.setdefault(_topic(fact), []).append(fact)

    def conflict(some: list[list[Fact]]) -> bool:
        return encoding.conflict(fact for group in some for fact in group)

    # A conflict is most often near the demands, and a test of few facts is a quick one.
    nearest, size = list(groups.values()), 16
    while not conflict(nearest[:size]):
        if size >= len(nearest):
            return None
        size *= 4
    kept = minimal(nearest[:size], conflict)
    return minimal([fact for group in kept for fact in group], encoding.conflict)


def merged(encoding: Encoding, core: Sequence[Fact]) -> list[Fact]:
    """Say in one fact what several records of a package ask of another, where that suffices."""
    facts = _narrowed(encoding, core)
    topics = dict.fromkeys(_topic(fact) for fact in facts if isinstance(fact, Relation))
    for topic in topics:
        group = [fact for fact in facts if isinstance(fact, Relation) and _topic(fact) == topic]
        if group[1:] and not _join(encoding, facts, group):
            joined: list[Relation] = []
            for fact in group:
                for index, earlier in enumerate(joined):
                    if both := _join(encoding, facts, [earlier, fact]):
                        joined[index] = both
                        break
                else:
                    joined.append(fact)
    depths = _depths(facts)
    return sorted(facts, key=lambda f: -1 if isinstance(f, Demand) else depths[f.records[0].name])


def _topic(fact: Fact) -> Hashable:
    if not isinstance(fact, Relation):
        return fact
    spec = fact.specs[0]
    return fact.kind, fact.records[0].name, fact.extra, spec.name, spec.extras, spec.when


def _depths(facts: Sequence[Fact]) -> dict[str, int]:
    """Return the steps from a demand to each package, or 0 for one that only a glob reaches."""
    below: dict[str, list[str]] = defaultdict(list)
    for fact in facts:
        if isinstance(fact, Relation) and fact.kind == "dependency":
            below[fact.records[0].name].append(fact.specs[0].name)
    depths = {fact.spec.name: 0 for fact in facts if isinstance(fact, Demand)}
    names = list(depths)
    for name in names:
        for other in below[name]:
            if other not in depths:
                depths[other] = depths[name] + 1
                names.append(other)
    return defaultdict(int, depths)


def _nearest_first(facts: Sequence[Fact]) -> list[Fact]:
    """Sort by the steps from a demand to the farthest package that a fact names."""
    depths = _depths(facts)

    def distance(fact: Fact) -> tuple[int, int]:
        if isinstance(fact, Demand):
            return -1, 0
        subject = depths[fact.records[0].name]
        if isinstance(fact, Ban):
            return subject, -1
        return max(subject, depths[fact.specs[0].name]), subject

    return sorted(facts, key=distance)


def _narrowed(encoding: Encoding, core: Sequence[Fact]) -> list[Fact]:
    """Say nothing of the records that no fact of the conflict asks for."""
    catalogue = encoding.catalogue
    specs: list[Spec] = []
    for fact in core:
        if isinstance(fact, Demand):
            specs += (spec for way in ways(catalogue.rules, fact) for spec in way)
        elif isinstance(fact, Relation) and fact.kind == "dependency":
            specs += fact.specs
    asked = {record for spec in specs for record in catalogue.matching(spec)}
    return [
        fact
        if isinstance(fact, Demand)
        else replace(fact, records=tuple(record for record in fact.records if record in asked))
        for fact in core
    ]


def _join(encoding: Encoding, facts: list[Fact], group: Sequence[Relation]) -> Relation | None:
    """Put one fact in the place of the group, if the conflict survives that."""
    catalogue = encoding.catalogue
    records = tuple(dict.fromkeys(record for fact in group for record in fact.records))
    specs = tuple(dict.fromkeys(spec for fact in group for spec in fact.specs))
    allowed = [record for spec in specs for record in catalogue.matching(spec)]
    options = [specs]
    first = specs[0]
    if allowed and not (first.when or first.extras or first.is_pattern):
        versions = version_range(allowed, catalogue.candidates(first.name), specs)
        options.insert(0, (spec_of(f"{first.name} {versions}".strip()),))
    for option in options:
        joined = replace(group[0], records=records, specs=option)
        trial = [joined if fact is group[0] else fact for fact in facts if fact not in group[1:]]
        if encoding.conflict(trial):
            facts[:] = trial
            return joined
    return None
