"""Find solver backends by name. conda is imported only when a name needs it."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .._errors import SolverTestsError, did_you_mean

if TYPE_CHECKING:
    from conda.core.solve import Solver

DEFAULT_BACKEND = "libmamba"
WELL_KNOWN = {
    "classic": "conda",
    "libmamba": "conda_libmamba_solver",
    "rattler": "conda_rattler_solver",
}


def require_conda() -> None:
    if find_spec("conda") is None:
        raise SolverTestsError(
            "conda is not installed in this Python environment. Install it from conda-forge: "
            "conda install -c conda-forge conda conda-libmamba-solver. "
            "To run other tests without the solver cases, pass --no-bundled-solver-tests."
        )


def load_plugins(modules: Iterable[str]) -> None:
    """Import conda plugins from ``sys.path`` or the working directory, and register them."""
    for name in modules:
        from conda.base.context import context

        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            module = import_module(name)
        except Exception as error:
            raise SolverTestsError(
                f'--plugin: cannot import "{name}" ({error!r}). Give a module name, without '
                '".py", from the working directory or PYTHONPATH.'
            ) from None
        # conda ignores a module that has registered itself already.
        context.plugin_manager.register(module)


def registered_backends() -> "dict[str, type[Solver]]":
    require_conda()
    from .conda_state import solver_plugins

    return solver_plugins()


def get_backend(name: str) -> "type[Solver]":
    backends = registered_backends()
    if name not in backends:
        package = WELL_KNOWN.get(name, "").replace("_", "-")
        advice = (
            f" Install {package} from conda-forge." if package else did_you_mean(name, backends)
        )
        raise SolverTestsError(
            f'no solver backend "{name}" is registered with conda.{advice} '
            f"Installed backends: {', '.join(sorted(backends))}."
        )
    return backends[name]


def require_backend(name: str) -> None:
    """Like ``get_backend``, but at no cost for a well-known backend that is installed."""
    if name not in WELL_KNOWN or find_spec(WELL_KNOWN[name]) is None:
        get_backend(name)


def check_backend_name(name: str) -> str | None:
    """Say what is wrong with a name in a case, which may be of a backend that is not installed."""
    if name in WELL_KNOWN:
        return None
    known = {*WELL_KNOWN, *(registered_backends() if find_spec("conda") else ())}
    if name in known:
        return None
    return (
        f'"{name}" is not a known backend.{did_you_mean(name, known)} '
        f"Use one of {', '.join(sorted(known))}, or install the backend."
    )


def describe_backend(name: str, backend: type) -> str:
    """Return the name with the version of the code behind it, as in "libmamba 26.7.0"."""
    for cls in backend.__mro__:
        package = cls.__module__.partition(".")[0]
        if version := getattr(sys.modules.get(package), "__version__", None):
            own = cls is backend or WELL_KNOWN.get(name) == package
            return f"{name} {version}" if own else f"{name} (on {package} {version})"
    return name
