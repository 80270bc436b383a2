"""conda's solver plugins, called in this process."""

import dataclasses
import inspect
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path
from typing import Any

from conda import CondaError, exceptions
from conda.base.constants import DepsModifier, UpdateModifier
from conda.core.prefix_data import PrefixData
from conda.core.solve import Solver, diff_for_unlink_link_precs
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec
from conda.models.prefix_graph import PrefixGraph
from conda.models.records import PackageRecord, PrefixRecord

from .._errors import CaseError
from .._world.records import Dist, extension_of
from ..models import TestInput, listed
from . import conda_state
from .backend import Replay, Stage
from .capabilities import CAPABILITIES
from .conda_replay import replay_of
from .conda_settings import settings_of
from .names import CONDA_PLUGINS
from .outcome import REPORTED, Constricted, Fields, Outcome, Raised, Solved, is_control_flow
from .program import proxies

_REFUSALS = (
    "UnsatisfiableError",
    "ResolvePackageNotFound",
    "PackagesNotFoundError",
    "SpecsConfigurationConflictError",
    "NoChannelsConfiguredError",
)


# What conda itself cannot be asked. Its backends get all the rest, and answer for it.
_CAPABILITIES = frozenset(CAPABILITIES.keys() - {"channel-relations", "exclude-newer"})


@dataclasses.dataclass(frozen=True)
class CondaBackend:
    """A subclass of conda's ``Solver``, under the name of its plugin."""

    name: str
    solver: type[Solver]
    is_adapted = False

    @property
    def family(self) -> str:
        return self.name

    @property
    def capabilities(self) -> frozenset[str]:
        return _CAPABILITIES if _takes_shards(self.solver) else _CAPABILITIES - {"repodata-shards"}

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
    def prepare() -> None:
        conda_state.solver_plugins()

    def release(self, url: str, cache: Path) -> None:
        conda_state.forget_channels(url, str(cache))

    def solve(self, world: Stage) -> Outcome:
        with self.prepared(world) as make_solver:
            start = time.perf_counter()
            try:
                outcome = _operate(make_solver(), world)
            except (exceptions.CondaHTTPError, exceptions.UnavailableInvalidChannel) as error:
                raise CaseError(f"the channels could not be fetched: {error}", "input") from None
            except BaseException as error:
                if is_control_flow(error):
                    raise
                outcome = outcome_of_error(error)
            return dataclasses.replace(outcome, seconds=time.perf_counter() - start)

    def replay(self, world: Stage) -> Replay:
        return replay_of(world, self.name)

    @contextmanager
    def prepared(self, stage: Stage) -> Iterator[Callable[[], Solver]]:
        """Set conda up for a stage, and yield what makes the solver."""
        given = stage.input
        options: dict[str, Any] = {"command": given.command} if given.command else {}
        solver = self.solver
        if "shards" in stage.encodings and _takes_shards(self.solver):
            from conda.gateways.shards import build_repodata_subset

            # A subclass, as conda makes one, because update_deps makes a second solver of it.
            start = partialmethod(solver.__init__, build_repodata_subset=build_repodata_subset)
            solver = type(solver.__name__, (solver,), {"__init__": start})

        def make_solver() -> Solver:
            return solver(
                str(stage.prefix),
                stage.channels,  # type: ignore[arg-type]
                stage.subdirs,
                specs_to_add=[MatchSpec(text) for text in stage.add],
                specs_to_remove=[MatchSpec(text) for text in stage.remove],
                repodata_fn=given.repodata_fn,
                **options,
            )

        with conda_state.isolated(settings_of(stage, self.name)):
            os.environ.update(proxies(stage))
            if given.set_sys_prefix:
                sys.prefix = str(stage.prefix)
            try:
                with conda_state.virtual_packages(stage.virtual):
                    yield make_solver
            finally:
                conda_state.forget_prefix(stage.prefix)
                if stage.cache.is_relative_to(stage.home):
                    conda_state.forget_channels(stage.url, str(stage.cache))


