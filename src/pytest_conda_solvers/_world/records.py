"""Package records as plain data, and the match specs that select them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from .._cases.spellings import ARCH
from .._errors import CaseError
from .._specs import KNOWN_SUBDIRS, SpecError, version_of
from .._specs import Spec as Spec
from .._specs import spec_of as spec_of

_REFERENCE = re.compile(
    r"(?:(?P<channel>[^/:]+(?:/label/[^:]+?)?)(?:/(?P<subdir>[^/:]+))?::)?"
    r"(?P<name>[^\s:]+)-(?P<version>[^\s-]+)-(?P<build>[^\s-]+?)(?P<extension>\.conda|\.tar\.bz2)?"
)


class Dist(NamedTuple):
    """What identifies a record."""

    channel: str
    subdir: str
    name: str
    version: str
    build: str
    extension: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for the ``.conda`` and the ``.tar.bz2`` file of a record."""
        return self.channel, self.subdir, self.name, self.version, self.build

    def __str__(self) -> str:
        return f"{self.channel}/{self.subdir}::{self.name}-{self.version}-{self.build}"


class Reference(NamedTuple):
    """A record as a case names it. The parts that are left out match any record."""

    text: str
    name: str
    parts: tuple[str | None, ...]
    members: Sequence[str] = ()
    """The channels that it may be from, if it names a multichannel."""

    def __str__(self) -> str:
        return self.text

    def matches(self, dist: Dist) -> bool:
        if dist.channel in self.members:
            dist = dist._replace(channel=str(self.parts[0]))
        return all(part in (None, found) for part, found in zip(self.parts, dist, strict=True))


def parse_reference(text: str, platform: str, *where: str | int) -> Reference:
    text = ARCH.sub(platform, text)
    if not (match := _REFERENCE.fullmatch(text)):
        raise CaseError(
            f'"{text}" does not name one record. Write name-version-build or '
            "channel/subdir::name-version-build.",
            *where,
        )
    channel, subdir, *rest = match.group(*Dist._fields)
    if subdir and "/" in channel and subdir not in KNOWN_SUBDIRS:  # a label with a slash
        channel, subdir = f"{channel}/{subdir}", None
    return Reference(text, match["name"], (channel, subdir, *rest))


def extension_of(filename: str) -> str:
    if filename.endswith(".conda"):
        return ".conda"
    return ".tar.bz2" if filename.endswith(".tar.bz2") else ""


class Record(Struct, frozen=True, eq=False):
    """A record of a channel or prefix."""

    channel: str
    subdir: str
    fn: str
    fields: Mapping[str, Any]
    """The record as repodata has it."""
    v3: bool = False
    """Whether it is under the key ``v3``, which an older client does not see."""
    removed: bool = False
    """Whether its file is under ``removed``. If it is listed too, a client may pass it over."""

    def __str__(self) -> str:
        return str(self.dist)

    @property
    def dist(self) -> Dist:
        name, version, build = self.fields["name"], self.fields["version"], self.fields["build"]
        return Dist(self.channel, self.subdir, name, version, build, extension_of(self.fn))

    @property
    def name(self) -> str:
        return str(self.fields["name"])

    @property
    def version(self) -> str:
        return str(self.fields["version"])

    @property
    def build(self) -> str:
        return str(self.fields["build"])

    @property
    def build_number(self) -> int:
        return self.fields.get("build_number") or 0

    @property
    def features(self) -> str:
        return self.fields.get("features") or ""

    @property
    def track_features(self) -> str:
        return self.fields.get("track_features") or ""

    @property
    def depends(self) -> list[str]:
        return self.fields.get("depends") or []

    @property
    def constrains(self) -> list[str]:
        return self.fields.get("constrains") or []

    @property
    def extra_depends(self) -> dict[str, list[str]]:
        return self.fields.get("extra_depends") or {}

    @property
    def times(self) -> list[float]:
        """When the record was indexed (CEP 47) and built, where it says, in seconds since 1970."""
        given = (self.fields.get("indexed_timestamp"), self.fields.get("timestamp"))
        # Old records count seconds. Like conda, take what would be past the year 9999 as ms.
        return [time / 1000 if time > 253_402_300_799 else time for time in given if time]

    @property
    def published(self) -> float | None:
        return next(iter(self.times), None)

    @property
    def relations(self) -> set[tuple[object, ...]]:
        """Each spec with the key that it stands under, in no order."""
        return {(*place[:-1], text) for place, text in self.specs()}

    def specs(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """Yield the text of each spec, with its path of keys and indexes in the record."""
        lists: dict[tuple[str, ...], list[str]] = {
            ("depends",): self.depends,
            ("constrains",): self.constrains,
            **{("extra_depends", group): texts for group, texts in self.extra_depends.items()},
        }
        for keys, texts in lists.items():
            for index, text in enumerate(texts):
                yield (*keys, index), text


def specs_in(records: Iterable[Record]) -> list[Spec]:
    """Return the specs of some records, each once. Refuses a malformed spec or version."""
    specs: dict[Spec, None] = {}
    for record in records:
        text = record.version
        try:
            version_of(text)
            for _, text in record.specs():
                specs[spec_of(text)] = None
        except SpecError as error:
            message = f'{record} has "{text}", which is malformed ({error}). Correct the channel.'
            raise CaseError(message, "input", "channels") from None
    return list(specs)


def without_twins(records: list[Record]) -> list[Record]:
    """Leave out each ``.tar.bz2`` file that has a ``.conda`` twin which every client sees."""
    hidden = {
        (r.channel, r.subdir, r.fn.removesuffix(".conda") + ".tar.bz2")
        for r in records
        if r.fn.endswith(".conda") and not (r.v3 or r.removed)
    }
    return [r for r in records if (r.channel, r.subdir, r.fn) not in hidden] if hidden else records


def parse_spec(text: str, *where: str | int) -> Spec:
    try:
        return spec_of(text)
    except SpecError as error:
        message = f'"{text}" is not a match spec ({error}). Write one such as "numpy >=1.26,<2".'
        raise CaseError(message, *where) from None


def check_version(text: str, *where: str | int) -> None:
    try:
        version_of(text)
    except SpecError as error:
        raise CaseError(f'{error}. Write a conda version, such as "1.2.0".', *where) from None
