"""The backends that are built in, and where they are."""

import sys
from pathlib import Path
from shutil import which

DEFAULT_BACKEND = "libmamba"
CONDA_PLUGINS = {
    "classic": "conda",
    "libmamba": "conda_libmamba_solver",
    "rattler": "conda_rattler_solver",
}
"""With the module that each is in."""
PROGRAMS = ("micromamba", "mamba", "pixi")
WELL_KNOWN = (*CONDA_PLUGINS, *PROGRAMS, "py-rattler")


def package_of(kind: str) -> str:
    """Return the package on conda-forge that holds a backend."""
    return CONDA_PLUGINS.get(kind, kind).replace("_", "-")


def find_program(name: str) -> Path | None:
    """Look in this environment first, which need not be activated, and then on PATH."""
    found = which(name, path=Path(sys.executable).parent) or which(name)
    return Path(found).absolute() if found else None
