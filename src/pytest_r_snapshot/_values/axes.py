"""Line up one axis of an R value with Python's, by name, position or time."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from .data import Container, Names
from .differences import Differences, brief, path
from .labels import respelled
from .rules import Place

_ONE_SIDED = "Add or drop them on one side, or pass check_names=False."
_TS_EPS = 1e-5
"""R's own tolerance for the times of a `ts`."""


def pair(
    found: Differences, names: Names | None, cells: list[Any], data: Container, at: Place, what: str
) -> list[tuple[Any, Any, Any]]:
    """Each key that the test wants, with R's cell and Python's item."""
    keys: Sequence[Any] = range(len(cells))
    theirs = data.names
    pairs = None
    if names and not names.incidental:
        keys = names.labels
        if theirs and (data.keyed or not theirs.incidental):
            theirs = respelled(theirs, keys)
            by_name = dict(zip(theirs.labels, data.items, strict=True))
            if len(by_name) == len(data.items) and len(set(keys)) == len(keys):
                _check_members(found, names, theirs, at, what, ordered=not data.keyed)
                cell_of = zip(keys, cells, strict=True)
                pairs = [(key, cell, by_name[key]) for key, cell in cell_of if key in by_name]
    if pairs is None:
        if len(data.items) != len(cells):
            lengths = found.both(f"{len(data.items)} entries", len(cells))
            found.shape(at, f"the lengths differ: {lengths}")
            return []
        check_order(found, names, theirs, at, what)
        pairs = list(zip(keys, cells, data.items, strict=True))
    if found.rules.fields is None:
        return pairs
    return [each for each in pairs if found.rules.wants((*at, each[0]))]


def _check_members(
    found: Differences, r: Names, python: Names, place: Place, what: str, *, ordered: bool
) -> None:
    r, python = (
        Names([name for name in side.labels if found.rules.wants((*place, name))])
        for side in (r, python)
    )
    in_r, in_python = set(r.labels), set(python.labels)
    sides = {
        found.sides.expected: [name for name in r.labels if name not in in_python],
        found.sides.actual: [name for name in python.labels if name not in in_r],
    }
    if in_r != in_python:
        only = [f"only {side} has {brief(names)}" for side, names in sides.items() if names]
        found.names(place, what, "; ".join(only))
    elif ordered and found.rules.fields is None:
        check_order(found, r, python, place, what)


def check_order(
    found: Differences, r: Names | None, python: Names | None, place: Place, what: str
) -> None:
    """Compare the names of two axes of one length, position by position."""
    check_names = found.rules.check_names
    if r and python and not r.incidental:
        python = respelled(python, r.labels)
    if r and python and r.labels == python.labels:
        return
    r_matters, python_matters = (bool(n and n.labels and not n.incidental) for n in (r, python))
    if r and python and (r_matters == python_matters):
        if not r_matters and (not check_names or _same_numbering(r, python)):
            return
        first = next(i for i, name in enumerate(r.labels) if name != python.labels[i])
        both = found.both(brief(python.labels[first:]), brief(r.labels[first:]))
        advice = "" if r_matters else ". To ignore row numbers, pass check_names=False."
        found.names(place, what, f"from position {first}, {both}{advice}")
    elif check_names and r and r_matters:
        theirs = f"only the numbering {brief(python.labels)}" if python else "none"
        actual, expected = found.sides
        both = f"{expected} has {brief(r.labels)}, {actual} has {theirs}"
        found.names(place, what, f"{both}. {_ONE_SIDED}")
    elif check_names and python and python_matters:
        found.names(place, what, f"{found.both(brief(python.labels), 'none')}. {_ONE_SIDED}")


def _same_numbering(r: Names, python: Names) -> bool:
    """Whether row numbers agree: R counts from 1, and either side may have been renumbered."""
    count = len(r.labels)
    return (
        r.labels == [str(n) for n in range(1, count + 1)]
        or python.labels == [str(n) for n in range(count)]
        or python.labels == [str(int(n or 0) - 1) for n in r.labels]
    )


def check_times(
    found: Differences, time_base: tuple[float, float], index: Names | None, place: Place
) -> None:
    """Hold the index of a Series or DataFrame against the times of a `ts`."""
    start, frequency = time_base
    base = f"a time series with start {start:g} and frequency {frequency:g}"
    keys = list(index.keys) if index else []
    times = [_time(key, frequency) for key in keys]
    if keys == list(range(len(keys))) or None in times:
        if found.rules.check_names and start != 0 and (time_base != (1, 1) or None in times):
            found.unchecked.append(
                f"{path(place)} is {base} in R, and its times were not compared. Give Python's "
                "result an index of numbers, years, quarters or months, or pass check_names=False."
            )
        return
    for n, time in enumerate(times):
        if time is not None and abs(time - (due := start + n / frequency)) > _TS_EPS:
            both = found.both(keys[n], f"{due:.8g}")
            found.names(place, "times", f"from position {n}, {both}, in {base}")
            return


def _time(key: Any, frequency: float) -> float | None:
    """An index entry on the scale of `time()`, where the calendar has one for the frequency."""
    if isinstance(key, int | float):
        return key
    key = getattr(key, "start_time", key)
    if isinstance(key, date) and frequency in (1, 2, 3, 4, 6, 12):
        return key.year + (key.month - 1) * frequency // 12 / frequency
    return None
