"""Find the channels that a user names, and have each as a folder.

A remote channel is copied once, so every later step sees the same records, and no URL with its
credentials travels further than this module.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .._cases.paths import index_file, indexed_subdirs
from .._errors import SolverTestsError, without_credentials
from .._solving.registry import require_conda
from .._world.channels import RESERVED_NAMES
from .._world.relations import resolve
from .._world.repodata import read_listing

_PATH = re.compile(r"[./~\\]|[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class ChannelFolder:
    name: str
    """What specs and reports call the channel: the end of its address, with its label."""
    folder: Path


class ChannelFinder:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._found: dict[str, ChannelFolder] = {}
        self._fetched: set[tuple[str, str]] = set()

    def named(self, text: str, base: Path = Path()) -> list[ChannelFolder]:
        """Return the channel, or the members of a multichannel. Paths start from ``base``."""
        return [self._source(place) for place in self._places(text, base)]

    def holding(self, name: str, indexes: Mapping[str, bytes]) -> ChannelFolder:
        """Return a new channel with these files as the repodata of its subdirs."""
        folder = self._new_folder() / name
        for subdir, data in indexes.items():
            (folder / subdir).mkdir(parents=True)
            (folder / subdir / "repodata.json").write_bytes(data)
        return self._source(str(folder))

    def configured(self) -> list[ChannelFolder]:
        """Return the channels of the user's conda settings."""
        return [self._source(_place_of(url)) for url in _urls([])]

    def searched(self, given: Sequence[ChannelFolder], platform: str) -> list[ChannelFolder]:
        """Fetch channels for a platform, and sort them with those that they bring in (CEP 42)."""
        places = {source: place for place, source in self._found.items()}

        def related(place: str) -> Iterator[tuple[str | None, str | None]]:
            for subdir in (platform, "noarch"):
                path = self._index(place, subdir)
                if path and (info := read_listing(path).info) and info.channel_relations:
                    base, overrides = info.channel_relations.base, info.channel_relations.overrides
                    yield _beside(place, base), _beside(place, overrides)
            if not indexed_subdirs(self._source(place).folder):
                raise SolverTestsError(
                    f"{place} is no channel: it has no repodata for {platform} or noarch. "
                    "Check its name, or index it."
                )

        resolution = resolve(list(dict.fromkeys(map(places.__getitem__, given))), related)
        if resolution.error:
            raise SolverTestsError(f"{resolution.error}. Correct the channel's relations.")
        return list(map(self._source, resolution.order))

    def in_place_of(self, source: ChannelFolder, folder: Path | None = None) -> ChannelFolder:
        """Return a channel of the same name: in that folder, or else in a new one."""
        return replace(source, folder=folder or self._new_folder())

    def _places(self, text: str, base: Path) -> list[str]:
        """A place is the URL of a remote channel, or the absolute path of a local one."""
        if text.startswith("file:"):
            return [_place_of(text)]
        folder = base / Path(text).expanduser() if "://" not in text else None
        if folder and (_PATH.match(text) or indexed_subdirs(folder)):
            return [str(folder.resolve())]
        return list(map(_place_of, _urls([text])))

    def _source(self, place: str) -> ChannelFolder:
        if place not in self._found:
            remote = "://" in place
            path = urlsplit(without_credentials(f"{place}/")).path if remote else place
            channel, label, rest = Path(path).as_posix().partition("/label/")
            name = re.sub(r"[^\w./-]", "_", posixpath.basename(channel) + label + rest, flags=re.A)
            name = name.lstrip(".-") or "channel"
            taken = {*RESERVED_NAMES, *(source.name for source in self._found.values())}
            name = f"{name}-{len(self._found) + 1}" if name in taken else name
            self._found[place] = ChannelFolder(name, self._new_folder() if remote else Path(place))
        return self._found[place]

    def _index(self, place: str, subdir: str) -> Path | None:
        folder = self._source(place).folder / subdir
        if "://" in place and (place, subdir) not in self._fetched:
            from .._solving.conda_fetch import whole_index

            self._fetched.add((place, subdir))
            if (data := whole_index(f"{place}/{subdir}")) is not None:
                folder.mkdir()
                (folder / "repodata.json").write_bytes(data)
        return index_file(folder)

    def _new_folder(self) -> Path:
        folder = self._scratch / str(sum(1 for _ in self._scratch.iterdir()))
        folder.mkdir()
        return folder


def _urls(names: Sequence[str]) -> list[str]:
    require_conda()
    from .._solving.conda_fetch import channel_urls

    return channel_urls(names)


def _place_of(url: str) -> str:
    if url.startswith("file:"):
        return str(Path(url2pathname(urlsplit(url).path)).resolve())
    return url.rstrip("/")


def _beside(place: str, reference: str | None) -> str | None:
    if reference is None or "://" not in place:
        return reference and str((Path(place) / reference).resolve())
    parts = urlsplit(place)
    return parts._replace(path=posixpath.normpath(f"{parts.path}/{reference}")).geturl().rstrip("/")
