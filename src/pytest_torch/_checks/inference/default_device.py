"""Contract sub-check: no tensor is left behind on the CPU, found without a GPU.

The model runs on the CPU for real, so it may branch on its data, while every tensor is labelled
with the side it would be on. The model's tensors report their device as `cpu:0`, which makes
`device=x.device` recognisable. An operation that mixes the two sides is repeated on fake tensors
on two devices, so torch's own rules decide whether it is allowed.
"""

import linecache
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

import pytest_torch
from pytest_torch._checks.relations import outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import fake_tensor_mode, refuses_mixed_devices
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import locate, qualified, short_path, summary
from pytest_torch._values.tree import flatten, map_tensors, tensors

_DEVICE = torch.device("cpu", 0)
_NOT_THE_MODEL = (*pytest_torch.__path__, os.path.dirname(torch.__file__))
_HIDDEN_FACTORY = re.compile(r"from_numpy\(|torch\.[A-Za-z]*Tensor\(")
_CROSS_DEVICE = frozenset(
    {"copy_", "__setitem__", "__set__", "expand_as", "view_as", "reshape_as", "ctc_loss"}
    | {"_pack_padded_sequence", "_pad_packed_sequence", "tensor_split", "split"}
    | {"index_put", "index_put_"}
)
_SAME_DEVICE = re.compile(
    r"embedding.*|conv.*|lstm|gru|rnn_.*|add_|index_add_?|__iadd__|__getitem__"
)
"""Accelerators refuse a mix in these, and fake tensors do not."""


@dataclass(frozen=True)
class _Origin:
    """Where a tensor that stays on the CPU came from."""

    what: str
    module: nn.Module | None
    line: str | None = None


_BATCH_SIZES = _Origin("the batch sizes of a packed sequence", None)


def _caller() -> tuple[nn.Module | None, str, str]:
    """The innermost running module, and the place and text of the user's line that is running."""
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_MODEL):
        frame = frame.f_back
    file, number = frame.f_code.co_filename, frame.f_lineno
    while frame and not isinstance(frame.f_locals.get("self"), nn.Module):
        frame = frame.f_back
    module = frame and frame.f_locals["self"]
    return module, f"{short_path(file)}:{number}", linecache.getline(file, number)


