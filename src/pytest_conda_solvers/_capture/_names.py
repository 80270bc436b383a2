"""Neutral names for the user's channels, whose URLs may hold tokens, hosts and home paths."""

import re
from urllib.parse import unquote

from conda.models.channel import Channel, MultiChannel
from conda.models.match_spec import MatchSpec

from .._specs import SpecError, spec_of

_PLACE_FIELDS = {"channel", "url", "fn"}


def address(channel: Channel) -> str:
    """Return what tells a channel from any other: its URL without credentials or subdir."""
    return unquote(channel.base_url or channel.name)


class Names:
    """Numbers channels in the order in which they are met. A label stays one of its channel."""

    def __init__(self) -> None:
        self.by_address: dict[str, str] = {}
        self.multichannels: dict[str, list[str]] = {}
        self._channels: dict[str, Channel] = {}
        self._groups: dict[str, str] = {}
        self._parents: dict[str, str] = {}

    def of(self, channel: Channel) -> str:
        if isinstance(channel, MultiChannel):
            name = self._groups.setdefault(channel.name, f"multichannel-{len(self._groups) + 1}")
            self.multichannels[name] = [self.of(member) for member in channel.channels]
            return name
        if not (name := self.by_address.get(address(channel), "")):
            parent, _, label = address(channel).partition("/label/")
            name = self._parents.setdefault(parent, f"channel-{len(self._parents) + 1}")
            if label:
                number = sum(each.startswith(f"{name}/") for each in self._channels) + 1
                name += "/label/main" if label == "main" else f"/label/label-{number}"
            self.by_address[address(channel)] = name
        self._channels.setdefault(name, channel)
        return name

    def in_spec(self, text: str) -> str:
        """Return a match spec with its channel renamed and without its comment."""
        text = text.partition("#")[0].strip()
        if not re.search(r"/|:.*:|channel\s*=|url\s*=", text):
            return text
        if (when := spec_of(text).when) and any(
            self.in_spec(s.text) != s.text for s in when.leaves()
        ):
            raise SpecError("a case cannot hold a channel inside a condition")
        spec = MatchSpec(text)
        values = {field: spec.get_raw_value(field) for field in MatchSpec.FIELD_NAMES}
        if not values["channel"] and not values["url"]:
            return text
        rest = MatchSpec(**{k: v for k, v in values.items() if v and k not in _PLACE_FIELDS})
        channel = spec.get_exact_value("channel")
        return f"{self._meant_by(channel)}::{rest}" if channel else str(rest)

    def _meant_by(self, wanted: Channel) -> str:
        """conda matches a spec's channel by name, so "conda-forge::" also means a mirror of it."""
        if not isinstance(wanted, MultiChannel) and address(wanted) not in self.by_address:
            for name, channel in self._channels.items():
                if wanted.name == channel.name:
                    return name
        return self.of(wanted)
