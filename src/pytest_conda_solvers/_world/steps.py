"""Walk through the steps of a case, and carry the result and the history of each to the next."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from .._cases.steps import in_step, steps_of
from .._errors import CaseError
from .._specs import Spec
from ..models import Package, PipPackage, TestSpec
from .channels import Channel
from .records import Dist, Record
from .world import LaterInput, World


@dataclass
class CaseStep:
    index: int
    spec: TestSpec
    """The step as a case of its own, whose prefix is what the earlier ones left."""
    world: World
    final_state: Iterable[Dist] | None = None
    """Set this before going on. None is a refusal, which leaves the prefix as it is."""


def walk_steps(spec: TestSpec, folders: Mapping[str, Channel]) -> Iterator[CaseStep]:
    step = None
    for index, each in enumerate(steps_of(spec)):
        each = continued(each, step.world, step.final_state) if step else each
        with placing_errors(index, spec):
            step = CaseStep(index, each, World(each.input, folders))
        yield step


@contextmanager
def placing_errors(index: int, spec: TestSpec) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        raise in_step(index, error, spec) from None


def continued(step: TestSpec, world: World, final_state: Iterable[Dist] | None) -> TestSpec:
    """Return a step of ``steps_of`` as it is after ``world`` was solved, or refused (None)."""
    state = list(world.installed.values())
    if final_state is not None:
        # A record that the world does not know has failed its step, or is a virtual package.
        state = [found[0] for dist in final_state if (found := world.find(dist))]
    if not any(record.name == "python" for record in state):
        # conda finds pip's packages through the site-packages of the installed Python.
        state = [r for r in state if not isinstance(world.written_as.get(r), PipPackage)]
    items = [_item(record, world) for record in state]
    fields: dict[str, Any] = msgspec.structs.asdict(step.input) | {
        "prefix": [item for item in items if not isinstance(item, PipPackage)],
        "pip_installed": [item for item in items if isinstance(item, PipPackage)],
        "history_specs": _history(world, {record.name: record for record in state}),
    }
    return msgspec.structs.replace(step, input=LaterInput(**fields))


def _item(record: Record, world: World) -> str | Package | PipPackage:
    written = world.written_as.get(record)
    if isinstance(written, Package | PipPackage):
        return written
    return f"{record}{record.dist.extension}"


def _history(world: World, state: dict[str, Record]) -> list[str]:
    """Return the specs that conda would read from its history file after the solve.

    conda writes nothing if nothing changes. Otherwise a request replaces the earlier spec of its
    package, and a spec that the solve had to give up is cut down to the name.
    """
    specs: list[Spec] = world.history
    if state != world.installed or world.input.force_reinstall:
        specs = [*specs, *world.add]
    latest = {spec.name: spec for spec in specs if spec.name in state}
    return [
        spec.text if state == world.installed or world.matches(spec, state[name]) else name
        for name, spec in latest.items()
    ]
