"""Choose what to keep true of a case, and shrink the case while that holds."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import asdict, replace

from .._errors import CaseError
from .._judging.expectation import StateSpec, check_expectation
from .._judging.pool import Runner
from .._judging.possible import check_possible
from .._world.channels import Channel
from .._world.steps import walk_steps
from .._world.world import World
from ..models import QuestionSpec, TestInput, TestSpec, UnsatisfiableTestSpec
from .faults import Seen, observe
from .goals import Disagreement, Goal, SameConflict, SameFault
from .inline import self_contained
from .mismatch import SameMismatch
from .reasons import SameReason, reason_for, unmet_wishes
from .shrinker import Shrinker


def choose_goal(runners: Sequence[Runner], case: TestSpec, folders: Mapping[str, Channel]) -> Goal:
    """Solve the case on one or two backends. Raises ``CaseError`` if there is nothing to keep."""
    if isinstance(case, QuestionSpec):
        raise CaseError("this kind solves nothing, so reduce cannot shrink it. Edit it.", "kind")
    case, world = _first_failing_step(runners, replace(case, limits=None), folders)
    seen = [observe(runner, world, case) for runner in runners]
    used = {channel.name for channel in world.searched}
    used.update(record.channel for record in world.installed.values())
    if used & (world.served.keys() - world.inline.keys()):
        case = self_contained(case, world)
        world, before = World(case.input, {}), seen
        seen = [observe(runner, world, case) for runner in runners]
        if list(map(_gist, seen)) != list(map(_gist, before)):
            raise CaseError(
                "the outcome changes when the records that the request can reach are copied out "
                "of the channel folders. List the records that matter under packages.",
                *("input", "channels"),
            )
    if len(runners) == 1:
        return _on_one(runners[0], case, seen[0])
    return _on_two(runners, case, seen)


def _first_failing_step(
    runners: Sequence[Runner], case: TestSpec, folders: Mapping[str, Channel]
) -> tuple[TestSpec, World]:
    """Return that step, or else the last, as a case whose prefix is what the earlier ones left."""
    for step in walk_steps(case, folders):
        check_expectation(step.spec, step.world)
        if step.index < len(case.steps):
            seen = [observe(runner, step.world, step.spec) for runner in runners]
            if not all(each.verdict.passed for each in seen):
                break
            step.final_state = seen[0].state
    alone = replace(step.spec, input=TestInput(**asdict(step.spec.input)))
    return alone, World(alone.input, folders)


def _gist(seen: Seen) -> tuple[object, ...]:
    return type(seen.outcome), seen.refusal, seen.verdict.passed


def _on_one(runner: Runner, case: TestSpec, seen: Seen) -> Goal:
    if seen.fault and not (seen.refusal and case.skip_oracle):
        return SameFault(runner, case, seen)
    if seen.refusal and (seen.verdict.passed or not isinstance(case, UnsatisfiableTestSpec)):
        return SameConflict(runner, case, seen)
    if seen.verdict.passed:
        raise CaseError(
            f"{runner.solver} solves this case as expected, so there is no failure to keep. "
            "Write down the answer that you expect, or name the backend on which it fails."
        )
    if isinstance(case, StateSpec) and seen.solved:
        captured = bool(case.provenance and case.provenance.origin == "capture")
        for wanted in unmet_wishes(case, seen):
            reason = reason_for(wanted, runner.solver, seen, captured)
            # That no record matches is a slip in the case, which check_possible reports.
            if reason.kind != "other" and (not reason.conflict or reason.conflict.facts[1:]):
                return SameReason(runner, case, seen, wanted, reason)
    check_possible(case, {})
    return SameMismatch(runner, case, seen, None)


def _on_two(runners: Sequence[Runner], case: TestSpec, seen: Sequence[Seen]) -> Goal:
    for one, other in ((0, 1), (1, 0)):
        if seen[one].solved and seen[other].refusal:
            return Disagreement(runners[one], case, seen[one], runners[other])
    for one, other in ((0, 1), (1, 0)):
        if seen[other].verdict.passed and not seen[one].verdict.passed:
            if seen[one].fault:
                return SameFault(runners[one], case, seen[one])
            return SameMismatch(runners[one], case, seen[one], runners[other])
    first, second = (runner.solver for runner in runners)
    raise CaseError(
        f"{first} and {second} both {'pass' if seen[0].verdict.passed else 'fail'} this case, "
        "and neither solves what the other refuses, so there is no disagreement to keep. "
        "To keep a failure or a conflict, name one backend."
    )


def shrink(goal: Goal, tick: Callable[[], None]) -> None:
    """Leave the smallest case in ``goal.case``. ``tick`` is called before each attempt."""

    def accepts(given: TestInput) -> bool:
        tick()
        try:
            world = World(given, {})
        except CaseError:
            return False
        return goal.accepts(world)

    for given in goal.shortcuts():
        accepts(given)
    for stage in goal.stages:
        goal.begin(stage)
        Shrinker(goal.case.input, accepts, stage).run()
