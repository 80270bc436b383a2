"""Write the files that users keep."""

import os
import shutil
from pathlib import Path

from ._errors import SolverTestsError


def relative_path(path: Path | str, start: Path | None = None) -> str:
    """Spell a path for a file that others read. One on another drive stays absolute."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(path).as_posix()


def check_writable(path: Path) -> None:
    """Say before the work, and not after it, that ``write_file`` would fail."""
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in (*target.parents, target) if parent.exists())
    if path.is_dir():
        problem = "it is a folder"
    elif path.exists() and not os.access(path, os.W_OK):
        problem = "it is read-only"
    elif not (_is_stream(path) or (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK))):
        problem = f"{folder} is not a folder that you may write to"
    else:
        return
    raise SolverTestsError(f"{path} cannot be written, as {problem}. Name another file.")


def write_file(path: Path, text: str) -> None:
    """Write a file whole or not at all. A link, a pipe and a file's mode stay what they are."""
    check_writable(path)
    if _is_stream(path):
        path.write_text(text, encoding="utf-8")
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.touch()
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()
