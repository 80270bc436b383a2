"""Channels: repodata as bytes for the server, and the same repodata as records for the oracle."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from .._cases.paths import INDEX_FILES, SHARD_INDEX, index_file, package_table, served_subdirs
from .._errors import CaseError, did_you_mean
from .._specs import KNOWN_SUBDIRS, Spec
from ..models import Package, Repodata, listed
from .records import Record, check_version, parse_spec, specs_in
from .repodata import Document, Info, compressed, document_of, read_index, read_table, shard_files

REPODATA_FILES = ("repodata.json", "current_repodata.json")
INLINE_CHANNEL = "inline"
RESERVED_NAMES = ("defaults", "local", "pypi", *KNOWN_SUBDIRS)

_PLACEMENT = ("channel", "format", "current", "v3", "removed", "still_listed")
_Index = Mapping[str, list[Record]]


class Channel(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self._indexes: dict[str, _Index] = {}
        self._current: dict[str, set[str]] = {}
        self._specs: dict[tuple[str, str], list[Spec]] = {}

    @abstractmethod
    def subdirs(self) -> list[str]:
        """Return the subdirs that hold records."""

    @abstractmethod
    def document(self, subdir: str, filename: str = "repodata.json") -> Document:
        """Return one of ``REPODATA_FILES``. A subdir that the channel lacks is empty."""

    def repodata(self, subdir: str, filename: str) -> bytes:
        """Return the same as JSON."""
        return msgspec.json.encode(self.document(subdir, filename))

    def encodings(self, subdir: str) -> Sequence[str]:
        """Return the forms in which a subdir is served."""
        return ["json"]

    def file(self, subdir: str, path: str) -> bytes | None:
        """Return what the server holds at a path below a subdir."""
        return self.repodata(subdir, path) if path in REPODATA_FILES else None

    def info(self, subdir: str) -> Info:
        return msgspec.convert(self.document(subdir).info or {}, Info)

    def index(self, subdir: str) -> _Index:
        """Return the records that a subdir lists, by package name."""
        if subdir not in self._indexes:
            index: dict[str, list[Record]] = {}
            for record in self.document(subdir).records(self.name, subdir):
                index.setdefault(record.name, []).append(record)
            self._indexes[subdir] = index
        return self._indexes[subdir]

    def specs(self, subdir: str, name: str) -> list[Spec]:
        """Return the specs in the records of a package, each once."""
        if (subdir, name) not in self._specs:
            self._specs[subdir, name] = specs_in(self.index(subdir).get(name, ()))
        return self._specs[subdir, name]

    def current(self, subdir: str) -> set[str]:
        """Return the files that ``current_repodata.json`` lists."""
        if subdir not in self._current:
            entries = self.document(subdir, "current_repodata.json").entries()
            self._current[subdir] = {fn for fn, _, _ in entries}
        return self._current[subdir]

    def gone(self) -> Sequence[Record]:
        """Return the records that the channel has removed, and that a prefix may still hold."""
        return ()


class FolderChannel(Channel):
    """A folder whose subdirs have one of ``INDEX_FILES`` or a ``package_table``, read once."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name)
        self._folder = folder
        self._subdirs: list[str] | None = None
        self._files: dict[tuple[str, str], tuple[bytes, Document]] = {}

    def subdirs(self) -> list[str]:
        if self._subdirs is None:
            self._subdirs = served_subdirs(self._folder)
        return self._subdirs

    def document(self, subdir: str, filename: str = "repodata.json") -> Document:
        return self._read(subdir, filename)[1]

    def repodata(self, subdir: str, filename: str) -> bytes:
        return self._read(subdir, filename)[0]

    def _read(self, subdir: str, filename: str) -> tuple[bytes, Document]:
        if (subdir, filename) not in self._files:
            folder = self._folder / subdir
            if path := index_file(folder, filename):
                found = read_index(path)
            elif filename != "repodata.json":
                found = self._read(subdir, "repodata.json")
            elif path := package_table(self._folder, subdir):
                found = read_table(path, subdir)
            elif not self.subdirs():
                raise CaseError(f"{self._folder} has no SUBDIR/repodata.json. Add one.", "input")
            elif held := sorted(folder.glob("[!.]*")):
                raise CaseError(
                    f"{folder} holds {held[0].name} but no index, so it would be served as empty. "
                    f"Add one of {', '.join(INDEX_FILES)}, or remove the folder.",
                    "input",
                )
            else:
                empty = document_of(subdir, ())
                found = msgspec.json.encode(empty), empty
            self._files[subdir, filename] = found
        return self._files[subdir, filename]


