"""Which channels a case serves, and which of them a solve searches, in what order."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping

from .._errors import CaseError, did_you_mean
from .._specs import KNOWN_SUBDIRS
from ..models import Package, Repodata, TestInput, listed
from .channels import (
    INLINE_CHANNEL,
    RESERVED_NAMES,
    Channel,
    InlineChannel,
    PresentedChannel,
    check_channel_name,
    checked_record,
)
from .relations import Resolution, resolve


class Catalog:
    def __init__(self, given: TestInput, folders: Mapping[str, Channel], platform: str) -> None:
        self._input = given
        self._platform = platform
        self.inline = self._inline_channels(folders)
        """The channels that are the case's own."""
        self.served: dict[str, Channel] = {**folders, **self.inline}
        self._present()
        self.configured = self._configured()
        """Names of channels and multichannels, highest priority first."""
        self.stand_ins: dict[str, str] = {}
        """Channels that are served empty because a folder names them, each with that folder."""

    def members(self, name: str) -> list[str]:
        return self._input.multichannels.get(name, [name])

    def decoys(self) -> set[str]:
        """Return the channels with packages that the case serves although nothing may read them."""
        bare = {name for name, settings in self._input.repodata.items() if settings == Repodata()}
        return bare & {package.channel or INLINE_CHANNEL for package in self._input.packages}

    def search(self, names: Iterable[str], subdirs: Iterable[str]) -> Resolution:
        """Return the channels that a solve reads if it is given ``names``."""
        given = dict.fromkeys(member for name in names for member in self.members(name))

        def related(name: str) -> Iterator[tuple[str | None, str | None]]:
            for subdir in subdirs:
                if relations := self.served[name].info(subdir).channel_relations:
                    base, overrides = relations.base, relations.overrides
                    yield self._follow(name, base), self._follow(name, overrides)

        return resolve(list(given), related)

    def check(self, name: str, *where: str | int, multichannels: bool = True) -> None:
        """Refuse a name under which no client would find a channel."""
        known = [*self.served, *(self._input.multichannels if multichannels else ())]
        if name not in known:
            raise CaseError(
                f'unknown channel "{name}".{did_you_mean(name, known)} Known channels: '
                f"{', '.join(sorted(known))}. To serve more, pass --conda-channels=DIR, where "
                "each subfolder of DIR is a channel.",
                *where,
            )
        if special := next((c for c in name if c in "%?#:;@[]\\"), None):
            raise CaseError(
                f'the channel "{name}" has "{special}" in its name, which clients read as part of '
                "a URL. Rename the folder.",
                *where,
            )

    def _inline_channels(self, folders: Mapping[str, Channel]) -> dict[str, Channel]:
        grouped: dict[str, list[Package]] = {}
        seen: set[tuple[object, ...]] = set()
        for index, package in enumerate(self._input.packages):
            where = ("input", "packages", index)
            record = checked_record(package, self._platform, *where)
            if record.channel in folders:
                raise CaseError(
                    f'"{record.channel}" is a channel folder already. Give the case\'s own '
                    "channel another name, and list both under channels.",
                    *where,
                )
            if (record.dist, record.v3) in seen:
                raise CaseError(
                    f"{record} is listed twice, and one would hide the other. "
                    "Give them different build strings.",
                    *where,
                )
            seen.add((record.dist, record.v3))
            grouped.setdefault(record.channel, []).append(package)
        return {name: InlineChannel(name, each, self._platform) for name, each in grouped.items()}

    def _present(self) -> None:
        options: dict[str, dict[str, Repodata]] = {}
        for key, settings in self._input.repodata.items():
            name, subdir = split_subdir(key)
            if name not in self.served:
                check_channel_name(name, "input", "repodata", key)
                self.served[name] = self.inline[name] = InlineChannel(name, (), self._platform)
            options.setdefault(name, {})[subdir] = settings
        for name, by_subdir in options.items():
            self.served[name] = PresentedChannel(self.served[name], by_subdir)

    def _configured(self) -> list[str]:
        for name, members in self._input.multichannels.items():
            where = ("input", "multichannels", name)
            if name in self.served or (name in RESERVED_NAMES and name != "defaults"):
                raise CaseError(f'the name "{name}" is taken. Rename the multichannel.', *where)
            for member in members:
                self.check(member, *where, multichannels=False)
        own = [package.channel or INLINE_CHANNEL for package in self._input.packages]
        if self._input.channels is None:
            return list(dict.fromkeys(own))
        channels = listed(self._input.channels)
        for index, name in enumerate(channels):
            self.check(name, "input", "channels", index)
        members = [member for name in channels for member in self.members(name)]
        if INLINE_CHANNEL in own and INLINE_CHANNEL not in members:
            channels.insert(0, INLINE_CHANNEL)
        return channels

    def _follow(self, name: str, reference: str | None) -> str | None:
        """Return the channel that a relation of the channel ``name`` leads to."""
        if reference is None:
            return None
        where = ("input", "repodata", name)
        target = posixpath.normpath(f"{name}/{reference}")
        if not f"{reference}/".startswith("../") or target.partition("/")[0] in (".", ".."):
            raise CaseError(
                f'the relation "{reference}" of {name} leads to no channel of the case. Write a '
                f'path from the channel to another, such as "{"../" * (name.count("/") + 1)}main".',
                *where,
            )
        if target not in self.served and name not in self.inline:
            # A mirror of one channel need not have the channels that it builds on.
            self.served[target] = InlineChannel(target, (), self._platform)
            self.stand_ins[target] = name
        self.check(target, *where, multichannels=False)
        return target


def split_subdir(key: str) -> tuple[str, str]:
    """Split ``CHANNEL`` or ``CHANNEL/SUBDIR``."""
    name, _, subdir = key.rpartition("/")
    return (name, subdir) if name and subdir in KNOWN_SUBDIRS else (key, "")
