"""The goal for a valid answer that lacks a wanted version, where the oracle can say why."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from .._judging.expectation import StateSpec, expected_lists
from .._judging.pool import Runner
from .._oracle.questions import Answer, Reason, why_not
from .._oracle.rules import Rules, records_of
from .._specs import Spec, spec_of, version_of
from .._world.world import World
from ..models import TestInput, listed
from . import edits
from .conflicts import ConflictGuard
from .edits import Edit
from .faults import Seen, observe
from .goals import Goal, SameConflict
from .shortcuts import only_conflict, only_records


def unmet_wishes(case: StateSpec, seen: Seen) -> Iterator[Spec]:
    """Yield what ``includes`` misses, and each listed record that is newer than the answer's."""
    rules = Rules(seen.world)
    state = rules.state_of(records_of(rules, seen.state or ()))
    yield from (s for s in map(spec_of, listed(case.output.includes)) if not rules.holds(s, state))
    lists = expected_lists(case, seen.world)
    for each in (*lists.get("final_state", ()), *lists.get("link_precs", ())):
        record = next((r for r in seen.world.candidates(each.name) if each.matches(r.dist)), None)
        got = state.get(each.name)
        if record and got and version_of(record.version) > version_of(got.version):
            yield spec_of(f"{record.name}>={record.version}")


def reason_for(wanted: Spec, solver: str, seen: Seen, captured: bool) -> Reason:
    answer = Answer(solver, records_of(Rules(seen.world), seen.state or ()))
    return why_not(seen.world, wanted, lambda: answer, captured)


class SameReason(Goal):
    """The reason stays of one kind, and names no new package and no new cost."""

    def __init__(
        self, runner: Runner, case: StateSpec, seen: Seen, wanted: Spec, reason: Reason
    ) -> None:
        super().__init__(runner, case, seen)
        self._wanted = wanted
        self._reason = reason
        self._guard: ConflictGuard | None = None
        self.case = self._expecting = replace(
            case, output=type(case.output)(includes=[wanted.text])
        )
        if reason.kind == "impossible":
            self.stages = SameConflict.stages
        elif reason.kind != "missed":
            # A pin or a setting may be the very reason why the case expects this.
            self.stages = ((edits.NAMES, edits.RECORDS_WITH_DEPENDANTS),)

    def explain(self) -> str:
        lines = [line.strip() for line in self._reason.lines]
        text = " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines)
        if self._reason.kind == "missed":
            return text
        return f"{text} So the oracle finds no fault of {self.runner.solver} here."

    def shortcuts(self) -> Iterator[TestInput]:
        reason = self._reason
        if reason.kind == "impossible" and reason.conflict:
            yield only_conflict(self.case.input, reason.conflict)
        else:
            dists = (*(self.seen.state or ()), *(record.dist for record in reason.state))
            yield only_records(self.seen.world, dists)

    def begin(self, stage: Sequence[Edit]) -> None:
        if self._reason.kind == "impossible" and edits.RECORDS_WITH_DEPENDANTS in stage:
            self._guard = ConflictGuard(self._asking(self.seen.world))

    def _asking(self, world: World) -> World:
        request = [*listed(world.input.specs_to_add), self._wanted.text]
        return World(replace(world.input, specs_to_add=request), {})

    def _attempt(self, world: World) -> tuple[StateSpec, Seen] | None:
        if not world.knows(self._wanted.name):
            return None
        if self._guard and not self._guard.allows(self._asking(world)):
            return None
        case = replace(self._expecting, input=world.input)
        seen = observe(self.runner, world, case)
        if not seen.solved or seen.verdict.violations or not seen.verdict.differences:
            return None
        reason, before = reason_for(self._wanted, self.runner.solver, seen, False), self._reason
        names, known = (set(r.conflict.names if r.conflict else ()) for r in (reason, before))
        if reason.kind != before.kind or names != known:
            return None
        if not reason.costs <= before.costs:
            return None
        self._reason = reason
        return case, seen
