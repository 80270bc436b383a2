"""Run one staged case on a real backend, in this process, and record what happened."""

import dataclasses
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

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
from .outcome import Constricted, Outcome, Raised, Solved

Operation = Literal["solve_final_state", "solve_for_diff", "determine_constricting_specs"]

_REFUSALS = (
    "UnsatisfiableError",
    "ResolvePackageNotFound",
    "PackagesNotFoundError",
    "SpecsConfigurationConflictError",
    "NoChannelsConfiguredError",
)


@dataclasses.dataclass(frozen=True)
class Stage:
    """A case whose prefix is on disk and whose channels are being served."""

    input: TestInput
    prefix: Path
    url: str
    """The URL below which each channel is served under its name."""
    settings: Mapping[str, Any]
    """conda's settings, under their condarc names."""
    virtual: tuple[tuple[str, str, str], ...]
    """The name, version and build of each virtual package."""
    reusable: bool
    """Whether a later case may find the same channels at the same URLs."""


@contextmanager
def prepared(stage: Stage, backend: type[Solver]) -> Iterator[Callable[[], Solver]]:
    """Set conda up, and yield what makes the backend. Use it inside ``conda_state.isolated()``."""
    given = stage.input
    if given.set_sys_prefix:
        sys.prefix = str(stage.prefix)
    conda_state.configure(stage.settings)
    options: dict[str, Any] = {"command": given.command} if given.command else {}
    try:
        with conda_state.virtual_packages(stage.virtual):
            yield partial(
                backend,
                str(stage.prefix),
                tuple(stage.settings["channels"]),
                tuple(stage.settings["subdirs"]),
                specs_to_add=[MatchSpec(text) for text in listed(given.specs_to_add)],
                specs_to_remove=[MatchSpec(text) for text in listed(given.specs_to_remove)],
                repodata_fn=given.repodata_fn,
                **options,
            )
    finally:
        conda_state.forget_prefix(stage.prefix)
        if not stage.reusable:
            conda_state.forget_channels(stage.url, stage.settings["pkgs_dirs"][0])


def execute(stage: Stage, backend: type[Solver], operation: Operation, diff: bool) -> Outcome:
    """Run the operation. With ``diff``, the outcome has the unlinked and linked records too."""
    with prepared(stage, backend) as make_solver:
        start = time.perf_counter()
        try:
            outcome = _operate(make_solver(), stage, operation, diff)
        except (exceptions.CondaHTTPError, exceptions.UnavailableInvalidChannel) as error:
            raise CaseError(f"the channels could not be fetched: {error}", "input") from None
        except BaseException as error:
            if is_control_flow(error):
                raise
            outcome = outcome_of_error(error)
        return dataclasses.replace(outcome, seconds=time.perf_counter() - start)


def is_control_flow(error: BaseException) -> bool:
    """Whether the user, pytest or a memory limit ends the solve, rather than the backend."""
    if isinstance(error, Exception):
        return isinstance(error, MemoryError)
    return not isinstance(error, SystemExit) and type(error).__name__ != "PanicException"


def _operate(solver: Solver, stage: Stage, operation: Operation, diff: bool) -> Outcome:
    given = stage.input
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
        if diff:
            unlink, link = diff_for_unlink_link_precs(
                str(stage.prefix), final, solver.specs_to_add, **reinstall
            )
    return Solved(final_state=_dists(final), unlink=_dists(unlink), link=_dists(link))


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
    return tuple(map(_dist, records))


def _dist(r: PackageRecord) -> Dist:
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
