"""Where the bundled dataset and the channel folders are."""

from collections.abc import Iterable
from pathlib import Path

from .._errors import SolverTestsError


def bundled_suite() -> Path:
    """Return the dataset: inside the package in a wheel, at the top level of a checkout."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "conda-solver-tests"
    return installed if installed.is_dir() else package.parent.parent / "conda-solver-tests"


def find_channels(directories: Iterable[Path]) -> dict[str, Path]:
    """Return the folder of each channel by name: the bundled ones, and those in ``directories``."""
    channels: dict[str, Path] = {}
    for directory in (bundled_suite() / "channels", *directories):
        if not directory.is_dir():
            raise SolverTestsError(f"--conda-channels: {directory} is not a folder.")
        folders = [
            directory.resolve() / folder.name
            for folder in sorted(directory.iterdir())
            if folder.is_dir() and not folder.name.startswith((".", "__"))
        ]
        if not any(directory.glob("*/*/repodata.json")):
            advice = "Each channel needs NAME/SUBDIR/repodata.json in it."
            if any(directory.glob("*/repodata.json")):
                advice = "It is a channel itself: pass its parent folder."
            raise SolverTestsError(f"--conda-channels: {directory} holds no channel. {advice}")
        for folder in folders:
            if channels.setdefault(folder.name, folder) != folder:
                raise SolverTestsError(
                    f"--conda-channels: {channels[folder.name]} and {folder} are both the channel "
                    f'"{folder.name}". Rename one.'
                )
    return channels
