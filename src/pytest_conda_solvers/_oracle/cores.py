"""Cut conflicting facts down to a few, of which none can be left out.

Invariants of each step: the facts conflict, and each follows from the world. A fact is only ever
dropped or weakened, and weakening one fact of a minimal conflict leaves it minimal.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from .._specs import spec_of
from .catalogue import Catalogue
from .facts import Ban, Demand, Fact, Relation, wanted_by
from .ranges import version_range
from .sat import Encoding


def conflict_in(encoding: Encoding, facts: Sequence[Fact]) -> list[Fact] | None:
    """Return a minimal conflict in which few packages take part, or None if there is none."""
    nearest, size = _by_topic(_nearest_first(encoding.catalogue, facts)), 16
    # A conflict is most often near the demands, and a test of few facts is a quick one.
    while not encoding.conflict(fact for group in nearest[:size] for fact in group):
        if size >= len(nearest):
            return None
        size *= 4
    groups = _minimal(encoding, nearest[:size])
    if any(group[1:] for group in groups):
        groups = _minimal(encoding, [[fact] for group in groups for fact in group])
    return _merged(encoding, [fact for (fact,) in groups])


def _minimal(encoding: Encoding, groups: Sequence[Sequence[Fact]]) -> list[Sequence[Fact]]:
    """Return a minimal part of conflicting groups, as near to their start as can be.

    Groups are left out from the end. Two things spare most tests. A proof shows that the groups
    after the last one in it can go. And what is said of a package matters only if something
    brings it in, so if just one group can, that is needed as well.
    """
    catalogue = encoding.catalogue
    places = {fact: place for place, group in enumerate(groups) for fact in group}
    bringers: dict[str, set[int]] = {}
    for fact, place in places.items():
        for spec in wanted_by(catalogue.rules, fact):
            for name in catalogue.masks(spec):
                bringers.setdefault(name, set()).add(place)
    needed: set[int] = set()
    end = len(groups)
    while (end := end - 1) >= 0:
        if end in needed:
            continue
        # The engine takes facts in turn until they conflict, so the needed ones go first.
        order = (*needed, *(place for place in range(end) if place not in needed))
        rest = [fact for place in order for fact in groups[place]]
        if (core := encoding.core(rest)) is not None:
            end = max((places[fact] + 1 for fact in core if places[fact] not in needed), default=0)
            continue
        sole = [end]
        while len(sole) == 1 and sole[0] not in needed:
            needed.add(sole[0])
            fact = groups[sole[0]][0]
            name = "" if isinstance(fact, Demand) else fact.records[0].name
            sole = [p for p in bringers.get(name, ()) if p < end or p in needed]
            sole = [] if name in catalogue.rules.virtual else sole
    return [groups[place] for place in sorted(needed)]


def _merged(encoding: Encoding, core: Sequence[Fact]) -> list[Fact]:
    """Say in one fact what several records of a package ask of another, where that suffices."""
    facts = _narrowed(encoding, core)
    for topic in _by_topic(facts):
        group = [fact for fact in topic if isinstance(fact, Relation)]
        if group[1:] and not _join(encoding, facts, group):
            joined: list[Relation] = []
            for fact in group:
                for index, earlier in enumerate(joined):
                    if both := _join(encoding, facts, [earlier, fact]):
                        joined[index] = both
                        break
                else:
                    joined.append(fact)
    depths = depths_of(encoding.catalogue, facts)
    return sorted(facts, key=lambda f: -1 if isinstance(f, Demand) else depths[f.records[0].name])


def _by_topic(facts: Sequence[Fact]) -> list[list[Fact]]:
    groups: dict[Hashable, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(_topic(fact), []).append(fact)
    return list(groups.values())


def _topic(fact: Fact) -> Hashable:
    if not isinstance(fact, Relation):
        return fact
    spec = fact.specs[0]
    return fact.kind, fact.records[0].name, fact.extra, spec.name, spec.extras, spec.when


def depths_of(catalogue: Catalogue, facts: Sequence[Fact]) -> dict[str, int]:
    """Return the steps from a demand to each package that one leads to, the nearest first."""
    below: dict[str, dict[str, None]] = defaultdict(dict)
    for fact in facts:
        subject = "" if isinstance(fact, Demand) else fact.records[0].name
        for spec in wanted_by(catalogue.rules, fact):
            names = catalogue.masks(spec) if spec.is_pattern else [spec.name]
            below[subject].update(dict.fromkeys(names))
    depths = defaultdict(int, dict.fromkeys(below[""], 0))
    for name in (names := list(depths)):
        for other in below[name]:
            if other not in depths:
                depths[other] = depths[name] + 1
                names.append(other)
    return depths


def _nearest_first(catalogue: Catalogue, facts: Sequence[Fact]) -> list[Fact]:
    """Sort by the steps from a demand to the farthest package that a fact names."""
    depths = depths_of(catalogue, facts)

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
    masks: dict[str, int] = defaultdict(int)
    for spec in (spec for fact in core for spec in wanted_by(catalogue.rules, fact)):
        for name, mask in catalogue.masks(spec).items():
            masks[name] |= mask
    asked = {record for name, mask in masks.items() for record in catalogue.records(name, mask)}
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
    options, first = [specs], specs[0]
    mask = reduce(or_, (catalogue.masks(spec).get(first.name, 0) for spec in specs))
    allowed = catalogue.records(first.name, mask)
    if allowed and not (first.when or first.extras or first.is_pattern):
        versions = version_range(allowed, catalogue.candidates(first.name), specs)
        options.insert(0, (spec_of(f"{first.name} {versions}".strip()),))
    others = set(group[1:])
    for option in options:
        joined = replace(group[0], records=records, specs=option)
        trial = [joined if fact is group[0] else fact for fact in facts if fact not in others]
        if encoding.conflict(trial):
            facts[:] = trial
            return joined
    return None
