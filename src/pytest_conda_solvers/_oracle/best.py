"""Rules for valid answers that need no agreed objective, because another one is plainly better.

A better state must be valid under every reading of a disputed spec. Which of several requests gets
its newest version, and how little a plain install changes, are policy and no rules.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from .._specs import Reading
from .._world.features import features_of
from .._world.records import Dist, Record
from .._world.world import World
from .order import misplaced
from .policy import (
    drops_records,
    is_offered,
    left_to_the_backend,
    objections,
    protected,
    undisputed_state,
)
from .preference import advantage, is_newer, merit, rank, share_multichannel, tracked
from .rules import Need, Rules, Violation, broken_rules, records_of
from .sat import find_state

RULES = ("priority", "needless", "swap", "newest", "order")
_MOST_SHOWN = 12


def shortfalls(
    world: World, final_state: Iterable[Dist], link_order: Sequence[Dist] | None = None
) -> list[Violation]:
    """Return each way in which a valid answer is plainly not the best, with the better one.

    ``link_order`` has the records that the backend links, in its order, if it gives one.
    """
    rules = Rules(world)
    records = records_of(rules, (dist for dist in final_state if dist.name not in rules.virtual))
    found = list(_below_strict_priority(rules, records))
    # A feature brings in the package that tracks it, and changes which records are preferred.
    if not world.tracked_features and not any(r.features for r in records):
        found += _needless(rules, records)
        if not found and not left_to_the_backend(world):
            found += _swaps(world, records)
            found += _not_newest(world, records)
    order = [dist.name for dist in link_order or ()]
    return found + list(misplaced(rules, records, order))


def _is_new(world: World, record: Record) -> bool:
    """The channel's copy of an installed record is no new one."""
    installed = world.installed.get(record.name)
    return installed is None or installed.dist.identity != record.dist.identity


def _below_strict_priority(rules: Rules, records: list[Record]) -> Iterator[Violation]:
    world = rules.world
    # In current_repodata.json, a higher channel may lack a package that it has.
    if world.input.channel_priority != "strict" or world.input.repodata_fn != "repodata.json":
        return
    for record in records:
        seen_by_all = (r for r in world.available(record.name) if not world.why_optional(r))
        first = next(seen_by_all, record)
        if not _is_new(world, record) or rank(world, record) <= rank(world, first):
            continue
        highest = first.channel
        equals = share_multichannel(world, first, record)
        needs = rules.in_force(world.add, records, rules.state_of(records), waived=True)
        specs = (*(need.spec for need in needs), *world.history, *rules.pins)
        if equals or any(s.channel and world.matches(s, record, Reading.ANY) for s in specs):
            continue
        message = f"{record} is installed under strict priority, but the higher channel {highest}"
        message += f" has {record.name}"
        if (state := undisputed_state(world)) is None:
            yield Violation("priority", f"{message}. The backend may refuse instead.")
        else:
            yield _shortfall("priority", message, state, records)


def _needless(rules: Rules, records: list[Record]) -> Iterator[Violation]:
    world = rules.world
    if drops_records(world) and features_of(world) & {"when-request", "when-dependency"}:
        return  # a record that was dropped may have made a condition true
    state = rules.state_of(records)
    stand_ins = (spec for each in world.add for way in rules.stand_ins(each) for spec in way)
    kept = [record for record in records if record.name in world.installed]
    needs = rules.in_force([*world.add, *stand_ins, *world.history], kept, state, waived=True)
    reached = {record for need in needs for record in rules.matching(need.spec, state)}
    # A backend may take a package of the history at another version than the history names.
    remembered = [r for r in records if any(spec.takes_name(r.name) for spec in world.history)]
    needs = rules.in_force((), remembered, state, waived=True)
    reached.update(kept, remembered, *(rules.matching(need.spec, state) for need in needs))
    if extra := [record for record in records if record not in reached]:
        message = "no request, no spec of the history and no installed record leads to "
        state_without = [record for record in records if record in reached]
        yield _shortfall("needless", message + _listed(extra), state_without, records)


