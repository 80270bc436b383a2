"""A traced or scripted model gives what eager mode gives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.frame import checking
from pytest_torch._checks.graphs.capturing import Flat, GraphCheck, Program
from pytest_torch._checks.graphs.export import as_program
from pytest_torch._errors import known_names
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

MODES = ("trace", "script")


def assert_torchscript_parity(
    model: nn.Module,
    inputs: Any,
    *,
    mode: str = "trace",
    rtol: float | None = None,
    atol: float | None = None,
    skip: Sequence[str] = (),
) -> None:
    """Compare `torch.jit.trace` or `torch.jit.script` of the model with eager mode."""
    known_names(mode, MODES, "mode")
    with checking("torchscript_parity", model, inputs) as subject:

        def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
            if mode == "script":
                return as_program(torch.jit.script(module), None)
            flat = Flat(module, example)
            subject.snapshot.restore()
            trace: Any = torch.jit.trace
            with subject.grad_mode():
                return as_program(trace(flat, flat.arguments(example), check_trace=False), flat)

        GraphCheck(
            subject,
            subject.rule("torchscript_parity", rtol, atol),
            "the traced model" if mode == "trace" else "the scripted model",
            capture,
            "a branch on torch.jit.is_tracing() or is_scripting(), or numpy inside forward.",
            tensors_only=True,
            # Only tracing freezes a branch without complaint, so it gets more chances to show.
            variants=24 if mode == "trace" else 12,
        ).run(skip=skip)
