"""Find backends by name. conda and the adapters are imported only when a name needs them."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import SolverTestsError, did_you_mean
from .._gc import rare_collections
from .names import CONDA_PLUGINS, DEFAULT_BACKEND, PROGRAMS, WELL_KNOWN, find_program, package_of

if TYPE_CHECKING:
    from conda.core.solve import Solver

    from .backend import Backend


@dataclass(frozen=True)
class Registry:
    """The backends of a run: the installed ones, and those that the user has named."""

    commands: Sequence[tuple[str, str]] = ()
    """A name and a command line, from ``--conda-solver-command``."""
    builds: Sequence[tuple[str, str]] = ()
    """A name and ``KIND:PATH``, from ``--conda-solver-build``."""
    plugins: Sequence[str] = ()
    """The modules of conda plugins that are not installed, from ``--plugin``."""

    def __post_init__(self) -> None:
        for name in self.named:
            if name in WELL_KNOWN or self.named.count(name) > 1:
                raise SolverTestsError(f'the name "{name}" is taken. Give the backend another.')

    @property
    def named(self) -> list[str]:
        return [name for name, _ in (*self.builds, *self.commands)]

    def default(self) -> str:
        """Return the backend to test if none is chosen: the one that was named, if any."""
        if len(self.named) > 1:
            raise SolverTestsError("several backends are named. Choose one with --conda-solver.")
        return self.named[0] if self.named else DEFAULT_BACKEND

    def family(self, name: str) -> str:
        """Return ``Backend.family`` without loading the backend."""
        return (
            dict(self.builds).get(name, name).partition(":")[0].partition("+")[0].partition("@")[0]
        )

    def load(self, names: Iterable[str] = ()) -> None:
        """Register the plugins, and import conda if one of these backends is in it."""
        load_plugins(self.plugins)
        if any(map(self.needs_conda, names)) and find_spec("conda"):
            registered_backends()

    def needs_conda(self, name: str) -> bool:
        return name in CONDA_PLUGINS or not (name in (*WELL_KNOWN, *self.named) or "@" in name)

    def installed(self) -> list[str]:
        """Return the name of every backend that can run here."""
        plugins = registered_backends() if find_spec("conda") else ()
        tools = [name for name in WELL_KNOWN if name not in CONDA_PLUGINS and _is_installed(name)]
        return [*plugins, *tools, *self.named]

    def get(self, name: str) -> "Backend":
        if command := dict(self.commands).get(name):
            from .command import introduce

            return introduce(name, command)
        if build := dict(self.builds).get(name):
            head, _, path = build.partition(":")
            kind, *claims = head.split("+")
            if kind not in PROGRAMS or not path:
                raise SolverTestsError(
                    f'"{build}" does not name a build. Write KIND:PATH, where KIND is one of '
                    f"{', '.join(PROGRAMS)}."
                )
            return _adapted(name, kind, Path(path).expanduser().absolute(), claims=claims)
        if "@" in name:
            from .releases import installed_release

            release = installed_release(name)
            return _adapted(name, release.kind, release.program, release.version)
        self.require(name)
        if program := name in PROGRAMS and find_program(name):
            return _adapted(name, name, program)
        if name == "py-rattler":
            return _adapted(name, name, Path(sys.executable), version(name))
        return as_backend(name, registered_backends()[name])

    def require(self, name: str) -> None:
        """Raise if a backend is missing. For a well-known one this imports nothing."""
        if name in self.named or "@" in name or (name in WELL_KNOWN and _is_installed(name)):
            return
        if name in WELL_KNOWN:
            raise SolverTestsError(
                f'the backend "{name}" is not installed here. Install it from conda-forge: '
                f"conda install -c conda-forge {package_of(name)}"
            )
        if name not in (installed := self.installed()):
            raise SolverTestsError(
                f'there is no backend "{name}".{did_you_mean(name, {*installed, *WELL_KNOWN})} '
                f"Installed backends: {', '.join(sorted(installed)) or 'none'}."
            )

    def name_problem(self, name: str) -> str | None:
        """Say what is wrong with a name in a case, whose backend need not be installed."""
        if name in WELL_KNOWN or name in (known := {*WELL_KNOWN, *self.installed()}):
            return None
        return (
            f'"{name}" is not a known backend.{did_you_mean(name, known)} '
            f"Use one of {', '.join(sorted(known))}, or install the backend."
        )


def as_backend(name: str, solver: "type[Solver] | Backend") -> "Backend":
    """Take a solver class of conda wherever a backend is wanted."""
    if not isinstance(solver, type):
        return solver
    from .conda_backend import CondaBackend

    return CondaBackend(name, solver)


def require_conda() -> None:
    Registry().require("classic")


def load_plugins(modules: Iterable[str]) -> None:
    """Import conda plugins from ``sys.path`` or the working directory, and register them."""
    for name in modules:
        require_conda()
        from .adapter.conda_state import register_plugin

        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            module = import_module(name)
        except Exception as error:
            raise SolverTestsError(
                f'--plugin: cannot import "{name}" ({error!r}). Give a module name, without '
                '".py", from the working directory or PYTHONPATH.'
            ) from None
        register_plugin(module)


def registered_backends() -> "dict[str, type[Solver]]":
    """Return the solver classes of conda's plugins, by name."""
    require_conda()
    from .adapter.conda_state import solver_plugins

    with rare_collections():
        return solver_plugins()


def _is_installed(name: str) -> bool:
    if name in PROGRAMS:
        return find_program(name) is not None
    modules = ("conda", CONDA_PLUGINS[name]) if name in CONDA_PLUGINS else ("rattler",)
    return all(map(find_spec, modules))


def _adapted(
    name: str, kind: str, path: Path, version: str = "", claims: Sequence[str] = ()
) -> "Backend":
    """``path`` is the program, or the Python that has the solver."""
    from .capabilities import FEATURES
    from .mamba import Mamba
    from .pixi import Pixi
    from .program import version_of
    from .python_solvers import python_solver

    if kind not in PROGRAMS:
        return python_solver(name, kind, version, path)
    for claim in sorted(set(claims) - FEATURES.keys()):
        raise SolverTestsError(f'a build cannot claim "{claim}". Use any of {", ".join(FEATURES)}.')
    adapter = Pixi if kind == "pixi" else Mamba
    return adapter(name, kind, version or version_of(path), path, frozenset(claims))
