"""Make a case of what the user's command did, and check that the case does the same."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict

from .._cases.suite import dump_suite, load_suite
from .._errors import (
    CaseError,
    InexpressibleError,
    SolverTestsError,
    SuiteError,
    without_credentials,
)
from .._judging.differences import describe
from .._judging.harness import Harness, Result
from .._judging.settings import RunSettings
from .._solving.backend import describe_backend
from .._solving.limited import limits_in_force
from .._solving.outcome import Died, Outcome, Raised, Solved
from .._solving.processes import Worker, WorkerDiedError
from ..models import (
    DiffTestOutput,
    Limits,
    Provenance,
    SolveForDiffTestSpec,
    SolveTestSpec,
    TestInput,
    TestOutput,
    TestSpec,
    UnsatisfiableTestSpec,
    listed,
)
from . import _live
from ._read import UserState, read
from ._steps import error_of, with_steps
from ._user import Command

T = TypeVar("T")


@dataclass(frozen=True)
class Captured:
    reading: UserState
    backend: str
    live: Outcome
    text: str
    """The suite, as it is to be written."""
    last: Outcome | None = None
    """How the last step ended, if there are steps."""
    differences: list[str] = field(default_factory=list)
    """How the replay of the text departs from the live solve."""
    violations: list[str] = field(default_factory=list)
    """The rules that the replayed answer breaks."""


def capture(
    command: Command,
    settings: RunSettings,
    say: Callable[[str], None],
    then: Sequence[Command] = (),
) -> Captured:
    """Read, solve and replay. Each solve runs under the limits; ``say`` announces the steps."""
    limits = limits_in_force(settings.limits)
    later = [text for each in then for text in each.specs]
    with closing(Worker()) as worker, Harness(settings) as harness:
        say("Reading the settings, the environment and the channels")
        readings: dict[str, UserState] = {}
        for attempt in _call(worker, _live.attempts, command):
            fn = attempt.repodata_fn
            if fn not in readings:
                # A step may update any package, so it needs the records that no spec matches yet.
                readings[fn] = _call(worker, read, command, fn, bool(then), later)
            reading = readings[fn]
            say(f"Solving with {reading.solver} ({fn}, {attempt.modifier})")
            try:
                arguments = (command, attempt, reading.channels)
                live = worker.call(_live.solve, *arguments, **asdict(limits))
            except WorkerDiedError as death:
                live = Died(cause=death.cause, message=without_credentials(str(death)))
            if live is not None:
                break
        assert live is not None

        say(f"Replaying the case with {len(reading.input.packages):,} records")
        captured = _replayed(harness, reading, attempt.modifier, live, then)
        if captured.differences and not then:
            wider = _call(worker, read, command, fn, True)
            if wider.input != reading.input:
                say(f"The outcome differs. Replaying with {len(wider.input.packages):,} records")
                second = _replayed(harness, wider, attempt.modifier, live)
                return captured if second.differences else second
    return captured


def _call(worker: Worker, function: Callable[..., T], *args: object) -> T:
    """Fetching has conda's own timeouts, and the size of the repodata is the user's business."""
    try:
        return worker.call(function, *args)
    except WorkerDiedError as death:
        raise SolverTestsError(f"conda {death}") from None


def _replayed(
    harness: Harness, reading: UserState, modifier: str, live: Outcome, then: Sequence[Command] = ()
) -> Captured:
    """Run the very text that the user gets, away from their settings and channels."""
    backend = harness.backend(reading.solver)
    described = describe_backend(backend)
    # Converted anew, because msgspec no longer knows a default value once it has been pickled.
    fields = {**msgspec.to_builtins(reading.input), "update_modifier": modifier}
    spec = _case(msgspec.convert(fields, TestInput), live, described, harness.settings.limits)
    captured = Captured(reading, described, live, dump_suite([spec]))
    path = harness.worker.folder / "case.yaml"

    def run(case: TestSpec) -> Result:
        path.write_text(dump_suite([case]), encoding="utf-8")
        (entry,) = load_suite(path) or []
        return harness.run(entry.spec, backend)

    try:
        result = run(spec)
    except (SuiteError, CaseError, InexpressibleError) as error:
        problem = str(error).replace(f"{path}:", "line ")
        return replace(captured, differences=[f"The case cannot be run: {problem}"])
    solved = isinstance(live, Solved)
    differences = result.verdict.differences if solved else _other_failure(live, result.outcome)
    if then and not differences:
        steps = [replace(each, specs=[reading.later[s] for s in each.specs]) for each in then]
        spec = with_steps(spec, steps, run)
        result = run(spec)
    return replace(
        captured,
        text=dump_suite([spec]),
        last=result.outcome if spec.steps else None,
        differences=differences,
        violations=[f"{each.rule}: {each.message}" for each in result.verdict.violations],
    )


def _case(given: TestInput, live: Outcome, backend: str, limits: Limits | None) -> TestSpec:
    request = shlex.join(listed(given.specs_to_add) + listed(given.specs_to_remove)) or "--all"
    common: dict[str, Any] = {
        "name": f"captured {given.command}",
        "id": "C1",
        "description": f"conda {given.command} {request}",
        "provenance": Provenance(origin="capture", backend=backend, observed=True),
        "input": given,
    }
    if isinstance(live, Solved) and given.prefix:
        unlink, link = (sorted(map(str, dists)) for dists in (live.unlink, live.link))
        diff = DiffTestOutput(unlink_precs=unlink, link_precs=link, ordered=False)
        return SolveForDiffTestSpec(**common, output=diff)
    if isinstance(live, Solved):
        state = TestOutput(final_state=sorted(map(str, live.final_state)), ordered=False)
        return SolveTestSpec(**common, output=state)
    if isinstance(live, Raised) and live.refusal:
        return UnsatisfiableTestSpec(**common, error=error_of(live))
    # A crash or a runaway is never the right answer, so the case asks for a solution and fails.
    cause = live.cause if isinstance(live, Died) else "crash"
    what = "crashed" if cause == "crash" else f"ran into the {cause} limit"
    common["description"] += f" (the backend {what})"
    return SolveTestSpec(**common, limits=limits, output=TestOutput())


def _other_failure(live: Outcome, replay: Outcome) -> list[str]:
    """Say how the replay ended, unless it failed as the live solve did."""
    if isinstance(live, Raised) and isinstance(replay, Raised):
        same = live.classes[0] == replay.classes[0]
    else:
        same = isinstance(live, Died) and isinstance(replay, Died) and live.cause == replay.cause
    first, *rest = describe(replay)
    return [] if same else [f"In the replay the backend {first}", *rest]
