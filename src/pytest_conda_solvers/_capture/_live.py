"""Solve the user's request against the real channels, as the conda command would."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from conda import exceptions
from conda.base.constants import REPODATA_FN, UpdateModifier
from conda.base.context import context
from conda.core.solve import Solver, diff_for_unlink_link_precs
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord

from .._errors import without_credentials
from .._solving.adapter import is_control_flow
from .._solving.adapter.conda_call import answer_of_error, fields_of
from .._solving.adapter.conda_state import repodata_fn_of
from .._solving.outcome import Outcome, Solved, raised
from .._world.records import Dist
from ._names import address
from ._user import Command, Job, as_user

_CONFLICTS = (exceptions.UnsatisfiableError, exceptions.SpecsConfigurationConflictError)
_MISSING = (exceptions.ResolvePackageNotFound, exceptions.PackagesNotFoundError)


@dataclass(frozen=True)
class Attempt:
    """One of the solves that a conda command tries in turn. A case holds the one that decided."""

    repodata_fn: str
    modifier: str
    retry_after: tuple[type[Exception], ...]
    """The errors after which conda goes on to the next attempt."""


def attempts(command: Command) -> list[Attempt]:
    given = command.flags.get("update_modifier")
    with as_user(command) as job:
        frozen = command.verb == "install" and not given
        modifiers = ["freeze_installed" if frozen else str(context.update_modifier)]
        if command.verb in ("install", "update") and given != "freeze_installed":
            modifiers = list(dict.fromkeys([*modifiers, "update_specs"]))
        only_full = command.verb == "remove" or context.use_only_tar_bz2
        offered = [*(() if only_full else context.repodata_fns), REPODATA_FN]
        files = list(dict.fromkeys(repodata_fn_of(_solver(command, job, fn)) for fn in offered))

    def retry_after(fn: str, modifier: str) -> tuple[type[Exception], ...]:
        if fn != files[-1]:
            return (*_CONFLICTS, *_MISSING)
        return () if modifier == modifiers[-1] else _CONFLICTS

    return [Attempt(fn, each, retry_after(fn, each)) for fn in files for each in modifiers]


def solve(command: Command, attempt: Attempt, channels: Mapping[str, str]) -> Outcome | None:
    """Return the outcome under neutral channel names, or None if conda would go on to retry."""
    with as_user(command) as job:
        try:
            return _solved(_solver(command, job, attempt.repodata_fn), attempt, channels)
        except (exceptions.CondaHTTPError, exceptions.UnavailableInvalidChannel):
            raise
        except BaseException as error:
            if is_control_flow(error):
                raise
            if isinstance(error, attempt.retry_after) and getattr(error, "allow_retry", True):
                return None
            return replace(raised(answer_of_error(error)), message=without_credentials(str(error)))


def _solver(command: Command, job: Job, repodata_fn: str) -> Solver:
    backend: type[Solver] = context.plugin_manager.get_solver_backend()
    return backend(
        str(job.prefix),
        [Channel(name) for name in context.channels],
        context.subdirs,
        specs_to_add=[MatchSpec(text) for text in job.add],
        specs_to_remove=[MatchSpec(text) for text in job.remove],
        repodata_fn=repodata_fn,
        command=command.verb,
    )


def _solved(solver: Solver, attempt: Attempt, channels: Mapping[str, str]) -> Solved:
    final = solver.solve_final_state(
        update_modifier=UpdateModifier(attempt.modifier),
        should_retry_solve=bool(attempt.retry_after),
    )
    unlink, link = diff_for_unlink_link_precs(
        solver.prefix, final, solver.specs_to_add, context.force_reinstall
    )

    def dists(records: Iterable[PackageRecord]) -> tuple[Dist, ...]:
        return tuple(
            Dist(
                channels.get(address(r.channel), "unknown"),
                fields_of(r)["subdir"],
                r.name,
                r.version,
                r.build,
            )
            if r.subdir != "pypi"
            else Dist("pypi", "pypi", r.name, r.version, "pypi_0")
            for r in records
        )

    return Solved(final_state=dists(final), unlink=dists(unlink), link=dists(link))