class _Sides(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.origins = WeakIdKeyDictionary()
        """For each tensor, its `_Origin` if it stays on the CPU, and None if it moves."""
        self.filled = WeakIdKeyDictionary()
        """The same, for tensors that results were written into."""
        self._asked: list[tuple[torch.device, _Origin]] = []
        """The `.device` of each tensor that stays, which keeps what is made with it on the CPU."""
        self.mixed: list[tuple[Callable[..., Any], Any, Any, dict[int, _Origin]]] = []

    def _origin(self, tensor: Tensor) -> _Origin | None:
        if tensor not in self.origins:
            # from_numpy and the old constructors are invisible to a mode.
            module, line, text = _caller()
            hidden = _HIDDEN_FACTORY.search(text) or _is_numpy(tensor)
            self.origins[tensor] = _Origin("a tensor made", module, line) if hidden else None
        origin: _Origin | None = self.origins[tensor]
        return origin

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        result = relay(func, *args, **kwargs)
        if isinstance(result, torch.device) and args and isinstance(args[0], Tensor):
            if origin := self._origin(args[0]):
                self._asked.append((result, origin))
            return result if origin else _DEVICE
        results = list(flatten(result))
        if name in ("__setitem__", "copy_") and not all(map(self._origin, flatten(args[1:]))):
            self.filled[args[0]] = self._origin(args[0])
        if not results:
            return result
        given = list(flatten((args, tuple(kwargs.values()))))
        origin = self._side(name, args, kwargs, given)
        if name in ("to", "type_as", "cpu", "as_tensor") and given and result is given[0]:
            result = results[0] = (
                result.view_as(result) if origin != self._origin(result) else result
            )
        elif origin is None and name not in _CROSS_DEVICE and "device" not in kwargs:
            stays = {id(t): o for t in given if (o := self._origin(t)) and o != _BATCH_SIZES}
            indexes = name == "__getitem__" and id(args[0]) not in stays
            if (
                not indexes
                and name not in ("to", "type_as")
                and any(t.ndim and id(t) in stays for t in given)
            ):
                self.mixed.append((func, args, kwargs, stays))
        for tensor in results:
            self.origins.setdefault(tensor, origin)
        if name == "_pack_padded_sequence":
            self.origins[results[1]] = _BATCH_SIZES
        return result

    def _side(self, name: str, args: Any, kwargs: Any, given: list[Tensor]) -> _Origin | None:
        device = kwargs.get("device")
        if name in ("to", "type_as") and len(args) > 1:
            if isinstance(args[1], Tensor):
                return self._origin(args[1])
            device = args[1] if isinstance(args[1], str | torch.device) else device
        if origin := next((origin for each, origin in self._asked if each is device), None):
            return origin
        if device is not None and torch.device(device) == _DEVICE:
            return None
        if device is None and given and name != "cpu":
            origins = [self._origin(tensor) for tensor in given]
            return origins[0] if all(origins) else None
        module, line, text = _caller()
        if device is not None and not re.search(r"""["']cpu["']""", text):
            # A setting that would name the GPU if there were one.
            return None
        return _Origin("a tensor moved" if given else f"the result of torch.{name}", module, line)


def _is_numpy(tensor: Tensor) -> bool:
    try:
        return not tensor.untyped_storage().resizable()
    except (RuntimeError, NotImplementedError):  # Sparse and vmapped tensors have no storage.
        return False


@sub_check("inference_contract", order=150, needs=[outputs])
def default_device(subject: Subject) -> Result:
    """No tensor would stay behind on the CPU. This is found without a GPU."""
    if subject.device.type != "cpu":
        raise NotApplicable("the model is on an accelerator, where every check would show it")
    with subject.restoring():
        _check(subject)
    with subject.restoring(), suppress(NotChecked):  # Not every model can train on its example.
        subject.model.train()
        _check(subject)
        return Passed("the example, in eval and in training mode")
    return Passed("the example, in eval mode only")


def _check(subject: Subject) -> None:
    model, sides, inputs = subject.model, _Sides(), subject.inputs.copy()
    for place, tensor in subject.snapshot.found:
        name = qualified(model, place.module, place.name) if place.kind == "attribute" else ""
        sides.origins[tensor] = (
            _Origin(f"the plain attribute {name}", place.module) if name else None
        )
    for tensor in inputs.tensors.values():
        sides.origins[tensor] = None
    try:
        with subject.grad_mode(), sides:
            output = subject.forward_on(inputs)
    except ModelError as error:
        raise NotChecked(f"the model cannot run with labelled devices: {summary(error)}") from error

    def fault(origin: _Origin, effect: str) -> Fault:
        made = f" at {origin.line}" if origin.line else ""
        return Fault(
            f"{origin.what}{made} stays on the CPU, so {effect} on an accelerator",
            locate(model, origin.module, origin.line),
            "a missing device=x.device, or a tensor that needs register_buffer.",
        )

    undecided = None
    for func, args, kwargs, stays in sides.mixed:
        name = getattr(func, "__name__", str(func))
        refusal = _on_two_devices(func, args, kwargs, stays)
        if _SAME_DEVICE.fullmatch(name) or (refusal and refuses_mixed_devices(refusal)):
            raise fault(next(iter(stays.values())), f"`{name}` would fail")
        if refusal:
            undecided = undecided or f"`{name}` cannot run on fake tensors"
    for path, tensor in tensors(output).items():
        if origin := sides.filled.get(tensor):
            raise fault(origin, f"{path} would not be")
    if undecided:
        raise NotChecked(undecided)


def _on_two_devices(
    func: Callable[..., Any], args: Any, kwargs: Any, stays: dict[int, _Origin]
) -> Exception | None:
    """The error that the operation raises, if any."""

    def fake(_: str, tensor: Tensor) -> Tensor:
        device = "cpu" if id(tensor) in stays else "meta"
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=device)

    try:
        with _quiet(), fake_tensor_mode():
            attempt(func, *map_tensors(fake, args, ""), **map_tensors(fake, kwargs, ""))
    except ModelError as error:
        return error.error
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """Fake tensors log a traceback for the very error that we are looking for."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)
