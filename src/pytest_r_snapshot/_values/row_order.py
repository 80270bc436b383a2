"""Find the order of Python's rows that fits R's, for a comparison that takes them in any order."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any

from .data import Missing, scalar, seconds

Row = Sequence[Any]
_MOST_TRIES = 300_000


def matching(r: list[Row], python: list[Row], fits: Callable[[int, int], bool]) -> list[int]:
    """For each of R's rows, one of Python's. Rows that fit none are paired in sorted order.

    Sorting pairs nearly all. But two numbers within the tolerance may sort either way, so the
    rest are matched by augmenting paths, which may move a row that is already paired.
    """
    r_keys, python_keys = list(map(_key, r)), list(map(_key, python))
    r_order = sorted(range(len(r)), key=r_keys.__getitem__)
    python_order = sorted(range(len(python)), key=python_keys.__getitem__)
    alike = defaultdict(list)
    for j in reversed(python_order):
        alike[python_keys[j]].append(j)
    owner: dict[int, int] = {}
    for i in r_order:
        if (twins := alike[r_keys[i]]) and fits(i, twins[-1]):
            owner[twins.pop()] = i

    def rest() -> list[tuple[int, int]]:
        paired = set(owner.values())
        free = [j for j in python_order if j not in owner]
        return list(zip([i for i in r_order if i not in paired], free, strict=True))

    owner.update({j: i for i, j in rest() if fits(i, j)})
    candidates = defaultdict(list)
    for j in python_order:
        candidates[python_keys[j][0]].append(j)
    tries = 0
    for start, _ in rest():
        reached_from: dict[int, tuple[int, int | None]] = {}
        queue: list[tuple[int, int | None]] = [(start, None)]
        while queue and tries < _MOST_TRIES:
            i, held = queue.pop()
            others = candidates[r_keys[i][0]]
            tries += len(others)
            new = [j for j in others if j not in reached_from and fits(i, j)]
            reached_from.update(dict.fromkeys(new, (i, held)))
            if (end := next((j for j in new if j not in owner), None)) is not None:
                while end is not None:
                    owner[end], end = reached_from[end]
                break
            queue += [(owner[j], j) for j in new]
    partner = dict(rest()) | {i: j for j, i in owner.items()}
    return [partner[i] for i in range(len(r))]


def _key(row: Row) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The text of a row, which must be equal, and then its numbers without their last digits."""
    texts, numbers = [], []
    for cell in map(scalar, row):
        if isinstance(cell, date):
            cell = seconds(cell)
        elif isinstance(cell, timedelta):
            cell = cell.total_seconds()
        if isinstance(cell, str):
            texts.append(cell)
        elif isinstance(cell, int | float) and abs(cell) < math.inf:
            is_whole = cell == int(cell)
            numbers.append(cell if is_whole else float(f"{cell:.6g}"))
        elif cell is None or isinstance(cell, float | Missing):
            numbers.append(math.inf)
    return tuple(texts), tuple(numbers)
