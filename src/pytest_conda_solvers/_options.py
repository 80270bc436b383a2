"""The options that pytest and the command line share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ._solving.names import PROGRAMS
from ._solving.registry import Registry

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
        help="fail a case whose solve takes longer (default: 300)",
    )
    add(
        "--conda-memory-limit",
        metavar="MIB",
        type=positive(int),
        help="fail a case whose solve needs more memory (default: 4096)",
    )
    add(
        "--conda-in-process",
        action="store_true",
        help="for a debugger: solve in this process, unless a limit is given",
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


def add_backend_options(add: Callable[..., object]) -> None:
    """Add the options that name new backends. ``registry_of`` reads them."""
    add(
        "--conda-solver-command",
        metavar="NAME=COMMAND",
        type=_named,
        action="append",
        default=[],
        help="add a backend: a process that speaks the JSON lines protocol (repeatable)",
    )
    add(
        "--conda-solver-build",
        metavar="NAME=KIND:PATH",
        type=_named,
        action="append",
        default=[],
        help=f"add a backend: your own build of {', '.join(PROGRAMS)} (repeatable)",
    )


def registry_of(options: argparse.Namespace) -> Registry:
    return Registry(tuple(options.conda_solver_command), tuple(options.conda_solver_build))


def add_tag_option(add: Callable[..., object]) -> None:
    add(
        "--conda-tag",
        metavar="TAG",
        action="append",
        default=[],
        help='run the cases with this tag: "a,b" needs both, "!a" leaves out (repeat for either)',
    )


def add_oracle_option(add: Callable[..., object]) -> None:
    add(
        "--conda-oracle",
        choices=("valid", "best"),
        default="valid",
        help="what answers to your own suites must be; the dataset is always held to best",
    )


def _named(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([\w.+-]+)=\s*(\S.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f'"{text}" must begin with a name and "=", as in mine=...')
    return match[1].lower(), match[2]
