"""What the running test tells the checks, and what they tell it in return.

The checks are plain functions that users also call themselves, so the seed and the configured
tolerances cannot be arguments. The plugin sets them around each test.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

_SMALL_JOB = 250_000
"""Weights and input values. Below this, starting threads costs more than they save."""


@dataclass(frozen=True)
class Tolerance:
    """A tolerance that the user gave. A missing half is measured."""

    rtol: float | None
    atol: float | None
    source: str


@dataclass(frozen=True)
class Options:
    """What all checks share. The runner fills it in, once."""

    key: str = "batch_invariance"
    """Under which the check's tolerance is configured."""
    tolerance: Tolerance | None = None
    layout: Mapping[str, Any] = field(default_factory=dict)
    """What the user has stated of the inputs. The rest is found by running the model."""


@dataclass(frozen=True)
class Outcome:
    """How a check or a sub-check ended, or a remark that it left."""

    check: str
    name: str
    status: str
    """passed, failed, not checked, not applicable, skipped (by the user), or note."""
    message: str
    inputs: str = ""


@dataclass
class Context:
    seed: int | None = None
    tolerances: tuple[Mapping[str, Tolerance], ...] = ()
    """Tables from key to tolerance, the strongest first."""
    layout: Mapping[str, Any] = field(default_factory=dict)
    """What the running suite states of its inputs."""
    strict: bool = False
    verbose: bool = False
    outcomes: list[Outcome] = field(default_factory=list)


_CURRENT: ContextVar[Context] = ContextVar("pytest_torch")


def current() -> Context:
    return _CURRENT.get(Context())


def note(name: str, text: str) -> None:
    """Tell the user, in the summary, of something that was left out or done another way."""
    current().outcomes.append(Outcome("", name, "note", text))


def skip_test(reason: str) -> None:
    import pytest

    __tracebackhide__ = True
    pytest.skip(reason)


@contextmanager
def using(context: Context) -> Iterator[None]:
    token = _CURRENT.set(context)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def deterministic_algorithms(*, warn_only: bool = False) -> Iterator[None]:
    """Have torch choose deterministic kernels, as its notes on reproducibility describe."""
    import torch

    with ExitStack() as undo:
        if not torch.are_deterministic_algorithms_enabled():
            undo.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=warn_only)
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        torch.backends.cudnn.benchmark = False
        if "CUBLAS_WORKSPACE_CONFIG" not in os.environ:
            undo.callback(os.environ.pop, "CUBLAS_WORKSPACE_CONFIG", None)
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        yield


@contextmanager
def threads_for(values: int) -> Iterator[None]:
    """Use one thread for a small job, where several would wait for longer than they work."""
    import torch

    with ExitStack() as undo:
        if 0 < values < _SMALL_JOB and (before := torch.get_num_threads()) > 1:
            undo.callback(torch.set_num_threads, before)
            torch.set_num_threads(1)
        yield
