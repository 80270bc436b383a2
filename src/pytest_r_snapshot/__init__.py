"""Check Python against output recorded from R, and replay without R."""

import pytest

from ._values.data import NA
from .normalize import normalize_newlines, strip_trailing_whitespace
from .settings import RSnapshotSettings, SnapshotMode
from .snapshot import RSnapshot

__all__ = [
    "NA",
    "RSnapshot",
    "RSnapshotSettings",
    "SnapshotMode",
    "normalize_newlines",
    "r_snapshot",
    "strip_trailing_whitespace",
]


def r_snapshot(name: str, *, ext: str | None = None) -> pytest.MarkDecorator:
    """Short for `pytest.mark.r_snapshot`: the test needs the R chunk labelled `name`."""
    return pytest.mark.r_snapshot(name, ext=ext)
