"""A world as a list of facts, each of which can be said in a sentence and left out on its own.

What the channels offer is no fact but the ground of them all: a state takes at most one of the
candidates for each name, and has the virtual packages.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._specs import Spec
from .._world.reach import Found, reach_from
from .._world.records import Record
from .catalogue import Catalogue
from .rules import Rules


@dataclass(frozen=True, eq=False)
class Demand:
    """A match for the spec must be there."""

    kind: str
    """"request", "goal", or one of the protections of ``policy``."""
    spec: Spec


@dataclass(frozen=True, eq=False)
class Relation:
    """Each of some records of one package asks for one of the specs, which share a condition."""

    kind: str
    """"dependency" or "constraint"."""
    records: tuple[Record, ...]
    specs: tuple[Spec, ...]
    extra: str | None = None
    """The relation holds only where this extra is chosen."""


@dataclass(frozen=True, eq=False)
class Ban:
    """None of some records of one package may be there."""

    kind: str
    """"removal", "pin", or one of the protections of ``policy``."""
    records: tuple[Record, ...]
    spec: Spec | None = None


Fact = Demand | Relation | Ban
Bans = Callable[[Record], Iterable[tuple[str, Spec | None]]]


def requests(rules: Rules) -> list[Demand]:
    return [Demand("request", spec) for spec in rules.world.add]


def ways(rules: Rules, demand: Demand) -> list[list[Spec]]:
    """Return the lists of specs of which one must hold."""
    return [[demand.spec], *(rules.stand_ins(demand.spec) if demand.kind == "request" else ())]


def facts_of(
    catalogue: Catalogue, demands: Sequence[Demand], more_bans: Bans = lambda record: ()
) -> list[Fact]:
    """Return the demands and the facts about each record that they can reach, the nearest first.

    No other record matters: leaving it out of a state breaks nothing, as a condition has no "not".
    """
    rules = catalogue.rules
    bans: dict[tuple[str, str, Spec | None], list[Record]] = {}
    relations: dict[tuple[str, str, Spec, str | None], list[Record]] = {}
    seen: dict[tuple[str, str | None], int] = {}

    def enter(name: str, mask: int, extra: str | None) -> Iterator[Spec]:
        fresh = mask & ~seen.get((name, extra), 0)
        seen[name, extra] = seen.get((name, extra), 0) | fresh
        for record in catalogue.records(name, fresh):
            for spec in rules.needs(record, extra):
                makers = relations.setdefault(("dependency", name, spec, extra), [])
                makers.append(record)
                if len(makers) == 1:
                    yield spec
            if extra is None and name not in rules.virtual:
                for spec in rules.limits(record):
                    relations.setdefault(("constraint", name, spec, None), []).append(record)
                for kind, reason in (*rules.bans(record), *more_bans(record)):
                    # Only the catalogue knows that a supposed record has every build.
                    if kind != "pin" or not reason or record not in catalogue.matching(reason):
                        bans.setdefault((kind, name, reason), []).append(record)

    def visit(spec: Spec, name: str) -> Found:
        mask = catalogue.masks(spec).get(name, 0)
        return (), [each for extra in (None, *spec.extras) for each in enter(name, mask, extra)]

    roots = [spec for demand in demands for spec in wanted_by(rules, demand)]
    reach_from(roots, catalogue.names, visit)
    return [
        *demands,
        *(Ban(kind, tuple(records), spec) for (kind, _, spec), records in bans.items()),
        *(
            Relation(kind, tuple(records), (spec,), extra)
            for (kind, _, spec, extra), records in relations.items()
        ),
    ]


def wanted_by(rules: Rules, fact: Fact) -> Sequence[Spec]:
    """Return the specs for which a fact can bring a record into a state."""
    if isinstance(fact, Demand):
        return [spec for way in ways(rules, fact) for spec in way]
    return fact.specs if isinstance(fact, Relation) and fact.kind == "dependency" else ()
