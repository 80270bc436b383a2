"""Read and write a snapshot file and the metadata beside it.

The metadata holds a hash of the snapshot, so a pair that does not belong together is noticed:
after an edit by hand, half a merge, or a process killed between the two renames.

Snapshots are named by `str` here and in the session. Building a `Path` for each would be a
third of the cost of replaying it.
"""

import contextlib
import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import RSnapshotError
from ..normalize import normalize_newlines, strip_trailing_whitespace

DEFAULT_FOLDER = "__r_snapshots__"
METADATA_SUFFIX = ".r-meta"
FORMAT_VERSION = 1
BOM = "\ufeff"

Kind = Literal["text", "value"]


class UnreadableError(Exception):
    """A file is there and makes no sense. The text completes "The snapshot is stale:"."""


@dataclass
class Metadata:
    name: str
    kind: Kind
    test_file: str
    """Relative to the snapshot's folder, with forward slashes."""
    origin: Literal["chunk", "code="]
    code_sha256: str
    inputs_sha256: str | None
    r_version: str | None
    packages: dict[str, str]
    content_sha256: str
    json_sha256: str | None
    """Of a value, however its JSON is laid out."""
    trailing_space: dict[str, str]
    """What editors trim off a text: by line number, and the final newlines under "end"."""

    def owner(self, snapshot: str | Path) -> Path:
        """The test file that recorded the snapshot."""
        return Path(os.path.normpath(Path(snapshot).parent / self.test_file))

    def as_recorded(self, text: str) -> str | None:
        """Undo the work of editors and formatters. None if the text was changed beyond that."""
        if sha256(text) == self.content_sha256:
            return text
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            if self.kind == "value":
                return text if json_hash(text) == self.json_sha256 else None
            restored = _with_trailing_space(text.removeprefix(BOM), self.trailing_space)
            for candidate in (restored, BOM + restored):
                if sha256(candidate) == self.content_sha256:
                    return candidate
        return None


def sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def json_hash(text: str) -> str:
    return sha256(json.dumps(json.loads(text), sort_keys=True))


def trailing_space(text: str) -> dict[str, str]:
    body = text.rstrip(" \t\n")
    lines = enumerate(body.split("\n"), start=1)
    ends = {str(number): line[len(line.rstrip(" \t")) :] for number, line in lines}
    return {key: space for key, space in {**ends, "end": text[len(body) :]}.items() if space}


def _with_trailing_space(text: str, ends: dict[str, str]) -> str:
    lines = enumerate(strip_trailing_whitespace(text).rstrip("\n").split("\n"), start=1)
    return "\n".join(line + ends.get(str(number), "") for number, line in lines) + ends.get(
        "end", ""
    )


def read(path: str, encoding: str) -> str | None:
    """The text of a file, with LF line ends, or None if there is no file."""
    try:
        with open(path, "rb", buffering=0) as file:
            return normalize_newlines(file.read().decode(encoding))
    except FileNotFoundError:
        return None
    except UnicodeError as error:
        raise UnreadableError(
            f"it is not {encoding} text ({error}); check --r-snapshot-encoding"
        ) from None
    except OSError as error:
        raise RSnapshotError(
            f"{path} cannot be read: {error.strerror}. "
            "Fix that, or choose another name or --r-snapshot-dir."
        ) from None


def read_metadata(snapshot: str) -> Metadata | None:
    try:
        text = read(snapshot + METADATA_SUFFIX, "utf-8")
        if text is None:
            return None
        fields = json.loads(text.removeprefix(BOM))
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            raise UnreadableError(
                f"its metadata has format_version {version!r}, so upgrade pytest-r-snapshot"
            )
        return Metadata(**fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableError(f"its {METADATA_SUFFIX} file is malformed ({error})") from None


def write(snapshot: str, text: str, encoding: str, metadata: Metadata) -> None:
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
        snapshot + METADATA_SUFFIX: (json.dumps(fields, indent=2) + "\n").encode(),
        snapshot: content,
    }
    folder = Path(snapshot).parent
    staged = {path: folder / f".{uuid.uuid4().hex}.tmp" for path in files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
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
