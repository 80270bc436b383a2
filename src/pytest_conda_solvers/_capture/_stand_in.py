"""Copies of what conda would write to, so that it never touches the user's prefix.

Even reading can change a prefix: conda deletes the record of a package that pip has replaced.
"""

import shutil
import tempfile
from pathlib import Path

from conda.base.context import context

_PYTHON_METADATA = (".dist-info", ".egg-info", ".egg", ".egg-link")


def copy_prefix(real: Path, stand_in: Path) -> None:
    shutil.copytree(real / "conda-meta", stand_in / "conda-meta")
    # conda insists that site-packages resolves to a place inside the prefix.
    if context.prefix_data_interoperability and (real / "lib").is_dir():
        shutil.copytree(real / "lib", stand_in / "lib", symlinks=True, ignore=_all_but_metadata)
    for entry in real.iterdir():
        if not (stand_in / entry.name).exists():
            (stand_in / entry.name).symlink_to(entry)


def _all_but_metadata(folder: str, names: list[str]) -> list[str]:
    path = Path(folder)
    if path.name == "site-packages":
        return [name for name in names if not name.endswith(_PYTHON_METADATA)]
    if any(part.endswith(_PYTHON_METADATA) for part in path.parts):
        return []
    return [n for n in names if n != "site-packages" and not (path / n / "site-packages").is_dir()]


def cache_outside(prefix: Path, pkgs_dir: Path) -> str:
    """Return a package cache that conda may write to. The base environment holds its own."""
    if not pkgs_dir.resolve().is_relative_to(prefix.resolve()):
        return str(pkgs_dir)
    copy = Path(tempfile.gettempdir(), pkgs_dir.resolve().relative_to(prefix.resolve()))
    if not copy.exists() and (pkgs_dir / "cache").is_dir():
        shutil.copytree(pkgs_dir / "cache", copy / "cache")
    return str(copy)