def _swaps(world: World, records: list[Record]) -> Iterator[Violation]:
    rules = Rules(world, Reading.EVERY)
    state = rules.state_of(records)
    wishes = (*world.history, *(demand.spec for demand in protected(world)))
    met = [spec for spec in wishes if rules.opposite.holds(spec, state)]
    asked: dict[str, list[Need]] = {}
    for need in rules.in_force([*world.add, *met], records, state):
        asked.setdefault(need.spec.name, []).append(need)

    def fits(other: Record) -> bool:
        swapped = {**state, other.name: other}
        own = (n.spec for n in asked.get(other.name, ()) if n.record is not state[other.name])
        # The first test only spares most candidates the last.
        if not all(rules.holds(spec, swapped) for spec in (*own, *rules.needs(other))):
            return False
        if any(objections(world, other)):
            return False
        changed = [swapped[record.name] for record in records]
        needs = rules.in_force(met, (), swapped)
        return not broken_rules(rules, changed) and all(rules.holds(n.spec, swapped) for n in needs)

    for record in records:
        if not _is_new(world, record) and not is_updated(world, record):
            continue
        better = [
            other for other in world.available(record.name) if advantage(world, other, record)
        ]
        for other in sorted(better, key=lambda other: merit(world, other), reverse=True):
            if is_offered(world, other) and all(map(fits, world.find(other.dist))):
                message = f"{other} {advantage(world, other, record)}, and can take the place of "
                message += f"{record} with nothing else changed"
                swapped = [other if each is record else each for each in records]
                yield _shortfall("swap", message, swapped, records)
                break


def is_updated(world: World, record: Record) -> bool:
    """Whether the request asks for a newer record of an installed package."""
    given = world.input
    if world.remove or given.update_modifier in ("freeze_installed", "specs_satisfied_skip_solve"):
        return False
    named = given.command == "update" and any(spec.name == record.name for spec in world.add)
    # conda's update-all leaves a pinned package where it is, even inside the range of its pin.
    pinned = not given.ignore_pinned and any(pin.name == record.name for pin in world.pins)
    return named or (given.update_modifier == "update_all" and not pinned)


def _not_newest(world: World, records: list[Record]) -> Iterator[Violation]:
    if len(world.add) != 1 or world.installed or world.history or world.add[0].when:
        return
    answer = {record.name: record for record in records}
    chosen = answer.get(world.add[0].name)
    if chosen is None:
        return
    features = set().union(*map(tracked, records))

    def is_no_worse(record: Record) -> bool:
        """Neither its channel nor its features give a backend a reason to pass it over."""
        rival = answer.get(record.name)
        highest = rank(world, rival or world.available(record.name)[0])
        return (
            rank(world, record) <= highest
            and tracked(record) <= features
            and (rival is None or len(tracked(record)) <= len(tracked(rival)))
            and not any(objections(world, record))
        )

    best, floor = None, chosen
    while any(is_newer(record, floor) for record in world.available(chosen.name)):
        state = _state_above(world, floor, is_no_worse)
        if state is None:
            break
        best, floor = state, next(record for record in state if record.name == chosen.name)
    if best is not None:
        message = f'the request for "{world.add[0]}" got {chosen}, but a valid state has '
        yield _shortfall("newest", f"{message}{floor.name} {floor.version}", best, records)


def _state_above(
    world: World, floor: Record, admit: Callable[[Record], bool]
) -> list[Record] | None:
    def admits(record: Record) -> bool:
        return (record.name != floor.name or is_newer(record, floor)) and admit(record)

    return find_state(world, (), admits, Reading.EVERY)


def _shortfall(
    rule: str, message: str, better: Sequence[Record], answer: Sequence[Record]
) -> Violation:
    return Violation(rule, f"{message}. {_better(better, answer)}", tuple(r.dist for r in better))


def _better(state: Sequence[Record], answer: Sequence[Record]) -> str:
    """Show a small state whole, and a large one as its difference from the answer."""
    if len(state) <= _MOST_SHOWN:
        return f"Better: {_listed(state) or 'an empty environment'}."
    names = {record.name for record in state}
    changes = (
        ("with", [record for record in state if record not in answer]),
        ("without", [record for record in answer if record.name not in names]),
    )
    said = [f"{word} {_listed(records)}" for word, records in changes if records]
    return f"Better: the same state {', and '.join(said)}."


def _listed(records: Iterable[Record]) -> str:
    return ", ".join(map(str, sorted(records, key=lambda record: record.name)))
