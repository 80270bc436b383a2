"""Answer the three questions of ``why`` in lines of text: why refused, why not, and why there."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

from .._specs import Reading, Spec, spec_of
from .._world.records import Record
from .._world.world import World
from .best import shortfalls
from .catalogue import Catalogue
from .differences import Cost, changes, costs, in_words
from .facts import Bans
from .policy import left_to_the_backend, undisputed_state
from .preference import advantage
from .rules import Need, Rules, State, broken_rules
from .why import Explanation, Inquiry

_MOST_LISTED = 12
_PROTECTED = "gives up something that a backend may protect:"
_PARTIAL = "A capture holds only the records that its request can reach."


@dataclass(frozen=True)
class Answer:
    source: str
    """Whose it is: a backend's name, with its version if a capture recorded it."""
    records: Sequence[Record] | None
    """None for a refusal."""


@dataclass(frozen=True)
class Reason:
    """Why an answer lacks something."""

    kind: Literal["impossible", "protected", "missed", "costly", "other"]
    lines: list[str]
    conflict: Explanation | None = None
    state: Sequence[Record] = ()
    """One that has it."""
    costs: Set[Cost] = frozenset()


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


def why_not(
    world: World, wanted: Spec, ask: Callable[[], Answer], captured: bool, bans: Bans | None = None
) -> Reason:
    """``ask`` is called only if some valid state has what is wanted."""
    inquiry = Inquiry(world, [wanted], bans=bans)
    if reason := _impossible(inquiry, wanted, captured, bans):
        return reason
    answer, rules = ask(), inquiry.rules
    before = answer.records
    if before is not None and (had := rules.matching(wanted, rules.state_of(before))):
        return Reason("other", [f"The answer of {answer.source} has {_listed(had)} already."])
    state = inquiry.state(list(world.installed.values()) if before is None else before) or []
    lines = [f"A valid state has {wanted}: {_listed(state)}."]
    if before is not None:
        whole = f"A valid state has {wanted}." if state[_MOST_LISTED:] else lines[0]
        lines = [f"{whole} Against the answer of {answer.source}:", *changes(before, state)]
    if conflict := inquiry.conflict_with_policy():
        lines += _told(f"Each such state {_PROTECTED}", conflict)
        return Reason("protected", lines, conflict, state)
    verdict = _verdict(rules, wanted, answer, state)
    return replace(verdict, lines=[*lines, *verdict.lines], state=state)


def _impossible(inquiry: Inquiry, wanted: Spec, captured: bool, bans: Bans | None) -> Reason | None:
    world = inquiry.rules.world
    exists = bool(Catalogue(inquiry.rules).matching(wanted))
    conflict = None
    # What would rule out any such record is a better reason than that the case has none.
    if (captured or not exists) and not wanted.is_pattern and not wanted.name.startswith("__"):
        conflict = Inquiry(world, [wanted], suppose=True, bans=bans).conflict()
        conflict = conflict if conflict and conflict.facts[1:] else None
    if not (conflict := conflict or inquiry.conflict()):
        return None
    if not any(fact.kind == "goal" for fact in conflict.facts):
        return Reason("other", _told(f"No valid state exists, with or without {wanted}:", conflict))
    lines = _told(f"No valid state has {wanted}:", conflict)
    if captured and conflict.rests_on_absence:
        lines.append(f"{_PARTIAL} To be sure, capture it again with {wanted} in the request.")
    elif not (exists or captured or conflict.rests_on_absence):
        lines.append(f"Besides, no record of the case matches {wanted}.")
    return Reason("impossible", lines, conflict)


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
        cause = ""
        if not step.extra and step.spec.text not in step.record.depends:
            by_setting = step.spec.text in rules.world.depends(step.record)
            cause = ", by the setting add_pip" if by_setting else ", by a patch of its channel"
        lines.insert(0, f"{who} needs {step.spec}{cause}.")
        step = entered[step.record, step.extra]
    return [opening.format(step.spec), *lines] if step else []


def _verdict(rules: Rules, wanted: Spec, answer: Answer, state: Sequence[Record]) -> Reason:
    world, source = rules.world, answer.source
    if answer.records is None:
        fair = undisputed_state(world) is None
        ending = "as conda's policy allows here" if fair else "so it missed this state"
        return Reason("other", [f"Yet {source} refuses the request, {ending}."])
    if broken := broken_rules(Rules(world), answer.records):
        return Reason("other", [f"That answer is not valid: {broken[0].message}."])
    old = {record.name: record for record in answer.records}
    found = [r for r in rules.matching(wanted, rules.state_of(state)) if r.name in old]
    if not found:
        return Reason("other", [f"Nothing asks for {wanted.name}. Add it to the request."])
    price = costs(world, answer.records, state)
    is_owed = not price or (
        [spec.name for spec in world.add] == [wanted.name]
        and any(each.rule == "newest" for each in shortfalls(world, [r.dist for r in old.values()]))
    )
    if is_owed and any(advantage(world, record, old[record.name]) for record in found):
        return Reason("missed", [f"That is plainly better, so {source} missed it."])
    advice = f"Request {wanted} to get it."
    if price:
        return Reason("costly", [f"It would cost {in_words(price)}. {advice}"], costs=price)
    return Reason("other", [f"It is neither plainly better nor worse. {advice}"])


def _told(title: str, explanation: Explanation) -> list[str]:
    return [title, *(f"  {sentence}" for sentence in explanation.sentences)]


def _listed(records: Sequence[Record]) -> str:
    names = (f"{record.name}-{record.version}-{record.build}" for record in records)
    return ", ".join(names) or "an empty environment"
