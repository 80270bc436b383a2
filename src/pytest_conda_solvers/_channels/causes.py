"""Say why a record cannot be installed, and name the cause that it may share with others."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from .._oracle.catalogue import Masks
from .._oracle.cores import conflict_in
from .._oracle.facts import Ban, Demand, Fact, Relation
from .._oracle.sat import Encoding
from .._oracle.sentences import lack, sentences
from .._specs import Spec
from .._world.records import Record
from .checker import InstallabilityChecker, demand_for
from .graph import Link

_DEPTHS = (1, 2, 3, 5, math.inf)
_MOST_LINES = 8
"""Beyond these, a chain of dependencies loses its middle."""
_NONE = ", of which none can be installed."
_MOST_RECALLED = 8


class Diagnosis(NamedTuple):
    cause: str
    """Completes "..., because"."""
    lines: Sequence[str]


class Diagnoser:
    def __init__(
        self, checker: InstallabilityChecker, beside_the_point: Container[Record] = ()
    ) -> None:
        """A chain of reasons goes through what is ``beside_the_point`` only if it must."""
        self._checker, self._catalogue = checker, checker.catalogue
        self._beside_the_point = beside_the_point
        self._known: dict[Record, Diagnosis] = {}
        self._earlier: dict[str, deque[Sequence[Fact]]] = {}

    def of(self, record: Record) -> Diagnosis:
        """The record must be one that cannot be installed."""
        if record not in self._checker.obstacles:
            self._checker.rule_out(record, self._conflict(record))
        path = [record]
        while path[-1] not in self._known and (below := self._below(path[-1])):
            path.append(below)
        last = path.pop()
        diagnosis = self._known[last] = self._known.get(last) or self._at_the_root(last)
        for each in reversed(path):
            link = self._checker.obstacles[each]
            assert isinstance(link, Link)
            lines = [f"{label(each)} needs {link.spec}{_NONE}", *diagnosis.lines]
            while len(lines) > _MOST_LINES and lines[2].endswith((_NONE, "...")):
                lines[1:3] = ["..."]
            diagnosis = self._known[each] = Diagnosis(diagnosis.cause, lines)
        return diagnosis

    def _below(self, record: Record) -> Record | None:
        """Return the newest match of the dependency that fails. All were ruled out earlier."""
        link = self._checker.obstacles[record]
        matches = (
            self._catalogue.records(link.target, link.allowed) if isinstance(link, Link) else []
        )
        return min(reversed(matches), key=self._beside_the_point.__contains__, default=None)

    def _at_the_root(self, record: Record) -> Diagnosis:
        obstacle = self._checker.obstacles[record]
        if isinstance(obstacle, Ban):
            cause = f"strict priority hides {record.name} of {record.channel}"
            return Diagnosis(cause, sentences(self._catalogue, [obstacle]))
        if isinstance(obstacle, Link):
            spec = obstacle.spec
            verb = "needs" if obstacle.relation.kind == "dependency" else "allows only"
            line = f"{label(record)} {verb} {spec}{lack(self._catalogue, [spec])}."
            return Diagnosis(_unmet(spec), [line])
        lines = sentences(self._catalogue, obstacle)
        bans = (fact for fact in obstacle if fact.kind == "broken" and isinstance(fact, Ban))
        # What is ruled out on its own, and would end the conflict, is the deeper cause.
        banned = (r for ban in bans for r in reversed(ban.records))
        if deeper := next((r for r in banned if r not in self._beside_the_point), None):
            diagnosis = self.of(deeper)
            return Diagnosis(diagnosis.cause, [*lines, *diagnosis.lines])
        return Diagnosis(self._cause_of(obstacle), lines)

    def _cause_of(self, conflict: Sequence[Fact]) -> str:
        relations = [fact for fact in conflict if isinstance(fact, Relation)]
        specs = [spec for fact in relations for spec in fact.specs]
        if unmet := [s for s in specs if s.name.startswith("__") and not self._catalogue.masks(s)]:
            return _unmet(unmet[0])
        asked = Counter(fact.specs[0].name for fact in relations)
        leaves = asked.keys() - {fact.records[0].name for fact in relations} or asked.keys()
        most = max(asked[name] for name in leaves)
        if most == 1 and (unmet := [spec for spec in specs if not self._catalogue.masks(spec)]):
            return _unmet(unmet[0])
        contested = min(name for name in leaves if asked[name] == most)
        return f"requirements on {contested} conflict"

    def _conflict(self, record: Record) -> list[Fact]:
        """Look ever farther from the record, as a test of few facts is a quick one."""
        checker, root = self._checker, demand_for(record)
        start = {record.name: self._catalogue.mask_of([record])}
        usable = {**checker.usable, **start}
        for link in checker.graph.links[record.name]:
            if link.plain and link.makers & start[record.name]:
                usable[link.target] = usable.get(link.target, -1) & link.allowed
        # Another record of the package has most often failed in the same way.
        earlier = self._earlier.setdefault(record.name, deque(maxlen=_MOST_RECALLED))
        own = (link.relation for link in checker.graph.below(start, usable, 0))
        recalled = [*own, *(fact for each in earlier for fact in each)]
        for facts in chain([recalled], self._ever_more(start, usable)):
            if core := conflict_in(Encoding(self._catalogue), [root, *facts]):
                conflict = [fact for fact in core if not isinstance(fact, Demand)]
                if facts is not recalled:
                    earlier.append([f for f in conflict if f.records[0].name != record.name])
                return [*conflict]
        raise AssertionError(f"{record} can be installed")

    def _ever_more(self, start: Masks, usable: Masks) -> Iterator[Sequence[Fact]]:
        """Yield the facts within each depth, but before them those few that may be enough."""
        checker = self._checker
        for depth in _DEPTHS:
            links = checker.graph.below(start, usable, depth)
            if dead_end := _dead_end(links, start, usable):
                yield checker.facts_of([*checker.graph.below(start, usable, 0), *dead_end])
            yield checker.facts_of(links)


def _dead_end(links: Sequence[Link], start: Masks, usable: Masks) -> list[Link]:
    """Strike records whose links have no match left. Return the links that strike the start."""
    left, striking = dict(usable), defaultdict(list)
    pending = [link for link in reversed(links) if link.binding and link.plain]
    while unmet := [link for link in pending if not link.allowed & left.get(link.target, -1)]:
        pending = [link for link in pending if link.allowed & left.get(link.target, -1)]
        for link in unmet:
            striking[link.name].append((link, link.makers & left.get(link.name, -1)))
            left[link.name] = left.get(link.name, -1) & ~link.makers
        if not all(left[name] for name in start):
            break
    used: dict[Relation, Link] = {}
    due = [] if all(left[name] for name in start) else list(start.items())
    for name, mask in due:
        for link, struck in striking[name]:
            if struck & mask and link.relation not in used:
                used[link.relation] = link
                due.append((link.target, link.allowed))
    return list(used.values())


def label(record: Record) -> str:
    return f"{record.name} {record.version} {record.build}"


def _unmet(spec: Spec) -> str:
    return f"{'the system lacks' if spec.name.startswith('__') else 'nothing provides'} {spec}"
