"""Find the snapshots that no test wants any more.

A file is called unused only if its metadata proves that we wrote it, and every test that could
have asked for it ran to its end or is gone. A wrong answer here would delete someone's work.
"""

import contextlib
import fnmatch
import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import chunks
from ..errors import ChunkParseError, RSnapshotError
from . import counterexamples
from . import files as _store
from .files import DEFAULT_FOLDER, METADATA_SUFFIX, PENDING_SUFFIX, UnreadableError
from .metadata import Kind, Metadata


@dataclass
class Findings:
    unused: list[Path] = field(default_factory=list)
    irreplaceable: list[Path] = field(default_factory=list)
    """Unused corpora with counterexamples that no other corpus has taken over."""
    unknown: list[Path] = field(default_factory=list)
    """Files among the snapshots that no test asked for, and that we may not have written."""
    pending: list[Path] = field(default_factory=list)
    chunk_gone: list[Path] = field(default_factory=list)
    """Snapshots that lost their chunk, in test files that did not run whole."""
    undecided: list[Path] = field(default_factory=list)
    """Snapshots that nothing read, in test files that did not run whole."""
    left_out: set[Path] = field(default_factory=set)
    """Test files with snapshots that the run did not collect."""


class Survey:
    """`complete` holds each collected test file, with whether all of its tests passed."""

    def __init__(
        self, rootpath: Path, complete: dict[Path, bool], used: set[str], encodings: set[str]
    ) -> None:
        self._rootpath = rootpath
        self._complete = complete
        self._used = used
        self._encodings = encodings
        self._labels = functools.cache(_labels)
        self.findings = Findings()

    def look_beside(self, directory: Path) -> None:
        """Survey the default snapshot folder of one directory of tests."""
        for folder in _subfolders(directory / DEFAULT_FOLDER):
            owners = {
                path for path in self._complete if path.with_suffix("") == directory / folder.name
            }
            owners |= {path for path in [directory / f"{folder.name}.py"] if path.is_file()}
            for snapshot in self._untouched(folder):
                self._judge(snapshot, owners)

    def look_in(self, snapshot_dir: Path) -> None:
        """Survey a folder that all test files share, and that may hold other things too."""
        for folder in _subfolders(snapshot_dir):
            collected = {path for path in self._complete if path.stem == folder.name}
            for snapshot in self._untouched(folder):
                metadata = _metadata(snapshot)
                if metadata is None and (not collected or snapshot.suffix == ".py"):
                    continue
                owners = collected | self._python_files[folder.name]
                if metadata and (owner := metadata.owner(snapshot)).is_file():
                    owners |= {owner} if owner.stem == folder.name else set()
                self._judge(snapshot, owners)

    def look_for_left_out(self, roots: Sequence[Path], skipped: Sequence[str]) -> None:
        """Find test files with snapshots in directories that the run never entered."""
        for root in roots:
            for directory, _ in walk(root, skipped):
                folders = _subfolders(directory / DEFAULT_FOLDER)
                owners = {directory / f"{folder.name}.py" for folder in folders}
                self.findings.left_out |= set(filter(Path.is_file, owners - self._complete.keys()))

    def _untouched(self, folder: Path) -> list[Path]:
        names = {entry.name for entry in os.scandir(folder) if entry.is_file()}
        pending = {name for name in names if name.endswith(PENDING_SUFFIX)}
        self.findings.pending += [folder / name.removesuffix(PENDING_SUFFIX) for name in pending]
        snapshots = {
            name.removesuffix(METADATA_SUFFIX)
            for name in names - pending
            if not name.startswith(".") or name.endswith(METADATA_SUFFIX)
        }
        prefix = f"{folder}{os.sep}"
        untouched = [folder / name for name in sorted(snapshots) if prefix + name not in self._used]
        return [path for path in untouched if not self._is_used_by_another_spelling(path)]

    def _is_used_by_another_spelling(self, path: Path) -> bool:
        """Through a link, or on a file system that ignores case."""
        return _identity(path) in self._used_identities

    @functools.cached_property
    def _used_identities(self) -> set[tuple[int, int] | None]:
        return {_identity(Path(path)) for path in self._used} - {None}

    def _judge(self, snapshot: Path, owners: set[Path]) -> None:
        self.findings.left_out |= owners - self._complete.keys()
        is_ours = owners <= self._complete.keys() and self._is_ours(snapshot, owners)
        if all(self._complete.get(owner) for owner in owners):
            if is_ours and self._has_own_counterexamples(snapshot):
                self.findings.irreplaceable.append(snapshot)
            else:
                (self.findings.unused if is_ours else self.findings.unknown).append(snapshot)
        elif is_ours:
            is_lost = self._lost_its_chunk(snapshot, owners)
            (self.findings.chunk_gone if is_lost else self.findings.undecided).append(snapshot)

    def _has_own_counterexamples(self, snapshot: Path) -> bool:
        keys = counterexamples.keys_in(str(snapshot)) if _is_corpus(snapshot) else set()
        return bool(keys and keys - self._used_counterexamples)

    @functools.cached_property
    def _used_counterexamples(self) -> set[str]:
        corpora = (path for path in self._used if _is_corpus(Path(path)))
        return set().union(*map(counterexamples.keys_in, corpora))

    def _is_ours(self, snapshot: Path, owners: set[Path]) -> bool:
        """Whether metadata vouches for this name, place and content. A copy is the user's."""
        metadata = _metadata(snapshot)
        if metadata is None or snapshot.is_symlink():
            return False
        is_in_place = owners or Path(metadata.test_file).stem == snapshot.parent.name
        rest = snapshot.name.removeprefix(metadata.name)
        if not is_in_place or rest == snapshot.name or rest[:1] not in (".", "[", "~"):
            return False
        try:
            readings = [_store.load(str(snapshot), metadata.kind, each) for each in self._encodings]
        except RSnapshotError:
            return False
        return any(stored.problem is None for stored in readings)

    def _lost_its_chunk(self, snapshot: Path, owners: set[Path]) -> bool:
        metadata = _metadata(snapshot)
        try:
            return (
                metadata is not None
                and metadata.origin == "chunk"
                and not any(metadata.name in self._labels(owner) for owner in owners)
            )
        except (ChunkParseError, SyntaxError, UnicodeError):
            return False

    @functools.cached_property
    def _python_files(self) -> defaultdict[str, set[Path]]:
        """The project's Python files by stem, collected or not."""
        found = defaultdict(set)
        for directory, files in walk(self._rootpath, [".*"]):
            for name in files:
                if name.endswith(".py"):
                    found[name.removesuffix(".py")].add(directory / name)
        return found


