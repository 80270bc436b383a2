"""Choose, of all states in which some facts hold, one that is near an answer and otherwise new."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from .._world.records import Record
from .facts import Ban, Catalogue, Demand, Fact, Relation, ways
from .preference import merit
from .sat import Encoding


def nearest_state(
    encoding: Encoding, facts_in: Callable[[Catalogue], list[Fact]], answer: Sequence[Record]
) -> list[Record] | None:
    """Return None if the facts conflict.

    Packages are settled from the demands downwards. Each keeps the answer's record if it can, and
    else gets the best one that the packages before it allow.
    """
    facts = facts_in(encoding.catalogue)
    state = encoding.state(facts)
    if state is None:
        return None
    rules = encoding.catalogue.rules
    demands = sorted((f for f in facts if isinstance(f, Demand)), key=lambda f: f.kind == "goal")
    roots = [spec for demand in demands for way in ways(rules, demand) for spec in way]
    kept = {record.name: record for record in answer}
    search = _Search(encoding, facts_in, facts, state)
    settled = set(rules.virtual)

    def worth(record: Record) -> tuple[object, ...]:
        return merit(rules.world, record)

    while True:
        present = rules.state_of(search.state)
        needs = rules.in_force(roots, (), present)
        due = [need.spec for need in needs if not need.record or need.record.name in settled]
        names = dict.fromkeys(r.name for spec in due for r in rules.matching(spec, present))
        if not (level := [name for name in names if name not in settled]):
            return search.state
        certain = [s for s in due if s.name in level and not s.when and rules.holds(s, present)]
        search.ban(r for s in certain for r in search.others(encoding.catalogue.matching(s)))
        search.ban_most([search.others([kept[name]]) for name in level if name in kept])
        for name in level:
            ranked = groupby(sorted(search.left(name), key=worth), worth)
            search.ban_worst([list(equals) for _, equals in ranked])
        search.ban(r for each in search.state if each.name in level for r in search.others([each]))
        settled.update(level)


class _Search:
    """Bans ever more records. ``state`` is always valid, and has none of them."""

    def __init__(
        self,
        encoding: Encoding,
        facts_in: Callable[[Catalogue], list[Fact]],
        facts: list[Fact],
        state: list[Record],
    ) -> None:
        self.state = state
        self._encoding = encoding
        self._facts_in = facts_in
        self._facts = facts
        self._banned: set[Record] = set()

    def left(self, name: str) -> list[Record]:
        return [r for r in self._encoding.catalogue.candidates(name) if r not in self._banned]

    def others(self, records: Sequence[Record]) -> list[Record]:
        """Return what is left of a package besides some of its records."""
        spared = set(records)
        return [record for record in self.left(records[0].name) if record not in spared]

    def ban_most(self, groups: Sequence[Sequence[Record]]) -> None:
        """Ban each group that can be done without, the earlier ones first."""
        if not self.ban(record for group in groups for record in group) and groups[1:]:
            self.ban_most(groups[: len(groups) // 2])
            self.ban_most(groups[len(groups) // 2 :])

    def ban_worst(self, groups: Sequence[Sequence[Record]]) -> None:
        """Ban as many groups from the start as can be done without, but never the last."""
        possible, impossible = 0, len(groups)
        count = impossible - 1  # the best is most often possible
        while possible < count:
            if self.ban(record for group in groups[:count] for record in group):
                possible = count
            else:
                impossible = count
            count = (possible + impossible) // 2

    def ban(self, records: Iterable[Record]) -> bool:
        fresh = tuple(record for record in records if record not in self._banned)
        if not set(self.state).isdisjoint(fresh):
            state = self._encoding.state([*self._facts, Ban("goal", fresh)])
            if state is None:
                return False
            self.state = state
        if fresh:
            self._banned.update(fresh)
            self._facts.append(Ban("goal", fresh))
            self._simplify()
        return True

    def _simplify(self) -> None:
        """Pose the problem anew once many of its records are out, as each test is then quicker."""
        catalogue, banned = self._encoding.catalogue, self._banned
        for fact in reversed(self._facts):
            if isinstance(fact, Relation) and fact.kind == "dependency" and not fact.extra:
                [spec] = fact.specs
                if not spec.when and banned.issuperset(catalogue.matching(spec)):
                    banned.update(fact.records)
        posed = [r for n in self._encoding.names(self._facts) for r in catalogue.candidates(n)]
        if 3 * len(banned.intersection(posed)) > len(posed):
            self._encoding = Encoding(Catalogue(catalogue.rules, without=frozenset(banned)))
            self._facts = self._facts_in(self._encoding.catalogue)
