"""Answer the three questions of ``why`` in lines of text: why refused, why not, and why there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .._specs import Reading, Spec, spec_of
from .._world.records import Record
from .._world.world import World
from .best import is_updated, shortfalls
from .policy import left_to_the_backend, undisputed_state
from .preference import advantage, is_newer, rank, tracked
from .rules import Need, Rules, State, broken_rules
from .why import Explanation, Inquiry

_MOST_LISTED = 12
_PROTECTED = "gives up something that a backend may protect:"
_PARTIAL = "A capture holds only the records that its request can reach."


@dataclass(frozen=True)
class Answer:
    source: str
    """Whose it is: a backend's name, or "the captured solver"."""
    records: Sequence[Record] | None
    """None for a refusal."""


def why_refused(world: World) -> list[str]:
    inquiry = Inquiry(world)
    if conflict := inquiry.conflict():
        return _told("No valid state exists:", conflict)
    if conflict := inquiry.conflict_with_policy():
        return _told(f"Each valid state {_PROTECTED}", conflict)
    state = inquiry.state(list(world.installed.values())) or ()
    lines = [f"A valid state exists: {_listed(state)}."]
    if reason := left_to_the_backend(world):
        lines.append(f"A backend may refuse anyway: conda documents no one outcome for {reason}.")
    return [*lines, "Ask about a package with --not SPEC or --has SPEC."]


def why_not(world: World, wanted: Spec, ask: Callable[[], Answer], captured: bool) -> list[str]:
    """``ask`` is called only if some valid state has what is wanted."""
    inquiry = Inquiry(world, [wanted])
    exists = any(world.matches(wanted, record) for record in world.candidates(wanted.name))
    conflict = None
    # What would rule out any such record is a better reason than that the case has none.
    if (captured or not exists) and not wanted.is_pattern and not wanted.name.startswith("__"):
        conflict = Inquiry(world, [wanted], suppose=True).conflict()
        conflict = conflict if conflict and conflict.facts[1:] else None
    if conflict := conflict or inquiry.conflict():
        if not any(fact.kind == "goal" for fact in conflict.facts):
            return _told(f"No valid state exists, with or without {wanted}:", conflict)
        lines = _told(f"No valid state has {wanted}:", conflict)
        if captured and conflict.rests_on_absence:
            lines.append(f"{_PARTIAL} To be sure, capture it again with {wanted} in the request.")
        elif not exists and not captured and not conflict.rests_on_absence:
            lines.append(f"Besides, no record of the case matches {wanted}.")
        return lines
    answer, rules = ask(), inquiry.rules
    before = answer.records
    if before is not None and (had := rules.matching(wanted, rules.state_of(before))):
        return [f"The answer of {answer.source} has {_listed(had)} already."]
    state = inquiry.state(list(world.installed.values()) if before is None else before) or []
    lines = [f"A valid state has {wanted}: {_listed(state)}."]
    if before is not None:
        if len(state) > _MOST_LISTED:
            lines = [f"A valid state has {wanted}."]
        lines[0] += f" Against the answer of {answer.source}:"
        lines += _changes(before, state)
    if conflict := inquiry.conflict_with_policy():
        return lines + _told(f"Each such state {_PROTECTED}", conflict)
    return [*lines, _verdict(rules, wanted, answer, state)]


def why_there(world: World, wanted: Spec, answer: Answer) -> list[str]:
    """Give the shortest chain from the request, or else from the history, or else the prefix."""
    if answer.records is None:
        return [f"There is no answer to explain: {answer.source} refuses.", *why_refused(world)]
    rules = Rules(world, Reading.USUAL)
    state = rules.state_of(answer.records)
    targets = rules.matching(wanted, state)
    if not targets:
        other = f", only {state[wanted.name]}" if wanted.name in state else ""
        return [f"The answer of {answer.source} has no {wanted}{other}. Ask with --not instead."]
    requested = [s for spec in world.add for way in ([spec], *rules.stand_ins(spec)) for s in way]
    roots = {
        "The request is for {}.": requested,
        "The history asks for {}.": world.history,
        "{} was installed already.": [spec_of(name) for name in world.installed],
    }
    lines = []
    for target in targets:
        chains = (_chain(rules, specs, target, state, text) for text, specs in roots.items())
        none = ["Nothing leads to it: no request, no spec of the history, no installed record."]
        lines.append(f"The answer of {answer.source} has {target}:")
        lines += (f"  {line}" for line in next(filter(None, chains), none))
    return lines


