"""The one place where an error is caught: around a call into the user's code.

Our own code also runs inside such a call, in hooks and function modes. So an error counts as the
user's only if the last code on its way, apart from torch and the standard library, is not ours.
"""

import os
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

import torch

import pytest_torch
from pytest_torch._errors import NotChecked, PytestTorchError
from pytest_torch._running.adapter import is_machine_failure
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

T = TypeVar("T")
_OURS = os.path.join(pytest_torch.__path__[0], "")
_STANDIN = os.path.join(os.path.dirname(__file__), "standin.py")
"""Its kernels raise in the place of torch's."""
_TORCH = os.path.join(os.path.dirname(torch.__file__), "")
_STANDARD_LIBRARY = os.path.join(os.path.dirname(traceback.__file__), "")


class ModelError(Exception):
    """The user's code raised `error`."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


def attempt(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call the user's code, or torch on the user's model. What that raises is a `ModelError`."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if (
            isinstance(error, ModelError | PytestTorchError | NotChecked)
            or is_machine_failure(error)
            or _is_ours(error)
        ):
            raise
        raise ModelError(error) from error


def relay(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Pass on a call that the model made, so that its error stays the model's."""
    return function(*args, **kwargs)


_RELAYS = (attempt.__code__, relay.__code__, Inputs.call.__code__)


def is_users(file: str) -> bool:
    """Whether a source file belongs to the model or its libraries."""
    standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    return not standard and not file.startswith((_OURS, _TORCH, "<"))


def is_our_code(code: CodeType) -> bool:
    """Whether a frame acts for us, and does not merely pass on a call of the user's."""
    return code.co_filename.startswith(_OURS) and code not in _RELAYS


def _is_ours(error: BaseException) -> bool:
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        code = frame.f_code
        if code.co_filename.startswith(_OURS) and code.co_filename != _STANDIN:
            return is_our_code(code)
        if is_users(code.co_filename):
            break
    return False
