"""Backends that misbehave when two or more specs are requested, and are libmamba otherwise."""

import os
import time
from pathlib import Path

from conda.plugins import hookimpl
from conda.plugins.types import CondaSolver
from conda_libmamba_solver.solver import LibMambaSolver


class Unruly(LibMambaSolver):
    def solve_final_state(self, *args, **options):
        Path(f"pid-{os.getpid()}").touch()
        if len(self.specs_to_add) > 1:
            self.misbehave()
        return super().solve_final_state(*args, **options)


class Greedy(Unruly):
    def misbehave(self):
        self.hoard = [b"x" * 2**26 for _ in range(24)]
        time.sleep(1)


class Stuck(Unruly):
    def misbehave(self):
        Path("stuck").touch()
        time.sleep(300)


class Dying(Unruly):
    def misbehave(self):
        os.abort()


class Crashing(Unruly):
    def misbehave(self):
        raise KeyError("two specs")


class CrashingThenStuck(Stuck):
    crashes_left = 3

    def misbehave(self):
        CrashingThenStuck.crashes_left -= 1
        if self.crashes_left >= 0:
            raise KeyError("two specs")
        super().misbehave()


@hookimpl
def conda_solvers():
    for backend in (Greedy, Stuck, Dying, Crashing, CrashingThenStuck):
        yield CondaSolver(name=backend.__name__.lower(), backend=backend)
