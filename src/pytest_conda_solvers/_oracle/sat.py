"""Find a state in which some facts hold, or prove that there is none, with the library pycosat.

The clauses restate ``rules``, and a property test holds the two together by brute force.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, count

import pycosat

from .._specs import Condition, Reading, Spec
from .._world.records import Record
from .._world.world import World
from .facts import Ban, Catalogue, Demand, Fact, Relation, facts_of, requests, ways
from .rules import Rules

Clause = list[int]


def find_state(
    world: World,
    required: Sequence[Spec] = (),
    admit: Callable[[Record], bool] = lambda record: True,
    reading: Reading = Reading.ANY,
) -> list[Record] | None:
    """Return a valid final state with nothing needless in it, or None if there is none.

    The state also holds a match for each of ``required``, and only records that ``admit`` takes.
    """
    catalogue = Catalogue(Rules(world, reading))
    demands = [*requests(catalogue.rules), *(Demand("goal", spec) for spec in required)]
    facts = facts_of(catalogue, demands, lambda record: () if admit(record) else [("goal", None)])
    return Encoding(catalogue).state(facts)


class Encoding:
    """Turns each fact into clauses once, so that many choices of facts can be tried.

    A record, a chosen extra and a condition each have a variable. The last two are forced true
    where they are true, and nothing gains by setting them otherwise.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._rules = catalogue.rules
        self._counter = count(1)
        self._numbers: dict[Hashable, int] = {}
        self._clauses: dict[Fact, tuple[list[Clause], list[str]]] = {}
        self._grounds: dict[str, list[Clause]] = {}

    def conflict(self, facts: Iterable[Fact]) -> bool:
        return self._solve(facts) is None

    def names(self, facts: Iterable[Fact]) -> list[str]:
        """Return the packages of which the facts can force a record."""
        return list(dict.fromkeys(name for fact in facts for name in self._encoded(fact)[1]))

    def state(self, facts: Sequence[Fact]) -> list[Record] | None:
        """Return the records that the demands reach in some state in which all the facts hold."""
        true = self._solve(facts)
        if true is None:
            return None
        rules = self._rules
        state = rules.state_of(
            record
            for name in self.names(facts)
            for record in self.catalogue.candidates(name)
            if self._number(record) in true
        )
        roots = [
            spec
            for fact in facts
            if isinstance(fact, Demand)
            for way in ways(rules, fact)
            if all(rules.holds(each, state) for each in way)
            for spec in way
        ]
        needs = rules.in_force(roots, (), state)
        reached = {record for need in needs for record in rules.matching(need.spec, state)}
        return sorted((r for r in reached if r.name not in rules.virtual), key=lambda r: r.name)

    def _solve(self, facts: Iterable[Fact]) -> set[int] | None:
        if self._rules.world.channel_error:
            return None
        encoded = [self._encoded(fact) for fact in facts]
        names = sorted({name for _, each in encoded for name in each}.union(self._rules.virtual))
        clauses = chain(*(each for each, _ in encoded), *map(self._ground, names))
        model = pycosat.solve(clauses)
        return None if model == "UNSAT" else set(model)

    def _number(self, key: Hashable) -> int:
        if key not in self._numbers:
            self._numbers[key] = next(self._counter)
        return self._numbers[key]

    def _encoded(self, fact: Fact) -> tuple[list[Clause], list[str]]:
        """Return the clauses of a fact, and the packages of which they can force a record."""
        if fact not in self._clauses:
            if isinstance(fact, Demand):
                options = ways(self._rules, fact)
                clauses = self._of_demand(fact, options)
                forced = [spec for way in options for spec in way]
            elif isinstance(fact, Ban):
                clauses = []
                unless = self._unless(fact.spec, clauses)
                clauses += [[*unless, -self._number(record)] for record in fact.records]
                forced = []
            else:
                clauses = self._of_relation(fact)
                forced = list(fact.specs) if fact.kind == "dependency" else []
            names = {
                record.name
                for spec in forced
                for record in self.catalogue.matching(spec)[: None if spec.is_pattern else 1]
            }
            self._clauses[fact] = clauses, sorted(names)
        return self._clauses[fact]

    def _of_demand(self, demand: Demand, options: list[list[Spec]]) -> list[Clause]:
        # What only_deps installs of a request's extras is among its stand-ins.
        chooses = not (self._rules.only_deps and demand.kind == "request")
        switches = [next(self._counter) for _ in options]
        clauses = [switches]
        for switch, way in zip(switches, options, strict=True):
            for spec in way:
                clauses += self._wanting([spec], -switch, chooses)
        return clauses

    def _of_relation(self, fact: Relation) -> list[Clause]:
        switch = next(self._counter)
        subjects = ((record, fact.extra) if fact.extra else record for record in fact.records)
        clauses = [[-self._number(subject), switch] for subject in subjects]
        if fact.kind == "dependency":
            return clauses + self._wanting(fact.specs, -switch)
        unless = self._unless(fact.specs[0], clauses)
        allowed = {record for spec in fact.specs for record in self.catalogue.matching(spec)}
        others = (r for r in self.catalogue.candidates(fact.specs[0].name) if r not in allowed)
        return clauses + [[-switch, *unless, -self._number(record)] for record in others]

    def _wanting(self, specs: Sequence[Spec], off: int, chooses: bool = True) -> list[Clause]:
        """Return clauses for: ``off`` is true, or the condition false, or a match is there."""
        clauses: list[Clause] = []
        unless = [off, *self._unless(specs[0], clauses)]
        records = [record for spec in specs for record in self.catalogue.matching(spec)]
        clauses.append([*unless, *map(self._number, records)])
        return clauses + [
            [*unless, -self._number(record), self._number((record, extra))]
            for extra in (specs[0].extras if chooses else ())
            for record in records
        ]

    def _unless(self, spec: Spec | None, clauses: list[Clause]) -> Clause:
        """Return the literal for "the spec's condition is false", and add what defines it."""
        return [-self._truth(spec.when, clauses)] if spec and spec.when else []

    def _truth(self, term: Spec | Condition, clauses: list[Clause]) -> int:
        truth = next(self._counter)
        if isinstance(term, Spec):
            records = self.catalogue.matching(term, self._rules.reading.opposite)
            clauses += [[-self._number(record), truth] for record in records]
        else:
            for terms in term.alternatives:
                clause = [*(-self._truth(each, clauses) for each in terms), truth]
                clauses.append(clause)
        return truth

    def _ground(self, name: str) -> list[Clause]:
        """At most one record, by the ladder encoding, which is linear in the number of builds."""
        if name not in self._grounds:
            numbers = [self._number(record) for record in self.catalogue.candidates(name)]
            clauses = self._grounds[name] = [numbers] if name in self._rules.virtual else []
            earlier = None
            for number in numbers if numbers[1:] else ():
                so_far = next(self._counter)
                clauses.append([-number, so_far])
                if earlier:
                    clauses += [[-earlier, so_far], [-earlier, -number]]
                earlier = so_far
        return self._grounds[name]
