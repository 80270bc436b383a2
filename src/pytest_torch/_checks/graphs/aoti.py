"""A package built by AOTInductor gives what eager mode gives."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest
from torch import nn

from pytest_torch._checks.frame import checking
from pytest_torch._checks.graphs.capturing import GraphCheck, Program
from pytest_torch._checks.graphs.compile import require_dynamo
from pytest_torch._checks.graphs.export import Exporter, as_program
from pytest_torch._probing.batch_axes import BatchAxis
from pytest_torch._running.adapter import aoti_compile, has_cpp_compiler
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True


def assert_aoti_parity(
    model: nn.Module,
    inputs: Any,
    *more_inputs: Any,
    dynamic_batch: bool = False,
    dynamic_shapes: Any = None,
    inductor_configs: dict[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    batch_axis: BatchAxis = None,
    skip: Sequence[str] = (),
) -> None:
    """Export the model, compile it to native code, and compare that with eager mode."""
    require_dynamo()
    if not has_cpp_compiler():
        pytest.skip("AOTInductor needs a C++ compiler; install one, or name it in CXX")
    with checking("aoti_parity", model, inputs) as subject, TemporaryDirectory() as folder:
        exporter = Exporter(subject, dynamic_batch, dynamic_shapes)
        numbers = count()

        def exported(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
            program, flat = exporter.export(module, example, others)
            return as_program(program.module(), flat)

        def compiled(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
            program, flat = exporter.export(module, example, others)
            path = Path(folder, f"model{next(numbers)}.pt2")
            return as_program(aoti_compile(program, str(path), inductor_configs), flat)

        rule = subject.rule("aoti_parity", rtol, atol)
        cases = exporter.cases(more_inputs, batch_axis)
        # Most faults are in the export already, where each try takes a fraction of a build.
        for name, capture, cause in (
            ("the exported program", exported, "a branch on torch.compiler.is_exporting()."),
            ("the AOTInductor package", compiled, "inductor's code, as the export is right."),
        ):
            GraphCheck(subject, rule, name, capture, cause, tensors_only=True).run(cases, skip)
