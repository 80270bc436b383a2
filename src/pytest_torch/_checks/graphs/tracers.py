"""TorchScript and onnxruntime give what eager mode gives."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.graphs.capturing import (
    VARIANTS,
    Flat,
    Graph,
    OnlyTensors,
    Program,
    as_program,
    grad_mode,
)
from pytest_torch._checks.relations import real_device
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import NotChecked, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.settings import changed
from pytest_torch._values.inputs import Inputs


@check(
    "torchscript_parity",
    group="torchscript",
    order=40,
    needs=[real_device],
    choices={"mode": ("trace", "script")},
    tolerance=True,
)
def assert_torchscript_parity(subject: Subject, *, mode: str = "trace") -> Result:
    """`torch.jit.trace` or `torch.jit.script` gives what eager mode gives."""

    def script(module: nn.Module, example: Inputs, _: Sequence[Inputs]) -> Program:
        with _quiet_properties(module):
            program = as_program(attempt(torch.jit.script, module))
        return lambda inputs: OnlyTensors(program(inputs))

    def trace(module: nn.Module, example: Inputs, _: Sequence[Inputs]) -> Program:
        flat, arguments = Flat(subject, module, example), tuple(example.tensors.values())
        with grad_mode(subject)(), _quiet_properties(module):
            return flat.as_program(attempt(torch.jit.trace, flat, arguments, check_trace=False))

    cause = "a branch on torch.jit.is_tracing() or is_scripting(), or numpy inside forward."
    if mode == "script":
        return Graph(subject, "the scripted model", script, cause).check()
    # Only tracing freezes a branch without complaint, so it gets more chances to show.
    return Graph(subject, "the traced model", trace, cause, 2 * VARIANTS).check()


@contextmanager
def _quiet_properties(model: nn.Module) -> Iterator[None]:
    """TorchScript reads every property in its search for methods, so those that raise give None.

    An unattached LightningModule's `trainer` is one, and its `to_torchscript` does the same.
    """
    owners = [(module, owner) for module in model.modules() for owner in type(module).__mro__]
    with ExitStack() as undo:
        for module, owner in owners:
            for name, member in list(vars(owner).items()):
                if isinstance(member, property) and _raises(member, module):
                    undo.enter_context(changed(owner, name, _quiet(member)))
        yield


def _raises(member: property, module: nn.Module) -> bool:
    try:
        attempt(member.__get__, module)
    except ModelError as error:
        return not isinstance(error.error, AttributeError)
    return False


def _quiet(member: property) -> property:
    def read(module: nn.Module) -> object:  # TorchScript takes no partial as a getter.
        return None if _raises(member, module) else relay(member.__get__, module)

    return property(read, member.fset)


@cache
def _dynamo_exporter_problem() -> str | None:
    """torch's default exporter needs a matching onnxscript. A mismatch is not the model's fault."""
    if find_spec("onnxscript") is None:
        return "onnxscript is not installed"
    model, arguments = nn.ReLU().eval(), (torch.ones(2),)
    try:
        with warnings.catch_warnings(action="ignore"):
            attempt(torch.onnx.export, model, arguments, dynamo=True, verbose=False)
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
        note("dynamo_exporter", f"{problem}, so the exporter that traces was used")
        options["dynamo"] = False
    model, rule, cpu = subject.model, subject.rule, torch.device("cpu")
    if subject.device != cpu:
        subject = Subject(model.to(cpu), subject.inputs.to(cpu), cpu)
        subject.rule = rule

    def capture(module: nn.Module, example: Inputs, _: Sequence[Inputs]) -> Program:
        flat, arguments = Flat(subject, module, example), tuple(example.tensors.values())
        names = [f"input{number}" for number in range(len(arguments))]
        settings: dict[str, Any] = {"input_names": names, **options}
        if module is not model:  # Names and shapes describe the whole model.
            settings = {k: v for k, v in options.items() if not k.endswith(("names", "axes"))}
            settings |= {"input_names": names, "dynamic_shapes": None}
        elif isinstance(shapes := settings.get("dynamic_shapes"), Mapping | list | tuple):
            each = shapes.values() if isinstance(shapes, Mapping) else shapes
            settings["dynamic_shapes"] = (tuple(each),)  # Flat takes *args.
        with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            path = Path(folder, "model.onnx")
            attempt(torch.onnx.export, flat, arguments, path, **settings)
            session = attempt(onnxruntime.InferenceSession, path, providers=list(providers))
        used = [each.name for each in session.get_inputs()]
        names = used if len(used) == len(names) else settings["input_names"]

        def run(*given: Tensor) -> Any:
            named = zip(names, given, strict=False)
            feed = {name: tensor.numpy(force=True) for name, tensor in named if name in used}
            return attempt(session.run, None, feed)

        return flat.as_program(run)

    cause = "a branch on torch.onnx.is_in_onnx_export(), or an operator that differs in ONNX."
    return Graph(subject, "the ONNX graph", capture, cause).check()
