"""onnxruntime gives for the exported ONNX graph what eager mode gives."""

import io
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.graphs.capturing import Flat, GraphCheck, Program
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import NotChecked, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves


@cache
def _dynamo_exporter_problem() -> str | None:
    """torch's default exporter needs a matching onnxscript. A mismatch is not the model's fault."""
    if find_spec("onnxscript") is None:
        return "onnxscript is not installed"
    try:
        with warnings.catch_warnings(action="ignore"):
            attempt(
                torch.onnx.export, nn.ReLU().eval(), (torch.ones(2),), dynamo=True, verbose=False
            )
    except ModelError as error:
        return f"this onnxscript does not suit this torch ({type(error.error).__name__})"
    return None


@check("onnx_parity", group="onnx", order=50, tolerance=True)
def assert_onnx_parity(
    subject: Subject,
    *,
    export_kwargs: Mapping[str, Any] | None = None,
    providers: Sequence[str] = ("CPUExecutionProvider",),
) -> Result:
    """onnxruntime gives for the graph exported on the CPU what eager mode gives."""
    options = {"verbose": False, **(export_kwargs or {})}
    needed = ["onnx", "onnxruntime", *(["onnxscript"] if options.get("dynamo") else [])]
    if missing := [name for name in needed if find_spec(name) is None]:
        return NotChecked(f"the onnx check needs `pip install {' '.join(missing)}`")
    import onnxruntime

    if absent := set(providers) - set(onnxruntime.get_available_providers()):
        return NotChecked(f"this onnxruntime has no {', '.join(sorted(absent))}")
    if "dynamo" not in options and (problem := _dynamo_exporter_problem()):
        reason = f"{problem}, so the exporter that traces was used"
        note("dynamo_exporter", reason)
        options["dynamo"] = False
    model, rule, cpu = subject.model, subject.rule, torch.device("cpu")
    if subject.device != cpu:
        subject = Subject(model.to(cpu), subject.inputs.to(cpu), cpu)
        subject.rule = rule

    def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        flat = Flat(module, example)
        subject.snapshot.restore()
        names = [f"input{number}" for number in range(len(example.tensors))]
        settings: dict[str, Any] = {"input_names": names, **options}
        if module is not model:  # Names and shapes describe the whole model.
            settings = {k: v for k, v in options.items() if not k.endswith(("names", "axes"))}
            settings |= {"input_names": names, "dynamic_shapes": None}
        elif isinstance(shapes := settings.get("dynamic_shapes"), Mapping | list | tuple):
            each = shapes.values() if isinstance(shapes, Mapping) else shapes
            settings["dynamic_shapes"] = (tuple(each),)  # Flat takes *args.
        with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            path = Path(folder, "model.onnx")
            attempt(torch.onnx.export, flat, flat.arguments(example), path, **settings)
            session = attempt(onnxruntime.InferenceSession, path, providers=list(providers))
        used = [each.name for each in session.get_inputs()]
        names = used if len(used) == len(names) else settings["input_names"]

        def program(inputs: Inputs) -> Leaves:
            given = zip(names, flat.arguments(inputs), strict=False)
            feed = {name: tensor.numpy(force=True) for name, tensor in given if name in used}
            return flat.named(attempt(session.run, None, feed))

        return program

    return GraphCheck(
        subject,
        "the ONNX graph",
        capture,
        "a branch on torch.onnx.is_in_onnx_export(), or an operator that differs in ONNX.",
        tensors_only=True,
    ).run()
