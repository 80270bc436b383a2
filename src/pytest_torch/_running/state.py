"""Remember all that a model holds, say what has changed, and put it back in place.

The checks work on the user's own model and undo their changes, instead of copying it: many
models cannot be deep-copied, and a copy's closures and hooks still point at the original.
"""

import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from operator import is_
from typing import Any, Literal

import torch
from torch import Tensor, nn

from pytest_torch._running.adapter import MODULE_INTERNALS, own_slots, own_tensors, version
from pytest_torch._running.store import Kept
from pytest_torch._values.tree import PLAIN, attributes, same_values

_MAX_DEPTH = 4
"""Reaches a tensor in a list of cache objects, and stops short of walking a whole library."""
Kind = Literal["parameter", "buffer", "attribute"]


@dataclass(frozen=True)
class Place:
    module: nn.Module
    name: str
    kind: Kind


def _address(tensor: Tensor) -> tuple[int, torch.dtype, torch.device]:
    """An empty tensor has the address zero in every dtype and on every device."""
    return tensor.data_ptr(), tensor.dtype, tensor.device


class _SavedTensor:
    def __init__(self, place: Place, tensor: Tensor) -> None:
        self.place, self.tensor, self.data = place, tensor, tensor.data
        # Only parameters are spared a comparison after every run.
        self.values = Kept(tensor, in_memory=place.kind != "parameter")
        self.version, self.requires_grad = version(tensor), tensor.requires_grad
        self.address = _address(tensor)
        self.grad = tensor.grad if tensor.is_leaf else None
        self.grad_data = None if self.grad is None else self.grad.data

    def changed(self) -> bool:
        return not self.values.equals(self.tensor)

    def touched(self) -> bool:
        """Cheaper than `changed`, and blind to a write through a parameter's `.data`."""
        tensor = self.tensor
        if _address(tensor) != self.address or tensor.requires_grad != self.requires_grad:
            return True
        if tensor.is_leaf and tensor.grad is not self.grad:
            return True
        return version(tensor) != self.version if self.place.kind == "parameter" else self.changed()

    def restore(self, thorough: bool) -> None:
        tensor = self.tensor
        if not thorough and not self.touched():
            return
        if _address(tensor) != self.address:
            tensor.grad = None
            tensor.data = self.data
        untouched = self.place.kind == "parameter" and version(tensor) == self.version
        if (thorough or not untouched) and self.changed():
            with torch.inference_mode(tensor.is_inference()):
                self.values.copy_to(tensor.detach())  # Counts as a write, for other snapshots.
        self.version = version(tensor)
        if self.grad is not None and self.grad_data is not None:
            self.grad.data = self.grad_data  # Module.to converts gradients in place.
        if tensor.is_leaf:
            tensor.grad = self.grad
            if tensor.requires_grad != self.requires_grad:
                tensor.requires_grad = self.requires_grad


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return same_values(a, b)
    return isinstance(a, PLAIN) and isinstance(b, PLAIN) and a == b


def own_attributes(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name not in MODULE_INTERNALS}


def contents(value: Any, depth: int = 0) -> Iterator[Any]:
    """A value and all that it holds, down to the modules and tensors."""
    yield value
    if depth == _MAX_DEPTH or isinstance(value, (*PLAIN, Tensor, nn.Module)):
        return
    if isinstance(value, list | tuple | set | deque):
        held = list(value)
    elif isinstance(value, dict):
        held = list(value.values())
    else:
        held = [vars(value)] if attributes(value) and hasattr(value, "__dict__") else []
    for item in held:
        if not isinstance(item, PLAIN):
            yield from contents(item, depth + 1)


class RandomState:
    """The state of the generators of Python, numpy and torch, also on one accelerator.

    `saved` holds only plain data and tensors. Training states store it, so its form is fixed.
    """

    def __init__(self, device: torch.device | None) -> None:
        self._device = None if device is None or device.type == "cpu" else device
        self.saved: dict[str, Any] = {"python": random.getstate(), "torch": torch.get_rng_state()}
        if numpy := sys.modules.get("numpy"):
            kind, key, *rest = numpy.random.get_state()
            self.saved["numpy"] = (kind, key.tolist(), *rest)
        if self._device:
            self.saved[self._device.type] = torch.get_device_module(device).get_rng_state(device)

    def restore(self, saved: dict[str, Any] | None = None) -> None:
        saved = saved or self.saved
        random.setstate(saved["python"])
        torch.set_rng_state(saved["torch"])
        if "numpy" in saved:
            import_module("numpy").random.set_state(saved["numpy"])
        if (device := self._device) and device.type in saved:
            torch.get_device_module(device).set_rng_state(saved[device.type], device)

    def consumed(self) -> bool:
        now = RandomState(self._device).saved
        return not all(
            torch.equal(then, now[name]) if isinstance(then, Tensor) else then == now[name]
            for name, then in self.saved.items()
        )


