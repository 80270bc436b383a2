"""What ``audit`` and ``installable`` share: the options for channels and for the system."""

import argparse
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._channels.large import channel_of
from .._channels.sources import ChannelFinder
from .._errors import did_you_mean
from .._gc import rare_collections, skip_collection_at_exit
from .._specs import KNOWN_SUBDIRS
from .._world.virtual import STANDARD_NAMES


def add_channel_options(parser: argparse.ArgumentParser, channel: str, platform: str) -> None:
    def add(*flags: str, text: str, **more: Any) -> None:
        parser.add_argument(
            *flags, action="append", default=[], help=f"{text} (repeatable)", **more
        )

    add("-c", "--channel", text=f"a name, a URL or a folder; {channel}")
    add("--platform", type=_platform, text=f"such as osx-arm64; default: {platform}")
    add(
        "--virtual",
        metavar="NAME=VERSION",
        type=_virtual,
        text="give the system a virtual package, as in cuda=12.4, or with NAME= take it away",
    )
    parser.add_argument(
        "--strict-channel-priority",
        action="store_true",
        help="take each package only from the first channel that has it",
    )


def _platform(text: str) -> str:
    if text not in KNOWN_SUBDIRS or text == "noarch":
        advice = did_you_mean(text, set(KNOWN_SUBDIRS) - {"noarch"}) or " Name one such as linux-64"
        raise argparse.ArgumentTypeError(f'"{text}" is no platform.{advice}')
    return text


def _virtual(text: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(?:__)?(\w+)=(.*)", text)
    if not match or f"__{match[1]}" not in STANDARD_NAMES:
        names = ", ".join(sorted(name[2:] for name in STANDARD_NAMES))
        raise argparse.ArgumentTypeError(f'"{text}" must begin with one of {names}, and then "="')
    return f"__{match[1]}", match[2] or None


@contextmanager
def opened_sources() -> Iterator[ChannelFinder]:
    skip_collection_at_exit()
    with tempfile.TemporaryDirectory(prefix="channels-") as scratch, rare_collections():
        try:
            yield ChannelFinder(Path(scratch))
        finally:
            channel_of.cache_clear()
