"""A case with ``steps`` as a list of plain cases."""

from typing import Any

import msgspec
from msgspec import UNSET

from .._errors import CaseError
from ..models import (
    DiffTestOutput,
    Request,
    SolveForDiffTestSpec,
    SolveTestSpec,
    Step,
    TestInput,
    TestOutput,
    TestSpec,
    UnsatisfiableTestSpec,
)

_OF_ONE_STEP = ("input", "output", "error", "steps", "test_function", "operation")


def steps_of(spec: TestSpec) -> list[TestSpec]:
    """Return the case's own request and each of its steps.

    A later one has no prefix and no history until ``_world.steps.walk_steps`` gives it those.
    """
    if not spec.steps:
        return [spec]
    shared = {k: v for k, v in msgspec.structs.asdict(spec).items() if k not in _OF_ONE_STEP}
    specs: list[TestSpec] = [msgspec.structs.replace(spec, steps=[])]
    for step in spec.steps:
        specs.append(_as_case(step, input=_input(specs[-1].input, step), **shared))
    return specs


def in_step(index: int, error: CaseError, spec: TestSpec | None = None) -> CaseError:
    """Return an error of the step at ``index`` of ``steps_of`` with its place in the entry.

    With ``spec``, the place of a package is exact.
    """
    if index == 0:
        return error
    where = list(error.where)
    if spec and where[:2] == ["input", "packages"] and len(where) > 2:
        where[2] = int(where[2]) - len(steps_of(spec)[index - 1].input.packages)
    return CaseError(f"step {index + 1}: {error}", "steps", index - 1, *where)


def _input(before: TestInput, step: Step) -> TestInput:
    changes = {
        key: value
        for key, value in msgspec.structs.asdict(step.input).items()
        if value is not None or key in Request.__struct_fields__
    }
    changes["packages"] = [*before.packages, *step.input.packages]
    return msgspec.structs.replace(
        before, **changes, prefix=None, pip_installed=[], history_specs=None
    )


def _as_case(step: Step, **fields: Any) -> TestSpec:
    if step.output is None:
        assert step.error is not None
        return UnsatisfiableTestSpec(error=step.error, **fields)
    output = {k: v for k, v in msgspec.structs.asdict(step.output).items() if v is not UNSET}
    if output.keys() & {"link_precs", "unlink_precs"}:
        return SolveForDiffTestSpec(output=DiffTestOutput(**output), **fields)
    return SolveTestSpec(output=TestOutput(**output), **fields)
