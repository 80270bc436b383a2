"""Change torch's process-wide settings for the length of a check, and put them back exactly."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from pytest_torch._context import deterministic_algorithms
from pytest_torch._running.adapter import (
    NO_DETERMINISTIC_KERNEL,
    follows_default_device,
    no_structured_trace,
)
from pytest_torch._running.boundary import is_our_code, relay

_PRECISION_OWNERS = (
    *("backends", "backends.cudnn", "backends.mkldnn"),
    *("backends.cuda.matmul", "backends.cudnn.conv", "backends.cudnn.rnn"),
    *("backends.mkldnn.matmul", "backends.mkldnn.conv", "backends.mkldnn.rnn"),
)
"""Parents come first: a child that is "none" reads as its parent, so that must be cleared."""


@contextmanager
def changed(owner: Any, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def plain_arithmetic(device: torch.device) -> Iterator[None]:
    """Turn off the shortcuts that make two correct runs differ by more than rounding.

    The fast path of nn.TransformerEncoder writes zeros at padded positions, but only in eager
    inference and only while there are no hooks.
    """
    attention = torch.backends.mha
    with ExitStack() as undo:
        undo.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
        attention.set_fastpath_enabled(False)
        undo.enter_context(_full_float32())
        if device.type != "cpu":
            undo.enter_context(deterministic_where_possible())
        yield


@contextmanager
def deterministic_where_possible() -> Iterator[None]:
    """torch warns of each kernel that has no such version. We asked, so the user is not told."""
    with deterministic_algorithms(warn_only=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", NO_DETERMINISTIC_KERNEL)
        yield


@contextmanager
def _full_float32() -> Iterator[None]:
    """No TF32 or bfloat16 inside float32 products.

    torch has two sets of switches, and refuses to read the older while they disagree. Setting
    an older one also sets newer ones. So both are turned off, and the newer are put back last.
    """
    with ExitStack() as undo:
        for path in _PRECISION_OWNERS if hasattr(torch.backends, "fp32_precision") else ():
            owner = reduce(getattr, path.split("."), torch)
            undo.enter_context(changed(owner, "fp32_precision", "none"))
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        try:
            allowed = torch.backends.cudnn.allow_tf32
        except RuntimeError:  # It disagrees with the newer ones, which are off.
            allowed = True
        undo.callback(setattr, torch.backends.cudnn, "allow_tf32", allowed)
        torch.backends.cudnn.allow_tf32 = False
        yield


@contextmanager
def plain_rnns(model: nn.Module) -> Iterator[None]:
    """Run RNNs without cuDNN, for checks that ask of them what only its kernel refuses.

    It needs a contiguous hidden state, runs backward only in training mode, and reads the
    addresses of the weights, which the fake tensors of an export do not have.
    """
    with ExitStack() as undo:
        if any(isinstance(module, nn.RNNBase) for module in model.modules()):
            undo.enter_context(changed(torch.backends.cudnn, "enabled", False))
        yield


class _OursOnTheCpu(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        unplaced = not torch.compiler.is_compiling() and kwargs.get("device") is None
        if unplaced and follows_default_device(func) and _we_called():
            kwargs = {**kwargs, "device": "cpu"}
        return relay(func, *args, **kwargs)


def _we_called() -> bool:
    """Whether our code made the call that the function modes are passing down."""
    frame: Any = sys._getframe(1)
    while frame.f_code.co_name in ("__torch_function__", relay.__name__):
        frame = frame.f_back
    return is_our_code(frame.f_code)


@contextmanager
def settings_for(device: torch.device) -> Iterator[None]:
    """Those under which every check runs."""
    with plain_arithmetic(device), no_structured_trace(), ExitStack() as undo:
        # `torch.set_default_device` is for the user's code. Ours draws and compares on the CPU.
        if torch.get_default_device().type != "cpu":
            undo.enter_context(_OursOnTheCpu())
        yield
