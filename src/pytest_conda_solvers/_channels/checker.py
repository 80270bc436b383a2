"""Decide which records of a channel graph can be installed.

Three steps, each for what the one before leaves open: a record is ruled out if a dependency has
no usable match, it is vouched for by any state that a descent finds, and the SAT engine decides
the rest.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from .._oracle.catalogue import Masks
from .._oracle.facts import Ban, Demand, Fact, wanted_by
from .._oracle.sat import Encoding, Target
from .._specs import spec_of, version_of
from .._world.records import Record
from .._world.virtual import STANDARD_NAMES
from .descent import Descent, usual_mask
from .graph import ChannelGraph, Link

Tick = Callable[[], None]


class InstallabilityChecker:
    def __init__(self, graph: ChannelGraph) -> None:
        self.graph, self.catalogue = graph, graph.catalogue
        self.usable: dict[str, int] = {}
        """The records that are not ruled out, for each package that has lost some."""
        self.obstacles: dict[Record, Link | Ban | Sequence[Fact]] = {}
        """What rules a record out: a link without a usable match, a ban, or a conflict."""
        self._descent = Descent(graph, self.usable)
        self._vouched: dict[str, int] = {}
        system = self.catalogue.candidates
        self._spread(name for name in sorted(STANDARD_NAMES) if not system(name))
        self.foreign = set(self.obstacles)
        """The records that are ruled out by no more than a virtual package that is absent."""
        for ban in graph.bans:
            self._strike(ban.records[0].name, self.catalogue.mask_of(ban.records), ban)
        self._spread(graph.towards)

    def rule_out(self, record: Record, conflict: Sequence[Fact]) -> None:
        """Take note of a conflict, which then also explains all that hangs on the record."""
        self._strike(record.name, self.catalogue.mask_of([record]), conflict)
        self._spread([record.name])

    def met(self, targets: Iterable[Target], tick: Tick = lambda: None) -> set[Record]:
        """Return the records of the targets that some state meets. ``tick`` counts those done."""
        met: set[Record] = set()
        undecided: list[Target] = []
        ranks = self.graph.ranks
        # A state for a package at the top vouches for many below it.
        for target in sorted(targets, key=lambda target: ranks.get(target.record.name, 0)):
            record = target.record
            if record not in self.obstacles:
                if not (self._is_vouched(target) or self._vouch(self._descent.any_state(*target))):
                    undecided.append(target)
                    continue
                met.add(record)
            tick()
        met.update(target.record for target in undecided if self._is_vouched(target))
        # Records of one time tend to fit into one state.
        rest = sorted((t for t in undecided if t.record not in met), key=_published)
        for record, possible in self._encoding([t.record for t in rest]).possible(rest):
            tick()
            if possible:
                met.add(record)
        return met

    def newest_states(self, records: Sequence[Record], tick: Tick) -> dict[Record, list[Record]]:
        """Return for each record that installs about the state that a solver would choose."""
        states: dict[Record, list[Record]] = {}
        for record in records:
            if state := self._descent.newest_state(record):
                states[record] = [
                    r for each in state.items() for r in self.catalogue.records(*each)
                ]
                tick()
        if rest := [record for record in records if record not in states]:
            encoding = self._encoding(rest, newest_first=True)
            for record in rest:
                states[record] = encoding.state([demand_for(record)]) or []
                tick()
        return states

    def facts_of(self, links: Iterable[Link]) -> list[Fact]:
        """Return the relations, and a ban of what is ruled out in the packages that they reach."""
        facts = list(dict.fromkeys(link.relation for link in links))
        names = {name for fact in facts for name in self._targets(fact)} & self.usable.keys()
        bans = []
        for name in sorted(names):
            out = (record for record in self.catalogue.candidates(name) if record in self.obstacles)
            for kind, records in _grouped(out, self._kind_of_ban).items():
                bans.append(Ban(kind, tuple(records)))
        return [*bans, *facts]

    def _kind_of_ban(self, record: Record) -> str:
        obstacle = self.obstacles[record]
        return obstacle.kind if isinstance(obstacle, Ban) else "broken"

    def _targets(self, fact: Fact) -> Iterable[str]:
        specs = wanted_by(self.catalogue.rules, fact)
        return (name for spec in specs for name in self.catalogue.masks(spec))

    def _encoding(self, records: Sequence[Record], newest_first: bool = False) -> Encoding:
        start = {n: self.catalogue.mask_of(each) for n, each in by_name(records).items()}
        facts = self.facts_of(self.graph.below(start, self.usable))
        encoding = Encoding(self.catalogue, facts)
        if newest_first:
            names = {name for fact in facts for name in self._targets(fact)}
            for name in sorted(names, key=lambda name: (self.graph.ranks.get(name, 0), name)):
                others = self.catalogue.candidates(name)
                unusual = (1 << len(others)) - 1 & ~usual_mask(self.graph, name)
                versions = [tuple(same) for _, same in groupby(others, _version)]
                for group in (tuple(self.catalogue.records(name, unusual)), *versions[:-1]):
                    encoding.prefer([Ban("goal", group)])
        return encoding

    def _is_vouched(self, target: Target) -> bool:
        record = target.record
        bit = self.catalogue.mask_of([record])
        return not target.within and bool(self._vouched.get(record.name, 0) & bit)

    def _vouch(self, state: Masks | None) -> bool:
        for name, bit in (state or {}).items():
            self._vouched[name] = self._vouched.get(name, 0) | bit
        return state is not None

    def _spread(self, names: Iterable[str]) -> None:
        """Rule out each record with a link to one of these packages that nothing usable meets."""
        due = deque(names)
        while due:
            name = due.popleft()
            usable = self.usable.get(name, -1)
            for link in self.graph.towards.get(name, ()):
                unmet = link.binding and link.plain and not link.allowed & usable
                if unmet and self._strike(link.name, link.makers, link):
                    due.append(link.name)

    def _strike(self, name: str, mask: int, obstacle: Link | Ban | Sequence[Fact]) -> bool:
        usable = self.usable.get(name, -1)
        if fresh := mask & usable:
            self.usable[name] = usable & ~fresh
            self.obstacles.update(dict.fromkeys(self.catalogue.records(name, fresh), obstacle))
        return bool(fresh)


def demand_for(record: Record) -> Demand:
    place = f"channel={record.channel!r},subdir={record.subdir!r},fn={record.fn!r}"
    return Demand("goal", spec_of(f"{record.name}[{place}]"))


def by_name(records: Iterable[Record]) -> dict[str, list[Record]]:
    return _grouped(records, lambda record: record.name)


def _grouped(records: Iterable[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups


def _published(target: Target) -> float:
    return target.record.published or 0


def _version(record: Record) -> object:
    return version_of(record.version)
