"""The records of a case's prefix: looked up in channels, written out, or installed by pip."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .._errors import CaseError
from .._specs import KNOWN_SUBDIRS
from ..models import Package, PipPackage, TestInput, listed
from .catalog import Catalog
from .channels import Channel, checked_record
from .records import Record, Reference, check_version, parse_reference, parse_spec

# conda renames this one where it is required, though not where it is installed.
_REQUIRED_AS = {"graphviz": "python-graphviz"}


class Installed:
    def __init__(
        self,
        given: TestInput,
        catalog: Catalog,
        searched: Iterable[Channel],
        subdirs: Sequence[str],
        platform: str,
    ) -> None:
        self._catalog = catalog
        self._channels = {c.name: c for c in (*catalog.inline.values(), *searched)}
        self._subdirs = subdirs
        self.records: dict[str, Record] = {}
        self.items: dict[Record, str | Package | PipPackage] = {}
        """How the case writes each record."""
        for where, item, record in self._read(given, platform):
            if record.name in self.records:
                raise CaseError(
                    f"the prefix holds {record.name} twice ({self.records[record.name]} and "
                    f"{record}). Keep one.",
                    *where,
                )
            self.records[record.name], self.items[record] = record, item
        if given.pip_installed and "python" not in self.records:
            message = "pip's packages live in Python's site-packages. Add python to the prefix."
            raise CaseError(message, "input", "pip_installed")

    def _read(
        self, given: TestInput, platform: str
    ) -> Iterator[tuple[tuple[str | int, ...], str | Package | PipPackage, Record]]:
        prefix = given.prefix
        for index, item in enumerate(prefix if isinstance(prefix, list) else listed(prefix)):
            where = ("input", "prefix", index)
            if isinstance(item, Package):
                yield where, item, checked_record(item, platform, *where)
            else:
                yield where, item, self._look_up(parse_reference(item, platform, *where), *where)
        for index, package in enumerate(given.pip_installed):
            where = ("input", "pip_installed", index)
            yield where, package, _pip_record(package, *where)

    def _look_up(self, reference: Reference, *where: str | int) -> Record:
        channel_name, subdir = reference.parts[:2]
        channels = list(self._channels.values())
        if channel_name:
            self._catalog.check(channel_name, *where, multichannels=False)
            channels = [self._catalog.served[channel_name]]
        subdirs = [subdir] if subdir and subdir in KNOWN_SUBDIRS else self._subdirs
        named = [r for c in channels for s in subdirs for r in c.index(s).get(reference.name, ())]
        named += (r for c in channels for r in c.gone() if r.name == reference.name)
        fitting = (record for record in named if record.version == reference.parts[3])
        # One record in both formats is no ambiguity: conda installs the .conda file.
        found = {
            str(record): record
            for record in sorted(fitting, key=lambda record: record.fn, reverse=True)
            if reference.matches(record.dist) and record.subdir in subdirs
        }
        if not found:
            held = sorted({str(record) for record in named})
            has = f"They hold: {', '.join(held[:8])}." if held else f"None has {reference.name}."
            raise CaseError(
                f'no channel holds the prefix entry "{reference}". {has} Correct the entry, or '
                "write the record out in its place, as under packages.",
                *where,
            )
        if len(found) > 1:
            message = f'"{reference}" could be {" or ".join(sorted(found))}. Write one in full.'
            raise CaseError(message, *where)
        return next(iter(found.values()))


def _pip_record(package: PipPackage, *where: str | int) -> Record:
    """Return the record that conda makes of a distribution in site-packages."""
    check_version(package.version, *where, "version")
    depends = []
    for text in listed(package.requires):
        written = parse_spec(text, *where, "requires").name
        name = _conda_name(written)
        depends.append(_REQUIRED_AS.get(name, name) + text.strip()[len(written) :])
    fields = {"name": _conda_name(package.name), "version": package.version, "build": "pypi_0"}
    return Record("pypi", "pypi", "", {**fields, "depends": depends})


def _conda_name(name: str) -> str:
    """Follow conda's loader of site-packages, which unlike PEP 503 keeps a run of separators."""
    return re.sub(r"[._]", "-", name).lower()
