"""Rewrite the second spellings of the format, which are upstream's, as the first.

``decode_spec`` does this for every case, so no later code meets a ``StateParts``, a ``FileName`` or
``custom_multichannels``.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from .._errors import CaseError
from ..models import (
    FileName,
    Records,
    SolveTestSpec,
    StateParts,
    StepOutput,
    TestOutput,
    TestSpec,
    listed,
)

ARCH = re.compile(r"\$\{\{\s*arch\s*\}\}")
_RECORD = re.compile(r"(?:(\S+?)(/\*)?::)?(\S+)-([^\s-]+)-([^\s-]+?)(\.conda|\.tar\.bz2)?")
Output = TypeVar("Output", bound=TestOutput | StepOutput)


def in_one_spelling(spec: TestSpec) -> TestSpec:
    given, changes = spec.input, dict[str, Any]()
    if given.custom_multichannels is not None:
        if given.multichannels:
            message = "multichannels and custom_multichannels mean the same. Keep one."
            raise CaseError(message, "input", "custom_multichannels")
        members = given.custom_multichannels
        changes["input"] = replace(given, multichannels=members, custom_multichannels=None)
    if isinstance(spec, SolveTestSpec):
        changes["output"] = _flat(spec.output, "output")
    if spec.test_function == "test_fast_update_diff":
        changes["test_function"] = "test_solve_for_diff"
    changes["steps"] = [
        replace(step, output=step.output and _flat(step.output, "steps", n, "output"))
        for n, step in enumerate(spec.steps)
    ]
    return replace(spec, **changes)


def _flat(output: Output, *where: str | int) -> Output:
    parts = output.final_state
    if parts is UNSET:
        return output
    if not isinstance(parts, StateParts):
        return replace(output, final_state=UNSET if parts is None else _texts(parts))
    if parts.names is not None and output.names is not None:
        raise CaseError("names is given twice. Keep one.", *where, "names")
    changes: dict[str, Any] = {} if parts.names is None else {"names": parts.names}
    place = (*where, "final_state")
    includes = [*listed(output.includes), *_as_specs(parts.includes, *place, "includes")]
    excludes = [*listed(output.excludes), *_as_specs(parts.excludes, *place, "excludes")]
    changes |= {"includes": includes or None, "excludes": excludes or None}
    exact = UNSET if parts.exact is None else _texts(parts.exact)
    return replace(output, final_state=exact, **changes)


def _texts(records: Records) -> Any:
    if not isinstance(records, list):
        return records
    return [each.fn if isinstance(each, FileName) else each for each in records]


def _as_specs(records: Records, *where: str | int) -> Iterator[str]:
    """Yield for each record the match spec that takes just that one."""
    for index, text in enumerate(listed(_texts(records))):
        if not (match := _RECORD.fullmatch(ARCH.sub("*", text))):
            raise CaseError(
                f'"{text}" does not name one record. Write name-version-build, or move a spec up '
                f"to {where[-1]} beside final_state.",
                *(*where, index),
            )
        channel, of_platform, name, version, build, extension = match.groups("")
        # The platform is not known yet. It is the one subdir of a solve that has a dash.
        keywords = ["subdir='*-*'"] if of_platform else []
        keywords += [f"fn='{name}-{version}-{build}{extension}'"] if extension else []
        spec = f"{channel}::{name}=={version}={build}".removeprefix("::")
        yield f"{spec}[{','.join(keywords)}]" if keywords else spec
