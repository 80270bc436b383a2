"""Solve in the child process, under a time and a memory limit."""

import pickle
import sys
import time
from dataclasses import replace
from typing import Any

from msgspec.structs import asdict

from ..models import Limits
from .backend import Backend, Stage
from .outcome import Died, Outcome
from .processes import UnsendableError, Worker, WorkerDiedError

_DEFAULT = Limits(seconds=300, memory_mib=4096)


def limits_in_force(*limits: Limits | None) -> Limits:
    """Of each kind of limit, the first that is set applies."""
    given = [*filter(None, limits), _DEFAULT]
    return Limits(
        seconds=next(each.seconds for each in given if each.seconds),
        memory_mib=next(each.memory_mib for each in given if each.memory_mib),
    )


def solve_limited(worker: Worker, backend: Backend, stage: Stage, limits: Limits) -> Outcome:
    start = time.perf_counter()
    try:
        outcome = worker.call(_solve, _Ready(backend), stage, **asdict(limits))
    except WorkerDiedError as death:
        return Died(cause=death.cause, message=str(death), seconds=time.perf_counter() - start)
    output = worker.output()
    if isinstance(outcome, Died):
        return replace(outcome, message=f"{outcome.message}\n{output.strip()[-1000:]}".strip())
    sys.stdout.write(output)
    return outcome


class _Ready:
    """Unpickles as the backend after its slow imports, and so before the limits apply."""

    def __init__(self, backend: Backend) -> None:
        try:
            self._pickled = pickle.dumps(backend)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UnsendableError(
                f"{backend.name} cannot be sent to a child process ({error}). "
                "Define it at the top level of a module."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _prepared, (self._pickled,)


def _prepared(pickled: bytes) -> Backend:
    backend: Backend = pickle.loads(pickled)
    backend.prepare()
    return backend


def _solve(backend: Any, stage: Stage) -> Outcome:
    outcome: Outcome = backend.solve(stage)
    return outcome
