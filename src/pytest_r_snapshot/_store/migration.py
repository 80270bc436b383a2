"""Read what earlier releases stored as if it had today's format. No other module knows of them.

Values, corpora and pending changes have only gained optional keys, and need no migration.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from .._values import serialize, xdr
from .._values.data import Names
from ..errors import RSnapshotWarning
from .metadata import FORMAT_VERSION, Metadata, sha256

_VERSION = re.compile(r'"format_version": \d+')
_SINCE_2: dict[str, Any] = {"folder": None, "variables": {}}
_LACKING = {
    1: _SINCE_2
    | dict.fromkeys(["setup_sha256", "settings", "collation"])
    | {"files": {}, "patterns": {}},
    2: _SINCE_2,
    FORMAT_VERSION: {},
}


def metadata(fields: dict[str, Any]) -> Metadata:
    """Raises ValueError, LookupError or TypeError if the fields are those of no version."""
    if (lacking := _LACKING.get(fields["format_version"])) is None:
        raise ValueError("it has no known format_version")
    return Metadata.from_fields(lacking | fields | {"format_version": FORMAT_VERSION})


def to_store(text: str, old: str | None) -> str:
    """The old JSON if only its version differs, so that a file changes only with its value."""
    return old if old and _VERSION.sub("", old, 1) == _VERSION.sub("", text, 1) else text


def rehash_inputs(found: Metadata, inputs: Mapping[str, object], snapshot: str) -> None:
    """Version 1 gave R some inputs in another form. A hash of that form still vouches for them."""
    if (
        found.settings is not None
        or sha256(_Version1Writer().inputs(inputs)) != found.inputs_sha256
    ):
        return
    if (today := sha256(serialize.inputs(inputs))) != found.inputs_sha256:
        found.inputs_sha256 = today
        warnings.warn(
            f"{snapshot} was recorded by a release that gave R these inputs with another time "
            "zone, or spelled a number in their names otherwise. Record it again with "
            "--r-snapshot=record.",
            RSnapshotWarning,
            stacklevel=1,
        )


class _Version1Writer(serialize.Writer):
    def _labels(self, names: Names, path: str) -> bytes:
        labels = [
            f"{key:.15g}".replace("inf", "Inf") if isinstance(key, float) and text else text
            for key, text in zip(names.keys or names.labels, names.labels, strict=True)
        ]
        return xdr.strings(labels, path)

    def _zone(self, moments: Sequence[datetime], path: str) -> str:
        zones = [moment.tzinfo for moment in moments]
        names = {getattr(zone, "key", None) or getattr(zone, "zone", "UTC") for zone in zones}
        return str(names.pop() or "UTC") if len(names) == 1 else "UTC"
