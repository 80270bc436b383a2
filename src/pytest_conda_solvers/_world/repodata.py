"""The index of a subdir in the forms that CEP 15, 16, 36 and 48 give it: read and written."""

import bz2
import hashlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import msgspec
import zstandard

from .._cases.paths import SHARD_INDEX
from .._errors import CaseError
from .records import Record

_Entries = dict[str, dict[str, Any]]
_DIGESTS = ("md5", "sha256")


class _Fields(msgspec.Struct):
    """What a solve reads of a record. The record itself is kept whole."""

    name: str
    version: str
    build: str
    build_number: int | None = None
    depends: list[str] | None = None
    constrains: list[str] | None = None
    extra_depends: dict[str, list[str]] | None = None
    flags: list[str] | None = None
    timestamp: float | None = None
    indexed_timestamp: float | None = None


class Relations(msgspec.Struct):
    base: str | None = None
    overrides: str | None = None


class Info(msgspec.Struct):
    """What a solve reads of ``info``."""

    base_url: str | None = None
    channel_relations: Relations | None = None


class Document(msgspec.Struct, omit_defaults=True):
    """A ``repodata.json``, or one shard."""

    info: dict[str, Any] | None = None
    packages: _Entries | None = None
    conda: _Entries | None = msgspec.field(default=None, name="packages.conda")
    v3: dict[str, _Entries] = {}
    removed: list[str] | None = None
    repodata_version: int | None = None

    def entries(self) -> Iterator[tuple[str, dict[str, Any], bool]]:
        """Yield the file name and fields of each record, and whether it is under ``v3``."""
        for section in (self.conda, self.packages):
            for fn, fields in (section or {}).items():
                yield fn, fields, False
        for extension, section in self.v3.items():
            for stem, fields in section.items():
                yield f"{stem}.{extension}", fields, True

    def records(self, channel: str, subdir: str) -> Iterator[Record]:
        removed = set(self.removed or ())
        for fn, fields, v3 in self.entries():
            yield Record(channel, subdir, fn, fields, v3, fn in removed)

    def with_info(self, info: dict[str, Any]) -> "Document":
        info = {**(self.info or {}), **info}
        version = 2 if info.get("base_url") else 1
        return msgspec.structs.replace(self, info=info, repodata_version=version)


class Listing(msgspec.Struct):
    """A ``repodata.json`` whose records are not decoded yet."""

    info: Info | None = None
    packages: dict[str, msgspec.Raw] = {}
    conda: dict[str, msgspec.Raw] = msgspec.field(default={}, name="packages.conda")
    v3: dict[str, dict[str, msgspec.Raw]] = {}
    removed: list[str] | None = None


class ShardIndex(msgspec.Struct):
    info: dict[str, Any]
    shards: dict[str, bytes]

    def place_of(self, name: str) -> str:
        """Return the URL of a package's shard, which may be relative to the subdir."""
        below = self.info.get("shards_base_url") or "."
        return f"{below.rstrip('/')}/{self.shards[name].hex()}.msgpack.zst".removeprefix("./")

    def plain_info(self) -> dict[str, Any]:
        """Return ``info`` as in ``repodata.json``, which need not spell out its own place."""
        info = {key: value for key, value in self.info.items() if key != "shards_base_url"}
        if info.get("base_url") in ("", ".", "./"):
            del info["base_url"]
        return info


def document_of(subdir: str, records: Iterable[Record], gone: Iterable[str] = ()) -> Document:
    """Return the index that lists ``records``, and has the files ``gone`` under ``removed``."""
    records = list(records)
    document = _sections((r.fn, dict(r.fields), r.v3) for r in records)
    document.removed = [*gone, *(record.fn for record in records if record.removed)]
    info: dict[str, Any] = {"subdir": subdir}
    if revised := [record for record in records if record.v3]:
        info["repodata_revisions"] = {"v3": {"n_packages": len(revised)}}
    return document.with_info(info)


def compressed(data: bytes) -> bytes:
    return zstandard.compress(data, 1)


def shard_files(document: Document, subdir: str) -> dict[str, bytes]:
    """Return the index of shards and each shard, by their paths below the subdir."""
    entries: dict[str, list[tuple[str, dict[str, Any], bool]]] = {}
    removed: dict[str, list[str]] = {}
    for fn, fields, v3 in document.entries():
        digests = {key: bytes.fromhex(fields[key]) for key in _DIGESTS if fields.get(key)}
        # CEP 36 demands a checksum, and micromamba refuses a shard without. Any will do.
        digests = digests or {"sha256": hashlib.sha256(fn.encode()).digest()}
        entries.setdefault(fields["name"], []).append((fn, fields | digests, v3))
    for fn in document.removed or ():
        removed.setdefault(fn.rsplit("-", 2)[0], []).append(fn)

    files, hashes = {}, {}
    for name in entries | removed:
        shard = _sections(entries.get(name, ()))
        shard.removed = removed.get(name, [])
        data = compressed(msgspec.msgpack.encode(shard))
        hashes[name] = hashlib.sha256(data).digest()
        files[f"shards/{hashes[name].hex()}.msgpack.zst"] = data
    info = {"subdir": subdir, "base_url": "./", "created_at": "2000-01-01T00:00:00Z"}
    info |= {**(document.info or {}), "shards_base_url": "./shards/"}
    index = {"version": 1, "info": info, "shards": hashes}
    return {SHARD_INDEX: compressed(msgspec.msgpack.encode(index)), **files}


