"""The one form in which Python data is compared with R and passed to R, whatever its library."""

import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from .r_types import RType

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86400
ELEMENTS = (bool, int, float, complex, str, date, datetime, timedelta, type(None))
PLAIN = frozenset(ELEMENTS)


class Missing(Enum):
    NA = "NA"
    NA_OR_NAN = "nan"
    """A NaN in a pandas column, which is also how pandas marks a missing number."""

    def __repr__(self) -> str:
        return str(self.value)

    __str__ = __repr__

    def __float__(self) -> float:
        return float("nan")

    def __bool__(self) -> bool:
        raise TypeError("NA is neither true nor false. Test for it with `is NA`.")


NA = Missing.NA
"""R's missing value, which is neither NaN nor NULL (`None`)."""


class NamedList(list[Any]):
    """Values whose names repeat, so that a dict would lose some. The names are in `names`."""

    def __init__(self, values: Sequence[Any], names: Sequence[str | None]) -> None:
        super().__init__(values)
        self.names = list(names)


@dataclass(frozen=True)
class Names:
    labels: list[str | None]
    incidental: bool = False
    """Row numbers, or the fields of a named tuple: the other side need not have them."""
    keys: Sequence[Any] = field(default=(), compare=False)
    """What the labels were spelled from, where that was not text."""
    depth: int = 1
    """The levels of a MultiIndex, whose keys are tuples."""
    axis_names: Sequence[Any] = field(default=(), compare=False)
    """What pandas calls the axis, or each level of it."""
    may_be_row_numbers: bool = False
    """R named these by the rows of a data frame, as fitted() does, or so it seems."""


def numbering(length: int) -> Names:
    return Names([str(number) for number in range(length)], incidental=True)


@dataclass(frozen=True)
class Container:
    items: list[Any]
    """The entries of the first axis; of a data frame, the columns."""
    names: Names | None = None
    keyed: bool = False
    """Entries are found by name, in any order."""
    r_type: RType | None = None
    """The R type that the container's own type implies."""
    shape: tuple[int, ...] | None = None
    """Known for arrays and data frames."""
    levels: Names | None = None
    ordered: bool | None = None
    """None where the library does not say."""
    rows: Names | None = None
    """Set for a data frame, and for nothing else."""
    coordinates: list[tuple[int, int]] | None = None
    """Set for a sparse matrix: where each of `items` lies."""

    @property
    def has_multi_index(self) -> bool:
        return any(axis and axis.depth > 1 for axis in (self.names, self.rows))


def scalar(value: Any) -> Any:
    """Turn one element into a built-in type or a `Missing`. Anything else is returned as it is."""
    if type(value) in PLAIN:
        return value
    numpy, pandas, arrow = map(sys.modules.get, ("numpy", "pandas", "pyarrow"))
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return NA
    if numpy and isinstance(value, numpy.generic | numpy.ndarray) and not value.shape:
        [value] = array_items(numpy, numpy.ma.ravel(value))
    elif arrow and isinstance(value, arrow.Scalar):
        value = value.as_py() if value.is_valid else NA
    if isinstance(value, Decimal | numbers.Real) and not isinstance(value, int):
        return float(value)
    return value


def is_element(value: Any) -> bool:
    """Whether a result of `scalar` has a counterpart in R."""
    return isinstance(value, (*ELEMENTS, Missing))


def seconds(moment: date) -> float:
    """Seconds since 1970. A date, and a time without a zone, are taken as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def array_items(numpy: Any, array: Any) -> list[Any]:
    kind = array.dtype.kind
    mask = numpy.ma.getmask(array)
    data = numpy.asarray(array)
    if kind in "Mm":
        mask = mask | numpy.isnat(data)
        # At any finer unit tolist() gives bare integers.
        data = data if data.dtype == "datetime64[D]" else data.astype(f"{kind}8[us]")
    elif kind in "fc":
        data = data.astype(float if kind == "f" else complex, copy=False)
    if kind != "V" and mask.any():
        data = data.astype(object)
        data[mask] = NA
    items: list[Any] = data.tolist()
    return items
