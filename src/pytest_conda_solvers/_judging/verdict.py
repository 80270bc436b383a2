"""Judge an outcome against the case's expectation and against the oracle."""

from dataclasses import dataclass, field, replace

import msgspec

from .._errors import CaseError
from .._oracle.best import shortfalls
from .._oracle.rules import Violation, violations
from .._solving.outcome import PLAIN_REFUSAL, Outcome, Raised, Solved
from .._world.records import Dist
from .._world.world import World
from ..models import OracleMode, TestSpec, UnsatisfiableTestSpec
from .differences import differences_from, error_differences, section
from .expectation import StateSpec, impossible_records
from .fields import wrong_fields
from .symptom import REFUSED, Symptom, certain_symptom


@dataclass(frozen=True)
class Verdict:
    differences: list[str] = field(default_factory=list)
    """How the outcome departs from the expectation, as lines for the user."""
    violations: list[Violation] = field(default_factory=list)
    mistakes: list[CaseError] = field(default_factory=list)
    """Reasons why the differences are the fault of the case, and so no expected failure."""
    shortfalls: list[Violation] = field(default_factory=list)
    """The best-answer rules that a valid answer breaks."""
    symptom: Symptom | None = None

    @property
    def passed(self) -> bool:
        return not (self.differences or self.violations or self.shortfalls)

    def lines(self) -> list[str]:
        def listing(found: list[Violation]) -> list[str]:
            return [line for v in found for line in f"{v.rule}: {v.message}".splitlines()]

        return [
            *self.differences,
            *section("The answer is not a valid environment:", listing(self.violations)),
            *section("The answer is valid, but not the best:", listing(self.shortfalls)),
        ]


def judge(
    spec: TestSpec,
    world: World,
    outcome: Outcome,
    oracle: OracleMode = "valid",
    in_order: bool = True,
    url: str = "",
) -> Verdict:
    """``url`` is where the channels were served."""
    invalid, short = [], []
    if isinstance(outcome, Solved) and not spec.skip_oracle:
        invalid = violations(world, outcome.final_state) + wrong_fields(world, outcome, url)
        if oracle == "best" and not invalid:
            short = shortfalls(world, outcome.final_state, _link_order(world, outcome))
    differences = differences_from(spec, world, outcome, in_order)
    impossible = impossible_records(spec, world) if isinstance(spec, StateSpec) else ()
    verdict = Verdict(differences, invalid, list(impossible) if differences else [], short)
    if verdict.passed:
        return verdict
    symptom = certain_symptom(outcome, invalid, short) or _unexpected(spec, world, outcome)
    return replace(verdict, symptom=symptom)


def _link_order(world: World, outcome: Solved) -> list[Dist] | None:
    if not outcome.ordered:
        return None
    before = {record.dist.identity for record in world.installed.values()}
    return list(outcome.link) or [
        dist for dist in outcome.final_state if dist.identity not in before
    ]


def _unexpected(spec: TestSpec, world: World, outcome: Outcome) -> Symptom:
    if not isinstance(spec, UnsatisfiableTestSpec):
        return REFUSED if isinstance(outcome, Raised) else Symptom("other-answer")
    if not isinstance(outcome, Raised):
        return Symptom("solved")
    any_class = msgspec.structs.replace(spec.error, exception=None)
    only_class = PLAIN_REFUSAL in outcome.classes and not any(
        error_differences(any_class, world, outcome)
    )
    return Symptom("other-error-class" if only_class else "other-error")
