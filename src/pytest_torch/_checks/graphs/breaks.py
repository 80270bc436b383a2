"""`torch.compile` captures the whole model in one graph.

The verdict is that of `fullgraph=True`, which stops at the first break. A second compilation,
without it, then lists them all.
"""

from contextlib import suppress
from traceback import FrameSummary

import torch
from torch import nn

from pytest_torch._checks.declaring import check
from pytest_torch._checks.graphs.compile import dynamo
from pytest_torch._checks.judging import outputs
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._running.adapter import compiled_graphs, graph_breaks, strict_dynamo, traced_stack
from pytest_torch._running.boundary import ModelError, attempt, is_users
from pytest_torch._running.locate import describe, module_at, short_path, summary
from pytest_torch._running.subject import Subject

__tracebackhide__ = True

NOTHING_COMPILED = (
    "TORCHDYNAMO_DISABLE, torch.compiler.disable or a stance turns dynamo off, or forward has no "
    "tensor operation."
)


@check("no_graph_breaks", group="graph_breaks", order=320, needs=[dynamo, outputs])
def assert_no_graph_breaks(subject: Subject, *, backend: str = "eager") -> Result:
    """`torch.compile` captures the whole model in one graph."""
    model = subject.model
    subject.enter(strict_dynamo(allow_rnn=False))

    def run(*, fullgraph: bool) -> None:
        torch.compiler.reset()
        compiled = attempt(torch.compile, model, backend=backend, fullgraph=fullgraph)
        with subject.restoring():
            attempt(subject.inputs.copy().call, compiled)

    before = compiled_graphs()
    try:
        run(fullgraph=True)
    except ModelError as error:
        first = error
    else:
        if compiled_graphs() == before:
            return Fault("nothing was compiled, so no break could show", model, NOTHING_COMPILED)
        return Passed("one graph")
    with graph_breaks() as later, suppress(ModelError):
        run(fullgraph=False)
    breaks: dict[str, tuple[str, nn.Module | None]] = {}
    for reason, stack in [traced_stack(first.error), *later]:
        if frame := _users_frame(stack):
            line = f"{short_path(frame.filename)}:{frame.lineno}"
            breaks.setdefault(
                line, (f"{line}: {frame.line}\n      {reason}", module_at(model, frame))
            )
    cause = (
        "a branch on a tensor's value, a print or log call, or a library that dynamo cannot "
        "trace. Use torch.where or torch.cond, or move the call out of forward."
    )
    if not breaks:
        return Fault(f"compiling one graph raised {summary(first)}", model, cause)
    line, (_, module) = next(iter(breaks.items()))
    lines = [f"the graph breaks in {len(breaks)} place{'s' * (len(breaks) > 1)}"]
    what = "\n    ".join(lines + [text for text, _ in breaks.values()])
    return Fault(what, describe(model, module or model, line), cause)


def _users_frame(stack: list[FrameSummary]) -> FrameSummary | None:
    return next((frame for frame in reversed(stack) if is_users(frame.filename)), None)
