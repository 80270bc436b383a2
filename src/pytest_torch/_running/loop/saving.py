"""Save and load all the values in a `TrainingSetup`."""

import pickle
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import relay
from pytest_torch._running.files import replace_file
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped
from pytest_torch._running.state import RandomState, accelerator

Transfer = Callable[[TrainingSetup, Path], Any]
"""Saves a setup to a file, or loads it from one."""
FORMAT_VERSION = 1
_KEYS = ("model", "optimizers", "schedulers", "scaler", "state", "rng")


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
