"""All the values in a `TrainingSetup`: save them, load them, and list them by name."""

import pickle
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import relay
from pytest_torch._running.files import replace_file
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped
from pytest_torch._running.state import RandomState, accelerator, own_attributes
from pytest_torch._running.store import Kept, keep
from pytest_torch._values.tree import PLAIN, leaves

FORMAT_VERSION = 1
_KEYS = ("model", "optimizers", "schedulers", "scaler", "state", "rng")
MODEL, UNSAVED, GRADIENTS, RANDOM = "model", "unsaved", "gradients", "random"


def training_state(setup: TrainingSetup) -> dict[str, Any]:
    """All that a resumed run needs. Like a `state_dict`, it shares the setup's tensors."""
    return {
        "model": relay(unwrapped(setup.model).state_dict),
        "optimizers": {name: _state(each) for name, each in setup.optimizers.items()},
        "schedulers": {name: _state(each) for name, each in setup.schedulers.items()},
        "scaler": _state(setup.scaler),
        "state": {name: _state(each) for name, each in setup.state.items()},
        "rng": RandomState(accelerator()).saved,
    }


def _state(part: Any) -> Any:
    if isinstance(part, torch.Generator):
        return part.get_state()
    return relay(part.state_dict) if hasattr(part, "state_dict") else part


def save_training_state(setup: TrainingSetup, path: str | Path) -> None:
    """Write `training_state(setup)`. It replaces no file but an earlier training state."""
    saved = {"format_version": FORMAT_VERSION, **training_state(setup)}
    replace_file(Path(path), partial(relay, torch.save, saved), "training state", _is_saved_state)


def _is_saved_state(path: Path) -> bool:
    """Its keys are looked for in the bytes of the pickle, which might run code if loaded."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith("/data.pkl")]
            pickled = b"".join(map(archive.read, names))
    except zipfile.BadZipFile:
        return False
    return all(key.encode() in pickled for key in _KEYS)


def load_training_state(
    setup: TrainingSetup, path: str | Path, *, weights_only: bool = True
) -> None:
    """Load what `save_training_state` wrote. `weights_only=False` lets the file run code."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=weights_only)
    except pickle.UnpicklingError as error:
        raise OptionError(
            f"{path} is damaged, or holds more than tensors and plain values. If you trust it, "
            "give weights_only=False, or name its classes in torch.serialization.safe_globals."
        ) from error
    if isinstance(saved, dict) and saved.get("format_version", 1) > FORMAT_VERSION:
        raise OptionError(f"{path} is of a newer format. Upgrade pytest-torch to read it.")
    if not isinstance(saved, dict) or not saved.keys() >= set(_KEYS):
        raise OptionError(f"{path} is not a training state. Write one with save_training_state.")
    for kind in ("optimizers", "schedulers"):
        if (theirs := list(saved.get(kind, ()))) != (ours := list(getattr(setup, kind))):
            raise OptionError(
                f"{path} holds the {kind} {theirs}, and the setup has {ours}. "
                "Build the setup as it was when it was saved."
            )
    relay(unwrapped(setup.model).load_state_dict, saved["model"])
    for kind in ("optimizers", "schedulers"):
        for name, part in getattr(setup, kind).items():
            relay(part.load_state_dict, saved[kind][name])
    if setup.scaler is not None:
        relay(setup.scaler.load_state_dict, saved["scaler"] or {})
    for name, value in saved["state"].items():
        part = setup.state.get(name, value)
        if isinstance(part, torch.Generator):
            part.set_state(value)
        elif hasattr(part, "load_state_dict"):
            relay(part.load_state_dict, value)
        else:
            setup.state[name] = value
    RandomState(accelerator()).restore(saved["rng"])


@dataclass(frozen=True)
class Entry:
    part: str
    """`MODEL`, `UNSAVED`, `GRADIENTS`, `RANDOM`, "optimizer", "scheduler", "scaler" or "state"."""
    key: str | None
    """The tensor of the model that it belongs to."""
    held: Any

    @property
    def value(self) -> Any:
        return self.held.load() if isinstance(self.held, Kept) else self.held

    def is_filed_as(self, other: "Entry") -> bool:
        """Whether both are large tensors with the same bytes, which need no loading to compare."""
        ours, theirs = self.held, other.held
        return isinstance(ours, Kept) and isinstance(theirs, Kept) and ours.is_filed_as(theirs)


Contents = dict[str, Entry]


def contents_of(setup: TrainingSetup) -> Contents:
    found = {}
    for part, key, label, value in _entries(setup):
        for path, leaf in leaves(value, label, copies=False).items():
            found[path] = Entry(part, key, keep(leaf) if isinstance(leaf, Tensor) else leaf)
    return found


def _entries(setup: TrainingSetup) -> Iterator[tuple[str, str | None, str, Any]]:
    model, state = unwrapped(setup.model), training_state(setup)
    names = {id(p): name for name, p in model.named_parameters()}
    for key, value in state["model"].items():
        yield MODEL, key, key, value
    for name, optimizer in setup.optimizers.items():
        for number, group in enumerate(optimizer.param_groups):
            settings = {key: value for key, value in group.items() if key != "params"}
            yield "optimizer", None, f"{name}.param_groups[{number}]", settings
            for index, p in enumerate(group["params"]):
                key = names.get(id(p), f"{number}.{index}")
                yield "optimizer", key, f"{name}.state[{key}]", optimizer.state.get(p, {})
    for name, saved in state["schedulers"].items():
        yield "scheduler", None, name, _settled(saved)
    yield "scaler", None, "scaler", state["scaler"]
    for name, saved in state["state"].items():
        for key, value in saved.items() if isinstance(saved, Mapping) else [(None, saved)]:
            yield "state", None, f"state[{name!r}]{'' if key is None else [key]}", value
    for name, saved in state["rng"].items():
        digest = hash(bytes(saved.tolist()) if isinstance(saved, Tensor) else repr(saved))
        yield RANDOM, None, f"the random state of {name}", digest
    for key, parameter in model.named_parameters():
        if parameter.grad is not None:
            yield GRADIENTS, key, f"{key}.grad", parameter.grad
    for key, buffer in model.named_buffers():
        if key not in state["model"]:
            yield UNSAVED, key, key, buffer
    for path, module in model.named_modules():
        for name, value in own_attributes(module).items():
            if isinstance(value, (*PLAIN, Tensor)):
                yield UNSAVED, (key := f"{path}.{name}".lstrip(".")), key, value


def _settled(saved: Any) -> Any:
    """A scheduler's state without its private counters, which `last_epoch=` rightly starts anew."""
    if isinstance(saved, list):
        return [_settled(each) for each in saved]
    if not isinstance(saved, Mapping):
        return saved
    return {
        key: _settled(value)
        for key, value in saved.items()
        if not (str(key).startswith("_") and isinstance(value, PLAIN))
    }
