"""Add the commands that follow the captured one as steps.

They are solved in the case's own world: the environment that they start from exists nowhere else.
"""

import shlex
import typing
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from .._errors import SolverTestsError
from .._judging.harness import Result
from .._solving.outcome import Outcome, Raised, Solved
from ..models import ExceptionName, Step, StepInput, StepOutput, TestError, TestSpec
from ._user import Command

STEP_FLAGS = frozenset(StepInput.__struct_fields__) - {"channel_priority"}
"""The settings that a later command may give."""


def with_steps(
    spec: TestSpec, commands: Sequence[Command], run: Callable[[TestSpec], Result]
) -> TestSpec:
    """Return the case with a step for each command, which expects what the backend did."""
    for command in commands:
        description = f"conda {command.verb} {shlex.join(command.specs) or '--all'}"
        for given in _attempts(command):
            probe = Step(input=given, output=StepOutput(link_precs=[]))
            result = run(msgspec.structs.replace(spec, steps=[*spec.steps, probe]))
            if not (isinstance(result.outcome, Raised) and result.outcome.refusal):
                break
        if result.step <= len(spec.steps):
            raise SolverTestsError(
                f'"{description}" has no environment to start from, because step {result.step + 1} '
                "fails already. Capture the commands up to that one."
            )
        step = Step(description=description, input=given, **_observed(result.outcome))
        spec = msgspec.structs.replace(spec, steps=[*spec.steps, step])
    return spec


def error_of(refusal: Raised) -> TestError:
    known = typing.get_args(ExceptionName)
    exception: Any = next(name for name in refusal.classes if name in known)
    return TestError(exception=exception)


def _attempts(command: Command) -> list[StepInput]:
    """Return the solves that conda tries in turn: an install first leaves the rest frozen."""
    key = "specs_to_remove" if command.verb == "remove" else "specs_to_add"
    fields = {"command": command.verb, key: command.specs or None, **command.flags}
    modifiers: list[dict[str, str]] = [{}]
    if command.verb == "install" and "update_modifier" not in fields:
        modifiers = [{"update_modifier": each} for each in ("freeze_installed", "update_specs")]
    return [msgspec.convert(fields | modifier, StepInput) for modifier in modifiers]


def _observed(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Solved):
        unlink, link = (sorted(map(str, dists)) for dists in (outcome.unlink, outcome.link))
        return {"output": StepOutput(unlink_precs=unlink, link_precs=link, ordered=False)}
    if isinstance(outcome, Raised) and outcome.refusal:
        return {"error": error_of(outcome)}
    return {"output": StepOutput()}  # A crash is never the right answer, so this step fails.
