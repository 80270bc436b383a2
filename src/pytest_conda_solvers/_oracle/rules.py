"""What makes a final state valid, decided without any backend.

These are the rules that no solver may break. Which valid states are plainly worse than others is
in ``best``, and when a backend may refuse although a valid state exists is in ``policy``.

A rule that the prefix already broke stays waived for the installed record that broke it, since
a backend may leave an inconsistency alone. It is not waived for any record that is brought in.

A channel may patch a record after it was installed. What the patch adds binds the installed record
too, as conda lets repodata take priority. What it drops is dropped for the channel's copy alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .._errors import CaseError
from .._specs import Reading, Spec, SpecError, spec_of
from .._world.records import Dist, Record
from .._world.world import World

State = Mapping[str, Record]
"""Records by name, the virtual packages included."""


@dataclass(frozen=True)
class Violation:
    rule: str
    """Its name in the manual, such as "dependency"."""
    message: str
    better: tuple[Dist, ...] = ()
    """Under the rules of ``best``, the better state."""


class Need(NamedTuple):
    """A dependency in force: of a record, of one of its extras, or without a record a root."""

    spec: Spec
    record: Record | None = None
    extra: str | None = None


class Rules:
    """The demands of one world, record by record. ``violations`` and ``facts`` both read them.

    Under ``Reading.ANY`` a disputed spec counts for a state, and under ``Reading.EVERY`` against.
    """

    def __init__(self, world: World, reading: Reading = Reading.ANY) -> None:
        self.world = world
        self.reading = reading
        self.virtual = {record.name: record for record in world.virtual}
        self.before = {**world.installed, **self.virtual}
        given = world.input
        self.only_deps = given.deps_modifier == "only_deps"
        self.pins = [] if given.ignore_pinned else world.pins
        self._unchecked = given.deps_modifier == "no_deps" or bool(given.force_remove)
        requested = {spec.name for spec in world.add if self.only_deps}
        self._left_behind = requested & world.installed.keys()
        """only_deps keeps a requested package as it was, while its dependencies move on."""

    def state_of(self, records: Iterable[Record]) -> State:
        return {**{record.name: record for record in records}, **self.virtual}

    def matching(self, spec: Spec, state: State, reading: Reading | None = None) -> list[Record]:
        records = state.values() if spec.is_pattern else filter(None, [state.get(spec.name)])
        reading = self.reading if reading is None else reading
        return [record for record in records if self.world.matches(spec, record, reading)]

    def applies(self, spec: Spec, state: State) -> bool:
        """Whether the spec has no condition, or one that is true (CEP 43)."""
        reading = self.reading.opposite
        return not spec.when or spec.when.holds(lambda s: bool(self.matching(s, state, reading)))

    def holds(self, spec: Spec, state: State) -> bool:
        """Whether some record of a state matches, or the spec does not apply."""
        return bool(self.matching(spec, state)) or not self.applies(spec, state)

    def allows(self, spec: Spec, state: State) -> bool:
        """Whether a state has no record of that name, or the spec holds."""
        return spec.name not in state or self.holds(spec, state)

    def declared(self, record: Record, extra: str | None = None) -> list[Spec]:
        """Return a record's dependencies, or those of one extra, whether or not they are waived."""
        texts = record.extra_depends.get(extra, ()) if extra else self.world.depends(record)
        if patch := self.world.patches.get(record):
            added = patch.extra_depends.get(extra, ()) if extra else patch.depends
            texts = list(dict.fromkeys([*texts, *added]))
        return _parsed(record, texts)

    def constraints(self, record: Record) -> list[Spec]:
        patch = self.world.patches.get(record, record)
        return _parsed(record, dict.fromkeys([*record.constrains, *patch.constrains]))

    def needs(self, record: Record, extra: str | None = None) -> list[Spec]:
        """Return the dependencies that must hold if the record is there, and the extra chosen."""
        if self._is_unchecked(record):
            return []
        specs = self.declared(record, extra)
        if self.is_installed(record) and (not extra or (record, extra) in self._extras_before):
            return [spec for spec in specs if self.opposite.holds(spec, self.before)]
        return specs

    def limits(self, record: Record) -> list[Spec]:
        """Return the constraints that must be allowed if the record is in the final state."""
        specs = [] if self._is_unchecked(record) else self.constraints(record)
        specs = [spec for spec in specs if spec.name not in self._left_behind]
        if self.is_installed(record):
            return [spec for spec in specs if self.opposite.allows(spec, self.before)]
        return specs

    def bans(self, record: Record) -> Iterator[tuple[str, Spec]]:
        """Yield each removal and pin that keeps the record out of a state in which it applies."""
        world = self.world
        for spec in world.remove:
            if world.matches(spec, record, self.reading.opposite):
                yield "removal", spec
        for pin in self.pins:
            held = pin.name == record.name and not self.is_installed(record)
            if held and not world.matches(pin, record, self.reading):
                yield "pin", pin

    def stand_ins(self, request: Spec) -> list[list[Spec]]:
        """With only_deps, the dependencies of any one matching record fulfil a request too."""
        if not self.only_deps:
            return []
        return [
            [spec for extra in (None, *request.extras) for spec in self.declared(record, extra)]
            for record in self.world.candidates(request.name)
            if self.world.matches(request, record, self.reading)
        ]

    def in_force(
        self, roots: Iterable[Spec], starts: Iterable[Record], state: State, waived: bool = False
    ) -> list[Need]:
        """Return each need that applies, breadth first from some specs and records of a state.

        A need leads to the records that match it, and to the extras that it chooses (CEP 44).
        With ``waived``, the dependencies that no rule enforces are followed too.
        """
        found = [Need(spec) for spec in roots if self.applies(spec, state)]
        seen: set[tuple[Record, str | None]] = set()

        def enter(record: Record, extra: str | None) -> None:
            if (record, extra) not in seen:
                seen.add((record, extra))
                specs = (self.declared if waived else self.needs)(record, extra)
                found.extend(Need(s, record, extra) for s in specs if self.applies(s, state))

        for record in starts:
            enter(record, None)
        for need in found:
            for record in self.matching(need.spec, state):
                for extra in (None, *need.spec.extras):
                    enter(record, extra)
        return found

    def is_installed(self, record: Record) -> bool:
        return self.world.installed.get(record.name) is record

    @cached_property
    def needs_before(self) -> list[Need]:
        """What the prefix needed, with the extras that its history and its records chose."""
        chosen = [spec for spec in self.world.history if spec.extras]
        needs = self.in_force(chosen, self.world.installed.values(), self.before, waived=True)
        return [need for need in needs if need.record]

    @cached_property
    def _extras_before(self) -> set[tuple[Record | None, str | None]]:
        return {(need.record, need.extra) for need in self.needs_before}

    @cached_property
    def opposite(self) -> "Rules":
        return Rules(self.world, self.reading.opposite)

    def _is_unchecked(self, record: Record) -> bool:
        return self._unchecked or (self.is_installed(record) and record.name in self._left_behind)


