"""Apply ``patch_instructions.json`` to a copy of a channel, as an indexer would."""

from codecs import BOM_UTF8
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import msgspec

from .._cases.paths import index_file
from .._cases.suite import shown
from .._errors import SolverTestsError
from .._specs import KNOWN_SUBDIRS
from .._world.repodata import Listing, read_listing

_FILE = "patch_instructions.json"
_REVOKED = "package_has_been_revoked"
"""A dependency that nothing provides. Indexers give it to a revoked record."""
_Changes = dict[str, dict[str, Any]]


class Instructions(msgspec.Struct, forbid_unknown_fields=True):
    patch_instructions_version: Literal[1] = 1
    packages: _Changes = {}
    conda: _Changes = msgspec.field(default={}, name="packages.conda")
    revoke: list[str] = []
    remove: list[str] = []

    @property
    def files(self) -> set[str]:
        return {*self.packages, *self.conda, *self.revoke, *self.remove}


def write_patched(patch: Path, channel: Path, copy: Path, subdirs: Collection[str]) -> list[str]:
    """Index ``copy`` as the patched channel, and return notes on what the patch did not touch.

    ``patch`` is a folder with a file for each subdir, or one file. That is for the subdir in whose
    folder it lies, or else for any that lists its records.
    """
    files = sorted(patch.glob(f"*/{_FILE}")) if patch.is_dir() else [patch]
    instructions = {file: _read(file) for file in files}
    unused = {file: each.files for file, each in instructions.items()}
    touched = False
    for subdir in subdirs:
        if not (index := index_file(channel / subdir)):
            continue
        listing = read_listing(index)
        for file, each in instructions.items():
            folder = file.absolute().parent.name
            if folder == subdir or folder not in KNOWN_SUBDIRS:
                used = _apply(each, listing)
                unused[file] -= used
                touched |= bool(used)
        (copy / subdir).mkdir()
        (copy / subdir / "repodata.json").write_bytes(msgspec.json.encode(listing))
    if not touched:
        raise SolverTestsError(
            f"{patch} changes no record of {', '.join(subdirs)} in the first channel. Name the "
            f"platform that it is for, and a {_FILE} or a folder with SUBDIR/{_FILE}."
        )
    return [
        f"{file.parent.name}/{file.name} names files that were not found in "
        f"{', '.join(subdirs)}: {len(names):,}, such as {min(names)}"
        for file, names in unused.items()
        if names
    ]


def _read(file: Path) -> Instructions:
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(BOM_UTF8), type=Instructions)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"{shown(file)} is no {_FILE} ({error}). Correct it; JSON must be UTF-8."
        raise SolverTestsError(message) from None


def _apply(instructions: Instructions, listing: Listing) -> set[str]:
    """Return the names that were found. What is said of a .tar.bz2 holds for its .conda twin."""
    used = set()

    def entries(fn: str) -> list[tuple[dict[str, msgspec.Raw], str]]:
        twin = fn.removesuffix(".tar.bz2") + ".conda" if fn.endswith(".tar.bz2") else fn
        stem, extension = twin.removesuffix(".conda"), "conda" if twin == fn else "tar.bz2"
        places = [(listing.packages, fn), (listing.conda, twin)]
        places += ((listing.v3.get(each, {}), stem) for each in {extension, "conda"})
        found = [(section, key) for section, key in places if key in section]
        used.update([fn] if found else [])
        return found

    def edit(fn: str, changes: dict[str, Any], more: list[str]) -> None:
        for section, key in entries(fn):
            fields = msgspec.json.decode(section[key]) | changes
            fields["depends"] = [*(fields.get("depends") or ()), *more]
            kept = {key: value for key, value in fields.items() if value is not None}
            section[key] = msgspec.Raw(msgspec.json.encode(kept))

    for fn, changes in (*instructions.packages.items(), *instructions.conda.items()):
        edit(fn, changes, [])
    for fn in instructions.revoke:
        edit(fn, {}, [_REVOKED])
    for fn in instructions.remove:
        for section, key in entries(fn):
            del section[key]
    return used
