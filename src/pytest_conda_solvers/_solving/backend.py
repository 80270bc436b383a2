"""The one interface behind which every solver stands, and the world as a solver meets it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import quote, unquote

import msgspec

from .._world.records import Dist, extension_of
from ..models import TestInput
from .outcome import Fields, Outcome, Solved, raised, reported

Operation = Literal[
    "solve_final_state",
    "solve_for_diff",
    "determine_constricting_specs",
    "get_constrained_packages",
]


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A world whose prefix is on disk and whose channels are being served. It can be pickled."""

    input: TestInput
    """The request and the settings. The packages are left out: they are on the server."""
    operation: Operation = "solve_final_state"
    diff: bool = False
    """Whether the records to unlink and to link are asked for."""
    url: str
    """The URL below which each channel is served under its name."""
    served: tuple[str, ...]
    channels: tuple[str, ...]
    """The channels and multichannels that are configured, highest priority first."""
    asked_for: tuple[str, ...]
    """The channels that only a spec of the request names."""
    platform: str
    subdirs: tuple[str, ...]
    virtual: tuple[tuple[str, str, str], ...]
    """The name, version and build of each virtual package."""
    add: tuple[str, ...]
    remove: tuple[str, ...]
    history: tuple[str, ...]
    pins: tuple[str, ...]
    """The pins that are in force, from the settings and from the prefix."""
    features: frozenset[str]
    encodings: frozenset[str]
    """The forms of repodata that are served: "json", "zst" and "shards"."""
    exclude_newer: datetime | None
    prefix: Path
    home: Path
    """An empty folder of this solve alone."""
    cache: Path
    """A folder for downloads. A later solve may share it, if it has the same channels."""

    @property
    def searched(self) -> list[str]:
        """The channels to read, highest priority first, with the members of each multichannel."""
        groups = self.input.multichannels
        names = (*self.channels, *self.asked_for)
        return list(dict.fromkeys(each for name in names for each in groups.get(name, [name])))

    def channel_url(self, name: str) -> str:
        return f"{self.url}/{quote(name)}"

    def installed(self) -> list[Fields]:
        """Return the records of the prefix, as conda stores them."""
        paths = sorted((self.prefix / "conda-meta").glob("*.json"))
        return [msgspec.json.decode(path.read_bytes()) for path in paths]

    def dist(self, record: Fields) -> Dist:
        """Identify a record whose channel is a name or a URL, with or without the subdir."""
        channel = unquote(record["channel"].removeprefix(f"{self.url}/").rstrip("/"))
        subdir, name, version, build = (record[k] for k in ("subdir", "name", "version", "build"))
        # mamba gives none if the repodata has none.
        subdir = subdir or (record["url"].rpartition("/")[0] or channel).rpartition("/")[2]
        extension = extension_of(record.get("fn", ""))
        return Dist(channel.removesuffix(f"/{subdir}"), subdir, name, version, build, extension)

    def outcome(self, answer: Fields, ordered: bool) -> Outcome:
        """Read an answer of the adapter protocol."""
        if answer["result"] != "solution":
            return raised(answer)
        records = answer["records"]
        if answer.get("link") is None and answer.get("unlink") is None:
            return self.solved(records, ordered)
        state, unlink, link = (
            tuple(map(self.dist, answer.get(key) or ())) for key in ("records", "unlink", "link")
        )
        fields = reported(records)
        return Solved(final_state=state, unlink=unlink, link=link, ordered=ordered, fields=fields)

    def solved(self, records: Sequence[Fields], ordered: bool) -> Solved:
        """Return the outcome of a backend that answers with the whole state."""
        before, after = (tuple(map(self.dist, each)) for each in (self.installed(), records))

        def without(dists: tuple[Dist, ...], others: tuple[Dist, ...]) -> tuple[Dist, ...]:
            same = {dist.identity for dist in others}
            return tuple(dist for dist in dists if dist.identity not in same)

        unlink, link = without(before, after), without(after, before)
        fields = reported(records)
        return Solved(final_state=after, unlink=unlink, link=link, ordered=ordered, fields=fields)


@dataclass(frozen=True)
class Replay:
    """The shell command that repeats a solve with the plain program."""

    command: str
    caveats: tuple[str, ...] = ()
    """The parts of the case that the command cannot express, as sentences."""


class Backend(Protocol):
    """A solver under test. It is pickled to reach a child process."""

    @property
    def name(self) -> str:
        """What the user calls it."""

    @property
    def family(self) -> str:
        """The name under which cases list it. A build of micromamba is a "micromamba"."""

    @property
    def version(self) -> str: ...

    @property
    def capabilities(self) -> frozenset[str]:
        """What it can be asked. See ``capabilities.py``."""

    @property
    def is_adapted(self) -> bool:
        """Whether code of ours translates for it, which may not fit the version at hand."""

    def prepare(self) -> None:
        """Do the slow imports. A child process calls this before the limits apply."""

    def release(self, url: str, cache: Path) -> None:
        """Drop what this process remembers of a server and a cache that are gone."""

    def solve(self, world: Stage) -> Outcome:
        """Whatever the solver does is an outcome. An exception is a failure of the harness."""

    def replay(self, world: Stage) -> Replay:
        """Write what the plain program needs into ``world.home``, and return its command."""


class Stateless:
    """For a backend that has nothing to import and remembers nothing."""

    def prepare(self) -> None:
        pass

    def release(self, url: str, cache: Path) -> None:
        pass


def describe_backend(backend: Backend) -> str:
    """Return the name with the version, as in "libmamba 26.7.0"."""
    return f"{backend.name.partition('@')[0]} {backend.version}".strip()
