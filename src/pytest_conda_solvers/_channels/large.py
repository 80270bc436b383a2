"""The world of a question to channels of any size. A record is decoded once it is reached."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import msgspec

from .._cases.paths import index_file, indexed_subdirs
from .._errors import CaseError
from .._oracle.facts import Bans
from .._specs import Spec, SpecError, spec_of, version_of
from .._world.channels import FolderChannel
from .._world.records import Record
from .._world.repodata import Info, read_fields, read_listing
from .._world.world import World
from ..models import TestInput
from .sources import ChannelFolder


@dataclass(frozen=True)
class InstallSetup:
    """Where packages come from, and what they are to be installed on."""

    channels: Sequence[ChannelFolder]
    """The highest priority first."""
    platform: str
    virtual: Mapping[str, str | None] = field(default_factory=dict)
    """As ``virtual_packages`` in a case."""
    strict: bool = False
    add_pip: bool = False
    exclude_newer: str | None = None

    def input(self, specs: Sequence[str] = (), pins: Sequence[str] = ()) -> TestInput:
        return TestInput(
            channels=[source.name for source in self.channels],
            subdirs=[self.platform, "noarch"],
            virtual_packages=dict(self.virtual),
            channel_priority="strict" if self.strict else None,
            add_pip=self.add_pip,
            exclude_newer=self.exclude_newer,
            specs_to_add=list(specs),
            pinned_packages=list(pins) or None,
        )

    def world(self, specs: Sequence[str] = (), pins: Sequence[str] = ()) -> World:
        return World(self.input(specs, pins), {s.name: channel_of(s) for s in self.channels})


def priority_bans(world: World) -> Bans:
    """Strict priority hides a package in lower channels, unless the request names its channel."""
    strict = world.input.channel_priority == "strict"
    placed = {spec.name for spec in world.add if spec.channel}

    def bans(record: Record) -> Iterator[tuple[str, Spec | None]]:
        # A supposed record has no channel.
        if strict and record.channel and record.name not in placed:
            highest = world.available(record.name)[0].channel
            yield from [("priority", None)] if record.channel != highest else ()

    return bans


class LargeChannel(FolderChannel):
    """A record with a malformed version or spec is not offered, as no client can install it."""

    def __init__(self, source: ChannelFolder) -> None:
        super().__init__(source.name, source.folder)
        self._subdir_indexes: dict[str, _SubdirIndex] = {}

    def subdirs(self) -> list[str]:
        return indexed_subdirs(self._folder)  # a copy of a remote channel grows with each platform

    def index(self, subdir: str) -> "_SubdirIndex":
        if subdir not in self._subdir_indexes:
            if not (path := index_file(self._folder / subdir)):
                self.document(subdir)  # refuses a folder of packages that lacks its index
            self._subdir_indexes[subdir] = _SubdirIndex(self.name, subdir, path)
        return self._subdir_indexes[subdir]

    def info(self, subdir: str) -> Info:
        return Info()  # ChannelFinder has followed the relations


@lru_cache(maxsize=16)
def channel_of(source: ChannelFolder) -> LargeChannel:
    return LargeChannel(source)


class _Outline(msgspec.Struct):
    name: str
    depends: list[str] | None = None
    extra_depends: dict[str, list[str]] | None = None


_OUTLINES = msgspec.json.Decoder(_Outline)


class _SubdirIndex(Mapping[str, list[Record]]):
    def __init__(self, channel: str, subdir: str, path: Path | None) -> None:
        self._place = channel, subdir
        self._path = path or Path()
        self._listed: dict[str, list[tuple[str, msgspec.Raw, bool]]] = {}
        self._records: dict[str, list[Record]] = {}
        self._malformed: dict[str, dict[Record, str]] = {}
        self.size = 0
        if path is None:
            return
        listing = read_listing(path)
        self._removed = set(listing.removed or ())
        revised = {f"{stem}.{e}": r for e, each in listing.v3.items() for stem, r in each.items()}
        for v3, section in ((False, listing.conda), (False, listing.packages), (True, revised)):
            self.size += len(section)
            for fn, raw in section.items():
                try:
                    name = _OUTLINES.decode(raw).name
                except msgspec.DecodeError as error:
                    raise CaseError(f"{path}: {fn} is no record ({error}). Correct it.") from None
                self._listed.setdefault(name, []).append((fn, raw, v3))

    def __getitem__(self, name: str) -> list[Record]:
        if name not in self._records:
            records = [self._record(*entry) for entry in self._listed[name]]
            flaws = {record: flaw for record in records if (flaw := flaw_of(record))}
            self._records[name] = [record for record in records if record not in flaws]
            self._malformed[name] = flaws
        return self._records[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def contents(self, name: str) -> dict[str, bytes]:
        """Return the records of a package by file, as they are written."""
        return {fn: bytes(raw) for fn, raw, _ in self._listed.get(name, ())}

    def wants(self, name: str) -> set[str]:
        """Return the specs on which any record of a package depends, without reading them."""
        texts: set[str] = set()
        for _, raw, _ in self._listed[name]:
            outline = _OUTLINES.decode(raw)
            texts.update(outline.depends or (), *(outline.extra_depends or {}).values())
        return texts

    def malformed(self, name: str) -> Mapping[Record, str]:
        """Return the records of a package that are not offered, each with what is wrong."""
        return self._malformed[name] if name in self else {}

    def _record(self, fn: str, raw: msgspec.Raw, v3: bool) -> Record:
        fields = read_fields(self._path, fn, raw)
        fields["depends"] = list(map(sys.intern, fields.get("depends") or ()))
        return Record(*self._place, fn, fields, v3, fn in self._removed)


def flaw_of(record: Record) -> str:
    text = record.version
    try:
        version_of(text)
        if spec_of(text := record.name).name != text:
            raise SpecError("a name has only lowercase letters, digits and any of . _ -")
        for texts in (record.depends, record.constrains, *record.extra_depends.values()):
            for text in texts:
                spec_of(text)
    except SpecError as error:
        return f'"{text}" is malformed ({error})'
    return ""
