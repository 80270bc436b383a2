"""Save and load all of a `TrainingSetup`, with the random state of Python, numpy and torch."""

import os
import random
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import relay
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped

FORMAT_VERSION = 1


def training_state(setup: TrainingSetup) -> dict[str, Any]:
    """All that a resumed run needs. Like a `state_dict`, it shares the setup's tensors."""
    return {
        "model": relay(unwrapped(setup.model).state_dict),
        "optimizers": {name: _state(each) for name, each in setup.optimizers.items()},
        "schedulers": {name: _state(each) for name, each in setup.schedulers.items()},
        "scaler": _state(setup.scaler),
        "state": {name: _state(each) for name, each in setup.state.items()},
        "rng": random_state(),
    }


def _state(part: Any) -> Any:
    if isinstance(part, torch.Generator):
        return part.get_state()
    return relay(part.state_dict) if hasattr(part, "state_dict") else part


def random_state() -> dict[str, Any]:
    """As plain data and tensors, which `torch.load` reads with `weights_only`."""
    found: dict[str, Any] = {"python": random.getstate(), "torch": torch.get_rng_state()}
    if numpy := sys.modules.get("numpy"):
        name, keys, *rest = numpy.random.get_state()
        found["numpy"] = (name, keys.tolist(), *rest)
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        found[accelerator.type] = torch.get_device_module(accelerator).get_rng_state()
    return found


def _set_random_state(saved: dict[str, Any]) -> None:
    random.setstate(saved["python"])
    torch.set_rng_state(saved["torch"])
    if "numpy" in saved:
        import_module("numpy").random.set_state(saved["numpy"])
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator and accelerator.type in saved:
        torch.get_device_module(accelerator).set_rng_state(saved[accelerator.type])


def save_training_state(setup: TrainingSetup, path: str | Path) -> None:
    """Write `training_state(setup)`. A failed write leaves an older file as it was."""
    partial = Path(f"{path}.{os.getpid()}.partial")
    try:
        relay(torch.save, {"format_version": FORMAT_VERSION, **training_state(setup)}, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_training_state(setup: TrainingSetup, path: str | Path) -> None:
    """Load what `save_training_state` wrote. The file is a pickle, so load only your own."""
    saved = torch.load(path, map_location="cpu", weights_only=False)
    if saved.get("format_version", 1) > FORMAT_VERSION:
        raise OptionError(f"{path} is of a newer format. Upgrade pytest-torch to read it.")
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
    _set_random_state(saved["rng"])
