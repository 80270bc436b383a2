"""A program from `torch.export`, and a package built from it, give what eager mode gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from pytest_torch._checks.graphs.capturing import Capture, Flat, Graph, Program, as_program
from pytest_torch._checks.graphs.compile import dynamo
from pytest_torch._checks.inference.batches import batch_of, require_size
from pytest_torch._checks.relations import outputs, real_device
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import NotChecked, OptionError, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import (
    aoti_entry_points,
    compiler_complaint,
    has_cpp_compiler,
    refuses_class,
)
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.settings import plain_rnns
from pytest_torch._values.inputs import Inputs

_CAUSE = "a branch on torch.compiler.is_exporting(), or Python state that export cannot see."


def _cases(
    subject: Subject, more_inputs: Sequence[Any], dynamic_batch: bool, dynamic_shapes: Any
) -> list[tuple[str, Inputs]]:
    cases = [(f"on more_inputs[{n}], ", Inputs.of(more)) for n, more in enumerate(more_inputs)]
    if not dynamic_batch:
        return cases
    if dynamic_shapes is not None:
        raise OptionError("dynamic_batch and dynamic_shapes exclude each other. Give one.")
    try:
        batch = batch_of(subject)
    except NotChecked as reason:
        raise OptionError(f"dynamic_batch: {reason}.") from None
    if batch.size < 2:
        raise OptionError("dynamic_batch needs at least 2 samples: torch.export fixes a size of 1.")
    half = tuple(range(batch.size // 2))
    rows = half if len(half) > 1 else batch.probe
    require_size(subject, batch, rows, "a reshape or a table spells out the batch size.")
    return [(f"on a batch of {len(rows)}, ", batch.take(rows)), *cases]


def _exporter(
    subject: Subject,
    load: Callable[[ExportedProgram], Any],
    dynamic_batch: bool,
    dynamic_shapes: Any,
    **options: Any,
) -> Capture:
    """Exports the model, or one of its submodules while a fault is being located."""
    subject.enter(plain_rnns(subject.model))

    def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        shapes = dynamic_shapes if module is subject.model else None
        if shapes is None and (dynamic_batch or dynamic_shapes is not None):
            shapes = torch.export.ShapesCollection()
            for path, tensor in example.tensors.items():
                sizes = [o.tensors[path].shape for o in others[:1] if path in o.tensors]
                free = [a for s in sizes for a, n in enumerate(s) if n != tensor.shape[a]]
                shapes[tensor] = dict.fromkeys(free, torch.export.Dim.DYNAMIC)
        export = partial(attempt, torch.export.export, dynamic_shapes=shapes, **options)
        if module is subject.model:
            try:
                return as_program(load(export(module, example.args, example.kwargs)))
            except ModelError as error:
                if dynamic_shapes is not None or not refuses_class(error):
                    raise
            reason = "torch.export does not know an input or output class, so it got their tensors"
            note("output_class", reason)
            subject.snapshot.restore()
        flat = Flat(subject, module, example)
        return flat.as_program(load(export(flat, tuple(example.tensors.values()))))

    return capture


@check(
    "export_parity",
    group="export",
    order=30,
    needs=[dynamo, outputs],
    wire=lambda case: {"dynamic_batch": case.suite.dynamic_batch},
    reads=["dynamic_batch"],
    tolerance=True,
    reads_layout=True,
)
def assert_export_parity(
    subject: Subject,
    *more_inputs: Any,
    dynamic_batch: bool = False,
    dynamic_shapes: Any = None,
    strict: bool | None = None,
) -> Result:
    """A program from `torch.export` gives what eager mode gives. The function returns it."""
    programs = []

    def load(program: ExportedProgram) -> nn.Module:
        programs.append(program)
        return program.module()

    options = {} if strict is None else {"strict": strict}
    capture = _exporter(subject, load, dynamic_batch, dynamic_shapes, **options)
    cases = _cases(subject, more_inputs, dynamic_batch, dynamic_shapes)
    passed = Graph(subject, "the exported program", capture, _CAUSE).check(cases)
    return replace(passed, value=programs[0])


@check(
    "aoti_parity",
    group="aoti",
    order=60,
    needs=[real_device, dynamo, outputs],
    tolerance=True,
    reads_layout=True,
)
def assert_aoti_parity(
    subject: Subject,
    *more_inputs: Any,
    dynamic_batch: bool = False,
    dynamic_shapes: Any = None,
    inductor_configs: dict[str, Any] | None = None,
) -> Result:
    """A package built by AOTInductor gives what eager mode gives."""
    if not has_cpp_compiler():
        return NotChecked("AOTInductor needs a C++ compiler; install one, or name it in CXX")
    folder = subject.enter(TemporaryDirectory())

    def build(program: ExportedProgram) -> Any:
        try:
            return _package(program, folder, inductor_configs or {})
        except ModelError:
            _require_toolchain(subject.device, folder)
            raise

    # Most faults are in the export already, where each try takes a fraction of a build.
    graphs = [
        Graph(subject, name, _exporter(subject, load, dynamic_batch, dynamic_shapes), cause)
        for name, load, cause in (
            ("the exported program", ExportedProgram.module, _CAUSE),
            ("the AOTInductor package", build, "inductor's code, as the export is right."),
        )
    ]
    cases = _cases(subject, more_inputs, dynamic_batch, dynamic_shapes)
    return Passed("; ".join(each.check(cases).tried for each in graphs), shares={"graphs": graphs})


def _package(program: ExportedProgram, folder: str, settings: dict[str, Any]) -> Any:
    build, load = aoti_entry_points()
    path = str(Path(mkdtemp(dir=folder), "model.pt2"))
    attempt(build, program, package_path=path, inductor_configs=dict(settings))
    return attempt(load, path)


def _require_toolchain(device: torch.device, folder: str) -> None:
    """A build also needs headers such as cuda.h, libraries, and on a GPU Triton."""
    try:
        _package(torch.export.export(nn.ReLU(), (torch.ones(2, device=device),)), folder, {})
    except ModelError as error:
        raise NotChecked(
            f"AOTInductor cannot build even a ReLU for {device.type} here. Install its "
            f"headers (cuda.h for CUDA) and libraries: {compiler_complaint(error.error):.300}"
        ) from error
