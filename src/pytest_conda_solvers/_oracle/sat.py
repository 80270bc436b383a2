"""Find a valid final state, or prove that there is none, with the SAT library pycosat.

There is one variable for each record that the request can reach. The clauses restate the rules
of ``_oracle``, and a property test holds the two together by brute force.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

import pycosat

from .._world.records import Record, Spec
from .._world.world import World
from .rules import Rules


def find_state(
    world: World,
    required: Sequence[Spec] = (),
    admit: Callable[[Record], bool] = lambda record: True,
) -> list[Record] | None:
    """Return a valid final state, or None if there is none.

    The state also holds a match for each of ``required``, and only records that ``admit`` takes.
    """
    encoding = _Encoding(Rules(world), admit)
    for spec in required:
        encoding.clauses.append(encoding.matching(spec))
    for request in world.add:
        ways = encoding.matching(request)
        for needs in encoding.rules.stand_ins(request):
            ways.append(way := next(encoding.numbers))
            encoding.clauses += [[-way, *encoding.matching(spec)] for spec in needs]
        encoding.clauses.append(ways)
    encoding.finish()
    model = pycosat.solve(encoding.clauses)
    if model == "UNSAT":
        return None
    true = {number for number in model if number > 0}
    return [
        record
        for name, group in encoding.groups.items()
        for number, record in group
        if number in true and name not in encoding.rules.virtual
    ]


class _Encoding:
    def __init__(self, rules: Rules, admit: Callable[[Record], bool]) -> None:
        self.rules = rules
        self.numbers = count(1)
        self.clauses: list[list[int]] = []
        self.groups: dict[str, list[tuple[int, Record]]] = {}
        self._admit = admit
        self._matching: dict[str, list[int]] = {}
        self._pending: list[tuple[int, Record]] = []
        for name, record in rules.virtual.items():
            self.groups[name] = [(number := next(self.numbers), record)]
            self.clauses.append([number])

    def matching(self, spec: Spec) -> list[int]:
        """Return the variables of the records that match, bringing their package into play."""
        if spec.text not in self._matching:
            world = self.rules.world
            names = sorted(world.names() | self.groups.keys()) if "*" in spec.name else [spec.name]
            self._matching[spec.text] = [
                number
                for name in names
                for number, record in self._group(name)
                if world.matches(spec, record)
            ]
        return list(self._matching[spec.text])

    def finish(self) -> None:
        """Add the dependencies of every record in play, and then the constraints among them."""
        in_play = []
        while self._pending:
            number, record = self._pending.pop()
            in_play.append((number, record))
            self.clauses += [[-number, *self.matching(spec)] for spec in self.rules.needs(record)]
        for number, record in in_play:
            for spec in self.rules.limits(record):
                if spec.name in self.groups:
                    allowed = set(self.matching(spec))
                    others = (other for other, _ in self.groups[spec.name] if other not in allowed)
                    self.clauses += [[-number, -other] for other in others]

    def _group(self, name: str) -> list[tuple[int, Record]]:
        if name not in self.groups:
            self.groups[name] = [
                (next(self.numbers), record)
                for record in self.rules.world.candidates(name)
                if self._admit(record) and not any(self.rules.bans(record))
            ]
            self._pending += self.groups[name]
            self._at_most_one(number for number, _ in self.groups[name])
        return self.groups[name]

    def _at_most_one(self, numbers: Iterable[int]) -> None:
        """The ladder encoding: linear in size, for packages with thousands of builds."""
        earlier = None
        for number in numbers:
            so_far = next(self.numbers)
            self.clauses.append([-number, so_far])
            if earlier:
                self.clauses += [[-earlier, so_far], [-earlier, -number]]
            earlier = so_far
