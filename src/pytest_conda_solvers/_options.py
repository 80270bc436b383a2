"""The options that pytest and the command line share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .models import Limits


def add_channels_option(add: Callable[..., object]) -> None:
    """Add the option with ``add``, which is argparse's ``add_argument`` or pytest's twin."""
    add(
        "--conda-channels",
        metavar="DIR",
        type=Path,
        action="append",
        default=[],
        help="serve each subfolder of DIR as a channel of that name (repeatable)",
    )


def add_limit_options(add: Callable[..., object]) -> None:
    add(
        "--conda-time-limit",
        metavar="SECONDS",
        type=positive(float),
        help="solve in a child process, and fail a case that takes longer",
    )
    add(
        "--conda-memory-limit",
        metavar="MIB",
        type=positive(int),
        help="solve in a child process, and fail a case that needs more memory",
    )


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < 2**31:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def limits_of(seconds: float | None, memory_mib: int | None) -> "Limits | None":
    from .models import Limits

    return Limits(seconds=seconds, memory_mib=memory_mib) if seconds or memory_mib else None