def _takes_shards(solver: type) -> bool:
    """conda hands its reader of shards to each backend that has a parameter for it."""
    return "build_repodata_subset" in inspect.signature(solver).parameters


def _unpickled(name: str, solver: bytes | None) -> CondaBackend:
    return CondaBackend(
        name, pickle.loads(solver) if solver else conda_state.solver_plugins()[name]
    )


def _operate(solver: Solver, stage: Stage) -> Outcome:
    given, operation = stage.input, stage.operation
    if operation == "determine_constricting_specs":
        spec = MatchSpec(listed(given.specs_to_add)[0])
        found = solver.determine_constricting_specs(spec, list(_solution_records(given)))
        return Constricted(constrictions=tuple((name, str(s)) for name, s in found or ()))

    options = solve_options(given)
    reinstall = {} if given.force_reinstall is None else {"force_reinstall": given.force_reinstall}
    unlink: Iterable[PackageRecord] = ()
    link: Iterable[PackageRecord] = ()
    final: Sequence[PackageRecord]
    if operation == "solve_for_diff":
        unlink, link = solver.solve_for_diff(**options, **reinstall)
        installed: Iterable[PackageRecord] = PrefixData(stage.prefix).iter_records()
        kept = [record for record in installed if record not in unlink]
        final = list(PrefixGraph([*kept, *link]).graph)  # type: ignore[list-item]
    else:
        # Older conda computes the difference only from the container that the backend returns.
        final = solver.solve_final_state(**options)
        if stage.diff:
            unlink, link = diff_for_unlink_link_precs(
                str(stage.prefix), final, solver.specs_to_add, **reinstall
            )
    return Solved(
        final_state=_dists(final),
        unlink=_dists(unlink),
        link=_dists(link),
        fields={record.name: _reported(record) for record in final},
    )


def _reported(record: PackageRecord) -> Fields:
    fields = {key: getattr(record, key, None) for key in REPORTED}
    return fields | {"noarch": record.noarch.value if record.noarch else ""}


def solve_options(given: TestInput) -> dict[str, Any]:
    """Return the arguments of ``solve_final_state`` that the case sets."""
    options = {
        "update_modifier": given.update_modifier and UpdateModifier(given.update_modifier),
        "deps_modifier": given.deps_modifier and DepsModifier(given.deps_modifier),
        "prune": given.prune,
        "ignore_pinned": given.ignore_pinned,
        "force_remove": given.force_remove,
    }
    return {name: value for name, value in options.items() if value is not None}


def _solution_records(given: TestInput) -> Iterator[PrefixRecord]:
    for record in given.solution_records or ():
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


def _dists(records: Iterable[PackageRecord]) -> tuple[Dist, ...]:
    return tuple(map(dist_of, records))


def dist_of(r: PackageRecord) -> Dist:
    # libmamba leaves the subdir empty where the record in repodata has none.
    subdir = r.subdir or Channel(r.url).subdir or ""
    return Dist(r.channel.name, subdir, r.name, r.version, r.build, extension_of(r.fn or ""))


def outcome_of_error(error: BaseException) -> Raised:
    classes = tuple(cls.__name__ for cls in type(error).__mro__)
    details = error.dump_map() if isinstance(error, CondaError) else {}
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent
        and Path(frame.filename).name != "contextlib.py"
    ]
    missing = (*getattr(error, "bad_deps", ()), *getattr(error, "packages", ()))
    return Raised(
        classes=classes,
        message=str(error),
        refusal=any(name in classes for name in _REFUSALS),
        frames="".join(traceback.format_list(frames[-3:])),
        chains=tuple(_texts(chain) for chain in getattr(error, "unsatisfiable", ())),
        missing=_texts(missing),
        requested_specs=_texts(details.get("requested_specs", ())),
        pinned_specs=_texts(details.get("pinned_specs", ())),
    )


def _texts(specs: Iterable[object]) -> tuple[str, ...]:
    return tuple(str(s.to_match_spec() if isinstance(s, PackageRecord) else s) for s in specs)
