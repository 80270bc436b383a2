"""Hash the project's files that a snapshot came from, and notice when they change.

A file is named from the snapshot's folder, so the names hold wherever pytest is started. The
metadata says where that folder was, so they also hold when a test file moves with its snapshots.
"""

import codecs
import glob
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from .metadata import Metadata

PRESENT, ABSENT = "present", "absent"
"""In place of a hash, for a file that R only looked for."""
_LARGEST_TEXT = 1 << 28


def relative(path: str | Path, folder: str) -> str:
    try:
        path = os.path.relpath(path, folder)
    except ValueError:  # It is on another drive of Windows.
        path = os.fspath(path)
    return path.replace(os.sep, "/")


def base(metadata: Metadata, folder: str, cwd: Path) -> str:
    """The folder that the files are named from: the snapshot's, before any move."""
    before = os.path.normpath(cwd / metadata.folder) if metadata.folder else folder
    paths = (os.path.normpath(os.path.join(before, name)) for name in metadata.files)
    return before if before != folder and any(map(os.path.isfile, paths)) else folder


def matches(pattern: str, folder: str) -> list[str]:
    """The files that a pattern matches. Both are named from `folder`, which need not exist."""
    whole = os.path.normpath(os.path.join(glob.escape(folder), pattern))
    found = glob.glob(whole, recursive=True)
    return sorted(relative(path, folder) for path in found if os.path.isfile(path))


def stamp(path: str) -> tuple[int, ...] | None:
    """Changes whenever the file is written. None if it is not there."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Hashes:
    """Reads each file once, for as long as it stays as it is."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, tuple[int, ...]], str] = {}

    def of(self, name: str, folder: str) -> str | None:
        path = os.path.normpath(os.path.join(folder, name))
        if not os.path.isfile(path) or (now := stamp(path)) is None:
            return None
        if (path, now) not in self._known:
            self._known[path, now] = _hash(path, now[0])
        return self._known[path, now]

    def change(self, metadata: Metadata, folder: str, declared: Iterable[str]) -> str | None:
        """Why the files are no longer those of the recording."""

        def shown(name: str) -> str:
            return os.path.normpath(os.path.join(folder, name))

        for name, recorded in metadata.files.items():
            if recorded in (PRESENT, ABSENT):
                if os.path.isfile(shown(name)) != (recorded == PRESENT):
                    fate = "is gone" if recorded == PRESENT else "has appeared"
                    return f"{shown(name)}, which R looked for, {fate}"
            elif (now := self.of(name, folder)) != recorded:
                return f"{shown(name)}, which R read, {'has changed' if now else 'is missing'}"
        for pattern, names in metadata.patterns.items():
            if new := set(matches(pattern, folder)) - set(names):
                return f"{shown(min(new))} has been added to the files that R read"
        for pattern in declared:
            if pattern not in metadata.patterns:
                return f"{shown(pattern)} was declared after it was recorded"
        return None


def _hash(path: str, size: int) -> str:
    """Blind, in a text, to what git and editors do to line ends and to a BOM."""
    with open(path, "rb") as file:
        is_text = size < _LARGEST_TEXT and b"\0" not in file.read(8000)
        file.seek(0)
        if not is_text:
            return hashlib.file_digest(file, "sha256").hexdigest()
        text = file.read().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").removesuffix(b"\n")
    return hashlib.sha256(text).hexdigest()
