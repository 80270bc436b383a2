"""Choose, of all states in which some facts hold, one that is near an answer and otherwise new."""

from collections.abc import Callable, Sequence
from functools import partial

from .._world.records import Record
from .facts import Ban, Catalogue, Fact
from .preference import merit
from .sat import Encoding


def nearest_state(
    encoding: Encoding, facts_in: Callable[[Catalogue], list[Fact]], answer: Sequence[Record]
) -> list[Record] | None:
    """Return None if the facts conflict.

    Wishes are granted greedily: each record of the answer in its order, then no further package,
    then the best record of each package that had to change. So no single change can be undone.
    """
    facts = facts_in(encoding.catalogue)
    state = encoding.state(facts)
    if state is None:
        return None
    catalogue = encoding.catalogue
    search = _Search(encoding, facts_in, facts, state)
    search.ban_most([[r for r in catalogue.candidates(k.name) if r is not k] for k in answer])
    known = {record.name for record in answer}
    search.ban_most([catalogue.candidates(name) for name in search.names() if name not in known])
    settled = {record.name for record in answer if record in search.state}
    while chosen := next((r for r in search.state if r.name not in settled), None):
        settled.add(chosen.name)
        key = partial(merit, catalogue.rules.world)
        search.ban_worst(sorted(catalogue.candidates(chosen.name), key=key))
    return search.state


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

    def names(self) -> list[str]:
        virtual = self._encoding.catalogue.rules.virtual
        return [name for name in self._encoding.names(self._facts) if name not in virtual]

    def ban_most(self, groups: Sequence[Sequence[Record]]) -> None:
        """Ban each group that can be done without, the earlier ones first."""
        if not self._ban([record for group in groups for record in group]) and groups[1:]:
            self.ban_most(groups[: len(groups) // 2])
            self.ban_most(groups[len(groups) // 2 :])

    def ban_worst(self, ranked: Sequence[Record]) -> None:
        """Ban as long a start of the list as can be done without."""
        possible, impossible = 0, len(ranked)
        while possible + 1 < impossible:
            middle = (possible + impossible) // 2
            if self._ban(ranked[:middle]):
                possible = middle
            else:
                impossible = middle

    def _ban(self, records: Sequence[Record]) -> bool:
        ban = Ban("goal", tuple(record for record in records if record not in self._banned))
        if not set(self.state).isdisjoint(ban.records):
            state = self._encoding.state([*self._facts, ban])
            if state is None:
                return False
            self.state = state
        self._banned.update(ban.records)
        self._facts.append(ban)
        # A smaller problem makes each later test quicker.
        catalogue = self._encoding.catalogue
        left = [record for name in self.names() for record in catalogue.candidates(name)]
        if 3 * len(self._banned.intersection(left)) > len(left):
            self._encoding = Encoding(Catalogue(catalogue.rules, without=frozenset(self._banned)))
            self._facts = self._facts_in(self._encoding.catalogue)
        return True
