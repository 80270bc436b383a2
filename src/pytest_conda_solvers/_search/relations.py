"""Relations between two solves, which hold whatever the right answer is.

Each takes what the backend did with a world, solves a second world, and returns the one of the
two that a correct backend would treat differently.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from conda.models.version import VersionOrder
from msgspec.structs import replace

from .._solving.outcome import Solved
from .._world.records import Dist
from .._world.world import World
from ..models import Package, TestInput, listed
from .faults import Fault, Seen, observe
from .pool import Runner

RELATION_SYMPTOMS = ORDER, UNRELATED, REPEAT = "order", "unrelated", "repeat"


@dataclass(frozen=True)
class Finding:
    fault: Fault
    seen: Seen
    """The solve in which the backend is wrong."""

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
    """A package that nothing asks for does not change satisfiability, whatever it demands."""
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
    difference = f"{'with' if seen.refusal else 'without'} an unrelated package in the channel"
    return _same_satisfiability(runner, seen, second, UNRELATED, difference)


def _same_satisfiability(
    runner: Runner, first: Seen, second: Seen, symptom: str, difference: str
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
    installs = requested and given.command is None and given.update_modifier != "update_deps"
    if not installs or not isinstance(seen.outcome, Solved):
        return None
    before = seen.outcome.final_state
    others = {dist.name for dist in before} - requested
    again = replace(
        given,
        prefix=[_reference(dist, given) for dist in before],
        history_specs=[
            s.text for s in (*(s for s in world.history if s.name in others), *world.add)
        ],
    )
    second = observe(runner, World(again, {}))
    if second.fault or not isinstance(second.outcome, Solved):
        return on_its_own(runner, second)
    old, new = set(map(str, before)), set(map(str, second.outcome.final_state))
    if old == new or _improves(before, second.outcome.final_state, requested):
        return None
    changes = [*(f"-{dist}" for dist in sorted(old - new)), *(f"+{d}" for d in sorted(new - old))]
    summary = f"changed its own answer when the request was repeated: {', '.join(changes)}"
    return Finding(Fault(REPEAT, summary), second)


def _improves(before: tuple[Dist, ...], after: tuple[Dist, ...], requested: set[str]) -> bool:
    """Whether a requested package has moved to a newer version, another build or channel."""
    old = {dist.name: dist for dist in before if dist.name in requested}
    return any(
        new.channel != was.channel or VersionOrder(new.version) >= VersionOrder(was.version)
        for new in after
        if (was := old.get(new.name)) and was != new
    )


def _reference(dist: Dist, given: TestInput) -> str:
    short = f"{dist.name}-{dist.version}-{dist.build}"
    return f"{dist.channel}::{short}" if given.channels else short


RELATIONS: tuple[Check, ...] = (shuffled, with_unrelated_package, repeated)
"""Each is for a solve that has no fault on its own."""
