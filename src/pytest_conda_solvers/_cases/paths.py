"""Where the bundled dataset, the channel folders and the cache are."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .._errors import SolverTestsError

SHARD_INDEX = "repodata_shards.msgpack.zst"
INDEX_FILES = ("repodata.json", "repodata.json.zst", "repodata.json.bz2", SHARD_INDEX)
"""What makes a folder a subdir of a channel. The first that exists is read."""
_PACKAGE_TABLES = ("_noarch.json", "_non-noarch.json")


@cache
def bundled_suite() -> Path:
    """Return the dataset: inside the package in a wheel, at the top level of a checkout."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "conda-solver-tests"
    return installed if installed.is_dir() else package.parent.parent / "conda-solver-tests"


@cache
def is_bundled(path: Path) -> bool:
    return path.resolve().is_relative_to(bundled_suite())


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("PYTEST_CONDA_SOLVERS_CACHE")
    return Path(chosen or user_cache_path("pytest-conda-solvers")).resolve()


def find_channels(directories: Iterable[Path] = ()) -> dict[str, Path]:
    """Return the folder of each channel by name: the bundled ones, and those in ``directories``."""
    channels: dict[str, Path] = {}
    for directory in (bundled_suite() / "channels", *directories):
        if not directory.is_dir():
            raise SolverTestsError(f"--conda-channels: {directory} is not a folder.")
        found = _channels_in(directory.resolve())
        if not any(map(served_subdirs, found.values())):
            advice = "Each channel needs NAME/SUBDIR/repodata.json in it."
            if indexed_subdirs(directory):
                advice = "It is a channel itself: pass its parent folder."
            raise SolverTestsError(f"--conda-channels: {directory} holds no channel. {advice}")
        for name, folder in found.items():
            if channels.setdefault(name, folder) != folder:
                raise SolverTestsError(
                    f"--conda-channels: {channels[name]} and {folder} are both the channel "
                    f'"{name}". Rename one.'
                )
    return channels


def index_file(subdir: Path, filename: str = "repodata.json") -> Path | None:
    """Return the file of a subdir that holds ``repodata.json`` or a variant, in any form."""
    names = (name.replace("repodata.json", filename) for name in INDEX_FILES)
    return next((subdir / name for name in names if (subdir / name).is_file()), None)


def package_table(channel: Path, subdir: str) -> Path | None:
    """Return the file beside a channel's folder in which upstream keeps the records of a subdir.

    ``NAME_noarch.json`` and ``NAME_non-noarch.json`` map file names to records. The second serves
    every platform, and the folder itself need not exist.
    """
    path = channel.with_name(channel.name + _PACKAGE_TABLES[subdir != "noarch"])
    return path if path.is_file() else None


def index_files(channel: Path) -> list[Path]:
    """Return every file that holds records of a channel, upstream's tables beside it included."""
    tables = (channel.with_name(channel.name + ending) for ending in _PACKAGE_TABLES)
    inside = (path for name in INDEX_FILES for path in channel.glob(f"*/*{name}"))
    return sorted([*filter(Path.is_file, tables), *inside])


def indexed_subdirs(channel: Path) -> list[str]:
    return sorted(folder.name for folder in channel.glob("*/") if index_file(folder))


def served_subdirs(channel: Path) -> list[str]:
    tables = (subdir for subdir in ("linux-64", "noarch") if package_table(channel, subdir))
    return sorted({*indexed_subdirs(channel), *tables})


def _channels_in(directory: Path) -> dict[str, Path]:
    folders = []
    for folder in sorted(directory.iterdir()):
        if folder.is_dir() and not folder.name.startswith((".", "__")):
            folders += [folder, *filter(indexed_subdirs, sorted(folder.glob("label/**/*/")))]
    for ending in _PACKAGE_TABLES:
        folders += (p.with_name(p.name.removesuffix(ending)) for p in directory.glob(f"?*{ending}"))
    return {folder.relative_to(directory).as_posix(): folder for folder in folders}
