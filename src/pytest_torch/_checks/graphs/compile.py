"""`torch.compile` gives what eager mode gives, in one graph that serves every call.

The verdict on graph breaks is that of `fullgraph=True`, which stops at the first. A second
compilation then lists them all. Between the calls that count recompiles the model is not put back,
because state that a call changes is a usual cause.
"""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from traceback import FrameSummary
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.graphs.capturing import GraphCheck, Program
from pytest_torch._checks.relations import outputs, real_device
from pytest_torch._checks.runner import check, function_of
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import (
    compiled_graphs,
    dynamo_is_supported,
    failed_guards,
    graph_breaks,
    strict_dynamo,
    traced_stack,
)
from pytest_torch._running.boundary import ModelError, attempt, is_users
from pytest_torch._running.calling import as_module
from pytest_torch._running.locate import locate, module_at, short_path, summary
from pytest_torch._running.settings import plain_rnns
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves

_RECOMPILES = (
    "a Python number, list or attribute that changes between calls (make it a tensor or a "
    "buffer), or inputs of another size (give dynamic=True, or allow one in max_recompiles)."
)


def _nothing_compiled(model: nn.Module, effect: str) -> Fault:
    cause = (
        "TORCHDYNAMO_DISABLE, disable=True, torch.compiler.disable or a stance turns dynamo off, "
        "forward has no tensor operation, or dynamo gave up on it (try fullgraph=True)."
    )
    return Fault(f"nothing was compiled, so {effect}", model, cause)


def dynamo(subject: Subject) -> None:
    if not dynamo_is_supported():
        raise NotChecked("this torch does not support dynamo on this Python or platform")


@check(
    "compile_parity",
    group="compile",
    order=20,
    needs=[dynamo],
    defaults={"backend": "eager"},
    more_options=lambda suite: list(inspect.signature(torch.compile).parameters)[1:],
    tolerance=True,
)
def assert_compile_parity(
    subject: Subject,
    /,
    *,
    runs: int = 2,
    **compile_kwargs: Any,
) -> Result:
    """`torch.compile` gives what eager mode gives. Other keywords go to it."""
    model = subject.model
    if compile_kwargs.get("backend", "inductor") == "inductor":
        real_device(subject)
    if runs < 1:
        raise OptionError(f"runs={runs} would compare nothing. Give at least 1.")

    def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        compiled = _compiled(graph, module, example, compile_kwargs)
        if compiled is None and any(isinstance(each, nn.RNNBase) for each in module.modules()):
            # Dynamo leaves an RNN to eager mode, and with it the rest of a simple forward.
            subject.enter(strict_dynamo(allow_rnn=True))
            subject.enter(plain_rnns(module))
            note(
                "default_tracing",
                "torch.compile leaves this model's RNN in eager mode, so allow_rnn was set",
            )
            subject.snapshot.restore()
            compiled = _compiled(graph, module, example, compile_kwargs)
        if compiled is None and module is model:
            raise _nothing_compiled(model, "eager mode would be compared with itself")
        return lambda inputs: leaves(attempt(inputs.call, module if compiled is None else compiled))

    graph = GraphCheck(
        subject,
        "the compiled model",
        capture,
        "a branch on torch.compiler.is_compiling(), or a fault in the compiler's backend.",
    )
    # Dynamo leaves RNNs to eager mode, and a bare one would leave it nothing to compile.
    subject.enter(strict_dynamo(allow_rnn=False))
    return graph.run([("on a later call, ", subject.inputs)] * (runs - 1))


def _compiled(
    graph: GraphCheck, module: nn.Module, example: Inputs, options: dict[str, Any]
) -> Any:
    """The compiled module after its first call, or None if that built no graph."""
    torch.compiler.reset()
    before = compiled_graphs()
    compiled = attempt(torch.compile, module, **options)
    with graph.grad_mode():
        attempt(example.copy().call, compiled)
    return compiled if compiled_graphs() > before else None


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
            return _nothing_compiled(model, "no break could show")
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
    return Fault(what, locate(model, module or model, line), cause)


def _users_frame(stack: list[FrameSummary]) -> FrameSummary | None:
    return next((frame for frame in reversed(stack) if is_users(frame.filename)), None)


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
            return _nothing_compiled(model, "no recompile could show")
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
            module = module or locate(model, module_at(model, frame) or model, line)
    if count > max_recompiles:
        what = f"{count} of {len(calls) - 1} later calls compiled again, and {max_recompiles} may"
        return Fault("\n    ".join([what, *dict.fromkeys(lines)]), module or model, _RECOMPILES)
    return Passed(f"{len(calls)} calls, of which {count} compiled again", count)


@function_of("no_recompiles")
def assert_no_recompiles(model: Any, inputs: Any, *more_inputs: Any, **options: Any) -> Any:
    """Call the compiled model on each of the inputs, and return how many calls compiled again."""
    return _no_recompiles(as_module(model), inputs, more_inputs=more_inputs, **options)
