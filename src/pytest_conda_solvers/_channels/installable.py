"""Say whether an environment can be installed, and if not, why."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._errors import SolverTestsError, did_you_mean
from .._oracle.catalogue import Catalogue
from .._oracle.facts import facts_of, requests
from .._oracle.questions import Answer, why_not
from .._oracle.rules import Rules
from .._oracle.sat import Encoding
from .._oracle.why import Inquiry
from .._specs import KNOWN_SUBDIRS, Reading, Spec
from .._world.world import World
from .large import InstallSetup, channel_of, priority_bans
from .manifests.environment import Environment
from .sources import ChannelFinder, ChannelFolder

_IN_A_CHANNEL = re.compile(r"([^\[]*?)(/[\w-]+)?::(.*)", re.DOTALL)


@dataclass(frozen=True)
class Overrides:
    """What the command line adds to a file."""

    channels: Sequence[ChannelFolder]
    """They come first, and stand in for a channel of the file that has the same name."""
    virtual: Mapping[str, str | None]
    strict: bool


def world_of(
    environment: Environment, sources: ChannelFinder, overrides: Overrides
) -> tuple[InstallSetup, World]:
    channels = list(overrides.channels)

    def named(text: str) -> list[ChannelFolder]:
        found = [each for each in channels if each.name == text][:1]
        found = found or sources.named(text, environment.base)
        channels.extend(each for each in found if each not in channels)
        return found

    def placed(spec: str) -> str:
        """Give the channel of a spec the name that it has here."""
        if not (match := _IN_A_CHANNEL.fullmatch(spec)) or "*" in match[1]:
            return spec
        channel, subdir = match[1], match[2] or ""
        if subdir[1:] not in KNOWN_SUBDIRS:
            channel, subdir = channel + subdir, ""
        first, *others = named(channel)
        return match[3] if others else f"{first.name}{subdir}::{match[3]}"

    for text in environment.channels:
        named(text)
    if not channels:
        channels += sources.configured()
    if not channels:
        raise SolverTestsError("no channel is named or configured. Name one with -c.")
    specs, pins = (list(map(placed, each)) for each in (environment.specs, environment.constraints))
    setup = InstallSetup(
        sources.searched(channels, environment.platform),
        environment.platform,
        {**environment.virtual, **overrides.virtual},
        environment.strict or overrides.strict,
        environment.add_pip,
        environment.exclude_newer,
    )
    return setup, setup.world(specs, pins)


def refusal(setup: InstallSetup, world: World) -> list[str]:
    """Return the sentences of a conflict, or none if there is a valid state."""
    catalogue, bans = Catalogue(Rules(world, Reading.USUAL)), priority_bans(world)
    if not Encoding(catalogue, facts_of(catalogue, requests(catalogue.rules), bans)).conflict([]):
        return []
    conflict = Inquiry(world, bans=bans).conflict()
    assert conflict
    indexes = [channel_of(source).index(d) for source in setup.channels for d in world.subdirs]
    malformed = [
        f"{record} is left out, because {flaw}."
        for name in conflict.names
        for index in indexes
        for record, flaw in index.malformed(name).items()
    ]
    unknown = (s.name for s in world.add if s.name in conflict.names and not world.knows(s.name))
    hints = [did_you_mean(name, world.names()).strip() for name in unknown]
    return [*conflict.sentences, *malformed[:3], *filter(None, hints)]


def why_lacking(world: World, wanted: Spec) -> list[str]:
    """Say what stands between the newest state and one that has what is wanted."""
    bans = priority_bans(world)

    def newest() -> Answer:
        return Answer("the oracle", Inquiry(world, bans=bans).state())

    return why_not(world, wanted, newest, captured=False, bans=bans).lines