class InlineChannel(Channel):
    """The records that a case lists itself."""

    def __init__(self, name: str, packages: Iterable[Package], platform: str) -> None:
        super().__init__(name)
        self._listed: list[tuple[Record, bool]] = []
        self._gone: list[Record] = []
        for package in packages:
            if package.removed and not package.still_listed:
                self._gone.append(record_of(package, platform))
            else:
                self._listed.append((record_of(package, platform), package.current))

    def subdirs(self) -> list[str]:
        return sorted({record.subdir for record, _ in self._listed})

    def document(self, subdir: str, filename: str = "repodata.json") -> Document:
        full = filename == "repodata.json"
        records = (r for r, current in self._listed if r.subdir == subdir and (full or current))
        return document_of(subdir, records, (r.fn for r in self._gone if r.subdir == subdir))

    def gone(self) -> Sequence[Record]:
        return self._gone


class PresentedChannel(Channel):
    """A channel as the ``repodata`` key of a case presents it.

    ``options`` has the settings by subdir. Those under "" count where a subdir's own are silent.
    """

    def __init__(self, plain: Channel, options: Mapping[str, Repodata]) -> None:
        super().__init__(plain.name)
        self._plain = plain
        self._options = options
        self._shards: dict[str, dict[str, bytes]] = {}

    def subdirs(self) -> list[str]:
        return self._plain.subdirs()

    def index(self, subdir: str) -> _Index:
        return self._plain.index(subdir)

    def gone(self) -> Sequence[Record]:
        return self._plain.gone()

    def options(self, subdir: str) -> Repodata:
        layers = (self._options[key] for key in ("", subdir) if key in self._options)
        given = {k: v for layer in layers for k, v in msgspec.to_builtins(layer).items()}
        return msgspec.convert(given, Repodata)

    def document(self, subdir: str, filename: str = "repodata.json") -> Document:
        info = msgspec.to_builtins(msgspec.structs.replace(self.options(subdir), served_as=None))
        return self._plain.document(subdir, filename).with_info(info)

    def encodings(self, subdir: str) -> Sequence[str]:
        return listed(self.options(subdir).served_as) or ["json"]

    def file(self, subdir: str, path: str) -> bytes | None:
        encodings, filename = self.encodings(subdir), path.removesuffix(".zst")
        if filename in REPODATA_FILES:
            if ("json" if path == filename else "zst") not in encodings:
                return None
            data = self.repodata(subdir, filename)
            return data if path == filename else compressed(data)
        if "shards" not in encodings or not path.startswith((SHARD_INDEX, "shards/")):
            return None
        if subdir not in self._shards:
            self._shards[subdir] = shard_files(self.document(subdir), subdir)
        return self._shards[subdir].get(path)


def record_of(package: Package, platform: str) -> Record:
    """Return a package of a case with the fields and types that repodata has."""
    subdir = package.subdir or ("noarch" if package.noarch else platform)
    fields = {
        key: value
        for key, value in msgspec.structs.asdict(package).items()
        if value is not None and key not in _PLACEMENT
    }
    fields.update(
        subdir=subdir, depends=listed(package.depends), constrains=listed(package.constrains)
    )
    fields.setdefault("size", 0)  # the conda command adds up the sizes before it prints a plan
    for key in fields.keys() & {"track_features", "features"}:
        fields[key] = " ".join(listed(fields[key]))
    if package.flags is not None:
        fields["flags"] = listed(package.flags)
    if package.extra_depends is not None:
        fields["extra_depends"] = {k: listed(v) for k, v in package.extra_depends.items()}
    if isinstance(package.noarch, bool) and fields.pop("noarch"):
        fields["noarch"] = "generic"
    fn = f"{package.name}-{package.version}-{package.build}.{package.format}"
    channel = package.channel or INLINE_CHANNEL
    return Record(channel, subdir, fn, fields, package.v3, package.removed)


def checked_record(package: Package, platform: str, *where: str | int) -> Record:
    """Return the record of a package, or refuse what no channel could hold."""
    record = record_of(package, platform)
    check_channel_name(record.channel, *where, "channel")
    check_subdir(record.subdir, *where, "subdir")
    check_version(package.version, *where, "version")
    for place, text in record.specs():
        parse_spec(text, *where, *place)
    if package.still_listed and not package.removed:
        message = 'still_listed counts only for a removed record. Add "removed: true", or drop it.'
        raise CaseError(message, *where, "still_listed")
    return record


def check_channel_name(name: str, *where: str | int) -> None:
    if name in RESERVED_NAMES or name.rpartition("/")[2] in KNOWN_SUBDIRS:
        raise CaseError(f'conda gives the name "{name}" a meaning. Rename the channel.', *where)


def check_subdir(subdir: str, *where: str | int) -> None:
    if subdir not in KNOWN_SUBDIRS:
        advice = did_you_mean(subdir, KNOWN_SUBDIRS) or " Use one such as linux-64 or noarch."
        raise CaseError(f'conda knows no subdir "{subdir}".{advice}', *where)


def folder_channels(folders: Mapping[str, Path]) -> Mapping[str, Channel]:
    return {name: FolderChannel(name, folder) for name, folder in folders.items()}
