"""A recording that waits beside its snapshot until someone accepts or rejects it."""

import base64
import contextlib
import json
import os
from dataclasses import dataclass
from typing import Self

from .._text import decode
from ..errors import RSnapshotError
from . import files as _files
from . import migration
from .files import METADATA_SUFFIX, PENDING_SUFFIX
from .metadata import FORMAT_VERSION, Metadata, sha256


@dataclass(frozen=True)
class Pending:
    snapshot: str
    summary: str
    replaces: str
    """A hash of the files that `summary` compares with."""
    content: bytes
    metadata: Metadata

    @classmethod
    def read(cls, snapshot: str) -> Self:
        path = snapshot + PENDING_SUFFIX
        try:
            fields = json.loads(decode(_files.read_bytes(path) or b""))
            _files.refuse_newer(path, fields)
            content = base64.b64decode(fields["content"], validate=True)
            metadata = migration.metadata(fields["metadata"])
            return cls(snapshot, str(fields["summary"]), fields["replaces"], content, metadata)
        except (ValueError, LookupError, TypeError) as error:
            raise RSnapshotError(
                f"{path} is malformed ({error}). Delete it, and run pytest --r-snapshot=propose."
            ) from None

    def write(self) -> None:
        fields = {
            "format_version": FORMAT_VERSION,
            "summary": self.summary,
            "replaces": self.replaces,
            "content": base64.b64encode(self.content).decode(),
            "metadata": vars(self.metadata),
        }
        _files.replace_all({self.snapshot + PENDING_SUFFIX: _files.as_json(fields)})

    def accept(self) -> None:
        if state_of(self.snapshot) != self.replaces:
            raise RSnapshotError(
                f"{self.snapshot} has changed since this was proposed, and was left as it is. "
                "Run pytest --r-snapshot=propose again."
            )
        _files.write(self.snapshot, self.content, self.metadata)
        discard(self.snapshot)


def state_of(snapshot: str) -> str:
    both = (_files.read_bytes(snapshot + suffix) or b"" for suffix in ("", METADATA_SUFFIX))
    return sha256(b"\0".join(both).replace(b"\r\n", b"\n"))


def discard(snapshot: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(snapshot + PENDING_SUFFIX)
