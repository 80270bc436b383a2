"""Compare one element of an R vector with one Python object."""

import cmath
import math
from datetime import date, datetime, timedelta
from typing import Any

from ..errors import UnsupportedValueError
from .containers import container
from .data import NA, Missing, is_element, scalar, seconds
from .differences import Cell, path
from .r_types import MOMENTS, NUMBERS, TEXTS, WHOLE, RType
from .reading import element
from .rules import Place, Rules
from .stored import Moment

_NAN_IS_NOT_NA = "NaN is not NA; write None or pytest_r_snapshot.NA, or pass a pandas object"


def require_known(item: Any, place: Place) -> None:
    """A type that we cannot see into may hold the right answer, and is no fault of the port."""
    if not is_element(scalar(item)) and container(item) is None:
        kind = type(item)
        raise UnsupportedValueError(
            f"{path(place)} is of type {kind.__module__}.{kind.__qualname__}, which is not "
            "supported, so it was not compared. Convert it to numbers, text, dates, lists, dicts, "
            "arrays or data frames."
        )


def difference(r_type: RType, cell: Any, item: Any, place: Place, rules: Rules) -> Cell | None:
    item = scalar(item)
    remark = ""
    if isinstance(item, float) and item != item and rules.allows("nan_is_na", place):
        item = Missing.NA_OR_NAN
    elif _is_position(r_type, item) and rules.allows("one_based", place):
        item, remark = item + 1, "Python's is shown counted from 1"
    if item is None or isinstance(item, Missing):
        matches = cell is NA or (item is Missing.NA_OR_NAN and cell != cell)
    elif cell is NA:
        matches = False
        remark = _NAN_IS_NOT_NA if isinstance(item, float) and item != item else ""
    elif r_type is RType.LOGICAL:
        matches = item is cell
    elif r_type in TEXTS:
        matches = isinstance(item, str) and item == cell
    elif (number := _as_number(r_type, cell, item)) is None:
        matches = False
    elif not (cmath.isfinite(number) and cmath.isfinite(cell)):
        matches = all(map(_same_float, (number.real, number.imag), (cell.real, cell.imag)))
    else:
        error = abs(number - cell)
        if r_type in MOMENTS:
            # A share of the seconds since 1970 would let whole minutes through.
            allowed = 5e-7 + math.ulp(cell)
        else:
            is_whole = r_type in WHOLE or (isinstance(item, int) and _is_count(cell))
            allowed = rules.allowed(place, abs(cell), is_whole=is_whole)
            remark = remark or ("integers are exact" if is_whole and not allowed else "")
        if error > allowed:
            return Cell(place, item, element(r_type, cell), remark, error, allowed)
        matches = not isinstance(cell, Moment) or _offset(item) == cell.offset
        remark = "" if matches else f"the same instant, but R's time zone is {cell.zone}"
    if matches:
        return None
    require_known(item, place)
    return Cell(place, item, element(r_type, cell), remark)


def _is_position(r_type: RType, item: Any) -> bool:
    return type(item) is int or (r_type in WHOLE and isinstance(item, float))


def _is_count(cell: Any) -> bool:
    """R holds many counts as doubles, which are exact up to 2^53."""
    return isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53


def _offset(item: Any) -> timedelta:
    return (item.utcoffset() if isinstance(item, datetime) else None) or timedelta()


def _as_number(r_type: RType, cell: Any, item: Any) -> complex | None:
    """The item on the scale of the cell, or None if it is another kind of thing."""
    if r_type in MOMENTS and isinstance(item, date):
        return seconds(item)
    if r_type is RType.DURATION and isinstance(item, timedelta):
        return item.total_seconds()
    if isinstance(item, bool) or not isinstance(item, int | float | complex):
        return None
    if isinstance(item, int) and item.bit_length() > 1023:
        return None
    if r_type in WHOLE and isinstance(item, float) and item.is_integer():
        # Python would round an integer64 to subtract it from a float.
        return int(item)
    # A number stands for a time only where read_value() gives one, such as an infinite date.
    return item if r_type in NUMBERS or isinstance(element(r_type, cell), float) else None


def _same_float(a: float, b: float) -> bool:
    return a == b or (math.isnan(a) and math.isnan(b))
