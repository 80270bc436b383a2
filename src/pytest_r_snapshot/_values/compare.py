"""Walk a recorded R value and Python data together, and gather every difference.

The R value leads: it says what shape, names and kind of element are due at each place.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from ..errors import UnsupportedValueError
from .data import NA, Container, Missing, Names, container, from_records, scalar, seconds
from .differences import Differences, Place, brief, describe
from .stored import RValue, element

_NUMBERS = ("integer", "double", "complex", "raw")
_NAN_IS_NOT_NA = "NaN is not NA; write None or pytest_r_snapshot.NA, or pass a pandas object"
_ONE_SIDED = "Add or drop them on one side, or pass check_names=False."


def compare_values(
    expected: RValue, actual: object, *, rtol: float, atol: float, check_names: bool
) -> str | None:
    """Describe how the two differ, or return None if they match."""
    comparison = _Comparison(rtol, atol, check_names)
    comparison.value(expected, actual, ())
    return comparison.found.report(rtol, atol)


class _Comparison:
    def __init__(self, rtol: float, atol: float, check_names: bool) -> None:
        self.rtol, self.atol, self.check_names = rtol, atol, check_names
        self.found = Differences()

    def value(self, r: RValue, actual: Any, place: Place) -> None:
        data = self._container(actual, place)
        if data and not data.names and r.rows is not None:
            data = from_records(data) or data
        is_atomic = r.type not in ("null", "list", "data.frame")
        if r.type == "null":
            self.found.compared += 1
            if actual is not None:
                self.found.element(place, brief(actual), "NULL")
        elif data is None and is_atomic and r.shape == (1,):
            if actual is None:
                hint = "None alone means NULL; write pytest_r_snapshot.NA"
                self.found.compared += 1
                recorded = brief(element(r.type, r.values[0]))
                self.found.element(place, "None", recorded, hint if r.values[0] is NA else "")
            else:
                self._element(r.type, r.values[0], actual, place)
        elif data is None or not _same_form(r, data):
            self.found.structure(place, f"Python has {describe(actual)}, R has {_form(r)}")
        elif r.rows is not None:
            self._frame(r, r.rows, data, place)
        else:
            if None not in (r.levels, data.levels) and r.levels != data.levels:
                levels = f"Python has {brief(data.levels)}, R has {brief(r.levels)}"
                self.found.structure(place, f"the levels differ: {levels}")
            is_matrix = data.rows is not None and len(r.shape) == 2
            self._axis(r, 0, r.values, _by_row(data) if is_matrix else _by_column(data), place)

    def _container(self, actual: Any, place: Place) -> Container | None:
        try:
            return container(actual)
        except UnsupportedValueError as error:
            raise UnsupportedValueError(f"{self.found.path(place)}: {error}") from None

    def _frame(self, r: RValue, rows: Names, data: Container, place: Place) -> None:
        columns = r.columns()
        if data.rows is not None:
            # Checked once here, and not again for each column.
            counts = len(data.rows.labels), len(rows.labels)
            if counts[0] != counts[1]:
                self.found.structure(place, "Python has {} rows, R has {}".format(*counts))
                return
            self._check_order(rows, data.rows, place, "row names")
            columns = [replace(c, names=(None, *c.names[1:])) if not c.rows else c for c in columns]
        self._axis(r, 0, columns, data, place)

    def _axis(self, r: RValue, axis: int, cells: list[Any], data: Container, place: Place) -> None:
        what = "columns" if r.rows else "names" if len(r.shape) == 1 else f"names of axis {axis}"
        pairs = self._pair(r.names[axis], cells, data, place, what)
        for key, cell, item in pairs:
            if axis + 1 < len(r.shape):
                if row := self._container(item, (*place, key)):
                    self._axis(r, axis + 1, cell, row, (*place, key))
                else:
                    self.found.structure(place, f"Python has too few dimensions, R has {_form(r)}")
                    return
            elif isinstance(cell, RValue):
                self.value(cell, item, (*place, key))
            elif type(item) is type(cell) and r.type in _SAME_TYPE_IS_ENOUGH and item == cell:
                self.found.compared += 1
            else:
                self._element(r.type, cell, item, (*place, key))

    def _pair(
        self, names: Names | None, cells: list[Any], data: Container, place: Place, what: str
    ) -> list[tuple[Any, Any, Any]]:
        """Line up one axis of both sides, as (key, R's cell, Python's item)."""
        keys: Sequence[Any] = range(len(cells))
        if names and not names.incidental:
            keys = names.labels
            if data.names and (data.keyed or not data.names.incidental):
                by_name = dict(zip(data.names.labels, data.items, strict=True))
                if len(by_name) == len(data.items) and len(set(keys)) == len(keys):
                    self._check_members(names, data.names, place, what, ordered=not data.keyed)
                    cell_of = zip(keys, cells, strict=True)
                    return [(key, cell, by_name[key]) for key, cell in cell_of if key in by_name]
        if len(data.items) != len(cells):
            lengths = f"Python has {len(data.items)} entries, R has {len(cells)}"
            self.found.structure(place, f"the lengths differ: {lengths}")
            return []
        self._check_order(names, data.names, place, what)
        return list(zip(keys, cells, data.items, strict=True))

    def _check_members(
        self, r: Names, python: Names, place: Place, what: str, *, ordered: bool
    ) -> None:
        in_r, in_python = set(r.labels), set(python.labels)
        sides = {
            "only R has": [name for name in r.labels if name not in in_python],
            "only Python has": [name for name in python.labels if name not in in_r],
        }
        if in_r != in_python:
            found = "; ".join(f"{side} {brief(names)}" for side, names in sides.items() if names)
            self.found.names(place, what, found)
        elif ordered:
            self._check_order(r, python, place, what)

    def _check_order(self, r: Names | None, python: Names | None, place: Place, what: str) -> None:
        """Compare the names of two axes of one length, position by position."""
        if r and python and r.labels == python.labels:
            return
        r_matters, python_matters = (bool(n and n.labels and not n.incidental) for n in (r, python))
        if r and python and (r_matters == python_matters):
            if not r_matters and (not self.check_names or _same_numbering(r, python)):
                return
            first = next(i for i, name in enumerate(r.labels) if name != python.labels[i])
            found = f"Python has {brief(python.labels[first:])}, R has {brief(r.labels[first:])}"
            advice = "" if r_matters else ". To ignore row numbers, pass check_names=False."
            self.found.names(place, what, f"from position {first}, {found}{advice}")
        elif self.check_names and r and r_matters:
            theirs = f"only the numbering {brief(python.labels)}" if python else "none"
            found = f"R has {brief(r.labels)}, Python has {theirs}. {_ONE_SIDED}"
            self.found.names(place, what, found)
        elif self.check_names and python and python_matters:
            found = f"Python has {brief(python.labels)}, R has none. {_ONE_SIDED}"
            self.found.names(place, what, found)

    def _element(self, r_type: str, cell: Any, item: Any, place: Place) -> None:
        self.found.compared += 1
        item = scalar(item)
        if item is None or isinstance(item, Missing):
            matches = cell is NA or (item is Missing.NA_OR_NAN and cell != cell)
        elif cell is NA:
            matches = False
        elif r_type == "logical":
            matches = item is cell
        elif r_type in ("character", "factor"):
            matches = isinstance(item, str) and item == cell
        elif (number := _as_number(r_type, cell, item)) is None:
            matches = False
        elif not (cmath.isfinite(number) and cmath.isfinite(cell)):
            matches = all(map(_same_float, (number.real, number.imag), (cell.real, cell.imag)))
        else:
            error = abs(number - cell)
            allowed = self.atol + self.rtol * abs(cell)
            if r_type in ("date", "datetime"):
                # A share of the seconds since 1970 would let whole minutes through.
                allowed = 5e-7 + math.ulp(cell)
            if error > allowed:
                shown = brief(item), brief(element(r_type, cell))
                self.found.number(place, *shown, error, allowed)
                self.found.near_zero |= not self.atol and max(abs(number), abs(cell)) < 1e-12
            return
        if not matches:
            hint = _NAN_IS_NOT_NA if cell is NA and isinstance(item, float) and item != item else ""
            self.found.element(place, brief(item), brief(element(r_type, cell)), hint)


_SAME_TYPE_IS_ENOUGH = frozenset({*_NUMBERS, "logical", "character", "factor"})


def _as_number(r_type: str, cell: Any, item: Any) -> complex | None:
    """The item on the scale of the cell, or None if it is another kind of thing."""
    if r_type in ("date", "datetime") and isinstance(item, date):
        return seconds(item)
    if r_type == "duration" and isinstance(item, timedelta):
        return item.total_seconds()
    if isinstance(item, bool) or not isinstance(item, int | float | complex):
        return None
    if isinstance(item, int) and item.bit_length() > 1023:
        return None
    # A number stands for a time only where read_value() gives one, such as an infinite date.
    return item if r_type in _NUMBERS or isinstance(element(r_type, cell), float) else None


def _same_float(a: float, b: float) -> bool:
    return a == b or (math.isnan(a) and math.isnan(b))


def _same_numbering(r: Names, python: Names) -> bool:
    """Whether row numbers agree: R counts from 1, and either side may have been renumbered."""
    count = len(r.labels)
    return (
        r.labels == [str(n) for n in range(1, count + 1)]
        or python.labels == [str(n) for n in range(count)]
        or python.labels == [str(int(n or 0) - 1) for n in r.labels]
    )


def _same_form(r: RValue, data: Container) -> bool:
    if r.rows is not None:
        return data.names is not None and (data.keyed or data.rows is not None or not data.r_type)
    if r.type == "list" and len(r.shape) == 1:
        return True
    if data.shape and (len(data.shape) > 1 or len(r.shape) > 1):
        return data.shape == r.shape
    return True


def _form(r: RValue) -> str:
    if r.rows is not None:
        return f"a data frame of shape {(len(r.rows.labels), len(r.values))}"
    if len(r.shape) > 1:
        return f"an array of shape {r.shape}"
    return f"a {'list' if r.type == 'list' else 'vector'} of length {r.shape[0]}"


def _by_row(frame: Container) -> Container:
    """A data frame as the rows of a matrix."""
    count = len(frame.rows.labels) if frame.rows else 0
    rows = [Container([c.items[i] for c in frame.items], frame.names) for i in range(count)]
    return Container(rows, frame.rows)


def _by_column(data: Container) -> Container:
    """A data frame as a list of named vectors. Any other container is one already."""
    if data.rows is None:
        return data
    return Container([replace(column, names=data.rows) for column in data.items], data.names)
