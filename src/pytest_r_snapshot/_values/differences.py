"""Count the differences between an R value and Python data, and put them into words."""

import math
import reprlib
from datetime import date, timedelta
from typing import Any

from .data import container

Place = tuple[Any, ...]
"""The keys that lead from the whole value to one part of it, as Python would index."""

_SHOWN = 10
_short = reprlib.Repr()
_short.maxlist, _short.maxstring, _short.maxother = 12, 200, 80


def brief(value: Any) -> str:
    return str(value) if isinstance(value, date | timedelta) else _short.repr(value)


def describe(value: Any) -> str:
    data = container(value)
    if data is None:
        return f"{brief(value)} ({type(value).__name__})"
    size = f"shape {data.shape}" if data.shape else f"length {len(data.items)}"
    return f"{'a column' if data is value else type(value).__name__} of {size}"


class Differences:
    def __init__(self) -> None:
        self.compared = 0
        self.near_zero = False
        self._differing = 0
        self._elements: list[str] = []
        self._structure: dict[object, str] = {}
        self._worst: tuple[float, float, Place, str] | None = None

    @staticmethod
    def path(place: Place) -> str:
        return "value" + "".join(f"[{key!r}]" for key in place)

    def structure(self, place: Place, problem: str) -> None:
        self._structure[place, problem] = f"{self.path(place)}: {problem}"

    def names(self, place: Place, what: str, found: str) -> None:
        # Each row of a matrix has the same column names, and one complaint is enough.
        key = (place[:-1] if "axis" in what else place, what, found)
        self._structure.setdefault(key, f"{self.path(place)}: the {what} differ: {found}")

    def element(self, place: Place, python: str, r: str, remark: str = "") -> None:
        self._differing += 1
        if len(self._elements) < _SHOWN:
            line = f"{self.path(place)}: Python {python}, R {r}"
            self._elements.append(f"{line} ({remark})" if remark else line)

    def number(self, place: Place, python: str, r: str, error: float, allowed: float) -> None:
        self.element(place, python, r, f"error {error:.3g}, tolerance {allowed:.3g}")
        excess = error / allowed if allowed else math.inf
        if self._worst is None or (excess, error) > self._worst[:2]:
            times = f", {excess:.3g} times" if allowed else ", against"
            found = f"Python {python}, R {r}; error {error:.3g}{times} the tolerance {allowed:.3g}"
            self._worst = excess, error, place, found

    def report(self, rtol: float, atol: float) -> str | None:
        lines = []
        if self._structure:
            lines.append("Shapes or names differ:")
            lines += _listed(list(self._structure.values())[:_SHOWN], len(self._structure))
        if self._differing:
            count = f"{self._differing} of {self.compared} values differ"
            lines.append(f"{count} (rtol={rtol:g}, atol={atol:g}):")
            lines += _listed(self._elements, self._differing)
        if self._worst:
            lines.append(f"Largest error at {self.path(self._worst[2])}: {self._worst[3]}")
        if self.near_zero:
            lines.append("Some are close to zero on both sides. If that is rounding, give an atol.")
        return "\n".join(lines) or None


def _listed(shown: list[str], total: int) -> list[str]:
    more = [f"and {total - len(shown)} more"] if total > len(shown) else []
    return [f"  {line}" for line in shown + more]
