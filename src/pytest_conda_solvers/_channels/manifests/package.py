"""Built packages. They go into a channel of their own, so that they can depend on each other."""

import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import zstandard
from conda_package_streaming import package_streaming  # type: ignore[import-untyped]

from ..._cases.suite import shown
from ..._errors import SolverTestsError
from ..._world.records import Record, extension_of
from ..._world.repodata import document_of
from ..large import flaw_of
from ..sources import ChannelFinder
from .environment import DEFAULT_PLATFORM, Environment

_CHANNEL = "built"


class _Identity(msgspec.Struct):
    name: str
    version: str
    build: str
    subdir: str


def read_packages(
    paths: Sequence[Path], platforms: Sequence[str], sources: ChannelFinder
) -> list[Environment]:
    records = list(map(_record, paths))
    subdirs = {"noarch", *(record.subdir for record in records)}
    documents = {s: document_of(s, (r for r in records if r.subdir == s)) for s in subdirs}
    channel = sources.holding(_CHANNEL, {s: msgspec.json.encode(d) for s, d in documents.items()})
    environments = []
    for path, record in zip(paths, records, strict=True):
        own = [record.subdir] if record.subdir != "noarch" else platforms or [DEFAULT_PLATFORM]
        if platforms and own[0] not in platforms:
            raise SolverTestsError(f"{shown(path)} is built for {own[0]}. Leave out --platform.")
        spec = f"{channel.folder}::{record.name} =={record.version} {record.build}"
        environments += [
            Environment(
                title=f"{path.name} on {platform}",
                platform=platform,
                specs=[spec],
                unchecked=[f"the extra {extra} of {record.name}" for extra in record.extra_depends],
            )
            for platform in own
        ]
    return environments


def _record(path: Path) -> Record:
    fields = _index_json(path)
    fn = f"{fields['name']}-{fields['version']}-{fields['build']}{extension_of(path.name)}"
    record = Record(_CHANNEL, fields["subdir"], fn, fields)
    if flaw := flaw_of(record):
        raise SolverTestsError(f"in {shown(path)}, {flaw}. Correct its recipe.")
    return record


def _index_json(path: Path) -> dict[str, Any]:
    problem = "it lacks info/index.json"
    unreadable = (zipfile.BadZipFile, tarfile.TarError, zstandard.ZstdError, msgspec.DecodeError)
    with path.open("rb") as file:
        try:
            for archive, member in package_streaming.stream_conda_info(path.name, file):
                if member.name == "info/index.json" and (content := archive.extractfile(member)):
                    fields: dict[str, Any] = msgspec.json.decode(content.read())
                    msgspec.convert(fields, _Identity)
                    return fields
        except (*unreadable, OSError, EOFError, LookupError) as error:
            problem = str(error)
    raise SolverTestsError(f"{shown(path)} is no conda package ({problem}). Build it again.")
