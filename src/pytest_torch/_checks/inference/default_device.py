"""Contract sub-check: no tensor is left behind on the CPU, found without a GPU.

The model runs on the CPU for real, so it may branch on its data, while every tensor is labelled
with the side it would be on. The model's tensors report their device as `cpu:0`, which makes
`device=x.device` recognisable. An operation that mixes the two sides is repeated on fake tensors
on two devices, so torch's own rules decide whether it is allowed.
"""

import linecache
import logging
import re
import traceback
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from pytest_torch._checks.relations import outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, Location, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import fake_tensor_mode, refuses_mixed_devices
from pytest_torch._running.boundary import ModelError, attempt, is_users, relay
from pytest_torch._running.locate import locate, qualified, running_module, short_path, summary
from pytest_torch._values.tree import flatten, map_tensors, tensors

_DEVICE = torch.device("cpu", 0)
_HIDDEN_FACTORY = r"from_numpy\(|torch\.[A-Za-z]*Tensor\("
"""These make tensors where a mode does not see it."""
_MOVES = ("to", "type_as", "cpu", "as_tensor")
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
    location: Location | None


_BATCH_SIZES = _Origin("the batch sizes of a packed sequence", None)


class _Sides(TorchFunctionMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._model = model
        self.origins = WeakIdKeyDictionary()
        """For each tensor, its `_Origin` if it stays on the CPU, and None if it moves."""
        self.filled = WeakIdKeyDictionary()
        """The same, for tensors that results were written into."""
        self._asked: list[tuple[torch.device, _Origin]] = []
        """The `.device` of each tensor that stays, which keeps what is made with it on the CPU."""
        self.mixed: list[tuple[Any, Any, Any, dict[int, _Origin]]] = []

    def _here(self, what: str, pattern: str = "") -> _Origin | None:
        """The user's line that is running, if its text has the pattern."""
        frames = ((f.f_code.co_filename, number) for f, number in traceback.walk_stack(None))
        # Code without a file, as from torch.fx or a notebook's cell, is the user's too.
        theirs = (frame for frame in frames if is_users(frame[0]) or frame[0].startswith("<"))
        file, number = next(theirs, ("", 0))
        if not re.search(pattern, linecache.getline(file, number)):
            return None
        line = f"{short_path(file)}:{number}"
        return _Origin(f"{what} at {line}", locate(self._model, running_module(self._model), line))

    def _origin(self, tensor: Tensor) -> _Origin | None:
        if tensor not in self.origins:
            pattern = "" if _is_numpy(tensor) else _HIDDEN_FACTORY
            self.origins[tensor] = self._here("a tensor made", pattern)
        return cast(_Origin | None, self.origins[tensor])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result = relay(func, *args, **kwargs)
        if isinstance(result, torch.device) and args and isinstance(args[0], Tensor):
            if origin := self._origin(args[0]):
                self._asked.append((result, origin))
            return result if origin else _DEVICE
        if name in ("__setitem__", "copy_") and not all(map(self._origin, flatten(args[1:]))):
            self.filled[args[0]] = self._origin(args[0])
        if not (results := list(flatten(result))):
            return result
        given = list(flatten((args, tuple(kwargs.values()))))
        origin = self._side(name, args, kwargs, given)
        if name in _MOVES:
            if given and result is given[0] and origin != self._origin(result):
                result = results[0] = result.view_as(result)  # A real move makes a new tensor.
        elif origin is None and name not in _CROSS_DEVICE and "device" not in kwargs:
            stays = {id(t): o for t in given if (o := self._origin(t)) and o != _BATCH_SIZES}
            indexes = name == "__getitem__" and id(args[0]) not in stays
            if not indexes and any(t.ndim and id(t) in stays for t in given):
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
        # A device that the line does not spell out is a setting, which would name a GPU.
        what = "a tensor moved" if given else f"the result of torch.{name}"
        return self._here(what, "" if device is None else r"""["']cpu["']""")


def _is_numpy(tensor: Tensor) -> bool:
    try:
        return not tensor.untyped_storage().resizable()
    except (RuntimeError, NotImplementedError):  # Sparse and vmapped tensors have no storage.
        return False


@sub_check("inference_contract", order=150, needs=[outputs])
def default_device(subject: Subject) -> Result:
    """No tensor would stay behind on the CPU. This is found without a GPU."""
    if subject.device.type != "cpu":
        return NotApplicable("the model is on an accelerator, where every check would show it")
    with subject.restoring():
        _check(subject)
    with suppress(NotChecked):  # Not every model can train on its example.
        subject.model.train()
        _check(subject)
        return Passed("the example, in eval and in training mode")
    return Passed("the example, in eval mode only")


def _check(subject: Subject) -> None:
    model = subject.model
    sides = _Sides(subject.model)
    inputs = subject.inputs.copy()
    sides.origins.update((tensor, None) for tensor in inputs.tensors.values())
    for place, tensor in subject.snapshot.found:
        sides.origins[tensor] = None
        if place.kind == "attribute":
            what = f"the plain attribute {qualified(model, place.module, place.name)}"
            sides.origins[tensor] = _Origin(what, locate(model, place.module))
    try:
        with subject.grad_mode(), sides:
            output = subject.forward_on(inputs)
    except ModelError as error:
        raise NotChecked(f"the model cannot run with labelled devices: {summary(error)}") from error

    def fault(origin: _Origin, effect: str) -> Fault:
        what = f"{origin.what} stays on the CPU, so {effect} on an accelerator"
        cause = "a missing device=x.device, or a tensor that needs register_buffer."
        return Fault(what, origin.location, cause)

    undecided = []
    for func, args, kwargs, stays in sides.mixed:
        name = getattr(func, "__name__", str(func))
        refusal = _on_two_devices(func, args, kwargs, stays)
        if _SAME_DEVICE.fullmatch(name) or (refusal and refuses_mixed_devices(refusal)):
            raise fault(next(iter(stays.values())), f"`{name}` would fail")
        undecided += [name] if refusal else []
    for path, tensor in tensors(output).items():
        if origin := sides.filled.get(tensor):
            raise fault(origin, f"{path} would not be")
    if undecided:
        raise NotChecked(f"`{undecided[0]}` cannot run on fake tensors")


def _on_two_devices(func: Any, args: Any, kwargs: Any, stays: Container[int]) -> Exception | None:
    """The error that the operation raises, if any."""

    def fake(_: str, tensor: Tensor) -> Tensor:
        device = "cpu" if id(tensor) in stays else "meta"
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=device)

    before = logging.root.manager.disable
    logging.disable(logging.ERROR)  # Fake tensors log a traceback for the error that we look for.
    try:
        with fake_tensor_mode():
            attempt(func, *map_tensors(fake, args, ""), **map_tensors(fake, kwargs, ""))
    except ModelError as error:
        return error.error
    finally:
        logging.disable(before)
    return None
