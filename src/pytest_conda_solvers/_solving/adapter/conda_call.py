"""Put one call to a subclass of conda's ``Solver``. ``conda_settings.call_of`` writes the call."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path

from conda import CondaError
from conda.base.constants import DepsModifier, UpdateModifier
from conda.core.prefix_data import PrefixData
from conda.core.solve import Solver, diff_for_unlink_link_precs
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec
from conda.models.prefix_graph import PrefixGraph
from conda.models.records import PackageRecord

from . import Data, conda_state, failure_of, is_control_flow

_REFUSALS = {
    *("UnsatisfiableError", "ResolvePackageNotFound", "PackagesNotFoundError"),
    *("SpecsConfigurationConflictError", "NoChannelsConfiguredError"),
}
_FIELDS = (
    *("name", "version", "build", "build_number", "md5", "sha256"),
    *("track_features", "depends", "constrains"),
)
_ENUMS = {"update_modifier": UpdateModifier, "deps_modifier": DepsModifier}


def takes_shards(solver: type) -> bool:
    """conda hands its reader of shards to each backend that has a parameter for it."""
    return "build_repodata_subset" in inspect.signature(solver).parameters


@contextmanager
def prepared(solver: type[Solver], call: Data) -> Iterator[Callable[[], Solver]]:
    """Set conda up for a call, and yield what makes the solver."""
    if call["settings"]["repodata_use_shards"] and takes_shards(solver):
        from conda.gateways.shards import build_repodata_subset

        # A subclass, as conda makes one, because update_deps makes a second solver of it.
        start = partialmethod(solver.__init__, build_repodata_subset=build_repodata_subset)
        solver = type(solver.__name__, (solver,), {"__init__": start})

    def make_solver() -> Solver:
        specs: Data = {
            key: list(map(MatchSpec, call[key])) for key in ("specs_to_add", "specs_to_remove")
        }
        return solver(call["prefix"], call["channels"], call["subdirs"], **specs, **call["init"])

    with conda_state.isolated(call["settings"]):
        os.environ.update(call["variables"])
        if call["set_sys_prefix"]:
            sys.prefix = call["prefix"]
        try:
            with conda_state.virtual_packages(call["virtual"]):
                yield make_solver
        finally:
            conda_state.forget_prefix(Path(call["prefix"]))
            if call["forget"]:
                conda_state.forget_channels(*call["forget"])


def answer(solver: type[Solver], call: Data) -> Data:
    with prepared(solver, call) as make_solver:
        return attempt(lambda: solution(make_solver(), call))


def attempt(operation: Callable[[], Data]) -> Data:
    """Whatever the solver raises is its answer."""
    try:
        return operation()
    except BaseException as error:
        if is_control_flow(error):
            raise
        return answer_of_error(error)


def solution(solver: Solver, call: Data) -> Data:
    options = {key: _ENUMS.get(key, bool)(value) for key, value in call["options"].items()}
    unlink: Iterable[PackageRecord] = ()
    link: Iterable[PackageRecord] = ()
    final: Sequence[PackageRecord]
    if call["operation"] == "solve_for_diff":
        unlink, link = solver.solve_for_diff(**options, **call["reinstall"])
        installed: Iterable[PackageRecord] = PrefixData(call["prefix"]).iter_records()
        kept = [record for record in installed if record not in unlink]
        final = list(PrefixGraph([*kept, *link]).graph)  # type: ignore[list-item]
    else:
        # Older conda computes the difference only from the container that the backend returns.
        final = solver.solve_final_state(**options)
        if call["diff"]:
            unlink, link = diff_for_unlink_link_precs(
                call["prefix"], final, solver.specs_to_add, **call["reinstall"]
            )
    lists = {"records": final, "unlink": unlink, "link": link}
    return {"result": "solution", **{k: list(map(fields_of, each)) for k, each in lists.items()}}


def fields_of(record: PackageRecord) -> Data:
    url = getattr(record, "url", None)
    return {key: getattr(record, key, None) for key in _FIELDS} | {
        "channel": record.channel.name,
        # libmamba leaves the subdir empty where the record in repodata has none.
        "subdir": record.subdir or Channel(url).subdir or "",
        "fn": record.fn or "",
        "url": url or "",
        "noarch": record.noarch.value if record.noarch else "",
    }


def answer_of_error(error: BaseException) -> Data:
    def texts(specs: Iterable[object]) -> list[str]:
        return [str(s.to_match_spec() if isinstance(s, PackageRecord) else s) for s in specs]

    failure, details = failure_of(error), error.dump_map() if isinstance(error, CondaError) else {}
    failure["exception"] |= {
        "chains": [texts(chain) for chain in getattr(error, "unsatisfiable", ())],
        "missing": texts((*getattr(error, "bad_deps", ()), *getattr(error, "packages", ()))),
        **{key: texts(details.get(key, ())) for key in ("requested_specs", "pinned_specs")},
    }
    refused = _REFUSALS.intersection(failure["exception"]["classes"])
    return failure | {"result": "refusal"} if refused else failure
