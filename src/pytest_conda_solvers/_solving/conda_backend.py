"""conda's solver plugins, called in this process."""

import dataclasses
import pickle
import sys
import time
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from conda.core.solve import Solver
from conda.models.match_spec import MatchSpec
from conda.models.records import PrefixRecord

from .. import models
from .._errors import CaseError, SolverTestsError, did_you_mean
from .._gc import rare_collections
from ..models import TestInput, listed
from .adapter import Data, conda_call, conda_state
from .backend import Replay, Stage
from .capabilities import CAPABILITIES, of_conda_plugin
from .conda_replay import replay_of
from .conda_settings import call_of
from .names import CONDA_PLUGINS
from .outcome import Constricted, Outcome, Raised

_UNFETCHED = {"CondaHTTPError", "UnavailableInvalidChannel"}


@dataclasses.dataclass(frozen=True)
class CondaBackend:
    """A subclass of conda's ``Solver``, under the name of its plugin."""

    name: str
    solver: type[Solver]
    is_adapted = False

    @property
    def family(self) -> str:
        return self.name

    @cached_property
    def capabilities(self) -> frozenset[str]:
        """Those of the solver that it derives from, and those that its class claims."""
        packages = {cls.__module__.partition(".")[0] for cls in self.solver.__mro__}
        kind = "rattler" if CONDA_PLUGINS["rattler"] in packages else self.name
        claims = set(listed(getattr(self.solver, "solver_tests_capabilities", None)))
        for claim in sorted(claims - CAPABILITIES.keys()):
            raise SolverTestsError(
                f'{self.name} has the unknown "{claim}" in solver_tests_capabilities.'
                f"{did_you_mean(claim, CAPABILITIES)}"
            )
        shards = {"repodata-shards"} if conda_call.takes_shards(self.solver) else set()
        return of_conda_plugin(kind) | claims | shards

    @property
    def version(self) -> str:
        for cls in self.solver.__mro__:
            package = cls.__module__.partition(".")[0]
            if version := getattr(sys.modules.get(package), "__version__", None):
                own = cls is self.solver or CONDA_PLUGINS.get(self.name) == package
                return str(version) if own else f"(on {package} {version})"
        return ""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the class by its import path, or by its name with conda if it has none."""
        try:
            return _unpickled, (self.name, pickle.dumps(self.solver))
        except (pickle.PicklingError, AttributeError):
            if conda_state.solver_plugins().get(self.name) is not self.solver:
                raise
            return _unpickled, (self.name, None)

    @staticmethod
    @cache
    def prepare() -> None:
        conda_state.solver_plugins()

    def release(self, url: str, cache: Path) -> None:
        conda_state.forget_channels(url, str(cache))

    def solve(self, world: Stage) -> Outcome:
        call = call_of(world, self.name)
        ask = _QUESTIONS.get(world.operation)
        with rare_collections(), conda_call.prepared(self.solver, call) as make_solver:
            start = time.perf_counter()
            answer = conda_call.attempt(
                lambda: (
                    ask(make_solver(), world.input)
                    if ask
                    else conda_call.solution(make_solver(), call)
                )
            )
            seconds = time.perf_counter() - start
        if "constrictions" in answer:
            return Constricted(**answer, seconds=seconds)
        outcome = world.outcome(answer, ordered=True)
        if isinstance(outcome, Raised) and _UNFETCHED.intersection(outcome.classes):
            raise CaseError(f"the channels could not be fetched: {outcome.message}", "input")
        return dataclasses.replace(outcome, seconds=seconds)

    def replay(self, world: Stage) -> Replay:
        return replay_of(world, self.name, Path(sys.executable))


def _unpickled(name: str, solver: bytes | None) -> CondaBackend:
    return CondaBackend(
        name, pickle.loads(solver) if solver else conda_state.solver_plugins()[name]
    )


def _constrictions(solver: Solver, given: TestInput) -> Data:
    spec = MatchSpec(listed(given.specs_to_add)[0])
    found = solver.determine_constricting_specs(spec, list(_records(given.solution_records)))
    return {"constrictions": tuple((name, str(each)) for name, each in found or ())}


def _constrained(solver: Solver, given: TestInput) -> Data:
    before, after = (
        {name: [(name, v) for v in listed(versions)] for name, versions in (each or {}).items()}
        for each in (given.pre_packages, given.post_packages)
    )
    found = solver.get_constrained_packages(before, after, list(_records(given.index_records)))
    return {"constrictions": tuple(sorted((spec.name, str(spec)) for spec in found))}


_QUESTIONS = {
    "determine_constricting_specs": _constrictions,
    "get_constrained_packages": _constrained,
}


def _records(records: list[models.PrefixRecord] | None) -> Iterator[PrefixRecord]:
    for record in records or ():
        yield PrefixRecord(
            name=record.name,
            version=record.version,
            build=record.build,
            build_number=record.build_number,
            channel=record.channel,
            subdir=record.subdir,
            fn=record.fn or f"{record.name}-{record.version}-{record.build}.conda",
            package_type=record.package_type,
            files=record.files or (),
            depends=listed(record.depends),
            constrains=listed(record.constrains),
        )
