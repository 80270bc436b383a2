"""`torch.compile` gives what eager mode gives, and really compiles."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.declaring import check
from pytest_torch._checks.graphs.capturing import GraphCheck, Program
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked, OptionError, Result
from pytest_torch._running.adapter import compiled_graphs, dynamo_is_supported, strict_dynamo
from pytest_torch._running.boundary import attempt
from pytest_torch._running.locate import describe
from pytest_torch._running.settings import plain_rnns
from pytest_torch._running.subject import Subject
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves

__tracebackhide__ = True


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
)
def assert_compile_parity(
    subject: Subject,
    /,
    *,
    runs: int = 2,
    rtol: float | None = None,
    atol: float | None = None,
    skip: Sequence[str] = (),
    **compile_kwargs: Any,
) -> Result:
    """`torch.compile` gives what eager mode gives. Other keywords go to it."""
    model = subject.model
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
            raise Fault(
                "nothing was compiled, so eager mode would be compared with itself",
                describe(model, model),
                "TORCHDYNAMO_DISABLE, disable=True, torch.compiler.disable or a stance "
                "turns dynamo off, or dynamo gave up on forward (try fullgraph=True).",
            )
        return lambda inputs: leaves(attempt(inputs.call, module if compiled is None else compiled))

    graph = GraphCheck(
        subject,
        subject.rule("compile_parity", rtol, atol),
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
