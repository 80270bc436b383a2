"""The one path from a case to a verdict: world, stage, outcome, judgement.

pytest and every command go through ``Harness.run``. conda's backends change its process-wide
context while they work, so a process runs one case at a time.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from .._cases.steps import in_step, steps_of
from .._errors import CaseError
from .._solving.backend import Backend, Operation, Stage
from .._solving.capabilities import CONDA_POLICY, needs
from .._solving.limited import solve_limited
from .._solving.outcome import Outcome, Solved
from .._solving.processes import Worker
from .._world.channels import Channel, FolderChannel
from .._world.prefix import write_prefix
from .._world.steps import continued
from .._world.world import World
from ..models import Limits, SolveForDiffTestSpec, SolveTestSpec, TestSpec, UnsatisfiableTestSpec
from .expectation import check_expectation
from .verdict import OracleMode, Verdict, judge

if TYPE_CHECKING:
    from .._world.server import ChannelServer


@dataclass(frozen=True)
class Result:
    world: World
    outcome: Outcome
    verdict: Verdict
    step: int = 0
    """Of a case with steps, the index of the first that failed, or else of the last."""


class InexpressibleError(Exception):
    """The backend cannot be asked this case. It was not run."""

    def __init__(self, backend: str, lacks: list[str]) -> None:
        super().__init__(backend, lacks)
        self.backend, self.lacks = backend, lacks

    def __str__(self) -> str:
        return f"{self.backend} lacks the capability {', '.join(self.lacks)}"


class Harness:
    """Owns what cases share: the channel server, the caches and the child process."""

    def __init__(
        self,
        folders: Mapping[str, Path],
        limits: Limits | None = None,
        port: int = 0,
        *,
        oracle: OracleMode = "valid",
        confined: bool = False,
    ) -> None:
        """``limits`` sends every solve to a child process; a case's own limits come first.

        With ``confined``, this process is under limits already, and every backend solves in it.
        """
        self.folders: Mapping[str, Channel] = {
            name: FolderChannel(name, folder) for name, folder in folders.items()
        }
        self.oracle = oracle
        self._limits = limits
        self._port = port
        self._confined = confined
        self._cleanup = ExitStack()
        self._worker: Worker | None = None
        self._caches: dict[str, Path] = {}

    def __enter__(self) -> "Harness":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    @cached_property
    def server(self) -> "ChannelServer":
        # FastAPI is slow to import, and a process that only feeds workers serves nothing.
        from .._world.server import ChannelServer

        server = ChannelServer(self.folders, self._port)
        self._cleanup.callback(server.close)
        return server

    @property
    def notice(self) -> str:
        """What the user should hear once: that this system refuses a limit."""
        return self._worker.notice if self._worker else ""

    def start_child(self, backend: Backend) -> Worker:
        """Let the child load the backend on another core, ahead of the first solve under limits."""
        if self._worker is None:
            self._worker = Worker(warm_up=backend.prepare)
            self._cleanup.callback(self._worker.close)
            self._worker.start()
        return self._worker

    def lacks(self, spec: TestSpec, backend: Backend) -> list[str]:
        """Return the capabilities that the case needs and the backend does not have."""
        return sorted(needs(World(spec.input, self.folders)) - backend.capabilities)

    def run(
        self,
        spec: TestSpec,
        backend: Backend,
        prefix: Path | None = None,
        *,
        oracle: OracleMode | None = None,
        exact_order: bool = False,
    ) -> Result:
        """Solve a case, and judge the outcome. Without ``prefix``, a temporary one is used.

        Raises ``CaseError`` if the case is at fault, and ``InexpressibleError`` if the backend
        cannot be asked. Only conda's backends owe the order of a list, unless ``exact_order``.
        """
        in_order = exact_order or CONDA_POLICY in backend.capabilities
        result, seconds = None, 0.0
        for index, step in enumerate(steps_of(spec)):
            if result:
                state = result.outcome.final_state if isinstance(result.outcome, Solved) else None
                step, prefix = continued(step, result.world, state), None
            try:
                result = self._step(step, backend, prefix, oracle or self.oracle, in_order)
            except CaseError as error:
                raise in_step(index, error, spec) from None
            seconds += result.outcome.seconds
            mistakes = [in_step(index, error, spec) for error in result.verdict.mistakes]
            outcome = replace(result.outcome, seconds=seconds)
            result = Result(
                result.world, outcome, replace(result.verdict, mistakes=mistakes), index
            )
            if not result.verdict.passed:
                break
        assert result
        return result

    def _step(
        self,
        spec: TestSpec,
        backend: Backend,
        prefix: Path | None,
        oracle: OracleMode,
        in_order: bool,
    ) -> Result:
        world = World(spec.input, self.folders)
        check_expectation(spec, world)
        if lacks := sorted(needs(world) - backend.capabilities):
            raise InexpressibleError(backend.name, lacks)
        with self.staged(world, backend, prefix, spec) as stage:
            outcome = self._solve(stage, backend, spec.limits)
        return Result(world, outcome, judge(spec, world, outcome, oracle, in_order, stage.url))

    @contextmanager
    def staged(
        self,
        world: World,
        backend: Backend,
        prefix: Path | None = None,
        spec: TestSpec | None = None,
    ) -> Iterator[Stage]:
        """Serve the channels of a world and write its prefix, for as long as the block runs."""
        given = world.input
        with ExitStack() as undo:
            home = Path(tempfile.mkdtemp(dir=self._scratch))
            undo.callback(lambda: self._sweeper.submit(shutil.rmtree, home))
            prefix = prefix or home / "prefix"
            url = undo.enter_context(self.server.publish(world.url_key, world.served))
            write_prefix(prefix, world, url)
            yield Stage(
                input=msgspec.structs.replace(given, packages=[]),
                operation=operation_of(spec) if spec else "solve_final_state",
                diff=isinstance(spec, SolveForDiffTestSpec),
                url=url,
                served=tuple(world.served),
                channels=tuple(world.channels),
                asked_for=tuple(name for name in world.asked_for if name not in world.channels),
                platform=world.platform,
                subdirs=tuple(world.subdirs),
                virtual=tuple(record.dist[2:5] for record in world.virtual),
                add=tuple(each.text for each in world.add),
                remove=tuple(each.text for each in world.remove),
                history=tuple(each.text for each in world.history),
                pins=() if given.ignore_pinned else tuple(each.text for each in world.pins),
                features=world.features,
                encodings=world.encodings,
                exclude_newer=world.exclude_newer,
                prefix=prefix,
                home=home,
                cache=home / "pkgs" if world.inline else self._cache(backend),
            )

    def _solve(self, stage: Stage, backend: Backend, own: Limits | None) -> Outcome:
        if own or self._limits or (backend.needs_limits and not self._confined):
            return solve_limited(self.start_child(backend), backend, stage, own, self._limits)
        return backend.solve(stage)

    def _cache(self, backend: Backend) -> Path:
        """Return the folder in which a backend keeps the repodata of channel folders."""
        if backend.name not in self._caches:
            cache = self._caches[backend.name] = self._scratch / f"pkgs-{len(self._caches)}"
            self._cleanup.callback(backend.release, self.server.get_base_url(), cache)
        return self._caches[backend.name]

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="solver-")))

    @cached_property
    def _sweeper(self) -> ThreadPoolExecutor:
        """Deletes the files of finished cases, which can wait on the disk as long as a solve."""
        return self._cleanup.enter_context(ThreadPoolExecutor(1, "solver-sweeper"))


def operation_of(spec: TestSpec) -> Operation:
    """Return the method of the backend that the entry's test function calls."""
    if isinstance(spec, SolveTestSpec | SolveForDiffTestSpec):
        by_diff = spec.test_function == "test_solve_for_diff"
        return "solve_for_diff" if by_diff else "solve_final_state"
    if isinstance(spec, UnsatisfiableTestSpec):
        return spec.operation
    return "determine_constricting_specs"
