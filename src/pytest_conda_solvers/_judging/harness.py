"""The one path from a case to a verdict: world, stage, outcome, judgement.

pytest and every command go through ``Harness.run``. conda's backends change its process-wide
context while they work, so a process runs one case at a time.
"""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, cast

import msgspec

from .._cases.steps import in_step
from .._errors import AdapterError, CaseError, InexpressibleError
from .._solving.backend import Backend, Operation, Stage, describe_backend
from .._solving.capabilities import CONDA_POLICY, LINK_ORDER, TRANSACTION, needs
from .._solving.limited import limits_in_force, solve_limited
from .._solving.outcome import Outcome, Raised, Solved
from .._solving.processes import UnsendableError, Worker
from .._world.channels import folder_channels
from .._world.features import features_of
from .._world.prefix import write_prefix
from .._world.steps import placing_errors, walk_steps
from .._world.world import World
from ..models import (
    Encoding,
    GetConstrainedPackagesTestSpec,
    Limits,
    Package,
    Repodata,
    SolveForDiffTestSpec,
    SolveTestSpec,
    TestError,
    TestInput,
    TestOutput,
    TestSpec,
    UnsatisfiableTestSpec,
    listed,
)
from .expectation import StateSpec, check_expectation, expects_relinking, messages_for
from .settings import RunSettings
from .verdict import Verdict, judge

if TYPE_CHECKING:
    from .._world.server import ChannelServer

_JSON = frozenset({"json"})


@dataclass(frozen=True)
class Result:
    world: World
    outcome: Outcome
    verdict: Verdict
    step: int = 0
    """Of a case with steps, the index of the first that failed, or else of the last."""


