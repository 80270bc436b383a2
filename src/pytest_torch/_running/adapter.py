"""Every use of a private torch API or of the text of its errors, each with its reason."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from traceback import FrameSummary
from types import SimpleNamespace
from typing import Any, Literal
from unittest.mock import patch

import torch
from torch import Tensor, nn

MODULE_INTERNALS = frozenset(vars(nn.Module())) | {"_flat_weights", "_flat_weight_refs"}
"""nn.Module's bookkeeping and an RNN's list of its own weights, which are not the model's state."""
_MACHINE_FAILURE = re.compile(r"DefaultCPUAllocator: |MPS backend out of memory|CUDA error: ")
NO_DETERMINISTIC_KERNEL = r"(?s).*(use_deterministic_algorithms|non-?deterministic algorithm)"
"""What the warnings of `use_deterministic_algorithms(warn_only=True)` have in common."""


def own_slots(
    module: nn.Module,
) -> list[tuple[Literal["parameter", "buffer", "attribute"], dict[str, Any]]]:
    """The dicts in which a module keeps things: no public call undoes an assignment."""
    slots: list[Any] = [
        ("attribute", vars(module)),
        ("parameter", module._parameters),
        ("buffer", module._buffers),
    ]
    return [slot for slot in slots if isinstance(slot[1], dict)]  # TorchScript uses proxies.


def own_tensors(module: nn.Module) -> list[tuple[Any, str, Tensor | None]]:
    """Several times faster than `named_parameters` and `named_buffers`."""
    kinds = (("parameter", module._parameters), ("buffer", module._buffers))
    return [(kind, name, tensor) for kind, held in kinds for name, tensor in held.items()]


def forward_hooks(model: nn.Module) -> list[dict[int, Any]]:
    """A hook can be removed in public, but not set aside for one call."""
    return [hooks for m in model.modules() for hooks in (m._forward_pre_hooks, m._forward_hooks)]


def without_function_modes() -> Any:
    """A mode can only be left in public by the code that entered it."""
    return torch._C.DisableTorchFunction()


def follows_default_device(function: object) -> bool:
    """torch keeps the list of the functions that `set_default_device` affects to itself."""
    from torch.utils._device import _device_constructors

    return function in _device_constructors()


def share_members(source: nn.Module, target: nn.Module) -> None:
    """Give two modules the same children, parameters and buffers, also those assigned later."""
    for name in ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set"):
        vars(target)[name] = getattr(source, name)


@contextmanager
def hooks_restored(model: nn.Module) -> Iterator[None]:
    """Remove the forward hooks that others add meanwhile, whose handles we never get."""
    tables = forward_hooks(model)
    before = [set(table) for table in tables]
    try:
        yield
    finally:
        for table, keys in zip(tables, before, strict=True):
            for key in table.keys() - keys:
                del table[key]


def uses_batch_statistics(module: nn.Module) -> bool:
    """The batch norms of all dimensions have only a private base in common."""
    return isinstance(module, nn.modules.batchnorm._BatchNorm) and module.training


@contextmanager
def checkpoints_bypassed(call: Callable[..., Any]) -> Iterator[list[None]]:
    """Make `torch.utils.checkpoint` a plain `call`, and count its uses. Models have imported the
    function by name, so only what it looks up when it runs can be replaced."""
    uses: list[None] = []

    def reentrant(function: Callable[..., Any], _: bool, *args: Any) -> Any:
        uses.append(None)
        return call(function, *args)

    def other(*_: Any, **__: Any) -> Iterator[None]:
        uses.append(None)
        yield

    module = import_module("torch.utils.checkpoint")
    with (
        patch.object(module, "CheckpointFunction", SimpleNamespace(apply=reentrant)),
        patch.object(module, "_checkpoint_without_reentrant_generator", other),
    ):
        yield uses


def is_persistent(module: nn.Module, buffer: str) -> bool:
    """`state_dict` would also say, but runs the user's hooks."""
    return buffer not in module._non_persistent_buffers_set


def version(tensor: Tensor) -> int:
    """Counts writes in place, which saves comparing every weight after every run."""
    return 0 if tensor.is_inference() else tensor._version


def inside_custom_function() -> bool:
    """`Function.forward` turns off both modes of autograd, and `no_grad` only one."""
    return not torch._C._is_fwd_grad_enabled()


def is_machine_failure(error: BaseException) -> bool:
    """Out of memory, or a device that has failed. The CPU's allocator raises a plain error."""
    kinds = (MemoryError, torch.OutOfMemoryError, getattr(torch, "AcceleratorError", MemoryError))
    plain = type(error) is RuntimeError
    return isinstance(error, kinds) or (plain and bool(_MACHINE_FAILURE.search(str(error))))


def lacks_onednn_kernel(error: BaseException | None) -> bool:
    """torch gives a float32 LSTM to oneDNN before autocast lowers it, so it never asks whether the
    processor has the lower dtype. This is how oneDNN then refuses."""
    return "could not create a primitive descriptor" in str(error)