def accelerator() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed random, numpy and torch, and put their states back afterwards."""
    with ExitStack() as undo:
        with suppress(ImportError):
            import_module("numpy")
        undo.callback(RandomState(None).restore)
        random.seed(seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(seed % 2**32)
        if device := accelerator():
            indexes = range(torch.accelerator.device_count())
            undo.enter_context(torch.random.fork_rng(indexes, device_type=device.type))
            torch.manual_seed(seed)
        else:
            # torch.manual_seed would format a stack trace for each absent backend.
            torch.default_generator.manual_seed(seed)
        yield


class Holdings:
    """The slots, containers and tensors that a model has now."""

    def __init__(self, model: nn.Module) -> None:
        self._slots: list[tuple[nn.Module, Kind, dict[str, Any], dict[str, Any]]] = []
        self._containers: list[tuple[Place, Any, Any]] = []
        self.found: list[tuple[Place, Tensor]] = []
        self._seen: set[int] = set()
        self._save_module(model)

    def _save_module(self, root: nn.Module) -> None:
        modules = [module for module in root.modules() if id(module) not in self._seen]
        self._seen.update(map(id, modules))
        attributes_: list[tuple[Place, Any]] = []
        for module in modules:
            for kind, slots in own_slots(module):
                self._slots.append((module, kind, slots, dict(slots)))
            for kind, name, tensor in own_tensors(module):
                self._save(Place(module, name, kind), tensor)
            for name, value in own_attributes(module).items():
                if not isinstance(value, PLAIN):
                    attributes_.append((Place(module, name, "attribute"), value))
        # Last, because an attribute may be another name for a registered tensor.
        for place, value in attributes_:
            for item in contents(value):
                self._save(place, item)

    def _save(self, place: Place, value: Any) -> None:
        if id(value) in self._seen:
            return
        if isinstance(value, nn.Module):
            self._save_module(value)
        elif isinstance(value, dict | list | set | deque):
            self._seen.add(id(value))
            held = dict(value) if isinstance(value, dict) else list(value)
            self._containers.append((place, value, held))
        elif isinstance(value, Tensor) and _is_ordinary(value):
            self._seen.add(id(value))
            self.found.append((place, value))


class Snapshot(Holdings):
    def __init__(self, model: nn.Module, device: torch.device) -> None:
        super().__init__(model)
        self.random = RandomState(device)
        self._tensors = [_SavedTensor(*pair) for pair in self.found]
        self._wary = False
        self._dicts = [slots for _, _, slots, _ in self._slots]
        self._values = [value for slots in self._dicts for value in slots.values()]

    def touched(self) -> bool:
        """Whether `restore` would have anything to undo, apart from the random state."""
        now = list(chain.from_iterable(map(dict.values, self._dicts)))
        if len(now) != len(self._values) or not all(map(is_, now, self._values)):
            return True
        held = all(_holds(container, then) for _, container, then in self._containers)
        return not held or any(map(_SavedTensor.touched, self._tensors))

    def changes(self) -> list[Place]:
        """The parameters, buffers and attributes that no longer hold what they did."""
        missing = object()
        changed = [saved for saved in self._tensors if saved.changed()]
        # After one write to a parameter's `.data`, every restore looks for that.
        self._wary |= not all(saved.touched() for saved in changed)
        places = [saved.place for saved in changed]
        for module, kind, slots, before in self._slots if self.touched() else ():
            for name, value in slots.items():
                if name not in MODULE_INTERNALS and not _same(before.get(name, missing), value):
                    places.append(Place(module, name, kind))
        places += [place for place, now, held in self._containers if not _holds(now, held)]
        return list(dict.fromkeys(places))

    def restore(self, *, thorough: bool = False) -> None:
        """Undo every change. Only a thorough restore looks for writes to a parameter's `.data`."""
        self.random.restore()
        if not (thorough or self._wary or self.touched()):
            return
        for _, _, slots, before in self._slots:
            slots.clear()
            slots.update(before)
        for _, container, held in self._containers:
            if not _holds(container, held):
                container.clear()
                (container.update if isinstance(container, dict | set) else container.extend)(held)
        for saved in self._tensors:
            saved.restore(thorough or self._wary)


def _holds(container: Any, held: Any) -> bool:
    if len(container) != len(held):
        return False
    if isinstance(container, dict):
        return list(container) == list(held) and all(map(is_, container.values(), held.values()))
    return all(map(is_, container, held))


def _is_ordinary(tensor: Tensor) -> bool:
    exotic = nn.parameter.is_lazy(tensor) or tensor.is_meta or tensor.is_nested
    return not exotic and tensor.layout == torch.strided and not tensor.is_quantized
