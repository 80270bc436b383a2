"""py-rattler, and conda's solvers in another environment, behind the adapter that we ship."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import py_rattler
from .backend import Replay, Stage
from .capabilities import of_conda_plugin
from .command import BrokenAdapterError, CommandBackend, greeting_of
from .conda_replay import replay_of
from .conda_settings import call_of

# The adapter's folder comes last on the path, and the current one not at all. Another release
# must not meet the packages that PYTHONPATH holds for this one.
_START = (
    "import runpy, sys; "
    "sys.path[:] = [p for p in sys.path[1:] if {own} or p.startswith(sys.prefix)] + [{folder!r}]; "
    "runpy.run_module('adapter', run_name='__main__')"
)


@dataclass(frozen=True)
class PythonSolver(CommandBackend):
    kind: str
    is_adapted = True

    @property
    def family(self) -> str:
        return self.kind

    def prepare(self) -> None:
        with suppress(BrokenAdapterError):  # the solve reports it
            self.process()

    def question(self, number: int, stage: Stage) -> object:
        if self.kind == "py-rattler":
            return {"id": number, "call": py_rattler.call_of(stage, self.capabilities)}
        return {"id": number, "call": call_of(stage, self.kind)}

    def replay(self, world: Stage) -> Replay:
        python = Path(self.arguments[0])
        if self.kind == "py-rattler":
            return py_rattler.replay_of(world, self.capabilities, python)
        return replay_of(world, self.kind, python)


def python_solver(name: str, kind: str, version: str, python: Path) -> PythonSolver:
    start = _START.format(own=python == Path(sys.executable), folder=str(Path(__file__).parent))
    arguments = (str(python), "-c", start, kind)
    if kind == "py-rattler":
        able = py_rattler.capabilities_of(version)
    else:
        told = greeting_of(name, arguments, str(python)).capabilities
        able = of_conda_plugin(kind).union(told) - {"solution-records"}
    return PythonSolver(name, arguments, str(python.parent), version, able, kind)