def refuses_inference_tensor(error: BaseException) -> bool:
    """Autograd raises a plain RuntimeError when it is to save or change such a tensor."""
    return "nference tensor" in str(error)


def refuses_class(error: BaseException) -> bool:
    """How torch.export, in its several modes, refuses a class that is not registered with it."""
    texts = (
        "in output, which is not a known type",
        "Unsupported return type",
        "Unsupported input type",
    )
    return any(text in str(error) for text in texts)


def refuses_mixed_devices(error: BaseException) -> bool:
    """Fake tensors raise a plain RuntimeError for this, in several wordings."""
    return "device" in f"{type(error).__name__} {error}".lower()


def dynamo_is_supported() -> bool:
    """There is no public way to ask before calling `torch.compile`."""
    from torch._dynamo.eval_frame import is_dynamo_supported

    return bool(is_dynamo_supported())


def compiled_graphs() -> int:
    """How many graphs dynamo has built: the only proof that works for every backend."""
    from torch._dynamo.utils import counters

    return int(counters["stats"]["unique_graphs"])


@contextmanager
def strict_dynamo(*, allow_rnn: bool) -> Iterator[None]:
    """Start from empty caches, and turn each silent fall-back to eager into an error."""
    import torch._dynamo

    settings = {
        "suppress_errors": False,
        "fail_on_recompile_limit_hit": True,
        "recompile_limit": 128,
        "accumulated_recompile_limit": 4096,
        "allow_rnn": allow_rnn or torch._dynamo.config.allow_rnn,
    }
    torch.compiler.reset()
    try:
        with torch._dynamo.config.patch(settings):
            yield
    finally:
        torch.compiler.reset()


def traced_stack(error: BaseException) -> tuple[str, list[FrameSummary]]:
    """Why dynamo gave up, and where in the code that it was tracing. That is not in a traceback."""
    return _first_lines(str(error)), list(getattr(error, "real_stack", None) or ())


def _first_lines(reason: str) -> str:
    title, *rest = reason.strip().splitlines() or [""]
    if title.startswith("generic_jump"):
        return "Data-dependent branching"
    details = [line.strip().removeprefix("Explanation: ") for line in rest if "Explanation" in line]
    return f"{title}: {details[0].split('. ')[0][:160]}" if details else title


@contextmanager
def graph_breaks() -> Iterator[list[tuple[str, list[FrameSummary]]]]:
    """The breaks that `fullgraph=True` would refuse. `explain` drops those after an empty graph."""
    import torch._dynamo
    from torch._dynamo.utils import graph_break_reasons

    found: list[tuple[str, list[FrameSummary]]] = []
    graph_break_reasons.clear()
    captured = {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}
    with torch._dynamo.config.patch(captured):
        yield found
    found += [(_first_lines(each.reason), each.user_stack) for each in graph_break_reasons]


@contextmanager
def failed_guards() -> Iterator[list[tuple[str, FrameSummary]]]:
    """Why dynamo compiled again: each guard, with the line that set it or else its function's."""
    from torch._dynamo.utils import guard_failures

    found: list[tuple[str, FrameSummary]] = []
    guard_failures.clear()
    yield found
    for code, reasons in guard_failures.items():
        text = str(reasons[0])  # One for each earlier compilation, the latest first.
        guard = re.sub(r"^\S+/\d+: ", "", text.splitlines()[0].split("  #")[0]).strip()
        stack = re.findall(r'File "(.+)", line (\d+)', text)
        # torch 2.10 gives only the last line, with the start of its path cut off.
        for end, number in re.findall(r"  # (\S+):(\d+) in ", text.splitlines()[0]):
            files = (
                str(getattr(each, "__dict__", {}).get("__file__"))
                for each in sys.modules.copy().values()
            )
            stack = stack or [(file, number) for file in files if file.endswith(end)]
        file, line = stack[-1] if stack else (code.co_filename, code.co_firstlineno)
        found.append((guard, FrameSummary(file, int(line), code.co_name)))


@contextmanager
def no_structured_trace() -> Iterator[None]:
    """Any handler on this logger makes torch log every step, and pytest 9.1 adds its own."""
    logger = logging.getLogger("torch.__trace")
    handlers = logger.handlers
    logger.handlers = handlers if os.environ.get("TORCH_TRACE") else []
    try:
        yield
    finally:
        logger.handlers = handlers


def has_cpp_compiler() -> bool:
    """Inductor has its own rules for finding one."""
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except RuntimeError:
        return False
    return True


def compiler_complaint(error: BaseException) -> str:
    """Inductor's error holds the whole command line, and then the compiler's output."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return next((line for line in lines if "error: " in line), lines[0]).strip()


def aoti_entry_points() -> tuple[Any, Any]:
    """AOTInductor's documented entry points live in a private package."""
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    return aoti_compile_and_package, aoti_load_package


def fake_tensor_mode() -> Any:
    """Fake tensors enforce the rules for mixing devices; plain meta tensors only some of them."""
    from torch._subclasses.fake_tensor import FakeTensorMode

    return FakeTensorMode()
