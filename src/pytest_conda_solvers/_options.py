"""The options that pytest and the commands share, and the settings that they make."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._cases.paths import find_channels
from ._errors import SolverTestsError
from ._judging.settings import RunSettings
from ._solving.names import DEFAULT_BACKEND, PROGRAMS, WELL_KNOWN
from ._solving.registry import Registry

if TYPE_CHECKING:
    from ._judging.known import ExpectationsFile


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < 2**31:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def _named(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([\w.+-]+)=\s*(\S.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f'"{text}" must begin with a name and "=", as in mine=...')
    return match[1].lower(), match[2]


def _option(metavar: str | None, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **more}


def _repeatable(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return _option(metavar, f"{text} (repeatable)", action="append", default=[], **more)


OPTIONS = {
    "solver": _option(
        "NAME",
        f"the backend: {', '.join(WELL_KNOWN)}, a release as NAME@VERSION, or any other that is "
        f"registered with conda or named by an option (default: {DEFAULT_BACKEND})",
        type=str.lower,
    ),
    "solver_command": _repeatable(
        "NAME=COMMAND", "add a backend: a process that speaks the JSON lines protocol", type=_named
    ),
    "solver_build": _repeatable(
        "NAME=KIND:PATH", f"add a backend: your own build of {', '.join(PROGRAMS)}", type=_named
    ),
    "channels": _repeatable(
        "DIR", "serve each subfolder of DIR as a channel of that name", type=Path
    ),
    "tag": _repeatable("TAG", 'run the cases with this tag: "a,b" needs both, "!a" leaves out'),
    "oracle": _option(
        None,
        "what an answer must be; the dataset is always held to best (default: %(default)s)",
        choices=("valid", "best"),
        default="valid",
    ),
    "expectations": _option("FILE", "the backend's known failures"),
    "time_limit": _option(
        "SECONDS", "stop a solve that takes longer (default: 300)", type=positive(float)
    ),
    "memory_limit": _option(
        "MIB", "stop a solve that needs more memory (default: 4096)", type=positive(int)
    ),
    "in_process": {
        "action": "store_true",
        "help": "for a debugger: solve in this process, unless a limit is given",
    },
}
"""By name: "time_limit" is ``--conda-time-limit``."""


def declaration(name: str, **changes: Any) -> tuple[str, dict[str, Any]]:
    """Return the flag of an option, and the keywords for argparse or pytest."""
    keywords = OPTIONS[name] | changes
    if "default" in changes:
        keywords["help"] = re.sub(r"\(default: .*", "(default: %(default)s)", keywords["help"])
    return f"--conda-{name.replace('_', '-')}", keywords


def settings_of(
    options: argparse.Namespace,
    base: Path = Path(),
    channels: Iterable[Path] = (),
    *,
    every_solver: bool = False,
) -> RunSettings:
    """Paths are relative to ``base``. An option that was not declared has its default."""
    given: dict[str, Any] = {
        name: getattr(options, f"conda_{name}", keywords.get("default"))
        for name, keywords in OPTIONS.items()
    }
    registry = Registry(
        given["solver_command"], given["solver_build"], getattr(options, "plugin", ())
    )
    registry.load()
    chosen = _several(given["solver"]) or (registry.installed() if every_solver else [])
    solvers = list(dict.fromkeys(chosen)) or [registry.default()]
    limits = None
    if given["time_limit"] or given["memory_limit"]:
        from .models import Limits

        limits = Limits(seconds=given["time_limit"], memory_mib=given["memory_limit"])
    updating = getattr(options, "conda_update_expectations", False)
    return RunSettings(
        solvers,
        registry,
        find_channels([*channels, *(base / path for path in given["channels"])]),
        given["oracle"],
        limits,
        bool(given["in_process"]),
        _known(_several(given["expectations"]), solvers, base, updating),
    )


def _several(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _known(
    options: Sequence[str], solvers: Sequence[str], base: Path, updating: bool
) -> "dict[str, ExpectationsFile]":
    known: dict[str, ExpectationsFile] = {}
    for option in options:
        from ._judging.known import load_known

        name, _, file = option.partition("=")
        if (name not in solvers or not file) and len(solvers) == 1:
            name, file = solvers[0], option
        if name not in solvers or not file or name in known:
            raise SolverTestsError(
                f'--conda-expectations "{option}": give a backend one file, as NAME=FILE. '
                f"NAME is one of {', '.join(solvers)}."
            )
        known[name] = load_known(base / file, name, updating)
    return known
