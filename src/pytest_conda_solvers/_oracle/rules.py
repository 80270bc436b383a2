"""What makes a final state valid, decided without any backend.

These are the rules that no solver may break. Which valid state is best, and when a backend may
refuse although a valid state exists, is policy: see ``_policy``.

A rule that the prefix already broke stays waived for the installed record that broke it, since
a backend may leave an inconsistency alone. It is not waived for any record that is brought in.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._world.records import Dist, Record, Spec, spec_of
from .._world.world import World


@dataclass(frozen=True)
class Violation:
    rule: str
    """One of: unknown, duplicate, request, removal, pin, dependency, constraint."""
    message: str


class Rules:
    """The demands of one world, record by record. ``violations`` and ``_sat`` both read them."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.virtual = {record.name: record for record in world.virtual}
        self._before = {**world.installed, **self.virtual}
        given = world.input
        self.only_deps = given.deps_modifier == "only_deps"
        self._unchecked = given.deps_modifier == "no_deps" or bool(given.force_remove)

    def holds(self, spec: Spec, state: dict[str, Record]) -> bool:
        """Whether some record of a state matches."""
        records = state.values() if "*" in spec.name else filter(None, [state.get(spec.name)])
        return any(self.world.matches(spec, record) for record in records)

    def allows(self, spec: Spec, state: dict[str, Record]) -> bool:
        """Whether a state has no record of that name, or one that matches."""
        return spec.name not in state or self.holds(spec, state)

    def needs(self, record: Record) -> list[Spec]:
        """Return the dependencies that must hold if the record is in the final state."""
        specs = self._enforced(record, self.world.depends(record))
        if self._is_installed(record):
            return [spec for spec in specs if self.holds(spec, self._before)]
        return specs

    def limits(self, record: Record) -> list[Spec]:
        """Return the constraints that must be allowed if the record is in the final state."""
        specs = self._enforced(record, record.constrains)
        if self._is_installed(record):
            return [spec for spec in specs if self.allows(spec, self._before)]
        return specs

    def bans(self, record: Record) -> Iterator[Violation]:
        """Yield the reasons why the record may be in no final state."""
        world = self.world
        for spec in world.remove:
            if world.matches(spec, record):
                yield Violation("removal", f'{record} is still there after removing "{spec}"')
        if not world.input.ignore_pinned and not self._is_installed(record):
            for pin in world.pins:
                if pin.name == record.name and not world.matches(pin, record):
                    yield Violation("pin", f'{record} breaks the pin "{pin}"')

    def stand_ins(self, request: Spec) -> list[list[Spec]]:
        """With only_deps, the dependencies of any one matching record fulfil a request too."""
        if not self.only_deps:
            return []
        return [
            [spec for spec in map(spec_of, self.world.depends(record)) if not spec.conditional]
            for record in self.world.candidates(request.name)
            if self.world.matches(request, record)
        ]

    def _is_installed(self, record: Record) -> bool:
        return self.world.installed.get(record.name) is record

    def _enforced(self, record: Record, texts: Iterable[str]) -> list[Spec]:
        # only_deps keeps a requested package as it was, while its dependencies move on.
        left_behind = (
            self.only_deps
            and self._is_installed(record)
            and any(spec.name == record.name for spec in self.world.add)
        )
        if self._unchecked or left_behind:
            return []
        return [spec for spec in map(spec_of, texts) if not spec.conditional]


def violations(world: World, final_state: Iterable[Dist]) -> list[Violation]:
    """Return every rule that a backend's answer breaks.

    Only the identity of each record is taken from the backend; its metadata is the world's.
    """
    rules = Rules(world)
    found = []
    copies = []
    for dist in final_state:
        if same := world.find(dist):
            copies.append(same)
        elif dist.name not in rules.virtual:
            message = f"{dist} is neither installed nor in a channel of this case"
            found.append(Violation("unknown", message))
    # An installed record and its channel's copy can differ in metadata. Either may be meant.
    state = {**{same[0].name: same[0] for same in copies}, **rules.virtual}
    chosen = [min(same, key=lambda r: len(_of_record(rules, r, state))) for same in copies]
    return found + broken_rules(rules, chosen)


def broken_rules(rules: Rules, records: list[Record]) -> list[Violation]:
    """Return every rule that a list of the world's own records breaks."""
    found = [
        Violation("duplicate", f"{name} is there {count} times")
        for name, count in Counter(record.name for record in records).items()
        if count > 1
    ]
    state = {**{record.name: record for record in records}, **rules.virtual}
    for request in rules.world.add:
        ways = [[request], *rules.stand_ins(request)]
        if not any(all(rules.holds(spec, state) for spec in way) for way in ways):
            wanted = "the dependencies of " if rules.only_deps else ""
            message = f'the request is for {wanted}"{request}", {_but(request, state)}'
            found.append(Violation("request", message))
    for record in records:
        found += _of_record(rules, record, state)
    return found


def _of_record(rules: Rules, record: Record, state: dict[str, Record]) -> list[Violation]:
    return [
        *rules.bans(record),
        *(
            Violation("dependency", f'{record} depends on "{spec}", {_but(spec, state)}')
            for spec in rules.needs(record)
            if not rules.holds(spec, state)
        ),
        *(
            Violation("constraint", f'{record} constrains "{spec}", {_but(spec, state)}')
            for spec in rules.limits(record)
            if not rules.allows(spec, state)
        ),
    ]


def _but(spec: Spec, state: dict[str, Record]) -> str:
    record = state.get(spec.name)
    if record is None:
        return f"but {spec.name} is absent"
    return f"but the state has {record.name}-{record.version}-{record.build}"
