"""The channels of a random world, encoded once for the many questions that drawing asks."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from ..._oracle.catalogue import Catalogue
from ..._oracle.facts import Ban, Demand, Fact, facts_of
from ..._oracle.rules import Rules
from ..._oracle.sat import Encoding
from ..._specs import Reading, spec_of
from ..._world.records import Record
from ..._world.world import World
from ...models import TestInput
from .randomness import WorldRandom


class Ground:
    def __init__(self, given: TestInput, names: Sequence[str]) -> None:
        self._given = given
        self._names = names

    @cached_property
    def world(self) -> World:
        return World(self._given, {})

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(Catalogue(Rules(self.world, Reading.EVERY)))

    def some_state(self, random: WorldRandom) -> list[Record]:
        """Return a valid state that an earlier request may have left, or none."""
        demands = random.sample(_demands(self._names), len(self._names))
        facts = self._facts(demands)
        for size in (4, 3, 2, 1):
            # Without some records, the search does not always take the same ones.
            hidden = [
                r for n in self._names for r in self.world.available(n)[1:] if random.chance(0.4)
            ]
            bans = [Ban("goal", (record,)) for record in hidden]
            if state := self._encoding.state([*demands[:size], *facts, *bans]):
                return state
        return []

    def first_clash(self, draws: Sequence[list[str]], installed: Sequence[Record]) -> list[str]:
        """Return specs that can each be met, but not all beside the installed, or else the last."""
        texts = list(dict.fromkeys(text for specs in draws for text in specs))
        demands = dict(zip(texts, _demands(texts), strict=True))
        kept: list[Fact] = [*_demands(record.name for record in installed)]
        facts = self._facts([*demands.values(), *_demands(record.name for record in installed)])
        for record in installed:
            others = tuple(r for r in self.world.candidates(record.name) if r is not record)
            kept += [Ban("goal", others)] if others else []
        conflict = self._encoding.conflict
        for specs in draws:
            asked = [demands[text] for text in specs]
            clash = len(asked) + len(installed) > 1 and conflict([*asked, *kept, *facts])
            if clash and not any(conflict([demand, *facts]) for demand in asked):
                break
        return specs

    def _facts(self, demands: list[Demand]) -> list[Fact]:
        return facts_of(self._encoding.catalogue, demands)[len(demands) :]


def _demands(texts: Iterable[str]) -> list[Demand]:
    return [Demand("goal", spec_of(text)) for text in texts]
