"""Channels: repodata as bytes for the server, and the same repodata as records for the oracle."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from .._errors import CaseError
from ..models import Package, listed
from .records import Record

REPODATA_FILES = ("repodata.json", "current_repodata.json")
INLINE_CHANNEL = "inline"

_Index = dict[str, list[Record]]


class _Repodata(msgspec.Struct):
    packages: dict[str, dict[str, Any]] = {}
    conda: dict[str, dict[str, Any]] = msgspec.field(default={}, name="packages.conda")


class Channel(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self._indexes: dict[str, _Index] = {}

    @abstractmethod
    def subdirs(self) -> list[str]:
        """Return the subdirs that hold records."""

    @abstractmethod
    def repodata(self, subdir: str, filename: str) -> bytes:
        """Return one of ``REPODATA_FILES``. A subdir that the channel lacks is empty."""

    @abstractmethod
    def _records(self, subdir: str) -> Iterable[Record]: ...

    def index(self, subdir: str) -> _Index:
        """Return the records of a subdir by package name."""
        if subdir not in self._indexes:
            index: _Index = {}
            for record in self._records(subdir):
                index.setdefault(record.fields["name"], []).append(record)
            self._indexes[subdir] = index
        return self._indexes[subdir]


class FolderChannel(Channel):
    """A folder with ``SUBDIR/repodata.json``. Each file is read once."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name)
        self._folder = folder
        self._files: dict[tuple[str, str], bytes] = {}

    def subdirs(self) -> list[str]:
        return sorted(path.parent.name for path in self._folder.glob("*/repodata.json"))

    def repodata(self, subdir: str, filename: str) -> bytes:
        if (subdir, filename) not in self._files:
            paths = (self._folder / subdir / name for name in (filename, "repodata.json"))
            path = next((path for path in paths if path.is_file()), None)
            data = path.read_bytes().removeprefix(BOM_UTF8) if path else _encode(subdir, ())
            self._files[subdir, filename] = data
        return self._files[subdir, filename]

    def _records(self, subdir: str) -> Iterable[Record]:
        path = self._folder / subdir / "repodata.json"
        if not self.subdirs():
            raise CaseError(f"{self._folder} has no SUBDIR/repodata.json. Add one.", "input")
        try:
            repodata = msgspec.json.decode(self.repodata(subdir, path.name), type=_Repodata)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CaseError(f"{path} is not repodata ({error}). Correct it.", "input") from None
        for fn, fields in (*repodata.conda.items(), *repodata.packages.items()):
            for key in ("name", "version", "build"):
                if not isinstance(fields.get(key), str):
                    raise CaseError(f'{path}: {fn} has no "{key}" as text. Add it.', "input")
            yield Record(self.name, subdir, fn, fields)


class InlineChannel(Channel):
    """The records that a case lists itself."""

    def __init__(self, name: str, packages: Sequence[Package], platform: str) -> None:
        super().__init__(name)
        self._all = [record_of(package, platform) for package in packages]
        self._current = [r for r, p in zip(self._all, packages, strict=True) if p.current]

    def subdirs(self) -> list[str]:
        return sorted({record.subdir for record in self._all})

    def repodata(self, subdir: str, filename: str) -> bytes:
        return _encode(subdir, self._all if filename == "repodata.json" else self._current)

    def _records(self, subdir: str) -> Iterable[Record]:
        return (record for record in self._all if record.subdir == subdir)


def record_of(package: Package, platform: str) -> Record:
    """Return a package of a case with the fields and types that repodata has."""
    subdir = package.subdir or ("noarch" if package.noarch else platform)
    fields = {
        key: value
        for key, value in msgspec.structs.asdict(package).items()
        if value is not None and key not in ("channel", "format", "current")
    }
    fields.update(
        subdir=subdir, depends=listed(package.depends), constrains=listed(package.constrains)
    )
    fields.setdefault("size", 0)  # the conda command adds up the sizes before it prints a plan
    for key in fields.keys() & {"track_features", "features"}:
        fields[key] = " ".join(listed(fields[key]))
    if isinstance(package.noarch, bool) and fields.pop("noarch"):
        fields["noarch"] = "generic"
    fn = f"{package.name}-{package.version}-{package.build}.{package.format}"
    return Record(package.channel or INLINE_CHANNEL, subdir, fn, fields)


def _encode(subdir: str, records: Iterable[Record]) -> bytes:
    repodata: dict[str, Any] = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
    for record in records:
        if record.subdir == subdir:
            section = "packages.conda" if record.fn.endswith(".conda") else "packages"
            repodata[section][record.fn] = record.fields
    return msgspec.json.encode({**repodata, "repodata_version": 1})