def read_index(path: Path) -> tuple[bytes, Document]:
    """Return an index file of any form as JSON, and as a document whose types are checked."""
    place = ""
    try:
        data = _as_json(path).removeprefix(BOM_UTF8)
        # CEP 36 allows a file without bytes. It is served as it is.
        document = msgspec.json.decode(data or b"{}", type=Document)
        place = "info: "
        msgspec.convert(document.info or {}, Info)
        for fn, fields, _ in document.entries():
            place = f"{fn}: "
            msgspec.convert(fields, _Fields)
    except (msgspec.DecodeError, zstandard.ZstdError, ValueError, OSError) as error:
        raise _not_repodata(path, f"{place}{error}") from None
    return data, document


def read_listing(path: Path) -> Listing:
    """Read an index file of any form, and leave its records for later."""
    try:
        return msgspec.json.decode(_as_json(path).removeprefix(BOM_UTF8) or b"{}", type=Listing)
    except (msgspec.DecodeError, zstandard.ZstdError, ValueError, OSError) as error:
        raise _not_repodata(path, str(error)) from None


def read_fields(path: Path, fn: str, raw: msgspec.Raw) -> dict[str, Any]:
    """Return one record of a listing, with its types checked."""
    try:
        fields: dict[str, Any] = msgspec.json.decode(raw)
        msgspec.convert(fields, _Fields)
    except (msgspec.DecodeError, ValueError) as error:
        raise _not_repodata(path, f"{fn}: {error}") from None
    return fields


def _not_repodata(path: Path, problem: str) -> CaseError:
    return CaseError(
        f"{path} is not repodata ({problem}). Correct it; JSON must be UTF-8.", "input"
    )


def read_table(path: Path, subdir: str) -> tuple[bytes, Document]:
    """The same for a mapping from file names to records, which are taken to be of this subdir."""
    try:
        table = msgspec.json.decode(path.read_bytes().removeprefix(BOM_UTF8), type=_Entries)
        msgspec.convert(table, dict[str, _Fields])
    except (msgspec.DecodeError, ValueError, OSError) as error:
        message = f"{path} does not map file names to records ({error}). Correct it."
        raise CaseError(message, "input") from None
    records = (Record("", subdir, fn, each | {"subdir": subdir}) for fn, each in table.items())
    document = document_of(subdir, records)
    return msgspec.json.encode(document), document


def read_shard_index(data: bytes) -> ShardIndex:
    return msgspec.msgpack.decode(_decompressed(data), type=ShardIndex)


def read_shard(data: bytes) -> Document:
    """Return a shard with its digests as text, as in ``repodata.json``."""
    shard = msgspec.msgpack.decode(_decompressed(data), type=Document)
    for _, fields, _ in shard.entries():
        fields.update({k: v.hex() for k, v in fields.items() if isinstance(v, bytes)})
    return shard


def _decompressed(data: bytes) -> bytes:
    """Read every frame. The library's own readers take a file that is cut short for a whole one."""
    frame = zstandard.ZstdDecompressor().decompressobj()
    content = frame.decompress(data)
    if not frame.eof:
        raise zstandard.ZstdError("the file is cut short")
    return content + _decompressed(frame.unused_data) if frame.unused_data else content


def _as_json(path: Path) -> bytes:
    data = path.read_bytes()
    if path.name != SHARD_INDEX:
        unpack = {".zst": _decompressed, ".bz2": bz2.decompress}.get(path.suffix, bytes)
        return unpack(data)
    index = read_shard_index(data)
    shards = [read_shard((path.parent / index.place_of(n)).read_bytes()) for n in index.shards]
    return joined_shards(shards, index.plain_info())


def joined_shards(shards: Sequence[Document], info: dict[str, Any]) -> bytes:
    """Return the ``repodata.json`` that holds the same records."""
    document = _sections(entry for shard in shards for entry in shard.entries())
    document.removed = [fn for shard in shards for fn in shard.removed or ()]
    return msgspec.json.encode(document.with_info(info))


def download_url(subdir_url: str, info: Info, fn: str) -> str:
    """Return where a file is by CEP 15. A relative ``base_url`` starts from the index."""
    return f"{urljoin(f'{subdir_url}/', info.base_url or '').rstrip('/')}/{fn}"


def _sections(entries: Iterable[tuple[str, dict[str, Any], bool]]) -> Document:
    packages: _Entries = {}
    conda: _Entries = {}
    revised: dict[str, _Entries] = {}
    for fn, fields, v3 in entries:
        if v3:
            extension = "tar.bz2" if fn.endswith(".tar.bz2") else fn.rpartition(".")[2]
            revised.setdefault(extension, {})[fn.removesuffix(f".{extension}")] = fields
        else:
            (conda if fn.endswith(".conda") else packages)[fn] = fields
    return Document(packages=packages, conda=conda, v3=revised)