def _labels(path: Path) -> set[str]:
    return {chunk.label for chunk in chunks._scan(chunks._read_source(path), path)}


def delete(snapshot: Path) -> None:
    """Remove a snapshot, its metadata, and the folders that it leaves empty."""
    snapshot.unlink(missing_ok=True)
    Path(f"{snapshot}{METADATA_SUFFIX}").unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        snapshot.parent.rmdir()
        if snapshot.parent.parent.name == DEFAULT_FOLDER:
            snapshot.parent.parent.rmdir()


def walk(root: Path, skipped: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """Each directory with its files, but for environments and names that match `skipped`."""
    for directory, folders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        unwanted = {name for pattern in skipped for name in fnmatch.filter(folders, pattern)}
        folders[:] = [] if is_environment else set(folders) - unwanted
        yield Path(directory), files


def _subfolders(root: Path) -> list[Path]:
    try:
        return sorted(Path(e) for e in os.scandir(root) if e.is_dir(follow_symlinks=False))
    except OSError:
        return []


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_corpus(snapshot: Path) -> bool:
    metadata = _metadata(snapshot)
    return metadata is not None and metadata.kind is Kind.CORPUS


def _metadata(snapshot: Path) -> Metadata | None:
    try:
        return _store.read_metadata(str(snapshot))
    except (UnreadableError, RSnapshotError):
        return None
