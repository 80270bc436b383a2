"""Make a model of a plain function, or of a model and another way to call it."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Self

from torch import nn

from pytest_torch._running.adapter import share_members
from pytest_torch._running.boundary import attempt, relay


class Called(nn.Module):
    """A model under another `forward`. Its layers and parameters keep their names."""

    # Public names would hide the model's own layers and methods of those names.
    _original: nn.Module
    _reset: Callable[[nn.Module], object] | None

    def __init__(self, original: nn.Module, reset: Callable[[nn.Module], object] | None) -> None:
        mode = original.training
        vars(self).update(_original=original, _reset=reset)  # Not as a child: names would change.
        super().__init__()
        original.training = mode
        share_members(original, self)

    @property
    def training(self) -> bool:
        return self._original.training

    @training.setter
    def training(self, mode: bool) -> None:
        self._original.training = mode

    def __getattr__(self, name: str) -> Any:
        if "_original" not in vars(self) or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._original, name)

    def train(self, mode: bool = True) -> Self:
        relay(self._original.train, mode)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        relay(self._original.to, *args, **kwargs)
        return self

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return relay(self._original.state_dict, *args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return relay(self._original.load_state_dict, *args, **kwargs)


def forward_of(module: nn.Module) -> Any:
    """The function in its class. A TorchScript class has a descriptor there that cannot be read."""
    return inspect.getattr_static(type(module), "forward")


def runs_torch_code(module: nn.Module, package: str = "torch.") -> bool:
    return (forward_of(module).__module__ or "").startswith(package)  # torch.fx leaves it None.


def called(
    model: nn.Module,
    call: Callable[..., Any] | None,
    reset: Callable[[nn.Module], object] | None = None,
) -> nn.Module:
    """A model whose every call is `reset(model)` and then `call(model, ...)`."""
    if call is None and reset is None:
        return model

    def forward(self: Called, /, *args: Any, **kwargs: Any) -> Any:
        if reset is not None:
            relay(reset, self._original)
        if call is None:
            return relay(self._original, *args, **kwargs)
        return relay(call, self._original, *args, **kwargs)

    # Masks are found by the names of the arguments, and a failure points to the user's code.
    # The first parameter of both is the model, as `self` is.
    wraps(call or forward_of(model), assigned=(), updated=())(forward)
    kind: type[Called] = type(type(model).__name__, (Called,), {"forward": forward})
    return kind(model, reset)


def as_module(model: Any) -> Any:
    """A plain function as a module. Anything else stays as it is."""
    if isinstance(model, nn.Module) or not callable(model):
        return model
    call = wraps(model, assigned=(), updated=())(lambda _, /, *a, **k: relay(model, *a, **k))
    return called(type("function", (nn.Module,), {})().eval(), call)


def selected(model: nn.Module, select: Callable[[Any], Any] | None) -> nn.Module:
    """A model that returns `select(output)`."""
    if select is None:
        return model

    @wraps(forward_of(model), assigned=(), updated=())
    def call(model: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return relay(select, relay(model, *args, **kwargs))

    return called(model, call)


def original_of(model: nn.Module) -> nn.Module:
    return original_of(model._original) if isinstance(model, Called) else model


def reset_state(model: nn.Module) -> None:
    """Clear the state that the user has declared, if any."""
    if isinstance(model, Called) and model._reset is not None:
        attempt(model._reset, model._original)
