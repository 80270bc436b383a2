"""A world as a list of facts, each of which can be said in a sentence and left out on its own.

What the channels offer is no fact but the ground of them all: a state takes at most one of the
candidates for each name, and has the virtual packages.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._specs import Reading, Spec
from .._world.records import Record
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


class Catalogue:
    """Finds the records of a world that match a spec, and remembers them."""

    def __init__(
        self, rules: Rules, without: Container[Record] = (), supposed: Sequence[Record] = ()
    ) -> None:
        """``supposed`` records stand for any build of their version, and join the world's."""
        self.rules = rules
        self.supposed = supposed
        self._without = without
        self._versions: dict[str, dict[str, list[Record]]] = {}
        self._matching: dict[tuple[str, Reading], list[Record]] = {}

    def candidates(self, name: str) -> list[Record]:
        return [record for records in self._by_version(name).values() for record in records]

    def matching(self, spec: Spec, reading: Reading | None = None) -> list[Record]:
        world = self.rules.world
        reading = self.rules.reading if reading is None else reading
        if (spec.text, reading) not in self._matching:
            names = [spec.name]
            if spec.is_pattern:
                names = sorted(filter(spec.takes_name, {*world.names(), *self.rules.virtual}))
            self._matching[spec.text, reading] = [
                record
                for name in names
                for version, records in self._by_version(name).items()
                if spec.takes_version(version, reading)
                for record in records
                if spec.version_only
                or record in self.supposed
                or world.matches(spec, record, reading)
            ]
        return self._matching[spec.text, reading]

    def _by_version(self, name: str) -> dict[str, list[Record]]:
        if name not in self._versions:
            virtual = self.rules.virtual.get(name)
            versions = self._versions[name] = {}
            supposed = (record for record in self.supposed if record.name == name)
            for record in [virtual] if virtual else (*self.rules.world.candidates(name), *supposed):
                if record not in self._without:
                    versions.setdefault(record.version, []).append(record)
        return self._versions[name]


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
    specs = [spec for demand in demands for way in ways(rules, demand) for spec in way]
    known = set(specs)
    seen: set[tuple[Record, str | None]] = set()
    for wanted in specs:
        for record, extra in _entered(catalogue, wanted, seen):
            name = record.name
            for spec in rules.needs(record, extra):
                relations.setdefault(("dependency", name, spec, extra), []).append(record)
                if spec not in known:
                    known.add(spec)
                    specs.append(spec)
            if extra is None and name not in rules.virtual:
                for spec in rules.limits(record):
                    relations.setdefault(("constraint", name, spec, None), []).append(record)
                for kind, reason in (*rules.bans(record), *more_bans(record)):
                    # Only the catalogue knows that a supposed record has every build.
                    if kind != "pin" or not reason or record not in catalogue.matching(reason):
                        bans.setdefault((kind, name, reason), []).append(record)
    return [
        *demands,
        *(Ban(kind, tuple(records), spec) for (kind, _, spec), records in bans.items()),
        *(
            Relation(kind, tuple(records), (spec,), extra)
            for (kind, _, spec, extra), records in relations.items()
        ),
    ]


def _entered(
    catalogue: Catalogue, spec: Spec, seen: set[tuple[Record, str | None]]
) -> Iterator[tuple[Record, str | None]]:
    for extra in (None, *spec.extras):
        for record in catalogue.matching(spec):
            if (record, extra) not in seen:
                seen.add((record, extra))
                yield record, extra
