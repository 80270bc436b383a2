"""Tell whether an outcome is certainly wrong, and what the right answer is."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from .._judging.pool import Runner
from .._judging.symptom import DEATH, REFUSED, Symptom, certain_symptom
from .._judging.verdict import Verdict
from .._oracle.policy import undisputed_state
from .._oracle.sat import find_state
from .._solving.outcome import PLAIN_REFUSAL, Died, Outcome, Raised, Solved
from .._world.records import Dist
from .._world.world import World
from ..models import (
    Limits,
    SolveTestSpec,
    TestError,
    TestInput,
    TestOutput,
    TestSpec,
    UnsatisfiableTestSpec,
)

Answer = Literal["solution", "refusal", "either"]
"""What a correct backend does. "either": a valid state exists, but policy allows a refusal."""

ANSWERS = {
    "refusal": "No valid state exists, so the right answer is a refusal.",
    "solution": "A valid state exists that conda's policy accepts.",
    "either": "A valid state exists, but conda's policy allows a refusal too.",
}
_IN_A_HURRY = Limits(seconds=1)


@dataclass(frozen=True)
class Fault:
    symptom: Symptom
    summary: str
    """What happened, completing "the backend ..."."""

    def is_same(self, other: "Fault") -> bool:
        return self.symptom.slug == other.symptom.slug

    @property
    def needs_limits(self) -> bool:
        return self.symptom.is_runaway or self.symptom == DEATH


@dataclass(frozen=True)
class Seen:
    """What a backend did with a world. The oracle's search runs only if it is asked for."""

    world: World
    outcome: Outcome
    verdict: Verdict

    @property
    def solved(self) -> bool:
        return isinstance(self.outcome, Solved)

    @property
    def state(self) -> tuple[Dist, ...] | None:
        return self.outcome.final_state if isinstance(self.outcome, Solved) else None

    @property
    def refusal(self) -> str | None:
        """The class of the exception with which the backend refused, if it did."""
        outcome = self.outcome
        return outcome.classes[0] if isinstance(outcome, Raised) and outcome.refusal else None

    @cached_property
    def answer(self) -> Answer:
        return right_answer(self.world)

    @property
    def fault(self) -> Fault | None:
        """What is wrong with the outcome, whatever the case expects."""
        outcome, invalid, not_best = self.outcome, self.verdict.violations, self.verdict.shortfalls
        if self.refusal:
            how = "" if self.refusal == PLAIN_REFUSAL else f" with {self.refusal}"
            return Fault(REFUSED, f"refused{how}") if self.answer == "solution" else None
        if not (symptom := certain_symptom(outcome, invalid, not_best)):
            return None
        if isinstance(outcome, Died):
            return Fault(symptom, outcome.message.splitlines()[0])
        if isinstance(outcome, Raised):
            where = f" in {symptom.function}" if symptom.function else _gist(outcome.message)
            return Fault(symptom, f"crashed with {symptom.detail}{where}")
        message = next(each.message for each in invalid or not_best if each.rule == symptom.detail)
        what = "gave an invalid answer" if invalid else "missed a better answer"
        return Fault(symptom, f"{what}: {message}")


def _gist(message: str) -> str:
    """A program has no exception to name, so the start and the end of what it said stand in."""
    start, _, last = message.strip().rpartition("\n")
    parts = [textwrap.shorten(part, 100) for part in (start, last) if part]
    return f" ({' '.join(parts)})" if parts else ""


def observe(
    runner: Runner, world: World, case: TestSpec | None = None, hurried: bool = False
) -> Seen:
    """Solve a case of that world. Without a case, any solution is expected.

    ``hurried`` waits only as long as an ordinary small solve may take.
    """
    limits = _IN_A_HURRY if hurried else None
    case = case or stating("solution", world.input, name="-", id="-", limits=limits)
    return Seen(world, *runner.run(case))


def right_answer(world: World) -> Answer:
    if find_state(world) is None:
        return "refusal"
    return "either" if undisputed_state(world) is None else "solution"


def stating(answer: Answer, given: TestInput, by_diff: bool = False, **fields: Any) -> TestSpec:
    """Return a case that expects no more than a refusal, or than some valid state."""
    if answer == "refusal":
        fields |= {"operation": "solve_for_diff"} if by_diff else {}
        return UnsatisfiableTestSpec(input=given, error=TestError(), **fields)
    fields |= {"test_function": "test_solve_for_diff"} if by_diff else {}
    return SolveTestSpec(input=given, output=TestOutput(), **fields)
