"""Find a state in which some facts hold, or prove that there is none.

The clauses restate ``rules``, and a property test holds the two together by brute force.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from .._specs import Condition, Reading, Spec
from .._world.records import Record
from .._world.world import World
from .catalogue import NO_MASKS, Catalogue, Masks, runs
from .engine import Model, SatSolver
from .facts import Ban, Demand, Fact, Relation, facts_of, requests, ways
from .rules import Rules

Clause = list[int]
_BATCH = 300
"""Targets that are tried together. With more, each conflict undoes too much of the search."""


class Target(NamedTuple):
    """A state with the record, in which each package of ``within`` is absent or in its mask."""

    record: Record
    within: Masks = NO_MASKS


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
    return Encoding(catalogue, facts).state(demands)


class Encoding:
    """Turns each fact into clauses once, so that many choices of facts can be tried.

    A package is in the order encoding: its variable ``i`` says that one of its first ``i + 1``
    records is there. So a state has at most one, and a run of records takes two literals.
    A chosen extra and a condition each have a variable too. They are forced true where they are
    true, and nothing gains by setting them otherwise.
    """

    def __init__(self, catalogue: Catalogue, given: Iterable[Fact] = ()) -> None:
        """The facts that are ``given`` hold in every question, and cost none an assumption."""
        self.catalogue = catalogue
        self._rules = catalogue.rules
        self._solver = SatSolver()
        self._ladders: dict[str, int] = {}
        self._switches: dict[Fact, int] = {}
        self._literals: dict[tuple[object, ...], int] = {}
        for fact in given:
            self._solver.add(self._clauses(fact))
        if self._rules.world.channel_error:
            self._solver.add([[]])

    def conflict(self, facts: Iterable[Fact]) -> bool:
        return self.core(list(facts)) is not None

    def core(self, facts: Sequence[Fact]) -> list[Fact] | None:
        """If the facts conflict, return some that do, with few from the end of the list."""
        with self._solver.solve(switches := list(map(self._switch, facts))) as model:
            core = self._solver.core
            return None if model else [f for f, s in zip(facts, switches, strict=True) if s in core]

    def state(self, facts: Sequence[Fact]) -> list[Record] | None:
        """Return the records that the demands reach in some state in which all the facts hold."""
        rules = self._rules
        with self._solver.solve(list(map(self._switch, facts))) as model:
            if model is None:
                return None
            state = _State(self.catalogue, self._ladders, model)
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

    def prefer(self, facts: Iterable[Fact]) -> None:
        """From now on, have each of the facts hold unless others that are preferred rule it out.

        Those of an earlier call go first.
        """
        self._solver.prefer(map(self._switch, facts))

    def possible(self, targets: Iterable[Target]) -> Iterator[tuple[Record, bool]]:
        """Yield the record of each target, and whether some state meets that target.

        The solver is told to meet as many of a batch as it can. One model vouches for all that it
        meets, and one proof that none can be met rules out the batch.
        """
        solver, waiting = self._solver, iter(targets)
        batch: dict[int, Record] = {}
        while True:
            fresh = {
                self._target(target): target.record
                for target in islice(waiting, _BATCH - len(batch))
            }
            if not (batch := batch | fresh):
                return
            solver.prefer(fresh)
            some = self._implying([list(batch)])
            with solver.solve([some]) as model:
                settled = list(filter(model, batch)) if model else list(batch)
            # What is settled must not sway later questions.
            solver.add([-literal] for literal in (some, *settled))
            yield from ((batch.pop(literal), model is not None) for literal in settled)

    def _target(self, target: Target) -> int:
        own = self._among(target.record.name, self.catalogue.mask_of([target.record]))
        others = (self._among(name, mask, or_absent=True) for name, mask in target.within.items())
        return self._implying([literal] for literal in (own, *others))

    def _switch(self, fact: Fact) -> int:
        """Return the variable that makes a fact hold."""
        if fact not in self._switches:
            switch = self._switches[fact] = self._solver.variable()
            self._solver.add([[-switch, *clause] for clause in self._clauses(fact)])
        return self._switches[fact]

    def _clauses(self, fact: Fact) -> list[Clause]:
        if isinstance(fact, Demand):
            return self._of_demand(fact)
        if not fact.records:
            return []
        name = fact.records[0].name
        absent = self._outside(name, self.catalogue.mask_of(fact.records))
        rest = self._unless(fact.spec) if isinstance(fact, Ban) else self._of_relation(fact, name)
        return [clause + rest for clause in absent]

    def _of_demand(self, demand: Demand) -> list[Clause]:
        # What only_deps installs of a request's extras is among its stand-ins.
        chooses = not (self._rules.only_deps and demand.kind == "request")
        options = {self._solver.variable(): way for way in ways(self._rules, demand)}
        return [
            list(options),
            *([-o, *self._wanting([spec], chooses)] for o, way in options.items() for spec in way),
        ]

    def _of_relation(self, fact: Relation, name: str) -> Clause:
        """Return what holds if a record of the relation is there."""
        if fact.kind == "dependency":
            return self._wanting(fact.specs) + (
                [-self._extra(name, fact.extra)] if fact.extra else []
            )
        target, allowed = fact.specs[0].name, 0
        for spec in fact.specs:
            allowed |= self.catalogue.masks(spec).get(target, 0)
        return [*self._unless(fact.specs[0]), self._among(target, allowed, or_absent=True)]

    def _wanting(self, specs: Sequence[Spec], chooses: bool = True) -> Clause:
        """Return the clause for: the condition is false, or a match is there with its extras."""
        clause = self._unless(specs[0])
        for spec in specs:
            for name, mask in self.catalogue.masks(spec).items():
                literal = self._among(name, mask)
                if chooses and spec.extras:
                    parts = [literal, *(self._extra(name, extra) for extra in spec.extras)]
                    literal = self._implying([part] for part in parts)
                clause.append(literal)
        return clause

    def _unless(self, spec: Spec | None) -> Clause:
        """Return the literal for "the spec's condition is false", if it has one."""
        return [-self._truth(spec.when)] if spec and spec.when else []

    def _truth(self, term: Spec | Condition) -> int:
        if isinstance(term, Spec):
            masks = self.catalogue.masks(term, self._rules.reading.opposite)
            false = [clause for name, mask in masks.items() for clause in self._outside(name, mask)]
        else:
            false = [[-self._truth(each) for each in terms] for terms in term.alternatives]
        return -self._implying(false)

    def _extra(self, name: str, extra: str) -> int:
        if (name, extra) not in self._literals:
            self._literals[name, extra] = self._solver.variable()
        return self._literals[name, extra]

    def _among(self, name: str, mask: int, or_absent: bool = False) -> int:
        """Return a literal that holds only if the package's record is one of the mask."""
        key = name, mask, or_absent
        if key not in self._literals:
            size = len(self.catalogue.candidates(name)) if or_absent else mask.bit_length()
            clauses = self._outside(name, (1 << size) - 1 & ~mask)
            there = [] if or_absent else [[self._ladder(name) + size - 1]]
            self._literals[key] = self._implying(clauses + there)
        return self._literals[key]

    def _implying(self, clauses: Iterable[Clause]) -> int:
        variable = self._solver.variable()
        self._solver.add([[-variable, *clause] for clause in clauses])
        return variable

    def _outside(self, name: str, mask: int) -> list[Clause]:
        """Return the clauses for: no record of the mask is there."""
        zero = self._ladder(name) - 1
        return [
            [-zero - end, zero + start] if start else [-zero - end] for start, end in runs(mask)
        ]

    def _ladder(self, name: str) -> int:
        """Return the first variable of a package."""
        if name not in self._ladders:
            size = len(self.catalogue.candidates(name))
            first = self._ladders[name] = self._solver.variable(size)
            self._solver.add([-step, step + 1] for step in range(first, first + size - 1))
            if name in self._rules.virtual:
                self._solver.add([[first + size - 1]])
        return self._ladders[name]


class _State(Mapping[str, Record]):
    """The records of a model. Each is looked up when it is asked for, as most never are."""

    def __init__(self, catalogue: Catalogue, ladders: Mapping[str, int], model: Model) -> None:
        self._catalogue, self._ladders, self._model = catalogue, ladders, model
        self._found: dict[str, list[Record]] = {}

    def __getitem__(self, name: str) -> Record:
        if name not in self._ladders:
            return self._catalogue.rules.virtual[name]
        if name not in self._found:
            first, records = self._ladders[name], self._catalogue.candidates(name)
            place = bisect_left(range(first, first + len(records)), True, key=self._model)
            self._found[name] = records[place : place + 1]
        for record in self._found[name]:
            return record
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, {**self._ladders, **self._catalogue.rules.virtual})

    def __len__(self) -> int:
        return sum(1 for _ in self)
