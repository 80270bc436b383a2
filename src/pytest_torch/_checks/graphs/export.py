"""A program from `torch.export`, and a package built from it, give what eager mode gives."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from pytest_torch._checks.graphs.capturing import Flat, GraphCheck, Program
from pytest_torch._checks.graphs.compile import dynamo
from pytest_torch._checks.inference.batches import batch_of, require_size
from pytest_torch._checks.registry import Case
from pytest_torch._checks.relations import outputs, real_device
from pytest_torch._checks.runner import check, prepared
from pytest_torch._context import Options, current, note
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
from pytest_torch._values.tree import leaves

_LEAST_BATCH = 4
"""A suite also runs half its batch, and torch.export treats a size of 1 as fixed."""


@dataclass
class Exporter:
    """Exports the model, or one of its submodules while a fault is being located."""

    subject: Subject
    dynamic_batch: bool
    dynamic_shapes: Any
    strict: bool | None = None
    program: ExportedProgram | None = None

    def __post_init__(self) -> None:
        self.subject.enter(plain_rnns(self.subject.model))

    def cases(self, more_inputs: Sequence[Any]) -> list[tuple[str, Inputs]]:
        cases = [(f"on more_inputs[{n}], ", Inputs.of(more)) for n, more in enumerate(more_inputs)]
        if not self.dynamic_batch:
            return cases
        if self.dynamic_shapes is not None:
            raise OptionError("dynamic_batch and dynamic_shapes exclude each other. Give one.")
        subject = self.subject
        try:
            batch = batch_of(subject)
        except NotChecked as reason:
            raise OptionError(f"dynamic_batch: {reason}.") from None
        if batch.size < 2:
            raise OptionError(
                "dynamic_batch needs a batch of at least 2, as torch.export fixes sizes of 1."
            )
        rows = tuple(range(batch.size // 2)) if batch.size >= _LEAST_BATCH else batch.probe
        require_size(subject, batch, rows, "a reshape or a table spells out the batch size.")
        return [(f"on a batch of {len(rows)}, ", batch.take(rows)), *cases]

    def export(
        self, module: nn.Module, example: Inputs, others: Sequence[Inputs]
    ) -> tuple[ExportedProgram, Flat | None]:
        whole = module is self.subject.model
        shapes = self.dynamic_shapes if whole else None
        if shapes is None and (self.dynamic_batch or self.dynamic_shapes is not None):
            shapes = torch.export.ShapesCollection()
            for path, tensor in example.tensors.items():
                sizes = [o.tensors[path].shape for o in others[:1] if path in o.tensors]
                free = [a for s in sizes for a, n in enumerate(s) if n != tensor.shape[a]]
                shapes[tensor] = dict.fromkeys(free, torch.export.Dim.DYNAMIC)
        options: dict[str, Any] = {} if self.strict is None else {"strict": self.strict}
        if whole:
            try:
                self.program = attempt(
                    torch.export.export,
                    module,
                    example.args,
                    example.kwargs,
                    dynamic_shapes=shapes,
                    **options,
                )
                return self.program, None
            except ModelError as error:
                if self.dynamic_shapes is not None or not refuses_class(error):
                    raise
            reason = "torch.export does not know an input or output class, so it got their tensors"
            note("output_class", reason)
            self.subject.snapshot.restore()
        flat = Flat(module, example)
        self.subject.snapshot.restore()
        arguments = tuple(example.tensors.values())
        program = attempt(torch.export.export, flat, arguments, dynamic_shapes=shapes, **options)
        self.program = program if whole else self.program
        return program, flat


def _dynamic_batch(case: Case) -> dict[str, Any]:
    if case.suite.dynamic_batch:
        example, options = (
            Inputs.of(case.inputs),
            Options(layout={**current().layout, **case.options}),
        )
        with prepared(case.model, example, options) as subject, suppress(NotChecked, ModelError):
            if (size := subject.layout.batch.size) < _LEAST_BATCH:
                raise OptionError(
                    f"dynamic_batch needs an example batch of at least {_LEAST_BATCH}, so that "
                    f"half of it is still a batch, and make_inputs gives {size}."
                )
    return {"dynamic_batch": case.suite.dynamic_batch}


def as_program(loaded: Any, flat: Flat | None) -> Program:
    if flat is None:
        return lambda inputs: leaves(attempt(inputs.call, loaded))
    return lambda inputs: flat.named(attempt(loaded, *flat.arguments(inputs)))


@check(
    "export_parity",
    group="export",
    order=30,
    needs=[dynamo, outputs],
    wire=_dynamic_batch,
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
    model = subject.model
    exporter = Exporter(subject, dynamic_batch, dynamic_shapes, strict)

    def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        program, flat = exporter.export(module, example, others)
        graph.tensors_only |= flat is not None and module is model
        return as_program(program.module(), flat)

    graph = GraphCheck(
        subject,
        "the exported program",
        capture,
        "a branch on torch.compiler.is_exporting(), or Python state that export cannot see.",
    )
    return replace(graph.run(exporter.cases(more_inputs)), value=exporter.program)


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

    cases = exporter.cases(more_inputs)
    # Most faults are in the export already, where each try takes a fraction of a build.
    graphs = [
        GraphCheck(subject, name, capture, cause, tensors_only=True)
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
