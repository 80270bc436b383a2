"""The solver object itself, for tests that look inside one of conda's backends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .._cases.decode import decode_input
from .._judging.harness import Harness
from .._solving.adapter.conda_call import prepared
from .._solving.conda_backend import CondaBackend
from .._solving.conda_settings import call_of
from .._solving.conda_values import plain_input
from .._world.world import World

if TYPE_CHECKING:
    from conda.core.solve import Solver


@contextmanager
def open_solver(
    harness: Harness, name: str, solver: "type[Solver]", /, **given: Any
) -> "Iterator[Solver]":
    world = World(decode_input(plain_input(given)), harness.folders)
    with (
        harness.staged(world, CondaBackend(name, solver)) as stage,
        prepared(solver, call_of(stage, name)) as make_solver,
    ):
        yield make_solver()
