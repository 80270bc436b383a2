"""The rule of link order: outside cycles, a record is linked after its dependencies."""

from collections.abc import Iterator, Sequence
from functools import cache

from .._world.records import Record
from .policy import drops_records
from .rules import Rules, Violation


def misplaced(rules: Rules, records: list[Record], order: Sequence[str]) -> Iterator[Violation]:
    """``order`` names the records of a valid state that are linked."""
    state = rules.state_of(records)
    place = {name: index for index, name in enumerate(order) if name in state}
    # The order may be that of a solution with other records for what is not linked.
    unsure = rules.world.names() - place.keys() if drops_records(rules.world) else set()
    names = {*state, *unsure}

    @cache
    def needed_by(name: str) -> set[str]:
        """Any dependency may close a cycle: one of an extra, or with a false condition too."""
        specs = {
            spec
            for record in (rules.world.candidates(name) if name in unsure else [state[name]])
            for extra in (None, *record.extra_depends)
            for spec in rules.declared(record, extra)
        }
        return {other for spec in specs for other in names if spec.takes_name(other)}

    @cache
    def below(name: str) -> frozenset[str]:
        found = [name]
        for each in found:
            found += needed_by(each).difference(found)
        return frozenset(found)

    early = {
        f"{need.record} is linked before its dependency {dependency}": None
        for need in (rules.in_force(rules.world.add, records, state, waived=True) if order else ())
        if need.record and need.record.name in place
        # The pip that add_pip gives to Python is not needed to link it.
        if need.extra or need.spec.text in need.record.depends
        for dependency in rules.matching(need.spec, state)
        if place.get(dependency.name, -1) > place[need.record.name]
        and need.record.name not in below(dependency.name)
    }
    if early:
        first, *more = early
        others = f", as {'are' if more[1:] else 'is'} {len(more)} more" if more else ""
        better = sorted(place, key=lambda name: len(below(name)))
        message = f"{first}{others}, and no cycle joins them. Better order: {', '.join(better)}."
        yield Violation("order", message)
