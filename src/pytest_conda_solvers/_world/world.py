"""Resolve the input of a case into channels, installed records and parsed specs.

A world is plain data: building one touches neither the network nor the disk beyond reading
channel folders. Whatever conda would silently ignore is refused here, as a ``CaseError``.
"""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from conda.base.constants import KNOWN_SUBDIRS

from .._errors import CaseError, did_you_mean
from .._specs import Reading
from ..models import Package, PipPackage, TestInput, listed
from .channels import INLINE_CHANNEL, Channel, InlineChannel, record_of
from .records import Dist, Record, Reference, Spec, check_version, parse_reference, parse_spec
from .virtual import virtual_records

DEFAULT_SUBDIRS = ("linux-64", "noarch")
_RESERVED_NAMES = ("defaults", "local", "pypi", *KNOWN_SUBDIRS)


class World:
    """Everything that a backend may know when it solves a case."""

    def __init__(self, given: TestInput, folders: Mapping[str, Channel]) -> None:
        self.input = given
        self.subdirs = listed(given.subdirs) or list(DEFAULT_SUBDIRS)
        for index, subdir in enumerate(self.subdirs):
            _check_subdir(subdir, "input", "subdirs", index)
        self.platform = next((s for s in self.subdirs if s != "noarch"), DEFAULT_SUBDIRS[0])
        self.inline = self._inline_channels(folders)
        self.served: Mapping[str, Channel] = {**folders, **self.inline}
        self.channels = self._configured_channels()
        """Names of channels and multichannels, highest priority first."""

        self.add = self._specs("specs_to_add")
        self.remove = self._specs("specs_to_remove")
        self.history = self._specs("history_specs")
        self.pins = self._specs("pinned_packages") + self._specs("pinned_file")
        self._specs("aggressive_update_packages")
        asked_for = [spec.channel for spec in self.add if spec.channel and "*" not in spec.channel]
        members = (name for each in self.channels + asked_for for name in self._members(each))
        self.searched = [self.served[name] for name in dict.fromkeys(members)]
        for channel in self.searched:
            for subdir in self.subdirs:
                channel.index(subdir)

        self.virtual = virtual_records(given, self.platform)
        self._spelt_out: set[Record] = set()
        self.installed = self._installed()
        """The records of the prefix by name, those that pip installed included."""
        self._refuse_unused_input()

    def matches(self, spec: Spec, record: Record, reading: Reading = Reading.USUAL) -> bool:
        if spec.channel and not any(
            fnmatchcase(record.channel, name) for name in self._members(spec.channel)
        ):
            return False
        return spec.matches(record, reading)

    def depends(self, record: Record) -> list[str]:
        """Return a record's dependencies, with the one that ``add_pip`` gives to Python.

        conda adds it as it reads a channel, so a record that the prefix spells out stays as it is.
        """
        is_python = record.name == "python" and record.version.startswith(("2.", "3."))
        if self.input.add_pip and is_python and record not in self._spelt_out:
            return [*record.depends, "pip"]
        return record.depends

    def available(self, name: str) -> list[Record]:
        """Return the records of a package that the channels offer, by channel priority."""
        # libmamba and rattler search noarch even when it is not listed.
        subdirs = dict.fromkeys([*self.subdirs, "noarch"])
        return [
            record
            for channel in self.searched
            for subdir in subdirs
            for record in channel.index(subdir).get(name, ())
            if not (self.input.use_only_tar_bz2 and record.fn.endswith(".conda"))
        ]

    def candidates(self, name: str) -> list[Record]:
        """Return every record of a package that a final state may hold, the installed first."""
        installed = self.installed.get(name)
        offered = [record for record in self.available(name) if record is not installed]
        return [installed, *offered] if installed else offered

    def names(self) -> set[str]:
        """Return the name of every package that the case can see, on any platform."""
        channels = (*self.searched, *self.inline.values())
        names = {name for c in channels for subdir in c.subdirs() for name in c.index(subdir)}
        return names | self.installed.keys()

    def knows(self, name: str) -> bool:
        return bool(self.candidates(name)) or "*" in name or name in self.names()

    def find(self, dist: Dist) -> list[Record]:
        """Return the candidates that a backend may mean: the installed and the channel's copy."""
        builds = (r for r in self.candidates(dist.name) if r.fields["build"] == dist.build)
        same = [record for record in builds if record.dist[:5] == dist[:5]]
        return [record for record in same if record.dist == dist] or same

    def _members(self, name: str) -> list[str]:
        return self.input.multichannels.get(name, [name])

    def _inline_channels(self, folders: Mapping[str, Channel]) -> dict[str, Channel]:
        grouped: dict[str, list[Package]] = {}
        seen: set[tuple[object, ...]] = set()
        for index, package in enumerate(self.input.packages):
            where = ("input", "packages", index)
            record = self._checked_record(package, *where)
            if record.channel in folders:
                raise CaseError(
                    f'"{record.channel}" is a channel folder already. Give the case\'s own '
                    "channel another name, and list both under channels.",
                    *where,
                )
            if record.dist in seen:
                raise CaseError(
                    f"{record} is listed twice, and one would hide the other. "
                    "Give them different build strings.",
                    *where,
                )
            seen.add(record.dist)
            grouped.setdefault(record.channel, []).append(package)
        return {name: InlineChannel(name, each, self.platform) for name, each in grouped.items()}

    def _checked_record(self, package: Package, *where: str | int) -> Record:
        record = record_of(package, self.platform)
        if record.channel in _RESERVED_NAMES:
            message = f'conda gives the name "{record.channel}" a meaning. Rename the channel.'
            raise CaseError(message, *where, "channel")
        _check_subdir(record.subdir, *where, "subdir")
        check_version(package.version, *where, "version")
        for key in ("depends", "constrains"):
            for index, text in enumerate(record.fields[key]):
                parse_spec(text, *where, key, index)
        return record

    def _configured_channels(self) -> list[str]:
        for name, members in self.input.multichannels.items():
            where = ("input", "multichannels", name)
            if name in self.served or name in _RESERVED_NAMES:
                raise CaseError(f'the name "{name}" is taken. Rename the multichannel.', *where)
            for member in members:
                self._check_channel(member, *where, multichannels=False)
        if self.input.channels is None:
            return list(self.inline)
        channels = listed(self.input.channels)
        for index, name in enumerate(channels):
            self._check_channel(name, "input", "channels", index)
        members = [member for name in channels for member in self._members(name)]
        if INLINE_CHANNEL in self.inline and INLINE_CHANNEL not in members:
            channels.insert(0, INLINE_CHANNEL)
        return channels

    def _check_channel(self, name: str, *where: str | int, multichannels: bool = True) -> None:
        known = [*self.served, *(self.input.multichannels if multichannels else ())]
        if name not in known:
            raise CaseError(
                f'unknown channel "{name}".{did_you_mean(name, known)} Known channels: '
                f"{', '.join(sorted(known))}. To serve more, pass --conda-channels=DIR, where "
                "each subfolder of DIR is a channel.",
                *where,
            )

    def _specs(self, key: str) -> list[Spec]:
        specs = []
        for index, text in enumerate(listed(getattr(self.input, key))):
            if key == "pinned_file" and (not text or text.lstrip().startswith("#")):
                continue  # as conda skips these lines of conda-meta/pinned
            spec = parse_spec(text, "input", key, index)
            if "://" in text:
                message = f'"{text}" would leave the case\'s channels. Name the channel instead.'
                raise CaseError(message, "input", key, index)
            if key == "specs_to_add" and spec.channel and "*" not in spec.channel:
                self._check_channel(spec.channel, "input", key, index)
            specs.append(spec)
        return specs

    def _installed(self) -> dict[str, Record]:
        installed: dict[str, Record] = {}
        for where, record in self._prefix_records():
            if record.name in installed:
                raise CaseError(
                    f"the prefix holds {record.name} twice ({installed[record.name]} and "
                    f"{record}). Keep one.",
                    *where,
                )
            installed[record.name] = record
        if self.input.pip_installed and "python" not in installed:
            message = "pip's packages live in Python's site-packages. Add python to the prefix."
            raise CaseError(message, "input", "pip_installed")
        return installed

    def _prefix_records(self) -> Iterator[tuple[tuple[str | int, ...], Record]]:
        prefix = self.input.prefix
        for index, item in enumerate(prefix if isinstance(prefix, list) else listed(prefix)):
            where = ("input", "prefix", index)
            if isinstance(item, Package):
                record = self._checked_record(item, *where)
                self._spelt_out.add(record)
                yield where, record
            else:
                yield where, self._look_up(parse_reference(item, self.platform, *where), *where)
        for index, package in enumerate(self.input.pip_installed):
            where = ("input", "pip_installed", index)
            yield where, _pip_record(package, *where)

    def _look_up(self, reference: Reference, *where: str | int) -> Record:
        channel_name, subdir = reference.parts[:2]
        channels = list(dict.fromkeys([*self.searched, *self.inline.values()]))
        if channel_name:
            self._check_channel(channel_name, *where, multichannels=False)
            channels = [self.served[channel_name]]
        named = [
            record
            for channel in channels
            for each in ([subdir] if subdir in KNOWN_SUBDIRS else {*self.subdirs, "noarch"})
            for record in channel.index(each).get(reference.name, ())
        ]
        # One record in both formats is no ambiguity: conda installs the .conda file.
        found = {
            str(record): record
            for record in sorted(named, key=lambda record: record.fn, reverse=True)
            if reference.matches(record.dist)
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

    def _refuse_unused_input(self) -> None:
        used = {channel.name for channel in self.searched}
        used.update(record.channel for record in self.installed.values())
        for name in self.inline.keys() - used:
            raise CaseError(
                f'the packages of channel "{name}" would never be seen. Add it to channels.',
                *("input", "channels"),
            )
        for index, spec in enumerate(self.history):
            if not self.knows(spec.name):
                raise CaseError(
                    f'history_specs has "{spec}", but neither the prefix nor a channel has that '
                    f"package, so conda would ignore it.{did_you_mean(spec.name, self.installed)} "
                    "Correct or remove it.",
                    *("input", "history_specs", index),
                )


def _check_subdir(subdir: str, *where: str | int) -> None:
    if subdir not in KNOWN_SUBDIRS:
        advice = did_you_mean(subdir, KNOWN_SUBDIRS) or " Use one such as linux-64 or noarch."
        raise CaseError(f'conda knows no subdir "{subdir}".{advice}', *where)


def _pip_record(package: PipPackage, *where: str | int) -> Record:
    """Return the record that conda makes of a distribution in site-packages."""
    check_version(package.version, *where, "version")
    depends = [parse_spec(text, *where, "requires").text for text in listed(package.requires)]
    fields = {"name": package.name, "version": package.version, "build": "pypi_0"}
    return Record("pypi", "pypi", "", {**fields, "depends": depends})
