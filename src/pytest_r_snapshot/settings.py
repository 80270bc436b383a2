"""The settings of a run, and how ini values, the fixture and the command line are layered."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from .errors import RSnapshotError


class SnapshotMode(StrEnum):
    """When R runs: never, for every snapshot, or for those that are missing or stale."""

    REPLAY = "replay"
    RECORD = "record"
    AUTO = "auto"

    @classmethod
    def parse(cls, value: str) -> "SnapshotMode":
        try:
            return cls(value)
        except ValueError:
            raise RSnapshotError(
                f"The snapshot mode is {value!r}. Choose replay, record or auto."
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


def _from_options(options: Mapping[str, Any]) -> RSnapshotSettings:
    """Build one layer from text, by field name. An empty value is one that was not given."""
    given = {name: value for name, value in options.items() if value}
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
    return RSnapshotSettings(**{**merged, "env": env})
