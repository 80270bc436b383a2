"""Keep apart snapshots whose names differ only in case, which macOS and Windows take for one."""

import contextlib
import os
import unicodedata
import warnings

from ..errors import RSnapshotWarning
from .ledger import Ledger
from .metadata import sha256


class Spellings:
    """The first to be recorded keeps its name, and a later one gets a hash after it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._listings: dict[str, dict[str, list[str]]] = {}

    def path(self, folder: str, stem: str, ext: str) -> str:
        name, marked = stem + ext, f"{stem}~{sha256(stem + ext)[:8]}{ext}"
        listing = self._listing(folder)
        if _folded(marked) in listing:
            return folder + marked
        twins = listing.get(_folded(name)) or self._ledger.settle(
            f"spelling {folder}{_folded(name)}", [name]
        )
        if name in twins and len(twins) > 1:
            warnings.warn(
                f"{' and '.join(sorted(twins))} in {folder} are one file on macOS and Windows. "
                "Delete one with its metadata and record it again, and it gets another name.",
                RSnapshotWarning,
                stacklevel=1,
            )
        return folder + (name if _composed(name) in map(_composed, twins) else marked)

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with contextlib.suppress(OSError):
                for name in os.listdir(folder):
                    listing.setdefault(_folded(name), []).append(name)
        return self._listings[folder]


def _composed(name: str) -> str:
    """macOS may list a name with its accents taken apart."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    return _composed(name).lower()
