"""What is kept beside a snapshot: hashes of all that it came from, and of the snapshot itself.

With the last, a pair that does not belong together is noticed: after an edit by hand, half a
merge, or a process killed between the two renames.
"""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Self

from .._text import BOM, plain
from ..normalize import strip_trailing_whitespace

FORMAT_VERSION = 3

Origin = Literal["chunk", "test", "code="]
"""The chunk with the snapshot's name, another chunk of the test, or an argument."""


class Kind(StrEnum):
    TEXT = "text"
    VALUE = "value"
    OUTCOME = "outcome"
    CORPUS = "corpus"
    BYTES = "bytes"
    FILE = "file"

    def encoding(self, of_text: str) -> str:
        """All content is held as `str`. Latin-1 maps each byte to one character and back."""
        return of_text if self is Kind.TEXT else "latin-1" if self in BINARY else "utf-8"


BINARY = frozenset({Kind.BYTES, Kind.FILE})
JSON = frozenset({Kind.VALUE, Kind.OUTCOME, Kind.CORPUS})
_KINDS = {kind.value: kind for kind in Kind}


@dataclass
class Metadata:
    format_version: int
    name: str
    kind: Kind
    test_file: str
    """Relative to the snapshot's folder, with forward slashes, as are `files` and `patterns`."""
    origin: Origin
    code_sha256: str
    inputs_sha256: str | None
    r_version: str | None
    packages: dict[str, str]
    content_sha256: str
    json_sha256: str | None
    """Of a value, however its JSON is laid out."""
    trailing_space: dict[str, str]
    """What editors trim off a text: by line number, and the final newlines under "end"."""
    setup_sha256: str | None
    settings: dict[str, str] | None
    """Hashes, as a variable may hold a secret. None if neither settings nor files were recorded."""
    files: dict[str, str]
    """The hash of each file that R read, or whether one that it only looked for was there."""
    patterns: dict[str, list[str]]
    """The files that each glob pattern matched."""
    collation: str | None
    folder: str | None
    """Where the snapshot was recorded, from R's working directory."""
    variables: dict[str, str | None]
    """The environment variables that the code uses: a hash of each that the tests had set."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Raises LookupError or TypeError if they are not those of metadata."""
        self = cls(**fields)
        self.kind = _KINDS[self.kind]
        texts = self.name, self.test_file, self.folder or ""
        tables = self.packages, self.settings or {}, self.files, self.patterns, self.variables
        if {*map(type, texts)} != {str} or {*map(type, tables)} != {dict}:
            raise TypeError("a field has the wrong type")
        return self

    def owner(self, snapshot: str | Path) -> Path:
        """The test file that recorded the snapshot."""
        return Path(os.path.normpath(Path(snapshot).parent / self.test_file))

    def as_recorded(self, text: str) -> str | None:
        """Undo the work of git, editors and formatters. None if the text changed beyond that."""
        if self.kind in BINARY:
            readings = text, text.replace("\r\n", "\n")
            return next((t for t in readings if digest(self.kind, t) == self.content_sha256), None)
        if sha256(text) == self.content_sha256:
            return text
        text = plain(text)
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            if self.kind in JSON:
                return text if json_hash(text) == self.json_sha256 else None
            restored = _with_trailing_space(text, self.trailing_space)
            for candidate in (restored, BOM + restored):
                if sha256(candidate) == self.content_sha256:
                    return candidate
        return None


def content_fields(kind: Kind, text: str) -> dict[str, Any]:
    """The fields of `Metadata` that vouch for the content."""
    return {
        "content_sha256": digest(kind, text),
        "json_sha256": json_hash(text) if kind in JSON else None,
        "trailing_space": _trailing_space(text) if kind is Kind.TEXT else {},
    }


def digest(kind: Kind, text: str) -> str:
    return sha256(text.encode(kind.encoding("utf-8")))


def sha256(data: str | bytes) -> str:
    raw = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()


def json_hash(text: str) -> str:
    return sha256(json.dumps(json.loads(text), sort_keys=True))


def _trailing_space(text: str) -> dict[str, str]:
    body = text.rstrip(" \t\n")
    lines = enumerate(body.split("\n"), start=1)
    ends = {str(number): line[len(line.rstrip(" \t")) :] for number, line in lines}
    return {key: space for key, space in {**ends, "end": text[len(body) :]}.items() if space}


def _with_trailing_space(text: str, ends: dict[str, str]) -> str:
    lines = enumerate(strip_trailing_whitespace(text).rstrip("\n").split("\n"), start=1)
    body = "\n".join(line + ends.get(str(number), "") for number, line in lines)
    return body + ends.get("end", "")
