"""What a test asks of a comparison: its tolerances, its fields, and what need not agree."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any, Self, TypedDict

from ..errors import RSnapshotError

Place = tuple[Any, ...]
"""The keys that lead from the whole value to one part of it, as Python would index."""
Selector = str | int | tuple[str | int | EllipsisType, ...]
"""A place with all that lies under it. `...` stands for any one key."""
Tolerance = float | Mapping[Selector, float]
Where = bool | Iterable[Selector]
"""The whole value, none of it, or these parts."""

ALLOWANCES = ("squeeze", "nan_is_na", "one_based", "up_to_sign", "allow_null")


class RuleKeywords(TypedDict, total=False):
    """The keywords that every comparison of values takes. docs/r/values.md explains them."""

    rtol: Tolerance
    atol: Tolerance
    fields: Iterable[Selector] | None
    rename: Mapping[str, str]
    check_names: bool
    check_order: bool | None
    check_row_order: bool
    squeeze: Where
    nan_is_na: Where
    one_based: Where
    up_to_sign: Where
    allow_null: Where


class _Default(float):
    """A tolerance that the test did not give, and which therefore does not loosen integers."""


RTOL, ATOL = _Default(1e-9), _Default(0.0)


@dataclass(slots=True)
class Rules:
    rtol: Tolerance = RTOL
    atol: Tolerance = ATOL
    fields: Iterable[Selector] | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    """From Python's names to R's."""
    check_names: bool = True
    check_order: bool | None = None
    """None: a dict may be in any order, and a Series must be in R's."""
    check_row_order: bool = True
    squeeze: Where = False
    nan_is_na: Where = False
    one_based: Where = False
    up_to_sign: Where = False
    allow_null: Where = False
    slack: Mapping[Place, float] | None = None
    """A further tolerance, where R's own answer is unsteady."""
    _paths: dict[str, list[Place]] = field(init=False)
    """Of `fields` and of each allowance that is in force."""

    @classmethod
    def of(cls, keywords: RuleKeywords) -> Self:
        if keywords and (unknown := keywords.keys() - RuleKeywords.__optional_keys__):
            known = ", ".join(RuleKeywords.__annotations__)
            raise TypeError(f"{min(unknown)} is no keyword of a comparison. Choose from {known}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for argument, given in (("rtol", self.rtol), ("atol", self.atol)):
            if type(given) is not _Default:
                for number in given.values() if isinstance(given, Mapping) else [given]:
                    if not hasattr(number, "__float__") or not 0 <= number < math.inf:
                        raise RSnapshotError(
                            f"{argument} is {given!r}. Give a finite number, 0 or more."
                        )
        if not isinstance(self.rename, Mapping):
            raise RSnapshotError(f"rename is {self.rename!r}. Map Python's names to R's in a dict.")
        self._paths = {}
        if self.fields is not None:
            self._take_paths("fields", self.fields)
        for argument in ALLOWANCES:
            if (where := getattr(self, argument)) is not False:
                self._take_paths(argument, [()] if where is True else where)

    def _take_paths(self, argument: str, given: Any) -> None:
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        if not (paths := list(map(_path, given)) if is_list else []):
            raise RSnapshotError(f"{argument} is {given!r}. Give a list of R's names.")
        setattr(self, argument, paths)
        self._paths[argument] = paths

    def between_recordings(self) -> Self:
        """The rules for two answers of R's, which need no translating from Python's habits."""
        return replace(self, rename={}, check_names=True, nan_is_na=False, one_based=False)

    def allows(self, allowance: str, place: Place) -> bool:
        paths = self._paths.get(allowance)
        return paths is not None and any(len(p) <= len(place) and _agree(p, place) for p in paths)

    def allowed(self, place: Place, size: float, *, is_whole: bool) -> float:
        """The error that a number of this size may have."""
        rtol, atol = _at(self.rtol, place, RTOL), _at(self.atol, place, ATOL)
        relative = 0.0 if is_whole and rtol is RTOL else rtol * size
        return atol + relative + (self.slack.get(place, 0.0) if self.slack else 0.0)

    def wants(self, place: Place) -> bool:
        """Whether a place lies within one of the fields, or on the way to one."""
        return self.fields is None or any(_agree(path, place) for path in self._paths["fields"])

    def names(self, place: Place) -> bool:
        """Whether `fields` asks for this very place or a part of it."""
        return any(len(p) >= len(place) and _agree(p, place) for p in self._paths.get("fields", ()))

    def selectors(self) -> list[tuple[str, Place]]:
        """Each path that the test spelled out, with the argument that holds it."""
        found = [(argument, path) for argument, paths in self._paths.items() for path in paths]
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
