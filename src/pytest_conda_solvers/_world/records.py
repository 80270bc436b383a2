"""Package records as plain data, and the match specs that select them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from conda.models.match_spec import MatchSpec
from msgspec import Struct

from .._errors import CaseError
from .._specs import Spec as Spec
from .._specs import SpecError, version_of
from .._specs import spec_of as spec_of

_REFERENCE = re.compile(
    r"(?:(?P<channel>[^/:]+)(?:/(?P<subdir>[^/:]+))?::)?"
    r"(?P<name>[^\s:]+)-(?P<version>[^\s-]+)-(?P<build>[^\s-]+?)(?P<extension>\.conda|\.tar\.bz2)?"
)
_ARCH = re.compile(r"\$\{\{\s*arch\s*\}\}")


class Dist(NamedTuple):
    """What identifies a record."""

    channel: str
    subdir: str
    name: str
    version: str
    build: str
    extension: str = ""

    def __str__(self) -> str:
        return f"{self.channel}/{self.subdir}::{self.name}-{self.version}-{self.build}"


class Reference(NamedTuple):
    """A record as a case names it. The parts that are left out match any record."""

    text: str
    name: str
    parts: tuple[str | None, ...]

    def __str__(self) -> str:
        return self.text

    def matches(self, dist: Dist) -> bool:
        return all(part in (None, found) for part, found in zip(self.parts, dist, strict=True))


def parse_reference(text: str, platform: str, *where: str | int) -> Reference:
    text = _ARCH.sub(platform, text)
    if not (match := _REFERENCE.fullmatch(text)):
        raise CaseError(
            f'"{text}" does not name one record. Write name-version-build or '
            "channel/subdir::name-version-build.",
            *where,
        )
    return Reference(text, match["name"], match.group(*Dist._fields))


def extension_of(filename: str) -> str:
    if filename.endswith(".conda"):
        return ".conda"
    return ".tar.bz2" if filename.endswith(".tar.bz2") else ""


class Record(Struct, frozen=True, eq=False):
    """A record of a channel or prefix. It has the attributes that ``MatchSpec.match`` reads."""

    channel: str
    subdir: str
    fn: str
    fields: Mapping[str, Any]
    """The record as repodata has it."""

    def __getattr__(self, name: str) -> Any:
        if name in MatchSpec.FIELD_NAMES_SET:
            return self.fields.get(name) or _EMPTY.get(name, "")
        raise AttributeError(name)

    def __str__(self) -> str:
        return str(self.dist)

    @property
    def dist(self) -> Dist:
        name, version, build = self.fields["name"], self.fields["version"], self.fields["build"]
        return Dist(self.channel, self.subdir, name, version, build, extension_of(self.fn))

    @property
    def depends(self) -> list[str]:
        return self.fields.get("depends") or []

    @property
    def constrains(self) -> list[str]:
        return self.fields.get("constrains") or []


_EMPTY = {"build_number": 0}


def parse_spec(text: str, *where: str | int) -> Spec:
    try:
        return spec_of(text)
    except SpecError as error:
        problem = str(error)
    raise CaseError(
        f'"{text}" is not a match spec ({problem}). Write one such as "numpy >=1.26,<2".', *where
    )


def check_version(text: str, *where: str | int) -> None:
    try:
        version_of(text)
    except SpecError as error:
        raise CaseError(f'{error}. Write a conda version, such as "1.2.0".', *where) from None
