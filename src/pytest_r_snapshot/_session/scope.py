"""What a test brings to its snapshots: their names, its chunks, and its markers."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from .._store.files import METADATA_SUFFIX, PENDING_SUFFIX, UnreadableError, read_metadata
from .._store.metadata import sha256
from .._values.serialize import NO_INPUTS
from ..errors import ChunkNotFoundError, RSnapshotError, SnapshotNameError
from .session import Session
from .source import Source, from_argument

__tracebackhide__ = True

_NOT_IN_A_NAME = re.compile(r"[/\\\x00-\x1f]")
_NOT_PORTABLE = re.compile(r"[^A-Za-z0-9_.,=+\[\]-]")
_LONGEST = 100


class Scope:
    def __init__(self, session: Session, test_path: Path, nodeid: str) -> None:
        self.session, self.test_path, self.nodeid = session, test_path, nodeid
        self.setup: tuple[Source, ...] = ()
        self.declared: tuple[str, ...] = ()
        self._node: object = None
        self._exts: dict[str, set[str]] = {}
        self._unnamed = 0

    def enter(self, node: pytest.Item | pytest.Collector) -> None:
        """Take in a test or a module, with its markers from the outermost inwards."""
        self._node = node
        for holder in node.listchain():
            for mark in holder.own_markers:
                if take := _MARKERS.get(mark.name):
                    take(self, mark.args, mark.kwargs)

    def locate(
        self, name: str | None, ext: str | None, code: str | None, inputs: bytes
    ) -> tuple[str, str, Source | None]:
        """A snapshot's name and path, and its code unless that is the chunk of that name."""
        if name is None:
            source = self._own_chunk() if code is None else from_argument(code, None)
            name = self._next_name()
            return name, self.path(name, ext), source
        name = _checked_name(name)
        given = None if code is None else from_argument(code, name)
        if inputs != NO_INPUTS and (case := getattr(self._node, "callspec", None)):
            own = self.path(name, ext, _portable(f"[{case.id}]"))
            if os.path.exists(own) or not _serves(case, name, self.path(name, ext), inputs):
                return name, own, given
        return name, self.path(name, ext), given

    def path(self, name: str, ext: str | None, case: str = "") -> str:
        folder = self.session.folder(self.test_path)
        if ext is None and len(declared := self._exts.get(name, set())) == 1:
            [ext] = declared
            start = folder + name + case
            # Recorded by a plugin that ignored the marker's ext.
            if not os.path.exists(start + ext) and os.path.exists(f"{start}.txt"):
                ext = None
        ext = ".txt" if ext is None else ext if ext == ".json" else _checked_ext(ext)
        path = self.session.spellings.path(folder, name + case, ext)
        if path.lower().endswith((METADATA_SUFFIX, PENDING_SUFFIX)):
            raise SnapshotNameError(
                f"{os.path.basename(path)!r} has an ending that is kept for the plugin's own "
                "files. Choose another ext."
            )
        return path

    def path_for(self, name: str, ext: str | None) -> str:
        return self.path(_checked_name(name), ext)

    def _test(self) -> pytest.Function:
        if not isinstance(self._node, pytest.Function):
            raise SnapshotNameError(
                f"{self.nodeid} is no test to name a snapshot after. Pass name=."
            )
        return self._node

    def _next_name(self) -> str:
        chain = self._test().listchain()
        name = ".".join(n.name for n in chain if isinstance(n, pytest.Class | pytest.Function))
        self._unnamed += 1
        return _portable(name) + f"-{self._unnamed}" * (self._unnamed > 1)

    def _own_chunk(self) -> Source:
        """The nearest chunk above the call within the test, or else that of its one marker."""
        code = inspect.unwrap(self._test().function).__code__
        frame = inspect.currentframe()
        while frame and frame.f_code is not code:
            frame = frame.f_back
        sources = self.session.sources
        if frame and (
            found := sources.last_between(code.co_filename, code.co_firstlineno, frame.f_lineno)
        ):
            return found
        if len(self._exts) == 1:
            return sources.require(self.test_path, *self._exts).as_the_tests()
        raise ChunkNotFoundError(
            f"{self.nodeid} has no R chunk above this call. Add one to the test's body, or pass "
            "code=, or name= with the label of a chunk."
        )

    def _take_label(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        given = dict(zip(("name", "ext"), args, strict=False), **kwargs)
        is_well_formed = "name" in given and given.keys() <= {"name", "ext"}
        if not is_well_formed or len(given) != len(args) + len(kwargs):
            raise RSnapshotError(
                f"{self.nodeid}: the r_snapshot marker takes one name and, if you like, ext=. "
                'Write @pytest.mark.r_snapshot("label"), once for each chunk.'
            )
        name = _checked_name(given["name"])
        self.session.sources.require(self.test_path, name)
        exts = self._exts.setdefault(name, set())
        if given.get("ext") is not None:
            exts.add(_checked_ext(given["ext"]))

    def _take_setup(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if len(args) == 1 and not kwargs:
            source = self.session.sources.require(self.test_path, _checked_name(args[0]))
        elif not args and kwargs.keys() == {"code"}:
            source = from_argument(kwargs["code"], None)
            source.path, source.line = self.test_path, 1
        else:
            raise RSnapshotError(
                f"{self.nodeid}: the r_snapshot_setup marker takes a chunk's label, or code=. "
                'Write pytest.mark.r_snapshot_setup("label").'
            )
        self.setup += (source,)

    def _take_files(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if kwargs or not args or not all(isinstance(arg, str | os.PathLike) for arg in args):
            raise RSnapshotError(
                f"{self.nodeid}: the r_snapshot_files marker takes paths or glob patterns. "
                'Write pytest.mark.r_snapshot_files("data/*.csv").'
            )
        self.declared += tuple(map(os.fspath, args))


_MARKERS: dict[str, Callable[[Scope, Sequence[Any], Mapping[str, Any]], None]] = {
    "r_snapshot": Scope._take_label,
    "r_snapshot_setup": Scope._take_setup,
    "r_snapshot_files": Scope._take_files,
}


def _serves(case: Any, name: str, path: str, inputs: bytes) -> bool:
    """Whether a name needs no `[case]`: it has the case in it, or is recorded for these inputs."""
    words = f" {_words(name)} "
    values = [value for value in case.params.values() if isinstance(value, str | int | float)]
    if any(f" {_words(str(value))} " in words for value in (case.id, *values)):
        return True
    if not os.path.exists(path):
        return False
    try:
        metadata = read_metadata(path)
    except UnreadableError:
        return True
    return metadata is None or metadata.inputs_sha256 == sha256(inputs)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text))


def _portable(name: str) -> str:
    """A name that any file system takes. A hash keeps apart those that had to be changed."""
    safe = _NOT_PORTABLE.sub("_", name)[:_LONGEST]
    return safe if safe == name else f"{safe}~{sha256(name)[:8]}"


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or name.strip() in ("", ".", "..") or _NOT_IN_A_NAME.search(name):
        raise SnapshotNameError(
            f"{name!r} cannot name a snapshot file. Use text without slashes, such as 'fit-1'."
        )
    return name.strip()


def _checked_ext(ext: object) -> str:
    if not isinstance(ext, str) or _NOT_IN_A_NAME.search(ext):
        raise SnapshotNameError(f"{ext!r} cannot be a file extension. Use one such as '.csv'.")
    return "." + (ext.strip().removeprefix(".") or "txt")