def _chain(
    rules: Rules, roots: Sequence[Spec], target: Record, state: State, opening: str
) -> list[str]:
    entered: dict[tuple[Record, str | None], Need] = {}
    for need in rules.in_force(roots, (), state, waived=True):
        for record in rules.matching(need.spec, state):
            for extra in (None, *need.spec.extras):
                entered.setdefault((record, extra), need)
    lines: list[str] = []
    step = entered.get((target, None))
    while step and step.record:
        who = f"{step.record.name} {step.record.version}"
        who = f'The extra "{step.extra}" of {who}' if step.extra else who
        added = not step.extra and step.spec.text not in step.record.depends
        lines.insert(0, f"{who} needs {step.spec}{', by the setting add_pip' * added}.")
        step = entered[step.record, step.extra]
    return [opening.format(step.spec), *lines] if step else []


def _verdict(rules: Rules, wanted: Spec, answer: Answer, state: Sequence[Record]) -> str:
    world, source = rules.world, answer.source
    if answer.records is None:
        if undisputed_state(world) is None:
            return f"Yet {source} refuses the request, as conda's policy allows here."
        return f"Yet {source} refuses the request, so it missed this state."
    if broken := broken_rules(Rules(world), answer.records):
        return f"That answer is not valid: {broken[0].message}."
    old = {record.name: record for record in answer.records}
    found = rules.matching(wanted, rules.state_of(state))
    if not any(record.name in old for record in found):
        return f"Nothing in that answer asks for {wanted.name}. Add it to the request."
    costs = list(_costs(world, old, state))
    better = any(advantage(world, r, old[r.name]) for r in found if r.name in old)
    newest = [s.name for s in world.add] == [wanted.name] and any(
        each.rule == "newest" for each in shortfalls(world, [r.dist for r in answer.records])
    )
    if better and (newest or not costs):
        return f"That is plainly better, so {source} missed it."
    if costs:
        return f"It would cost {', '.join(costs)}. Request {wanted} to get it."
    return f"It is neither better nor worse. Request {wanted} to get it."


def _costs(world: World, old: State, state: Sequence[Record]) -> Iterator[str]:
    pairs = [(old[r.name], r) for r in state if old.get(r.name, r) is not r]
    costs = {
        "an older {}": [new for was, new in pairs if is_newer(was, new)],
        "an older build of {}": [
            new for was, new in pairs if advantage(world, was, new) == "has a higher build number"
        ],
        "a lower channel for {}": [n for was, n in pairs if rank(world, n) > rank(world, was)],
        "track_features on {}": [
            r for r in state if tracked(r) - (tracked(old[r.name]) if r.name in old else set())
        ],
        "a change to the installed {}, which the request leaves alone": [
            new
            for was, new in pairs
            if world.installed.get(was.name) is was and not is_updated(world, was)
        ],
        "the addition of {}": [record for record in state if record.name not in old],
    }
    for text, records in costs.items():
        if records:
            names = [record.name for record in records]
            more = f" and {len(names) - 2} more" if names[3:] else ""
            yield text.format(" and ".join(names[: 2 if more else 3]) + more)


def _changes(before: Sequence[Record], after: Sequence[Record]) -> list[str]:
    old, new = ({record.name: record for record in each} for each in (before, after))
    kinds: dict[str, list[str]] = {k: [] for k in ("newer", "older", "rebuilt", "added", "dropped")}
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if not was or not now:
            kinds["dropped" if was else "added"].append(f"{name} {(was or new[name]).version}")
        elif is_newer(now, was) or is_newer(was, now):
            kind = "newer" if is_newer(now, was) else "older"
            kinds[kind].append(f"{name} {was.version} -> {now.version}")
        elif was.dist[:5] != now.dist[:5]:
            builds = (was.build, now.build) if was.build != now.build else (was, now)
            kinds["rebuilt"].append(f"{name} {builds[0]} -> {builds[1]}")
    return [f"  {kind}: {', '.join(items)}" for kind, items in kinds.items() if items]


def _told(title: str, explanation: Explanation) -> list[str]:
    return [title, *(f"  {sentence}" for sentence in explanation.sentences)]


def _listed(records: Sequence[Record]) -> str:
    names = (f"{record.name}-{record.version}-{record.build}" for record in records)
    return ", ".join(names) or "an empty environment"
