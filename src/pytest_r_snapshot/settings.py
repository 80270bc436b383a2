"""The settings of a run, and how ini values, the fixture and the command line are layered."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from .errors import RSnapshotError


class SnapshotMode(StrEnum):
    """When R runs, and what becomes of its result."""

    REPLAY = "replay"
    RECORD = "record"
    AUTO = "auto"
    """Record what is missing or stale."""
    CHECK = "check"
    """Run R, write nothing, and fail where it differs from the snapshot."""
    PROPOSE = "propose"
    """Run R, and leave what differs to be accepted or rejected."""

    @classmethod
    def parse(cls, value: str) -> "SnapshotMode":
        try:
            return cls(value)
        except ValueError:
            raise RSnapshotError(
                f"The snapshot mode is {value!r}. Choose replay, record, auto, check or propose."
            ) from None


@dataclass(frozen=True)
class RSnapshotSettings:
    """Returned from an `r_snapshot_settings` fixture, only the fields that were passed count."""

    mode: SnapshotMode = SnapshotMode.REPLAY
    snapshot_dir: Path | None = None
    rscript: str = "Rscript"
    cwd: Path | None = None
    env: dict[str, str] = field(default_factory=dict)
    timeout: float | None = None
    encoding: str = "utf-8"
    runner: str = "fork"
    setup: Sequence[Path] = ()
    files: Sequence[str] = ()
    profile: bool | None = None
    keep_rounding: bool = False
    examples: int | None = None
    seed: int = 0

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # A default that is passed on purpose must win over the ini file, so values cannot tell.
        self = super().__new__(cls)
        by_position = [each.name for each in dataclasses.fields(cls)][: len(args)]
        vars(self)["_given"] = (*by_position, *kwargs)
        return self

    def __post_init__(self) -> None:
        vars(self).update(
            mode=SnapshotMode.parse(self.mode),
            snapshot_dir=None if self.snapshot_dir is None else Path(self.snapshot_dir),
            cwd=None if self.cwd is None else Path(self.cwd),
            timeout=None if self.timeout is None else _seconds(self.timeout),
            setup=tuple(map(Path, _several(self.setup))),
            files=tuple(map(os.fspath, _several(self.files))),
            profile=None if self.profile is None else _truth("profile", self.profile),
            keep_rounding=_truth("keep_rounding", self.keep_rounding),
            examples=None if self.examples is None else _whole("examples", self.examples, 1),
            seed=_whole("seed", self.seed, 0),
        )
        if self.runner not in ("fork", "subprocess"):
            raise RSnapshotError(f"The runner is {self.runner!r}. Choose fork or subprocess.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise RSnapshotError(
                f"The encoding is {self.encoding!r}. Choose one that Python knows, such as utf-8."
            ) from None


def parse_env_assignments(values: Iterable[str]) -> dict[str, str]:
    """Turn `KEY=VALUE` strings into a dict. The last value of a key wins."""
    env = {}
    for assignment in values:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise RSnapshotError(f"The R environment entry is {assignment!r}. Write KEY=VALUE.")
        env[key.strip()] = value
    return env


def _seconds(timeout: float | str) -> float:
    try:
        seconds = float(timeout)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise RSnapshotError(f"The timeout is {timeout!r}. Give a number of seconds above zero.")
    return seconds


def _several(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | os.PathLike) else given


def _truth(name: str, given: object) -> bool:
    if (text := str(given).lower()) not in ("true", "false"):
        raise RSnapshotError(f"The setting {name} is {given!r}. Choose true or false.")
    return text == "true"


def _whole(name: str, given: object, least: int) -> int:
    if not str(given).isdecimal() or int(str(given)) < least:
        raise RSnapshotError(f"The setting {name} is {given!r}. Give a whole number from {least}.")
    return int(str(given))


def _from_options(options: Mapping[str, Any]) -> RSnapshotSettings:
    """Build one layer from text, by field name. An empty value is one that was not given."""
    given = {name: value for name, value in options.items() if value not in (None, "", [])}
    if "env" in given:
        given["env"] = parse_env_assignments(given["env"])
    return RSnapshotSettings(**given)


def _layered(root: Path, *layers: RSnapshotSettings) -> RSnapshotSettings:
    """Merge layers, weakest first, and start relative folders at `root`."""
    merged: dict[str, Any] = {}
    env: dict[str, str] = {}
    for layer in layers:
        merged.update({name: getattr(layer, name) for name in vars(layer)["_given"]})
        env.update(layer.env)
    for name in ("snapshot_dir", "cwd"):
        if merged.get(name) is not None:
            merged[name] = root / merged[name].expanduser()
    merged["setup"] = [root / path for path in merged.get("setup", ())]
    return RSnapshotSettings(**{**merged, "env": env})
