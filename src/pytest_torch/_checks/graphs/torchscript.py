"""A traced or scripted model gives what eager mode gives."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from pytest_torch._checks.graphs.capturing import VARIANTS, Flat, GraphCheck, Program
from pytest_torch._checks.graphs.export import as_program
from pytest_torch._checks.relations import real_device
from pytest_torch._checks.runner import check
from pytest_torch._errors import Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.settings import changed
from pytest_torch._values.inputs import Inputs

MODES = ("trace", "script")
_RAISES = object()


@check(
    "torchscript_parity",
    group="torchscript",
    order=40,
    needs=[real_device],
    choices={"mode": MODES},
    tolerance=True,
)
def assert_torchscript_parity(
    subject: Subject,
    *,
    mode: str = "trace",
) -> Result:
    """`torch.jit.trace` or `torch.jit.script` gives what eager mode gives."""

    def capture(module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        if mode == "script":
            with _quiet_properties(module):
                return as_program(attempt(torch.jit.script, module), None)
        flat = Flat(module, example)
        subject.snapshot.restore()
        with graph.grad_mode(), _quiet_properties(module):
            return as_program(
                attempt(torch.jit.trace, flat, flat.arguments(example), check_trace=False), flat
            )

    graph = GraphCheck(
        subject,
        "the traced model" if mode == "trace" else "the scripted model",
        capture,
        "a branch on torch.jit.is_tracing() or is_scripting(), or numpy inside forward.",
        tensors_only=True,
        # Only tracing freezes a branch without complaint, so it gets more chances to show.
        variants=2 * VARIANTS if mode == "trace" else VARIANTS,
    )
    return graph.run()


@contextmanager
def _quiet_properties(model: nn.Module) -> Iterator[None]:
    """TorchScript reads every property in its search for methods, so those that raise give None.

    An unattached LightningModule's `trainer` is one, and its `to_torchscript` does the same.
    """
    with ExitStack() as undo:
        for module in model.modules():
            for owner in type(module).__mro__:
                for name, member in list(vars(owner).items()):
                    if isinstance(member, property) and _read(member, _RAISES, module) is _RAISES:
                        undo.enter_context(changed(owner, name, _quiet(member)))
        yield


def _quiet(member: property) -> property:
    return property(lambda module: _read(member, None, module), member.fset)


def _read(member: property, otherwise: object, module: nn.Module) -> object:
    try:
        return attempt(member.__get__, module)
    except ModelError as error:
        return None if isinstance(error.error, AttributeError) else otherwise
