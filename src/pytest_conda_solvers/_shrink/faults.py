"""Tell whether an outcome is certainly wrong, and what the right answer is."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from .._judging.pool import Runner
from .._judging.verdict import Verdict, judge
from .._oracle.policy import undisputed_state
from .._oracle.sat import find_state
from .._solving.outcome import PLAIN_REFUSAL, Died, Outcome, Raised, Solved
from .._world.records import Dist
from .._world.world import World
from ..models import (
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
REFUSAL = "refusal"
RUNAWAY = "runaway"
DEATH = "death"
NOT_BEST = "not-best"
# One wrong answer often breaks several rules. The first of these names it.
_RULES = ("unknown", "duplicate", "removal", "request", "pin", "dependency", "constraint")
_RANKS = {rule: rank for rank, rule in enumerate(_RULES)}


@dataclass(frozen=True)
class Fault:
    symptom: str
    """A few words that stay the same while a case shrinks, such as "invalid-pin"."""
    summary: str
    """What happened, completing "the backend ..."."""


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
        outcome = self.outcome
        if isinstance(outcome, Died):
            # Which limit a runaway meets first depends on the load of the machine.
            symptom = DEATH if outcome.cause == "crash" else RUNAWAY
            return Fault(symptom, outcome.message.splitlines()[0])
        if self.refusal:
            wrong = self.answer == "solution"
            how = "" if self.refusal == PLAIN_REFUSAL else f" with {self.refusal}"
            return Fault(REFUSAL, f"refused{how}") if wrong else None
        if isinstance(outcome, Raised):
            parts = [outcome.classes[0], *re.findall(r", line \d+, in (\S+)", outcome.frames)[-1:]]
            words = re.findall(r"[A-Za-z0-9]+", " ".join(["crash", *parts]))
            said = _gist(outcome.message) if not outcome.frames else ""
            return Fault("-".join(words), f"crashed with {' in '.join(parts)}{said}")
        if self.verdict.violations:
            first = min(
                self.verdict.violations, key=lambda each: _RANKS.get(each.rule, len(_RANKS))
            )
            return Fault(f"invalid-{first.rule}", f"gave an invalid answer: {first.message}")
        if self.verdict.shortfalls:
            first = self.verdict.shortfalls[0]
            return Fault(f"{NOT_BEST}-{first.rule}", f"missed a better answer: {first.message}")
        return None


def _gist(message: str) -> str:
    """A program has no exception to name, so the start and the end of what it said stand in."""
    start, _, last = message.strip().rpartition("\n")
    parts = [textwrap.shorten(part, 100) for part in (start, last) if part]
    return f" ({' '.join(parts)})" if parts else ""


def observe(
    runner: Runner, world: World, case: TestSpec | None = None, hurried: bool = False
) -> Seen:
    """Solve a case of that world in the worker. Without a case, any solution is expected."""
    case = case or stating("solution", world.input, name="-", id="-")
    result = runner.run(case, hurried)
    if isinstance(result, Died):
        return Seen(world, result, judge(case, world, result))
    return Seen(world, *result)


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
