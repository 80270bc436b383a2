"""Line up one axis of an R value with Python's, by name, position or time."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from . import terms
from .data import Container, Names
from .differences import Differences, brief, path
from .labels import respelled
from .rules import Place

_ONE_SIDED = "Add or drop them on one side, or pass check_names=False."
_PLACEHOLDER = re.compile(r"(row|col)_\d+")
"""What crosstab() calls an axis that has no name."""
_TS_EPS = 1e-5
"""R's own tolerance for the times of a `ts`."""


def pair(
    found: Differences, names: Names | None, cells: list[Any], data: Container, at: Place, what: str
) -> list[tuple[Any, Any, Any]]:
    """Each key that the test wants, with R's cell and Python's item."""
    keys: Sequence[Any] = range(len(cells))
    rules, theirs = found.rules, data.names
    pairs = None
    if names and not names.incidental:
        keys = names.labels
        if theirs and (data.keyed or not theirs.incidental):
            is_ordered = rules.check_order
            if is_ordered is None:
                is_ordered = not (data.keyed or rules.fields or _are_reordered(theirs, keys))
            theirs = respelled(theirs, keys, rules.rename)
            by_name = dict(zip(theirs.labels, data.items, strict=True))
            is_unique = len(by_name) == len(data.items) and len(set(keys)) == len(keys)
            by_position = (
                not rules.check_names
                and len(data.items) == len(cells)
                and any(key not in by_name and rules.wants((*at, key)) for key in keys)
            )
            if is_unique and not by_position:
                _check_members(found, names, theirs, at, what, ordered=is_ordered)
                cell_of = zip(keys, cells, strict=True)
                pairs = [(key, cell, by_name[key]) for key, cell in cell_of if key in by_name]
            theirs = data.names
    if pairs is None:
        if len(data.items) != len(cells):
            lengths = found.both(f"{len(data.items)} entries", len(cells))
            found.shape(at, f"the lengths differ: {lengths}")
            return []
        check_order(found, names, theirs, at, what)
        pairs = list(zip(keys, cells, data.items, strict=True))
    if rules.fields is None:
        return pairs
    return [each for each in pairs if rules.wants((*at, each[0]))]


def _are_reordered(python: Names, r_labels: Sequence[str | None]) -> bool:
    """patsy puts a model's categorical terms first, and R leaves them where they are."""
    return python.labels != r_labels and bool(
        terms.in_r(python.labels, r_labels).keys() - {*r_labels}
    )


def _check_members(
    found: Differences, r: Names, python: Names, place: Place, what: str, *, ordered: bool
) -> None:
    r_wanted, wanted = (
        [name for name in side.labels if found.rules.wants((*place, name))] for side in (r, python)
    )
    in_r, in_python = set(r_wanted), set(wanted)
    if in_r == in_python:
        if ordered and wanted != r_wanted:
            _tell_first_difference(found, r_wanted, wanted, place, what)
        return
    sides = {
        found.sides.expected: [name for name in r_wanted if name not in in_python],
        found.sides.actual: [name for name in wanted if name not in in_r],
    }
    told = [f"only {side} has {brief(names)}" for side, names in sides.items() if names]
    if not sides[found.sides.actual]:
        told.append(f"{found.sides.actual} has {brief(python.labels)}")
    found.names(place, what, "; ".join(told))


def _tell_first_difference(
    found: Differences, r: list[Any], python: list[Any], place: Place, what: str, advice: str = ""
) -> None:
    first = next(i for i, name in enumerate(r) if name != python[i])
    both = found.both(brief(python[first:]), brief(r[first:]))
    found.names(place, what, f"from position {first}, {both}{advice}")


def check_order(
    found: Differences, r: Names | None, python: Names | None, place: Place, what: str
) -> None:
    """Compare the names of two axes of one length, position by position."""
    if r and python and not r.incidental:
        python = respelled(python, r.labels, found.rules.rename)
    if r and python and r.labels == python.labels:
        return
    r_matters, python_matters = (bool(n and n.labels and not n.incidental) for n in (r, python))
    if r and r.may_be_row_numbers and not python_matters:
        r_matters = False
    if r and python and r_matters and python_matters:
        if found.rules.check_names or set(r.labels) == set(python.labels):
            _tell_first_difference(found, r.labels, python.labels, place, what)
    elif not found.needs_names(place):
        return
    elif r and r_matters:
        theirs = f"only the numbering {brief(python.labels)}" if python else "none"
        actual, expected = found.sides
        both = f"{expected} has {brief(r.labels)}, {actual} has {theirs}"
        found.names(place, what, f"{both}. {_ONE_SIDED}")
    elif python and python_matters:
        found.names(place, what, f"{found.both(brief(python.labels), 'none')}. {_ONE_SIDED}")
    elif r and python and not _same_numbering(r, python):
        advice = ". To ignore row numbers, pass check_names=False."
        _tell_first_difference(found, r.labels, python.labels, place, what, advice)


def check_axis_names(found: Differences, r: Sequence[str], data: Container, place: Place) -> None:
    """Hold pandas' names for the axes against those of R's dimnames, where both have one."""
    given = [name for axis in (data.rows, data.names) if axis for name in axis.axis_names]
    python = [
        "" if name is None or _PLACEHOLDER.fullmatch(str(name)) else str(name) for name in given
    ]
    pairs = zip(python, r, strict=False)
    rename = found.rules.rename
    if found.rules.check_names and any(p and n and rename.get(p, p) != n for p, n in pairs):
        found.names(place, "names of the axes", found.both(python, list(r)))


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
