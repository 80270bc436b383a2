"""Index the user's channels, and say in a case's terms how each of them is served."""

from urllib.parse import urljoin

import msgspec
from conda.base.context import context
from conda.models.channel import Channel

from .._solving.conda_fetch import Fetched, fetch
from ..models import ChannelRelations, Repodata
from ._names import Names, address
from ._reach import Index

_UNFOLLOWED = "{} has the relation {}: {}. conda does not follow it, so the case leaves it out."


class Sources:
    def __init__(self, names: Names, index: Index, repodata_fn: str) -> None:
        self._names, self._index, self._repodata_fn = names, index, repodata_fn
        self._subdirs: dict[tuple[str, str], Repodata] = {}
        self.notes: list[str] = []

    def fetch(self, channels: list[Channel]) -> list[str]:
        """Index the channels through conda's cache, and return their neutral names."""
        members: dict[str, Channel] = {}
        for channel in channels:
            self._names.of(channel)
            members = {self._names.of(member): member for member in channel.channels} | members
        members = {name: members[name] for name in self._names.by_address.values()}
        for name, member in members.items():
            for subdir in dict.fromkeys([*context.subdirs, "noarch"]):
                (url,) = member.urls(with_credentials=True, subdirs=[subdir])
                fetched = fetch(url, self._repodata_fn)
                self._index.add(name, subdir, fetched)
                self._subdirs[name, subdir] = self._presented(member, subdir, fetched)
        return list(members)

    def _presented(self, channel: Channel, subdir: str, fetched: Fetched) -> Repodata:
        """Return how a subdir is served. Of ``base_url`` only the kind is kept."""
        name, info = self._names.of(channel), fetched.info
        relations = {}
        for key, reference in msgspec.to_builtins(info.channel_relations or {}).items():
            target = reference and urljoin(f"{address(channel)}/", f"{reference}/").rstrip("/")
            if other := self._names.by_address.get(target):
                # Always by way of the parent folder, as CEP 42 demands.
                relations[key] = "../" * (name.count("/") + 1) + other
            elif reference and (note := _UNFOLLOWED.format(name, key, target)) not in self.notes:
                self.notes.append(note)
        base_url = None
        if info.base_url:
            absolute = "://" in info.base_url
            base_url = f"https://packages.invalid/{name}/{subdir}/" if absolute else "../pool/"
        return Repodata(
            served_as=None if fetched.served_as == ["json"] else fetched.served_as,
            base_url=base_url,
            channel_relations=ChannelRelations(**relations) if relations else None,
        )

    def repodata(self) -> dict[str, Repodata]:
        """Return the key ``repodata``: by channel where its subdirs agree, else by subdir."""
        settings = {}
        for (name, subdir), own in self._subdirs.items():
            alike = all(own == other for key, other in self._subdirs.items() if key[0] == name)
            if own != Repodata():
                settings[name if alike else f"{name}/{subdir}"] = own
        return settings
