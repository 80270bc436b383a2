"""What a test asks of a comparison: its tolerances, its fields, and what may be in any order."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any

from ..errors import RSnapshotError

Place = tuple[Any, ...]
"""The keys that lead from the whole value to one part of it, as Python would index."""
Selector = str | int | tuple[str | int | EllipsisType, ...]
"""A place with all that lies under it. `...` stands for any one key."""
Tolerance = float | Mapping[Selector, float]


class _Default(float):
    """A tolerance that the test did not give, and which therefore does not loosen integers."""


RTOL, ATOL = _Default(1e-9), _Default(0.0)


@dataclass(slots=True)
class Rules:
    rtol: Tolerance = RTOL
    atol: Tolerance = ATOL
    check_names: bool = True
    fields: Iterable[Selector] | None = None
    check_row_order: bool = True
    slack: Mapping[Place, float] | None = None
    """A further tolerance, where R's own answer is unsteady."""
    _wanted: list[Place] = field(init=False)

    def __post_init__(self) -> None:
        for argument, given in (("rtol", self.rtol), ("atol", self.atol)):
            if type(given) is not _Default:
                for number in given.values() if isinstance(given, Mapping) else [given]:
                    if not hasattr(number, "__float__") or not 0 <= number < math.inf:
                        raise RSnapshotError(
                            f"{argument} is {given!r}. Give a finite number, 0 or more."
                        )
        self._wanted = []
        if self.fields is not None:
            if isinstance(self.fields, str) or not (fields := list(self.fields)):
                raise RSnapshotError(f"fields is {self.fields!r}. Give a list of R's names.")
            self.fields, self._wanted = fields, list(map(_path, fields))

    def allowed(self, place: Place, size: float, *, is_whole: bool) -> float:
        """The error that a number of this size may have."""
        rtol, atol = _at(self.rtol, place, RTOL), _at(self.atol, place, ATOL)
        relative = 0.0 if is_whole and rtol is RTOL else rtol * size
        return atol + relative + (self.slack.get(place, 0.0) if self.slack else 0.0)

    def wants(self, place: Place) -> bool:
        """Whether a place lies within one of the fields, or on the way to one."""
        return not self._wanted or any(_agree(path, place) for path in self._wanted)

    def selectors(self) -> list[tuple[str, Place]]:
        """Each path that the test spelled out, with the argument that holds it."""
        found = [("fields", path) for path in self._wanted]
        for argument, given in (("rtol", self.rtol), ("atol", self.atol)):
            if not isinstance(given, float) and isinstance(given, Mapping):
                found += [(argument, _path(selector)) for selector in given]
        return found

    def __str__(self) -> str:
        given = {"rtol": self.rtol, "atol": self.atol}.items()
        return ", ".join(f"{k}={v if isinstance(v, Mapping) else format(v, 'g')}" for k, v in given)


def _path(selector: Selector) -> Place:
    return selector if isinstance(selector, tuple) else (selector,)


def _agree(path: Place, place: Place) -> bool:
    return all(step is ... or step == key for step, key in zip(path, place, strict=False))


def _at(tolerance: Tolerance, place: Place, default: float) -> float:
    """Of the paths that hold a place, the one that names the most keys decides."""
    if isinstance(tolerance, float) or not isinstance(tolerance, Mapping):
        return tolerance
    fitting = [
        ((len(path) - path.count(...), len(path)), number)
        for selector, number in tolerance.items()
        if len(path := _path(selector)) <= len(place) and _agree(path, place)
    ]
    return max(fitting, key=lambda pair: pair[0])[1] if fitting else default