class Harness:
    """Owns what cases share: the channel server, the caches and the child process."""

    def __init__(self, settings: RunSettings, port: int = 0, *, echo: bool = False) -> None:
        """With ``echo``, what a backend prints goes to standard output."""
        self.settings = settings
        self.folders = folder_channels(settings.channels)
        # A solver may go through sets, so only a fixed seed makes its answers repeatable.
        self.worker = Worker(
            {"PYTHONHASHSEED": "0"}, partial(settings.registry.load, settings.solvers)
        )
        self.backend = cache(settings.registry.get)
        self._port = port
        self._echo = echo
        self._cleanup = ExitStack()
        self._cleanup.callback(self.worker.close)
        self._unsendable: dict[str, str] = {}
        self._controls: dict[tuple[str, frozenset[str]], Verdict] = {}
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
        """What the user should hear once: that a backend has solved under no limit."""
        return "\n".join(
            f"{name} solved in this process, under no limit, because {reason}"
            for name, reason in self._unsendable.items()
        )

    def run(
        self,
        spec: TestSpec,
        backend: Backend,
        prefix: Path | None = None,
    ) -> Result:
        """Solve a case, and judge the outcome. Without ``prefix``, a temporary one is used.

        Raises ``CaseError`` if the case is at fault, and ``InexpressibleError`` if the backend
        cannot be asked.
        """
        seconds = 0.0
        for step in walk_steps(spec, self.folders):
            with placing_errors(step.index, spec):
                outcome, verdict = self.step(step.spec, step.world, backend, prefix)
            seconds, prefix = seconds + outcome.seconds, None
            if not verdict.passed:
                break
            step.final_state = outcome.final_state if isinstance(outcome, Solved) else None
        verdict = replace(
            verdict, mistakes=[in_step(step.index, e, spec) for e in verdict.mistakes]
        )
        return Result(step.world, replace(outcome, seconds=seconds), verdict, step.index)

    def step(
        self, spec: TestSpec, world: World, backend: Backend, prefix: Path | None = None
    ) -> tuple[Outcome, Verdict]:
        """Solve and judge one step. A world that is used again keeps the repodata that it made."""
        check_expectation(spec, world)
        if lacks := sorted(needs_of(spec, world) - backend.capabilities):
            raise InexpressibleError(backend.name, lacks)
        if isinstance(spec, UnsatisfiableTestSpec):
            _require_messages(spec.error, backend)
        if backend.is_adapted and (failure := self.control(backend).lines()):
            raise AdapterError(
                f"{describe_backend(backend)} fails to install a single package, so no case was "
                "run. Check that it works, or report that its adapter does not fit this version.\n"
                + "\n".join(failure)
            )
        outcome, verdict = self._judged(spec, world, backend, prefix)
        refused = isinstance(outcome, Raised) and verdict.passed
        if refused and (failure := self.control(backend, world.encodings or _JSON).lines()):
            why = "Its refusal says nothing: from such a channel it cannot install one package."
            message = "\n".join([why, *failure])
            outcome = Raised(classes=("UnreadChannel",), message=message, refusal=False)
            verdict = judge(spec, world, outcome)
        return outcome, verdict

    def _judged(
        self,
        spec: TestSpec,
        world: World,
        backend: Backend,
        prefix: Path | None = None,
    ) -> tuple[Outcome, Verdict]:
        output = nullcontext() if self._echo else redirect_stdout(StringIO())
        with self.staged(world, backend, prefix, spec) as stage, output:
            outcome = self._solve(stage, backend, spec.limits)
        if isinstance(outcome, Raised):
            outcome = replace(outcome, solver=backend.family)
        in_order = CONDA_POLICY in backend.capabilities
        return outcome, judge(
            spec, world, outcome, spec.oracle or self.settings.oracle, in_order, stage.url
        )

    def control(self, backend: Backend, encodings: frozenset[str] = _JSON) -> Verdict:
        """Judge a backend on the plainest case, in these forms of repodata.

        A tool that cannot read a channel refuses every request, and so would pass every refusal.
        """
        if (backend.name, encodings) not in self._controls:
            given = TestInput(
                packages=[Package(name="control", version="1")],
                repodata={"inline": Repodata(served_as=cast(list[Encoding], sorted(encodings)))},
                specs_to_add="control",
            )
            spec = SolveTestSpec(name="-", id="-", input=given, output=TestOutput())
            verdict = self._judged(spec, World(given, {}), backend)[1]
            self._controls[backend.name, encodings] = verdict
        return self._controls[backend.name, encodings]

    @contextmanager
    def staged(
        self,
        world: World,
        backend: Backend,
        prefix: Path | None = None,
        spec: TestSpec | None = None,
    ) -> Iterator[Stage]:
        """Serve the channels of a world and write its prefix, for as long as the block runs."""
        given, shared = world.input, self._cache(backend)
        with ExitStack() as undo:
            home = Path(tempfile.mkdtemp(dir=self.worker.folder))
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
                virtual=tuple((r.name, r.version, r.build) for r in world.virtual),
                add=tuple(listed(given.specs_to_add)),
                remove=tuple(each.text for each in world.remove),
                history=tuple(each.text for each in world.history),
                pins=() if given.ignore_pinned else tuple(each.text for each in world.pins),
                features=features_of(world),
                encodings=world.encodings,
                exclude_newer=world.exclude_newer,
                prefix=prefix,
                home=home,
                cache=home / "pkgs" if world.inline else shared,
            )

    def _solve(self, stage: Stage, backend: Backend, own: Limits | None) -> Outcome:
        demanded = own or self.settings.limits
        if demanded or not (self.settings.in_process or backend.name in self._unsendable):
            try:
                return solve_limited(
                    self.worker, backend, stage, limits_in_force(own, self.settings.limits)
                )
            except UnsendableError as error:
                if demanded:
                    raise CaseError(str(error), "limits") from None
                self._unsendable[backend.name] = str(error)
        return backend.solve(stage)

    def _cache(self, backend: Backend) -> Path:
        """Return the folder in which a backend keeps the repodata of channel folders."""
        if backend.name not in self._caches:
            cache = self._caches[backend.name] = self.worker.folder / f"pkgs-{len(self._caches)}"
            self._cleanup.callback(backend.release, self.server.get_base_url(), cache)
        return self._caches[backend.name]

    @cached_property
    def _sweeper(self) -> ThreadPoolExecutor:
        """Deletes the files of finished cases, which can wait on the disk as long as a solve."""
        return self._cleanup.enter_context(ThreadPoolExecutor(1, "solver-sweeper"))


def _require_messages(error: TestError, backend: Backend) -> None:
    """Messages by solver must name each of conda's. Upstream's cases know of no other tool."""
    try:
        for key in ("message_includes", "message_excludes"):
            messages_for(error, key, backend.family)
    except CaseError:
        if CONDA_POLICY in backend.capabilities:
            raise
        raise InexpressibleError(backend.name, [CONDA_POLICY]) from None


def needs_of(spec: TestSpec, world: World) -> set[str]:
    """Return the capabilities that a step needs for its world and for its expectation."""
    needed = needs(world) | ({TRANSACTION} if expects_relinking(spec, world) else set())
    return needed | {LINK_ORDER} if isinstance(spec, StateSpec) and spec.output.ordered else needed


def operation_of(spec: TestSpec) -> Operation:
    """Return the method of the backend that the entry's test function calls."""
    if isinstance(spec, SolveTestSpec | SolveForDiffTestSpec):
        by_diff = spec.test_function == "test_solve_for_diff"
        return "solve_for_diff" if by_diff else "solve_final_state"
    if isinstance(spec, UnsatisfiableTestSpec):
        return spec.operation
    if isinstance(spec, GetConstrainedPackagesTestSpec):
        return "get_constrained_packages"
    return "determine_constricting_specs"
