"""The backends that are built in."""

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
