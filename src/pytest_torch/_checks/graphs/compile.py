"""`torch.compile` gives what eager mode gives, and really compiles."""

from collections.abc import Sequence
from typing import Any

import pytest
import torch
from torch import nn

from pytest_torch._checks.frame import checking
from pytest_torch._checks.graphs.capturing import GraphCheck, Program
from pytest_torch._errors import Fault, OptionError
from pytest_torch._running.adapter import compiled_graphs, dynamo_is_supported, strict_dynamo
from pytest_torch._running.locate import describe
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves

__tracebackhide__ = True


def require_dynamo() -> None:
    if not dynamo_is_supported():
        pytest.skip("this torch does not support dynamo on this Python or platform")


def assert_compile_parity(
    model: nn.Module,
    inputs: Any,
    *,
    runs: int = 2,
    rtol: float | None = None,
    atol: float | None = None,
    skip: Sequence[str] = (),
    **compile_kwargs: Any,
) -> None:
    """Compare the compiled model with the eager one. Other keywords go to `torch.compile`."""
    if runs < 1:
        raise OptionError(f"runs={runs} would compare nothing. Give at least 1.")
    require_dynamo()
    with checking("compile_parity", model, inputs) as subject:

        def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
            torch.compiler.reset()
            before = compiled_graphs()
            compiled = torch.compile(module, **compile_kwargs)
            with subject.grad_mode():
                example.call(compiled)
            if module is model and compiled_graphs() == before:
                raise Fault(
                    "nothing was compiled, so eager mode would be compared with itself",
                    describe(model, model),
                    "TORCHDYNAMO_DISABLE, disable=True, torch.compiler.disable or a stance "
                    "turns dynamo off, or dynamo gave up on forward (try fullgraph=True).",
                )
            return lambda inputs: leaves(inputs.call(compiled))

        check = GraphCheck(
            subject,
            subject.rule("compile_parity", rtol, atol),
            "the compiled model",
            capture,
            "a branch on torch.compiler.is_compiling(), or a fault in the compiler's backend.",
        )
        # Dynamo leaves RNNs to eager mode, and a bare one would leave it nothing to compile.
        with strict_dynamo(allow_rnn=_only_rnns(model)):
            check.run([("on a later call, ", subject.inputs)] * (runs - 1), skip)


def _only_rnns(model: nn.Module) -> bool:
    layers = [module for module in model.modules() if not list(module.children())]
    return all(isinstance(layer, nn.RNNBase) for layer in layers)
