"""Every value in a training setup, under a name that a user can read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pytest_torch._running.loop.saving import training_state
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped
from pytest_torch._running.state import own_attributes
from pytest_torch._running.store import Kept, keep
from pytest_torch._values.tree import PLAIN, leaves

MODEL, UNSAVED, GRADIENTS, RANDOM = "model", "unsaved", "gradients", "random"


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
