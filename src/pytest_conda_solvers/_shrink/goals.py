"""What ``reduce`` keeps true of a case while it shrinks.

A smaller case that fails for another reason is worthless, so each goal also limits the edits
to those after which it can still tell that the failure is the same.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from .._errors import CaseError
from .._judging.expectation import check_expectation
from .._judging.harness import operation_of
from .._judging.pool import Runner
from .._judging.symptom import REFUSED
from .._oracle.policy import is_broken
from .._oracle.why import Explanation, Inquiry
from .._world.world import World
from ..models import TestError, TestInput, TestSpec, UnsatisfiableTestSpec
from . import edits
from .conflicts import ConflictGuard
from .edits import Edit
from .faults import ANSWERS, Answer, Seen, observe, stating
from .shortcuts import only_conflict, only_records

# A case that asks for an unknown package must name the exception, or it is taken for a typo.
_NOT_FOUND = TestError(
    exception=["PackagesNotFoundError", "ResolvePackageNotFound", "UnsatisfiableError"]
)


class Goal(ABC):
    """``case`` is the smallest that has been accepted, and ``seen`` what its backend did."""

    stages: Sequence[Sequence[Edit]] = (edits.EVERYTHING,)
    """The shrinker runs once with each of these."""
    needs_limits = False

    def __init__(self, runner: Runner, case: TestSpec, seen: Seen) -> None:
        self.runner = runner
        self.case = self._original = case
        self.seen = seen
        world = seen.world
        self._was_consistent = not is_broken(world)
        self._asks_for_unknown = not all(world.knows(s.name) for s in (*world.add, *world.remove))

    @abstractmethod
    def explain(self) -> str:
        """Return what holds of the case, in sentences."""

    @abstractmethod
    def _attempt(self, world: World) -> tuple[TestSpec, Seen] | None:
        """Return the case to write for a smaller world, if the goal holds for it."""

    def shortcuts(self) -> Iterator[TestInput]:
        """Yield much smaller inputs to try before the first stage."""
        if self.seen.state is not None:
            better = (dist for each in self.seen.verdict.shortfalls for dist in each.better)
            yield only_records(self.seen.world, (*self.seen.state, *better))

    def begin(self, stage: Sequence[Edit]) -> None:  # noqa: B027
        """Called before each of ``stages``."""

    def accepts(self, world: World) -> bool:
        had_request = self.seen.world.add or self.seen.world.remove
        if had_request and not (world.add or world.remove):
            return False
        if self.seen.world.channels and not world.channels:
            return False
        if self._was_consistent and is_broken(world):
            return False
        try:
            if found := self._attempt(world):
                check_expectation(found[0], world)
                self.case, self.seen = found
        except CaseError:
            return False
        return bool(found)

    def _stating(self, answer: Answer, world: World) -> TestSpec:
        """Return the original case, with a new world and no expectation but the answer."""
        case = self._original
        fields = {key: getattr(case, key) for key in ("name", "id", "oracle", "skip_oracle")}
        case = stating(answer, world.input, operation_of(case) == "solve_for_diff", **fields)
        if self._asks_for_unknown and isinstance(case, UnsatisfiableTestSpec):
            return replace(case, error=_NOT_FOUND)
        return case

    def _observe(self, runner: Runner, world: World) -> Seen:
        return observe(runner, world, self._stating("solution", world))

    def _keeps_answer(self, seen: Seen) -> bool:
        """A case can only state the right answer if there is one, so never give that up."""
        return seen.answer != "either" or self.seen.answer == "either"


class SameFault(Goal):
    """The backend crashes, runs away, answers invalidly or refuses what it must solve."""

    def __init__(self, runner: Runner, case: TestSpec, seen: Seen) -> None:
        super().__init__(runner, case, seen)
        assert seen.fault
        self._fault = seen.fault
        self.needs_limits = seen.fault.needs_limits
        self.case = self._stating(seen.answer, seen.world)

    def explain(self) -> str:
        assert self.seen.fault
        return f"{self.runner.solver} {self.seen.fault.summary}. {ANSWERS[self.seen.answer]}"

    def _attempt(self, world: World) -> tuple[TestSpec, Seen] | None:
        seen = self._observe(self.runner, world)
        if (self._fault.symptom == REFUSED and seen.refusal != self.seen.refusal) or not seen.fault:
            return None
        if not seen.fault.is_same(self._fault) or not self._keeps_answer(seen):
            return None
        return self._stating(seen.answer, world), seen


class Disagreement(Goal):
    """One backend solves, the other refuses, and the oracle blames the same one as before."""

    def __init__(self, runner: Runner, case: TestSpec, seen: Seen, refuser: Runner) -> None:
        """``runner`` and ``seen`` are of the backend that solves."""
        super().__init__(runner, case, seen)
        self._refuser = refuser
        self.case = self._stating(seen.answer, seen.world)

    def explain(self) -> str:
        sides = f"{self.runner.solver} finds a solution and {self._refuser.solver} refuses."
        invalid = f" {self.runner.solver} {self.seen.fault.summary}." if self.seen.fault else ""
        return f"{sides}{invalid} {ANSWERS[self.seen.answer]}"

    def _attempt(self, world: World) -> tuple[TestSpec, Seen] | None:
        seen = self._observe(self.runner, world)
        if not seen.solved or bool(seen.fault) != bool(self.seen.fault):
            return None
        if not self._observe(self._refuser, world).refusal or not self._keeps_answer(seen):
            return None
        return self._stating(seen.answer, world), seen


class SameConflict(Goal):
    """The backend refuses, as it may, and what is left is a true reason why.

    The first stage only loosens the problem, with every version still there, so the conflict
    that survives it was in the original. The second drops records, which could make up a new
    conflict; the guard refuses those edits.
    """

    stages = (
        (edits.NAMES, edits.DEMANDS, edits.EDGES),
        (
            *(edits.RECORDS_WITH_DEPENDANTS, edits.NAMES, edits.LIST_ITEMS, edits.RELATIONS),
            *(edits.CHANNELS, edits.SETTINGS, edits.DETAILS),
        ),
    )

    def __init__(self, runner: Runner, case: TestSpec, seen: Seen) -> None:
        super().__init__(runner, case, seen)
        self._guard: ConflictGuard | None = None
        self.case = self._expecting(seen.world)

    def shortcuts(self) -> Iterator[TestInput]:
        if conflict := self._conflict():
            yield only_conflict(self.case.input, conflict)

    def _conflict(self) -> Explanation | None:
        inquiry = Inquiry(self.seen.world)
        return inquiry.conflict() or inquiry.conflict_with_policy()

    def explain(self) -> str:
        refuses = f"{self.runner.solver} refuses with {self.seen.refusal}."
        conflict = self._conflict()
        cause = " ".join([ANSWERS[self.seen.answer], *(conflict.sentences if conflict else ())])
        wrong = self.seen.answer == "refusal" and not isinstance(self.case, UnsatisfiableTestSpec)
        advice = ' The case still expects a solution: change its kind to "unsatisfiable".'
        return f"{refuses} {cause}{advice if wrong else ''}"

    def begin(self, stage: Sequence[Edit]) -> None:
        if edits.RECORDS_WITH_DEPENDANTS in stage:
            self._guard = ConflictGuard(self.seen.world)

    def _attempt(self, world: World) -> tuple[TestSpec, Seen] | None:
        if self._guard and not self._guard.allows(world):
            return None
        seen = self._observe(self.runner, world)
        same = seen.refusal == self.seen.refusal and seen.answer == self.seen.answer
        return (self._expecting(world), seen) if same else None

    def _expecting(self, world: World) -> TestSpec:
        if not isinstance(self._original, UnsatisfiableTestSpec):
            return self._stating("solution", world)
        case = self._stating("refusal", world)
        assert isinstance(case, UnsatisfiableTestSpec)
        return replace(case, error=replace(case.error, exception=self._original.error.exception))
