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

from pytest_torch._checks.graphs.capturing import Graph, Program, as_program, grad_mode
from pytest_torch._checks.relations import outputs, real_device
from pytest_torch._checks.runner import check, function_of
from pytest_torch._context import note
from pytest_torch._errors import Fault, Location, NotChecked, OptionError, Passed, Result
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


def dynamo(subject: Subject) -> None:
    if not dynamo_is_supported():
        raise NotChecked("this torch does not support dynamo on this Python or platform")


def _clean_dynamo(subject: Subject) -> None:
    dynamo(subject)
    subject.enter(strict_dynamo(allow_rnn=False))


def _compiled(module: nn.Module, example: Inputs, **options: Any) -> Any:
    """The compiled module after its first call, or None if that built no graph."""
    torch.compiler.reset()
    before = compiled_graphs()
    attempt(example.copy().call, compiled := attempt(torch.compile, module, **options))
    return compiled if compiled_graphs() > before else None


def _nothing_compiled(model: nn.Module, effect: str) -> Fault:
    cause = (
        "TORCHDYNAMO_DISABLE, disable=True, torch.compiler.disable or a stance turns dynamo off, "
        "forward has no tensor operation, or dynamo gave up on it (try fullgraph=True)."
    )
    return Fault(f"nothing was compiled, so {effect}", model, cause)


def _place(model: nn.Module, frame: FrameSummary) -> tuple[str, Location | None]:
    """A line of the user's code, and the module that it belongs to."""
    line = f"{short_path(frame.filename)}:{frame.lineno}"
    return f"{line}: {frame.line}", locate(model, module_at(model, frame) or model, line)


@check(
    "compile_parity",
    group="compile",
    order=20,
    needs=[_clean_dynamo],
    defaults={"backend": "eager"},
    more_options=lambda suite: list(inspect.signature(torch.compile).parameters)[1:],
    tolerance=True,
)
def assert_compile_parity(subject: Subject, /, *, runs: int = 2, **compile_kwargs: Any) -> Result:
    """`torch.compile` gives what eager mode gives. Other keywords go to it."""
    if compile_kwargs.get("backend", "inductor") == "inductor":
        real_device(subject)
    if runs < 1:
        raise OptionError(f"runs={runs} would compare nothing. Give at least 1.")

    def capture(module: nn.Module, example: Inputs, _: Sequence[Inputs]) -> Program:
        with subject.restoring(), grad_mode(subject)():
            compiled = _compiled(module, example, **compile_kwargs)
        if compiled is None and any(isinstance(each, nn.RNNBase) for each in module.modules()):
            # Dynamo leaves an RNN to eager mode, and with it the rest of a simple forward.
            subject.enter(strict_dynamo(allow_rnn=True))
            subject.enter(plain_rnns(module))
            reason = "torch.compile leaves this model's RNN in eager mode, so allow_rnn was set"
            note("default_tracing", reason)
            with grad_mode(subject)():
                compiled = _compiled(module, example, **compile_kwargs)
        if compiled is None and module is subject.model:
            raise _nothing_compiled(module, "eager mode would be compared with itself")
        return as_program(module if compiled is None else compiled)

    cause = "a branch on torch.compiler.is_compiling(), or a fault in the compiler's backend."
    later_calls = [("on a later call, ", subject.inputs)] * (runs - 1)
    return Graph(subject, "the compiled model", capture, cause).check(later_calls)


@check("no_graph_breaks", group="graph_breaks", order=320, needs=[outputs, _clean_dynamo])
def assert_no_graph_breaks(subject: Subject, *, backend: str = "eager") -> Result:
    """`torch.compile` captures the whole model in one graph."""
    model = subject.model
    try:
        if _compiled(model, subject.inputs, backend=backend, fullgraph=True) is None:
            return _nothing_compiled(model, "no break could show")
        return Passed("one graph")
    except ModelError as error:
        first = error
    subject.snapshot.restore()
    with graph_breaks() as later, suppress(ModelError):
        _compiled(model, subject.inputs, backend=backend)
    breaks: dict[tuple[str, Location | None], str] = {}
    for reason, stack in [traced_stack(first.error), *later]:
        if frames := [frame for frame in stack if is_users(frame.filename)]:
            breaks.setdefault(_place(model, frames[-1]), reason)
    cause = (
        "a branch on a tensor's value, a print or log call, or a library that dynamo cannot "
        "trace. Use torch.where or torch.cond, or move the call out of forward."
    )
    if not breaks:
        return Fault(f"compiling one graph raised {summary(first)}", model, cause)
    lines = [f"the graph breaks in {len(breaks)} {'places' if len(breaks) > 1 else 'place'}"]
    lines += [f"{line}\n      {reason}" for (line, _), reason in breaks.items()]
    return Fault("\n    ".join(lines), next(module for _, module in breaks), cause)


@check(
    "no_recompiles",
    group="recompiles",
    order=330,
    needs=[_clean_dynamo],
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
    model, later_calls = subject.model, more_inputs or [subject.inputs]
    if (compiled := _compiled(model, subject.inputs, backend="eager", dynamic=dynamic)) is None:
        return _nothing_compiled(model, "no recompile could show")
    lines: list[str] = []
    count, module = 0, None
    for number, inputs in enumerate(later_calls, 1):
        before = compiled_graphs()
        with failed_guards() as guards:
            attempt(Inputs.of(inputs).copy().call, compiled)
        if not guards and compiled_graphs() == before:
            continue
        count += 1
        if not guards:
            lines.append(f"call {number}: takes a new branch after a graph break")
        for guard, frame in guards:
            lines.append(f"call {number}: {guard}")
            if is_users(frame.filename):
                line, place = _place(model, frame)
                lines[-1] += f"\n      {line}"
                module = module or place
    if count <= max_recompiles:
        return Passed(f"{len(later_calls) + 1} calls, of which {count} compiled again", count)
    what = f"{count} of {len(later_calls)} later calls compiled again, and {max_recompiles} may"
    cause = (
        "a Python number, list or attribute that changes between calls (make it a tensor or a "
        "buffer), or inputs of another size (give dynamic=True, or allow one in max_recompiles)."
    )
    return Fault("\n    ".join([what, *dict.fromkeys(lines)]), module or model, cause)


@function_of("no_recompiles")
def assert_no_recompiles(model: Any, inputs: Any, *more_inputs: Any, **options: Any) -> Any:
    """Call the compiled model on each of the inputs, and return how many calls compiled again."""
    return _no_recompiles(as_module(model), inputs, more_inputs=more_inputs, **options)
