"""Read and write a snapshot file and the metadata beside it.

The metadata holds a hash of the snapshot, so a pair that does not belong together is noticed:
after an edit by hand, half a merge, or a process killed between the two renames.
"""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .errors import RSnapshotError
from .normalize import normalize_newlines, strip_trailing_whitespace

DEFAULT_FOLDER = "__r_snapshots__"
METADATA_SUFFIX = ".r-meta"
FORMAT_VERSION = 1

Kind = Literal["text", "value"]


class UnreadableError(Exception):
    """A file is there and makes no sense. The text completes "The snapshot cannot be used:"."""


@dataclass(frozen=True)
class Metadata:
    name: str
    kind: Kind
    test_file: str
    """Relative to the snapshot's folder, with forward slashes."""
    origin: Literal["chunk", "code="]
    code_sha256: str
    inputs_sha256: str | None
    content_sha256: str
    final_newlines: int
    r_version: str | None
    packages: dict[str, str]

    def owner(self, snapshot: Path) -> Path:
        """The test file that recorded the snapshot."""
        return Path(os.path.normpath(snapshot.parent / self.test_file))


def sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def content_hash(kind: Kind, text: str) -> str:
    """A hash that the work of editors and formatters leaves as it is."""
    if kind == "text":
        return sha256(strip_trailing_whitespace(text).rstrip("\n"))
    try:
        return sha256(json.dumps(json.loads(text), sort_keys=True))
    except ValueError:
        return sha256(text)


def final_newlines(text: str) -> int:
    return len(text) - len(text.rstrip("\n"))


def metadata_path(snapshot: Path) -> Path:
    return Path(f"{snapshot}{METADATA_SUFFIX}")


def read(path: Path | str, encoding: str) -> str | None:
    """The text of a file, without a BOM and with LF line ends, or None if there is no file."""
    try:
        with open(path, "rb", buffering=0) as file:
            return normalize_newlines(file.read().decode(encoding).removeprefix("\ufeff"))
    except FileNotFoundError:
        return None
    except UnicodeError as error:
        raise UnreadableError(
            f"it is not {encoding} text ({error}); check --r-snapshot-encoding"
        ) from None


def read_metadata(snapshot: Path) -> Metadata | None:
    try:
        text = read(f"{snapshot}{METADATA_SUFFIX}", "utf-8")
        if text is None:
            return None
        fields = json.loads(text)
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            raise UnreadableError(
                f"its metadata has format_version {version!r}, so upgrade pytest-r-snapshot"
            )
        return Metadata(**fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableError(f"its {METADATA_SUFFIX} file is malformed ({error})") from None


def write(snapshot: Path, text: str, encoding: str, metadata: Metadata) -> None:
    """Replace both files, or neither if either cannot be written."""
    try:
        content = text.encode(encoding)
    except UnicodeEncodeError as error:
        raise RSnapshotError(
            f"{snapshot}: R printed {text[error.start]!r}, which {encoding} cannot hold. "
            "Nothing was written. Record with --r-snapshot-encoding=utf-8."
        ) from None
    fields = {"format_version": FORMAT_VERSION, **vars(metadata)}
    # Metadata first: a snapshot that is left without any would replay unchecked.
    files = {
        metadata_path(snapshot): (json.dumps(fields, indent=2) + "\n").encode(),
        snapshot: content,
    }
    staged = {path: snapshot.with_name(f".{uuid.uuid4().hex}.tmp") for path in files}
    try:
        snapshot.parent.mkdir(parents=True, exist_ok=True)
        try:
            for path, data in files.items():
                staged[path].write_bytes(data)
            for path in files:
                staged[path].replace(path)
        finally:
            for temporary in staged.values():
                temporary.unlink(missing_ok=True)
    except OSError as error:
        raise RSnapshotError(
            f"{snapshot} cannot be written: {error}. Fix that, or choose another --r-snapshot-dir."
        ) from None
