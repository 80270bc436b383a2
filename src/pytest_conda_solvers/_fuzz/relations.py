"""Relations between two solves, which hold whatever the right answer is.

Each takes what the backend did with a world, solves a second world, and returns the one of the
two that a correct backend would treat differently.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from .._judging.pool import Runner
from .._judging.symptom import Symptom
from .._shrink.faults import Fault, Seen, observe
from .._solving.outcome import Solved
from .._specs import version_of
from .._world.records import Dist
from .._world.world import World
from ..models import Package, Request, StepInput, TestInput, listed
from .generate import after

RELATION_SYMPTOMS = ORDER, UNRELATED, REPEAT = (
    Symptom("order"),
    Symptom("unrelated"),
    Symptom("repeat"),
)


@dataclass(frozen=True)
class Finding:
    fault: Fault
    seen: Seen
    """The solve in which the backend is wrong."""
    wanted: tuple[Dist, ...] | None = None
    """The state that it should have given, if only one will do."""

    @property
    def given(self) -> TestInput:
        return self.seen.world.input


Check = Callable[[Runner, Seen], Finding | None]


def on_its_own(runner: Runner, seen: Seen) -> Finding | None:
    fault = seen.fault
    return Finding(fault, seen) if fault else None


def shuffled(runner: Runner, seen: Seen) -> Finding | None:
    """The order of repodata does not change satisfiability."""

    # Sorting by a hash is a shuffle in which two records keep their order while a case shrinks.
    def rank(package: Package) -> bytes:
        return hashlib.sha256(f"{package.name}-{package.version}-{package.build}".encode()).digest()

    given = seen.world.input
    packages = [
        replace(package, depends=listed(package.depends)[::-1] or None)
        for package in sorted(given.packages, key=rank)
    ]
    second = observe(runner, World(replace(given, packages=packages), {}))
    return _same_satisfiability(runner, seen, second, ORDER, "on shuffled repodata")


def with_unrelated_package(runner: Runner, seen: Seen) -> Finding | None:
    """A package that nothing asks for changes no answer, whatever it demands."""
    given = seen.world.input
    first = given.packages[0]
    unrelated = Package(
        name="unrelated",
        version="1",
        depends=sorted({package.name for package in given.packages}),
        constrains=[f"{first.name} <0"],
        channel=first.channel,
    )
    second = observe(runner, World(replace(given, packages=[unrelated, *given.packages]), {}))
    both = seen.state is not None and second.state is not None
    if both and not second.fault and (changes := _changes(seen.state or (), second.state or ())):
        summary = f"changed its answer for a package that nothing can reach: {changes}"
        return Finding(Fault(UNRELATED, summary), second, seen.state)
    difference = f"{'with' if seen.refusal else 'without'} an unrelated package in the channel"
    return _same_satisfiability(runner, seen, second, UNRELATED, difference)


def _same_satisfiability(
    runner: Runner, first: Seen, second: Seen, symptom: Symptom, difference: str
) -> Finding | None:
    if second.fault:
        return on_its_own(runner, second)
    for refused, solved in ((first, second), (second, first)):
        if refused.refusal and solved.solved:
            summary = f"refused, although it solves the same request {difference}"
            return Finding(Fault(symptom, summary), refused)
    return None


def repeated(runner: Runner, seen: Seen) -> Finding | None:
    """Installing again what has just been installed changes nothing.

    conda promises the newest version of a requested package that it can find, so a second
    solve that improves on one is a different valid answer, and no finding.
    """
    world, given = seen.world, seen.world.input
    requested = {spec.name for spec in world.add}
    if not requested or _asks_for_change(given) or not isinstance(seen.outcome, Solved):
        return None
    before = seen.outcome.final_state
    request = StepInput(**{key: getattr(given, key) for key in Request.__struct_fields__})
    second = observe(runner, World(after(world, before, request), {}))
    if second.fault or not isinstance(second.outcome, Solved):
        return on_its_own(runner, second)
    changes = _changes(before, second.outcome.final_state)
    if not changes or _improves(before, second.outcome.final_state, requested):
        return None
    summary = f"changed its own answer when the request was repeated: {changes}"
    return Finding(Fault(REPEAT, summary), second)


def _asks_for_change(given: TestInput) -> bool:
    """Whether a request may do something although the prefix already meets it."""
    return bool(
        given.command
        or given.update_modifier in ("update_deps", "update_all")
        or given.specs_to_remove
        or given.deps_modifier
        or given.force_reinstall
        or given.aggressive_update_packages
        or given.set_sys_prefix
    )


def _changes(before: tuple[Dist, ...], now: tuple[Dist, ...]) -> str:
    old, new = set(map(str, before)), set(map(str, now))
    return ", ".join([*(f"-{d}" for d in sorted(old - new)), *(f"+{d}" for d in sorted(new - old))])


def _improves(before: tuple[Dist, ...], after: tuple[Dist, ...], requested: set[str]) -> bool:
    """Whether a requested package has moved to a newer version, another build or channel."""
    old = {dist.name: dist for dist in before if dist.name in requested}
    return any(
        new.channel != was.channel or version_of(new.version) >= version_of(was.version)
        for new in after
        if (was := old.get(new.name)) and was != new
    )


RELATIONS: tuple[Check, ...] = (shuffled, with_unrelated_package, repeated)
"""Each is for a solve that has no fault on its own."""
