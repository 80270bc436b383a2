"""The one path from a case to a verdict: world, stage, outcome, judgement.

pytest and every command go through ``Harness.run``. A harness changes conda's process-wide
context while it works, so a process runs one case at a time.
"""

import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from conda.core.solve import Solver

from .._errors import CaseError, SolverTestsError
from .._solving import conda_state
from .._solving.conda_backend import Operation, Stage, execute, prepared
from .._solving.conda_settings import settings_of
from .._solving.outcome import Died, Outcome
from .._solving.registry import get_backend
from .._solving.worker import DEFAULT_MEMORY_MIB, DEFAULT_SECONDS, Worker, WorkerDiedError
from .._world.channels import Channel, FolderChannel
from .._world.prefix import write_prefix
from .._world.server import ChannelServer
from .._world.world import World
from ..models import (
    Limits,
    SolveForDiffTestSpec,
    SolveTestSpec,
    TestInput,
    TestSpec,
    UnsatisfiableTestSpec,
)
from .expectation import check_expectation
from .verdict import Verdict, judge


@dataclass(frozen=True)
class Result:
    world: World
    outcome: Outcome
    verdict: Verdict


class Harness:
    """Owns what cases share: the channel server, a package cache and the child process."""

    def __init__(
        self, folders: Mapping[str, Path], limits: Limits | None = None, port: int = 0
    ) -> None:
        """``limits`` sends every solve to a child process; a case's own limits come first."""
        self.folders: Mapping[str, Channel] = {
            name: FolderChannel(name, folder) for name, folder in folders.items()
        }
        self._limits = limits
        self._port = port
        self._cleanup = ExitStack()
        self._worker = Worker()
        self._cleanup.callback(self._worker.close)

    def __enter__(self) -> "Harness":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    @cached_property
    def server(self) -> ChannelServer:
        server = ChannelServer(self.folders, self._port)
        self._cleanup.callback(server.close)
        return server

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="solver-")))
        self._cleanup.callback(
            conda_state.forget_channels, self.server.get_base_url(), str(folder / "pkgs")
        )
        return folder

    @cached_property
    def _sweeper(self) -> ThreadPoolExecutor:
        """Deletes the files of finished cases, which can wait on the disk as long as a solve."""
        return self._cleanup.enter_context(ThreadPoolExecutor(1, "solver-sweeper"))

    def start_child(self) -> None:
        """Let the child load conda on another core, ahead of the first solve under limits."""
        with conda_state.isolated():
            self._worker.start(_load_conda)

    def run(
        self, spec: TestSpec, solver: str, backend: type[Solver], prefix: Path | None = None
    ) -> Result:
        """Solve a case on the backend named ``solver``, and judge the outcome.

        Raises ``CaseError`` if the case is at fault. Without ``prefix``, a temporary one is used.
        """
        with conda_state.isolated():
            world = World(spec.input, self.folders)
            check_expectation(spec, world)
            operation = operation_of(spec)
            diff = isinstance(spec, SolveForDiffTestSpec)
            with self.staged(world, solver, prefix) as stage:
                if spec.limits is None and self._limits is None:
                    outcome = execute(stage, backend, operation, diff)
                else:
                    outcome = self._execute_limited(spec.limits, stage, backend, operation, diff)
            return Result(world, outcome, judge(spec, world, outcome))

    @contextmanager
    def solver(self, given: TestInput, name: str, backend: type[Solver]) -> Iterator[Solver]:
        """Yield the backend itself, set up for an input, for tests that look inside it."""
        with (
            conda_state.isolated(),
            self.staged(World(given, self.folders), name) as stage,
            prepared(stage, backend) as make_solver,
        ):
            yield make_solver()

    @contextmanager
    def staged(self, world: World, solver: str, prefix: Path | None = None) -> Iterator[Stage]:
        """Serve the channels of a world and write its prefix, for as long as the block runs."""
        given = world.input
        with ExitStack() as undo:
            own = Path(tempfile.mkdtemp(dir=self._scratch))
            undo.callback(lambda: self._sweeper.submit(shutil.rmtree, own))
            prefix = prefix or own / "prefix"
            url = undo.enter_context(self.server.publish(world.url_key, world.served))
            pkgs_dir = (own if world.inline else self._scratch) / "pkgs"
            write_prefix(prefix, world, url)
            settings = {
                **settings_of(world, url),
                "solver": solver,
                "pkgs_dirs": [str(pkgs_dir)],
                "envs_dirs": [str(self._scratch / "envs")],
            }
            virtual = tuple((r.name, r.version, r.build) for r in world.virtual)
            lean = msgspec.structs.replace(given, packages=[])
            yield Stage(lean, prefix, url, settings, virtual, reusable=not world.inline)

    def _execute_limited(
        self, own: Limits | None, stage: Stage, backend: type[Solver], *how: Any
    ) -> Outcome:
        own, run = own or Limits(), self._limits or Limits()
        seconds = own.seconds or run.seconds or DEFAULT_SECONDS
        memory_mib = own.memory_mib or run.memory_mib or DEFAULT_MEMORY_MIB
        start = time.perf_counter()
        try:
            outcome = self._worker.call(
                _execute_in_child,
                *(stage, _Portable(stage.settings["solver"], backend), *how),
                seconds=seconds,
                memory_mib=memory_mib,
            )
        except WorkerDiedError as death:
            return Died(cause=death.cause, message=str(death), seconds=time.perf_counter() - start)
        except CaseError:
            raise
        except SolverTestsError as error:
            raise CaseError(str(error), "limits") from None
        sys.stdout.write(self._worker.output())
        return outcome


class _Portable:
    """Pickles as the backend: by its import path, or by its name with conda if it has none."""

    def __init__(self, name: str, backend: type[Solver]) -> None:
        self._name, self._backend = name, backend

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _load_backend, (self._name, pickle.dumps(self._backend))
        except (pickle.PicklingError, AttributeError):
            if get_backend(self._name) is not self._backend:
                raise SolverTestsError(
                    f"{self._backend!r} cannot be sent to a child process. "
                    "Define it at the top level of a module."
                ) from None
            return _load_backend, (self._name, None)


def _load_conda() -> None:
    """Slow, like the import of this module, and best done before the limits apply."""
    conda_state.solver_plugins()


def _load_backend(name: str, pickled: bytes | None) -> type[Solver]:
    _load_conda()
    return pickle.loads(pickled) if pickled else get_backend(name)


def _execute_in_child(
    stage: Stage, backend: type[Solver], operation: Operation, diff: bool
) -> Outcome:
    with conda_state.isolated():
        return execute(stage, backend, operation, diff)


def operation_of(spec: TestSpec) -> Operation:
    """Return the method of the backend that the entry's test function calls."""
    if isinstance(spec, SolveTestSpec | SolveForDiffTestSpec):
        by_diff = spec.test_function == "test_solve_for_diff"
        return "solve_for_diff" if by_diff else "solve_final_state"
    if isinstance(spec, UnsatisfiableTestSpec):
        return spec.operation
    return "determine_constricting_specs"