def _parsed(record: Record, texts: Iterable[str]) -> list[Spec]:
    specs = []
    for text in texts:
        try:
            specs.append(spec_of(text))
        except SpecError as error:
            message = f'{record} has "{text}", which is not a match spec ({error}).'
            raise CaseError(f"{message} Correct its repodata.", "input", "channels") from None
    return specs


def violations(world: World, final_state: Iterable[Dist]) -> list[Violation]:
    """Return every rule that a backend's answer breaks."""
    rules = Rules(world)
    dists = [dist for dist in final_state if dist.name not in rules.virtual]
    unknown = [Violation("unknown", _why_unknown(world, d)) for d in dists if not world.find(d)]
    return unknown + broken_rules(rules, records_of(rules, dists))


def _why_unknown(world: World, dist: Dist) -> str:
    for record in world.listed(dist.name):
        if record.dist.identity == dist.identity and (setting := world.hidden_by(record)):
            return f"{dist} is in its channel, but {setting} leaves it out"
    return f"{dist} is neither installed nor in a channel of this case"


def records_of(rules: Rules, dists: Iterable[Dist]) -> list[Record]:
    """Return the world's records for an answer, of which only the identities are taken.

    An installed record and its channel's copy can differ in metadata. Either may be meant.
    """
    copies = [same for dist in dists if (same := rules.world.find(dist))]
    state = rules.state_of(same[0] for same in copies)

    def faults(record: Record) -> int:
        needs = [Need(spec, record) for spec in rules.needs(record)]
        return len(_of_record(rules, record, needs, state))

    return [min(same, key=faults) if same[1:] else same[0] for same in copies]


def broken_rules(rules: Rules, records: Sequence[Record]) -> list[Violation]:
    """Return every rule that a list of the world's own records breaks."""
    found = [
        Violation("duplicate", f"{name} is there {count} times")
        for name, count in Counter(record.name for record in records).items()
        if count > 1
    ]
    if error := rules.world.channel_error:
        found.append(Violation("channels", f"the channels must be refused: {error}"))
    state = rules.state_of(records)
    for request in rules.world.add:
        ways = [[request], *rules.stand_ins(request)]
        if not any(all(rules.holds(spec, state) for spec in way) for way in ways):
            # With only_deps, the request itself is the first way and the least likely.
            unmet = [[spec for spec in way if not rules.holds(spec, state)] for way in ways]
            lacking = min(unmet[1:] or unmet, key=len)[0]
            wanted = "the dependencies of " if rules.only_deps else ""
            message = f'the request is for {wanted}"{request}", {_but(lacking, state)}'
            found.append(Violation("request", message))
    needs: dict[Record | None, list[Need]] = {}
    for need in rules.in_force([] if rules.only_deps else rules.world.add, records, state):
        needs.setdefault(need.record, []).append(need)
    for record in records:
        found += _of_record(rules, record, needs.get(record, []), state)
    return found


def _of_record(rules: Rules, record: Record, needs: list[Need], state: State) -> list[Violation]:
    bans = {"removal": "is still there after removing", "pin": "breaks the pin"}
    found = [
        Violation(rule, f'{record} {bans[rule]} "{spec}"')
        for rule, spec in rules.bans(record)
        if rules.applies(spec, state)
    ]

    def named(spec: Spec) -> str:
        own = (text for _, text in record.specs())
        is_patched = record in rules.world.patches and spec not in map(spec_of, own)
        return f"{record}, as its channel has patched it," if is_patched else str(record)

    for spec, _, extra in needs:
        if not rules.holds(spec, state):
            who = f'the extra "{extra}" of {named(spec)}' if extra else named(spec)
            found.append(Violation("dependency", f'{who} depends on "{spec}", {_but(spec, state)}'))
    return found + [
        Violation("constraint", f'{named(spec)} constrains "{spec}", {_but(spec, state)}')
        for spec in rules.limits(record)
        if not rules.allows(spec, state)
    ]


def _but(spec: Spec, state: State) -> str:
    record = state.get(spec.name)
    if record is None:
        return f"but {spec.name} is absent"
    channel = f"{record.channel}::" if spec.channel else ""
    return f"but the state has {channel}{record.name}-{record.version}-{record.build}"
