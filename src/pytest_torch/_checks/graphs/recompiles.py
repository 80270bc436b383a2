"""What `torch.compile` built for the first call serves the later ones.

The model is not put back between the calls, because state that a call changes is a usual cause.
"""

from collections.abc import Sequence
from typing import Any

import torch

from pytest_torch._checks.declaring import check
from pytest_torch._checks.graphs.breaks import NOTHING_COMPILED
from pytest_torch._checks.graphs.compile import dynamo
from pytest_torch._errors import Fault, OptionError, Passed, Result
from pytest_torch._running.adapter import compiled_graphs, failed_guards, strict_dynamo
from pytest_torch._running.boundary import attempt, is_users
from pytest_torch._running.calling import as_module
from pytest_torch._running.locate import describe, module_at, short_path
from pytest_torch._running.subject import Subject
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

_CAUSE = (
    "a Python number, list or attribute that changes between calls (make it a tensor or a "
    "buffer), or inputs of another size (give dynamic=True, or allow one in max_recompiles)."
)


@check(
    "no_recompiles",
    group="recompiles",
    order=330,
    needs=[dynamo],
    wire=lambda case: {"more_inputs": case.more_inputs()},
)
def _no_recompiles(
    subject: Subject,
    *,
    more_inputs: Sequence[Any] = (),
    max_recompiles: int = 0,
    dynamic: bool | None = None,
) -> Result:
    """Later calls of the compiled model reuse what was compiled for the first."""
    if max_recompiles < 0:
        raise OptionError(f"max_recompiles={max_recompiles} could never pass. Give at least 0.")
    model = subject.model
    subject.enter(strict_dynamo(allow_rnn=False))
    compiled = attempt(torch.compile, model, backend="eager", dynamic=dynamic)
    calls = [subject.inputs, *(map(Inputs.of, more_inputs) if more_inputs else [subject.inputs])]
    lines: list[str] = []
    count, module = 0, None
    for number, inputs in enumerate(calls):
        before = compiled_graphs()
        with failed_guards() as guards:
            attempt(inputs.copy().call, compiled)
        if number == 0 and compiled_graphs() == before:
            return Fault(
                "nothing was compiled, so no recompile could show", model, NOTHING_COMPILED
            )
        if number == 0 or not (guards or compiled_graphs() > before):
            continue
        count += 1
        if not guards:
            lines.append(
                f"call {number}: takes a branch, after a graph break, that none took before"
            )
        for guard, frame in guards:
            line = (
                f"{short_path(frame.filename)}:{frame.lineno}" if is_users(frame.filename) else None
            )
            lines.append(
                f"call {number}: {guard}" + (f"\n      {line}: {frame.line}" if line else "")
            )
            module = module or describe(model, module_at(model, frame) or model, line)
    if count > max_recompiles:
        what = f"{count} of {len(calls) - 1} later calls compiled again, and {max_recompiles} may"
        return Fault("\n    ".join([what, *dict.fromkeys(lines)]), module or model, _CAUSE)
    return Passed(f"{len(calls)} calls, of which {count} compiled again", count)


def assert_no_recompiles(
    model: Any, inputs: Any, *more_inputs: Any, max_recompiles: int = 0, dynamic: bool | None = None
) -> int:
    """Call the compiled model on each of the inputs, and return how many calls compiled again."""
    count: int = _no_recompiles(
        as_module(model),
        inputs,
        more_inputs=more_inputs,
        max_recompiles=max_recompiles,
        dynamic=dynamic,
    )
    return count
