"""Read and write a snapshot file and the metadata beside it.

Snapshots are named by `str` here and in the session. Building a `Path` for each would be a
third of the cost of replaying it.
"""

import codecs
import contextlib
import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._text import decode
from ..errors import NewerFormatError, RSnapshotError
from . import migration
from .metadata import BINARY, FORMAT_VERSION, JSON, Kind, Metadata

DEFAULT_FOLDER = "__r_snapshots__"
METADATA_SUFFIX = ".r-meta"
PENDING_SUFFIX = ".r-pending"
_BLOCK = 1 << 16


class UnreadableError(Exception):
    """A file is there and makes no sense. The text completes "The snapshot is stale:"."""


@dataclass(slots=True)
class Stored:
    """What is on disk. `problem` says why it can serve no code at all."""

    text: str | None = None
    metadata: Metadata | None = None
    problem: str | None = None
    has_bom: bool = False

    @property
    def is_bare(self) -> bool:
        return self.text is not None and self.metadata is None and self.problem is None


def load(
    path: str, kind: Kind, text_encoding: str, inputs: Mapping[str, object] | None = None
) -> Stored:
    """Raises NewerFormatError, in which case the files must be left as they are."""
    stored = Stored()
    try:
        stored.metadata = read_metadata(path)
    except UnreadableError as error:
        stored.problem = str(error)
    if (data := read_bytes(path)) is None:
        return stored
    if inputs and stored.metadata:
        migration.rehash_inputs(stored.metadata, inputs, path)
    encoding = kind.encoding(text_encoding)
    try:
        text = data.decode(encoding) if kind in BINARY else decode(data, encoding)
    except UnicodeError as error:
        stored.problem = f"it is not {encoding} text ({error}); check --r-snapshot-encoding"
        return stored
    stored.has_bom = data.startswith(codecs.BOM_UTF8)
    stored.text = text
    metadata = stored.metadata
    if metadata and metadata.kind is not kind:
        stored.problem = f"it was recorded as {metadata.kind}, and is read as {kind}"
    elif metadata and (recorded := metadata.as_recorded(text)) is not None:
        stored.text = recorded
    else:
        damage = _damage(path, text) if kind in JSON else ""
        if metadata:
            stored.problem = f"the file is no longer what R wrote{damage}"
        elif kind is not Kind.TEXT and not stored.problem:
            stored.problem = f"its {METADATA_SUFFIX} file is missing, so nothing vouches for it"
    return stored


def _damage(path: str, text: str) -> str:
    try:
        refuse_newer(path, json.loads(text))
    except ValueError as error:
        return " (it holds git's conflict marks)" if "\n<<<<<<<" in text else f" ({error})"
    return ""


def refuse_newer(path: str, document: Any) -> None:
    """All of our JSON files count their versions together."""
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format_version {version}, and this release knows {FORMAT_VERSION} at "
            "most. The file was left as it is. To use it, upgrade pytest-r-snapshot."
        )


def read_bytes(path: str) -> bytes | None:
    """None if there is no file. This makes half the system calls of open()."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            blocks = []
            while block := os.read(descriptor, _BLOCK):
                blocks.append(block)
            return b"".join(blocks)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RSnapshotError(
            f"{path} cannot be read: {error.strerror}. "
            "Fix that, or choose another name or --r-snapshot-dir."
        ) from None


def read_metadata(snapshot: str) -> Metadata | None:
    if (data := read_bytes(snapshot + METADATA_SUFFIX)) is None:
        return None
    try:
        fields = json.loads(decode(data))
        refuse_newer(snapshot + METADATA_SUFFIX, fields)
        return migration.metadata(fields)
    except (ValueError, LookupError, TypeError) as error:
        raise UnreadableError(f"its {METADATA_SUFFIX} file is malformed ({error})") from None


def encoded(snapshot: str, text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise RSnapshotError(
            f"{snapshot}: R printed {text[error.start]!r}, which {encoding} cannot hold. "
            "Nothing was written. Record with --r-snapshot-encoding=utf-8."
        ) from None


def write(snapshot: str, content: bytes, metadata: Metadata) -> None:
    # Metadata first: a text that is left without any would replay unchecked.
    replace_all({snapshot + METADATA_SUFFIX: as_json(vars(metadata)), snapshot: content})


def as_json(fields: Mapping[str, Any]) -> bytes:
    return (json.dumps(fields, indent=2) + "\n").encode()


def replace_all(files: Mapping[str, bytes]) -> None:
    """Replace files of one folder, or none if any cannot be written."""
    *_, last = files
    folder = os.path.dirname(last)
    staged = {path: os.path.join(folder, f".{uuid.uuid4().hex}.tmp") for path in files}
    try:
        os.makedirs(folder or ".", exist_ok=True)
        for path, data in files.items():
            Path(staged[path]).write_bytes(data)
        for path in files:
            os.replace(staged[path], path)
            del staged[path]
    except OSError as error:
        raise RSnapshotError(
            f"{last} cannot be written: {error}. Fix that, or choose another --r-snapshot-dir."
        ) from None
    finally:
        for temporary in staged.values():
            with contextlib.suppress(OSError):
                os.unlink(temporary)
