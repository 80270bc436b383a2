"""Solve in the child process, under a time and a memory limit."""

import sys
import time
from typing import Any

from .._errors import CaseError, SolverTestsError
from ..models import Limits
from .backend import Backend, Stage
from .outcome import Died, Outcome
from .processes import DEFAULT_MEMORY_MIB, DEFAULT_SECONDS, Worker, WorkerDiedError


def solve_limited(
    worker: Worker, backend: Backend, stage: Stage, *limits: Limits | None
) -> Outcome:
    """Of each kind of limit, the first that is set applies."""
    given = [each for each in limits if each]
    seconds = next((each.seconds for each in given if each.seconds), DEFAULT_SECONDS)
    mib = next((each.memory_mib for each in given if each.memory_mib), DEFAULT_MEMORY_MIB)
    start = time.perf_counter()
    try:
        outcome = worker.call(_solve, _Ready(backend), stage, seconds=seconds, memory_mib=mib)
    except WorkerDiedError as death:
        return Died(cause=death.cause, message=str(death), seconds=time.perf_counter() - start)
    except CaseError:
        raise
    except SolverTestsError as error:
        raise CaseError(str(error), "limits") from None
    sys.stdout.write(worker.output())
    return outcome


class _Ready:
    """Unpickles as the backend after its slow imports, and so before the limits apply."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __reduce__(self) -> tuple[Any, ...]:
        return _prepared, (self._backend,)


def _prepared(backend: Backend) -> Backend:
    backend.prepare()
    return backend


def _solve(backend: Any, stage: Stage) -> Outcome:
    outcome: Outcome = backend.solve(stage)
    return outcome
