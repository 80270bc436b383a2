"""Count the differences between an R value and Python data, and put them into words."""

import math
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

from .data import DAY
from .rules import Place, Rules

_SHOWN = 10
ROUNDING = 1e-13
"""The share of its neighbours' size by which sums of a few hundred terms may miss a number."""
_short = reprlib.Repr()
_short.maxlist, _short.maxstring, _short.maxother = 12, 200, 80


class Sides(NamedTuple):
    actual: str
    expected: str


PORT = Sides("Python", "R")
RECORDINGS = Sides("now", "before")


def brief(value: Any) -> str:
    return str(value) if isinstance(value, date | timedelta) else _short.repr(value)


def path(place: Place) -> str:
    return "value" + "".join(f"[{key!r}]" for key in place)


class Cell(NamedTuple):
    """One element that differs. Anything but two finite numbers has an infinite error."""

    place: Place
    actual: Any
    expected: Any
    remark: str = ""
    error: float = math.inf
    allowed: float = 0.0

    @property
    def is_time(self) -> bool:
        return isinstance(self.expected, date | timedelta)

    @property
    def shown_error(self) -> str:
        if not self.is_time:
            return f"{self.error:.3g}"
        units = (("day", DAY), ("hour", 3600), ("second", 1))
        unit, size = next((each for each in units if self.error >= each[1]), units[-1])
        count = f"{self.error / size:.{6 if size > 1 else 3}g}"
        return f"{count} {unit}{'' if count == '1' else 's'}"

    @property
    def badness(self) -> tuple[float, float]:
        return self.error / self.allowed if self.allowed else math.inf, self.error


@dataclass
class Vector:
    """The differences within one vector, matrix or column of R's."""

    place: Place
    values: list[Any]
    size: int
    cells: list[Cell] = field(default_factory=list)

    def is_rounding(self) -> bool:
        """Whether each error vanishes beside the largest number here. Counts are never rounded."""
        sizes = [abs(x) for x in _flat(self.values) if type(x) in (float, complex)]
        largest = max((size for size in sizes if size < math.inf), default=None)
        return largest is not None and all(
            cell.error <= ROUNDING * (largest or 1.0) for cell in self.cells
        )


class Differences:
    def __init__(self, rules: Rules, sides: Sides) -> None:
        self.rules, self.sides = rules, sides
        self.compared = 0
        self.vectors: dict[Place, Vector] = {}
        self.structure: dict[object, str] = {}
        self.unchecked: list[str] = []
        """What one side has, and could not be held against the other."""
        self.nulls: list[Place] = []
        """Where None matched NULL, and the test did not say that it may."""
        self.uncompared: dict[Place, list[str]] = {}
        """Each result of scipy or statsmodels, with the parts of R's that it does not have."""

    def __bool__(self) -> bool:
        return bool(self.vectors or self.structure)

    def cells(self) -> list[Cell]:
        return [cell for vector in self.vectors.values() for cell in vector.cells]

    def needs_names(self, place: Place) -> bool:
        """Whether names on one side only are a difference. A library chooses its own types."""
        return self.rules.check_names and not any(place[: len(p)] == p for p in self.uncompared)

    def both(self, actual: object, expected: object) -> str:
        return f"{self.sides.actual} has {actual}, {self.sides.expected} has {expected}"

    def shape(self, place: Place, problem: str) -> None:
        self.structure[place, problem] = f"{path(place)}: {problem}"

    def names(self, place: Place, what: str, found: str) -> None:
        # Each row of a matrix has the same column names, and one complaint is enough.
        key = (place[:-1] if "axis" in what else place, what, found)
        self.structure.setdefault(key, f"{path(place)}: the {what} differ: {found}")

    def is_rounding(self) -> bool:
        return not self.structure and all(v.is_rounding() for v in self.vectors.values())

    def report(self, *, advise: bool = True) -> str:
        lines = []
        if self.structure:
            lines.append("Shapes or names differ:")
            lines += _listed(list(self.structure.values())[:_SHOWN], len(self.structure))
        if cells := self.cells():
            rules = f" ({self.rules})" if advise else ""
            lines.append(f"{len(cells)} of {self.compared} values differ{rules}:")
            if len(self.vectors) == 1 or len(cells) <= _SHOWN:
                lines += _listed([self._line(cell) for cell in cells[:_SHOWN]], len(cells))
            else:
                lines += self._by_vector()
            if numbers := [cell for cell in cells if cell.error < math.inf]:
                lines.append(self._largest(max(numbers, key=lambda cell: cell.badness)))
            if advise and self.is_rounding() and not any(cell.is_time for cell in cells):
                atol = 10.0 ** max(math.ceil(math.log10(max(c.error for c in cells))), -300)
                lines.append(
                    "Beside the other numbers, each error is as small as a rounding error. "
                    f"If differences below it mean nothing here, pass atol={atol:g}."
                )
        return "\n".join(lines)

    def _by_vector(self) -> list[str]:
        """Each column or field, with its worst cell. Only unnamed parts are ever left out."""
        vectors = list(self.vectors.values())
        shown = [v for n, v in enumerate(vectors) if n < _SHOWN or isinstance(v.place[-1], str)]
        lines = [
            f"{path(v.place)}: {len(v.cells)} of {v.size}, the worst at "
            + self._line(max(v.cells, key=lambda cell: cell.badness))
            for v in shown
        ]
        return _listed(lines, len(vectors))

    def _values(self, cell: Cell) -> str:
        actual, expected = self.sides
        return f"{actual} {brief(cell.actual)}, {expected} {brief(cell.expected)}"

    def _line(self, cell: Cell) -> str:
        remark = cell.remark
        if cell.error < math.inf:
            is_told = cell.allowed and not cell.is_time
            tolerance = f", tolerance {cell.allowed:.3g}" if is_told else ""
            remark = f"error {cell.shown_error}{tolerance}{'; ' if remark else ''}{remark}"
        return f"{path(cell.place)}: {self._values(cell)}" + (f" ({remark})" if remark else "")

    def _largest(self, cell: Cell) -> str:
        line = (
            f"Largest error at {path(cell.place)}: {self._values(cell)}; error {cell.shown_error}"
        )
        if cell.allowed and not cell.is_time:
            line += f", {cell.badness[0]:.3g} times the tolerance {cell.allowed:.3g}"
        return line


def _flat(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flat(value) if isinstance(value, list) else [value]


def _listed(shown: list[str], total: int) -> list[str]:
    more = [f"and {total - len(shown)} more"] if total > len(shown) else []
    return [f"  {line}" for line in shown + more]
