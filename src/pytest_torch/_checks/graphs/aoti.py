"""A package built by AOTInductor gives what eager mode gives."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.declaring import check
from pytest_torch._checks.graphs.capturing import GraphCheck, Program
from pytest_torch._checks.graphs.compile import dynamo
from pytest_torch._checks.graphs.export import Exporter, as_program
from pytest_torch._checks.judging import outputs
from pytest_torch._errors import NotChecked, Passed, Result
from pytest_torch._probing.batch_axes import BatchAxis
from pytest_torch._running.adapter import aoti_entry_points, compiler_complaint, has_cpp_compiler
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.subject import Subject
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True


@check("aoti_parity", group="aoti", order=60, needs=[dynamo, outputs])
def assert_aoti_parity(
    subject: Subject,
    *more_inputs: Any,
    dynamic_batch: bool = False,
    dynamic_shapes: Any = None,
    inductor_configs: dict[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    batch_axis: BatchAxis = None,
    skip: Sequence[str] = (),
) -> Result:
    """A package built by AOTInductor gives what eager mode gives."""
    if not has_cpp_compiler():
        return NotChecked("AOTInductor needs a C++ compiler; install one, or name it in CXX")
    folder = subject.enter(TemporaryDirectory())
    exporter = Exporter(subject, dynamic_batch, dynamic_shapes)
    numbers = count()

    def exported(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        program, flat = exporter.export(module, example, others)
        return as_program(program.module(), flat)

    def compiled(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        program, flat = exporter.export(module, example, others)
        path = Path(folder, f"model{next(numbers)}.pt2")
        try:
            return as_program(_built(program, str(path), inductor_configs), flat)
        except ModelError:
            _require_toolchain(subject.device, folder)
            raise

    rule = subject.rule("aoti_parity", rtol, atol)
    cases = exporter.cases(more_inputs, batch_axis)
    # Most faults are in the export already, where each try takes a fraction of a build.
    graphs = [
        GraphCheck(subject, rule, name, capture, cause, tensors_only=True)
        for name, capture, cause in (
            ("the exported program", exported, "a branch on torch.compiler.is_exporting()."),
            ("the AOTInductor package", compiled, "inductor's code, as the export is right."),
        )
    ]
    return Passed("; ".join(each.run(cases).tried for each in graphs), shares={"graphs": graphs})


def _built(program: Any, path: str, settings: dict[str, Any] | None) -> Any:
    build, load = aoti_entry_points()
    return attempt(
        load, attempt(build, program, package_path=path, inductor_configs=dict(settings or {}))
    )


def _require_toolchain(device: torch.device, folder: str) -> None:
    """A build also needs headers such as cuda.h, libraries, and on a GPU Triton."""
    program = torch.export.export(nn.ReLU(), (torch.ones(2, device=device),))
    try:
        _built(program, str(Path(folder, "probe.pt2")), None)
    except ModelError as error:
        raise NotChecked(
            f"AOTInductor cannot build even a ReLU for {device.type} here. Install its "
            f"headers (cuda.h for CUDA) and libraries: {compiler_complaint(error.error):.300}"
        ) from error
