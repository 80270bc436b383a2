"""Fetch the index of one subdir through conda, with the user's credentials and proxies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
import zstandard
from conda import CondaError
from conda.base.constants import REPODATA_FN
from conda.base.context import context, reset_context
from conda.core.subdir_data import SubdirData
from conda.exceptions import UnavailableInvalidChannel
from conda.gateways.connection.session import get_session
from conda.models.channel import Channel

from .._cases.paths import SHARD_INDEX
from .._errors import SolverTestsError, without_credentials
from .._world.repodata import (
    Document,
    Info,
    Listing,
    ShardIndex,
    joined_shards,
    read_shard,
    read_shard_index,
)
from ..models import Encoding


@dataclass(frozen=True)
class Fetched:
    listing: Listing
    shards: dict[str, Callable[[], Document]]
    """How to get the records of each package, if the subdir has nothing but shards."""
    served_as: list[Encoding]

    @property
    def info(self) -> Info:
        return self.listing.info or Info()


def fetch(url: str, repodata_fn: str) -> Fetched:
    """Fetch a subdir. ``url`` may hold credentials."""
    try:
        index = _shard_index(url)
        try:
            path, has_zst = _cached(Channel(url), repodata_fn)
            data = path.read_bytes() if path.exists() else b""
        except UnavailableInvalidChannel:
            if index is None:
                raise
            data, has_zst = b"", False
        listing = msgspec.json.decode(data or b"{}", type=Listing)
        if index and not (listing.info or listing.packages or listing.conda or listing.v3):
            shards = {name: partial(_shard, url, index, name) for name in index.shards}
            listing = Listing(msgspec.convert(index.plain_info(), Info))
            return Fetched(listing, dict(shards), ["shards"])
    except (msgspec.DecodeError, zstandard.ZstdError) as error:
        raise _broken(url, error) from None
    forms: dict[Encoding, object] = {"json": True, "zst": has_zst, "shards": index}
    return Fetched(listing, {}, [form for form, offered in forms.items() if offered])


def _cached(subdir: Channel, repodata_fn: str) -> tuple[Path, bool]:
    """Fetch repodata into conda's cache. As in conda, the full file stands in for any other."""
    try:
        path, state = SubdirData(subdir, repodata_fn=repodata_fn).repo_fetch.fetch_latest_path()
    except UnavailableInvalidChannel:
        if repodata_fn == REPODATA_FN:
            raise
        return _cached(subdir, REPODATA_FN)
    has_zst, checked = state.has_format("zst")
    return path, bool(has_zst and checked)


def _shard_index(url: str) -> ShardIndex | None:
    data = context.repodata_use_shards and not context.offline and _get(f"{url}/{SHARD_INDEX}")
    return read_shard_index(data) if data else None


def _shard(url: str, index: ShardIndex, name: str) -> Document:
    place = index.place_of(name)
    data = _get(place if "://" in place else f"{url}/{place}")
    try:
        if data is not None:
            return read_shard(data)
    except (msgspec.DecodeError, zstandard.ZstdError) as error:
        raise _broken(url, error) from None
    raise _broken(url, f"the shard of {name} cannot be fetched")


def _get(url: str) -> bytes | None:
    """Return a file, or None if it cannot be had. conda explains that when it asks itself."""
    try:
        response = _request(url)
    except OSError:
        return None
    return response.content if response.ok else None


def _request(url: str) -> Any:
    session = get_session(url)
    timeout = (context.remote_connect_timeout_secs, context.remote_read_timeout_secs)
    return session.get(url, proxies=session.proxies, timeout=timeout)


def _broken(url: str, cause: object) -> SolverTestsError:
    message = f"the repodata of {url} is broken ({cause}). Index that channel again."
    return SolverTestsError(message)


def channel_urls(channels: Sequence[str]) -> list[str]:
    """Return the URLs that names stand for in the user's settings, with their credentials.

    Without names, return those of the configured channels.
    """
    reset_context()
    members = (each for name in channels or context.channels for each in Channel(name).channels)
    return [
        url.removesuffix("/noarch")
        for member in members
        for url in member.urls(with_credentials=True, subdirs=["noarch"])
    ]


def whole_index(url: str) -> bytes | None:
    """Return the index of a subdir as JSON, or None if the server says that there is none.

    conda takes a subdir that it may not read, or may not fetch while offline, for an empty one.
    """
    try:
        fetched = fetch(url, REPODATA_FN)
        if fetched.shards:
            shards = [get() for get in fetched.shards.values()]
            return joined_shards(shards, msgspec.to_builtins(fetched.info))
        listing = fetched.listing
        if listing.packages or listing.conda or listing.v3:
            return msgspec.json.encode(listing)
        response = _request(f"{url}/{REPODATA_FN}")
    except UnavailableInvalidChannel as error:
        if error.status_code == HTTPStatus.NOT_FOUND:
            return None
        raise _unreadable(url, f"HTTP {error.status_code}") from None
    except (CondaError, OSError, RuntimeError) as error:
        raise _unreadable(url, " ".join(str(error).split()[:40])) from None
    if response.status_code == HTTPStatus.NOT_FOUND:
        return None
    if not response.ok:
        raise _unreadable(url, f"HTTP {response.status_code}")
    return bytes(response.content)


def _unreadable(url: str, cause: str) -> SolverTestsError:
    message = f"{url} cannot be read ({cause}). Check the address, and your access to it."
    return SolverTestsError(without_credentials(message))
