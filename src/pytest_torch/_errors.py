"""How a check ends: with one of its results, or with a mistake in the suite.

The mistake classes also derive from the built-in exception that fits them, so callers can catch
either.
"""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn


class PytestTorchError(Exception):
    """A mistake in a suite, an option or a config, as opposed to a fault in the model."""

    def __str__(self) -> str:
        return str(self.args[0])


class SuiteError(PytestTorchError, TypeError):
    __module__ = "pytest_torch"


class OptionError(PytestTorchError, ValueError):
    __module__ = "pytest_torch"


class ConfigError(PytestTorchError, KeyError):
    __module__ = "pytest_torch"


@dataclass(frozen=True)
class Passed:
    """A check's result: the model is right, as far as `tried` says."""

    tried: str
    value: Any = None
    """What the check's function returns."""
    shares: Mapping[str, Any] = field(default_factory=dict)
    """Arguments for its sub-checks."""


@dataclass(frozen=True)
class Location:
    """A module, in a form that outlives its model and can go to another process."""

    path: str | None
    kind: str
    line: str

    def __str__(self) -> str:
        name = "an unregistered module" if self.path is None else self.path
        name = name or "the model's own forward"
        return f"{name} ({self.kind}, {self.line})"


IN_THE_LOSS = "none, it is in the loss"


@dataclass(eq=False)
class Fault(Exception):
    """A check's result, returned or raised: the model is wrong."""

    what: str
    module: "nn.Module | Location | str | None"
    cause: str
    tolerance: str | None = None
    guesses: Mapping[str, str] = field(default_factory=dict, init=False)
    """What it takes the layout to be, by the option that would state it."""


class NotChecked(Exception):
    """A check's result, returned or raised: it could not run. The message is the reason."""


class NotApplicable(NotChecked):
    """The model has nothing that the check could judge, so --torch-strict accepts this."""


Result = Passed | Fault | NotChecked


class CheckFailure(AssertionError):
    """The model failed a check. The message is complete without a traceback."""

    __module__ = "pytest_torch"


class _TorchMissing(PytestTorchError, ImportError):
    pass


def require_torch() -> None:
    if find_spec("torch") is None:
        raise _TorchMissing(
            "pytest-torch needs PyTorch, which is not installed. "
            "Install it with `pip install torch` or `conda install -c conda-forge pytorch`."
        )


def did_you_mean(name: object, known: Iterable[object]) -> str:
    names = sorted(map(str, known))
    close = difflib.get_close_matches(str(name), names, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:20])}." if names else "There is nothing to choose from."


def known_names(given: str | Iterable[str], known: Collection[str], what: str) -> list[str]:
    """Return one name or several as a list, refusing those that are not `known`."""
    names = as_list(given)
    for name in names:
        if name not in known:
            raise OptionError(f"unknown {what} {name!r}. {did_you_mean(name, known)}")
    return names


def as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def require_factory(given: object, name: str) -> None:
    if hasattr(given, "state_dict") and not isinstance(given, type):
        raise OptionError(f"{name} is a model. Pass the function or class that builds it.")
