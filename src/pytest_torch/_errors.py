"""The two ways in which a check ends badly: the suite is wrong, or the model is.

The mistake classes also derive from the built-in exception that fits them, so callers can catch
either.
"""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib.util import find_spec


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


class CannotRun(Exception):
    """A sub-check does not apply to this model. The message is the reason."""


@dataclass
class Fault(Exception):
    """What a sub-check found. It reaches the user as the text of a `CheckFailure`."""

    what: str
    module: str | None
    cause: str
    tolerance: str | None = None

    def lines(self) -> list[str]:
        lines = [self.what, f"  module: {self.module or 'could not be found'}"]
        return [*lines, f"  tolerance: {self.tolerance}"] if self.tolerance else lines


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
