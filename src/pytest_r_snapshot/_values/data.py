"""See Python, numpy and pandas data in one way, for comparing with R and for passing to R.

numpy and pandas are never imported: if one of their objects is here, the caller has done that.
"""

import dataclasses
import numbers
import sys
from collections.abc import KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from ..errors import UnsupportedValueError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86400
_PLAIN = frozenset({bool, int, float, complex, str, date, datetime, timedelta, type(None)})
_TYPE_OF_DTYPE = {
    **dict.fromkeys("iu", "integer"),
    **dict.fromkeys("UT", "character"),
    "b": "logical",
    "f": "double",
    "c": "complex",
    "M": "datetime",
    "m": "duration",
}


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


@dataclass(frozen=True)
class Container:
    items: list[Any]
    """The entries of the first axis; of a data frame, the columns."""
    names: Names | None = None
    keyed: bool = False
    """Entries are found by name, in any order."""
    r_type: str | None = None
    """The R type that the container's own type implies."""
    shape: tuple[int, ...] | None = None
    """Known for arrays and data frames."""
    levels: list[str | None] | None = None
    ordered: bool = False
    rows: Names | None = None
    """Set for a data frame, and for nothing else."""


def scalar(value: Any) -> Any:
    """Turn one element into a built-in type or a `Missing`. Anything else is returned as it is."""
    if type(value) in _PLAIN:
        return value
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return NA
    if numpy and isinstance(value, numpy.generic | numpy.ndarray) and not value.shape:
        [value] = _array_items(numpy, numpy.ma.ravel(value))
    if isinstance(value, Decimal | numbers.Real) and not isinstance(value, int):
        return float(value)
    return value


def container(value: Any) -> Container | None:
    """See a value as a container, or return None if it is not one."""
    if type(value) in _PLAIN:
        return None
    if isinstance(value, Container):
        return value
    if isinstance(value, NamedList):
        return Container(list(value), Names(value.names))
    if isinstance(value, Mapping):
        return Container(list(value.values()), Names([label(key) for key in value]), keyed=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return container({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return Container(list(value), Names(list(value._fields), incidental=True), keyed=True)
    if isinstance(value, bytes | bytearray):
        return Container(list(value), r_type="raw")
    if isinstance(value, Sequence | KeysView | ValuesView) and not isinstance(value, str):
        return Container(list(value))
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.ndarray) and value.shape:
        if value.dtype.names and value.ndim == 1:
            return _table({name: value[name] for name in value.dtype.names}, len(value))
        r_type = _TYPE_OF_DTYPE.get(value.dtype.kind)
        if value.dtype == "datetime64[D]":
            r_type = "date"
        return Container(_array_items(numpy, value), r_type=r_type, shape=value.shape)
    return _pandas_container(pandas, value) if pandas else None


def from_records(data: Container) -> Container | None:
    """A sequence of rows with the same keys, such as dicts, as a data frame."""
    rows = [container(item) for item in data.items]
    records = [
        dict(zip(row.names.labels, row.items, strict=True))
        for row in rows
        if row and row.names and row.keyed
    ]
    if not rows or len(records) < len(rows) or any(r.keys() != records[0].keys() for r in records):
        return None
    columns = {key: [record[key] for record in records] for key in records[0]}
    return replace(_table(columns, len(records)), keyed=True)


def _table(columns: Mapping[str | None, Any], length: int) -> Container:
    rows = Names([str(number) for number in range(length)], incidental=True)
    items = [container(column) for column in columns.values()]
    return Container(items, Names(list(columns)), shape=(length, len(items)), rows=rows)


def label(key: Any) -> str | None:
    """Spell a key, an index entry or a category as R spells a name."""
    key = scalar(key)
    if key is None or isinstance(key, Missing) or key != key:
        return None
    if isinstance(key, bool):
        return str(key).upper()
    if isinstance(key, float):
        return f"{key:.15g}".replace("inf", "Inf")
    if isinstance(key, datetime):
        return key.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return key.value if isinstance(key, str) and isinstance(key, Enum) else str(key)


def seconds(moment: date) -> float:
    """Seconds since 1970. A date, and a time without a zone, are taken as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _array_items(numpy: Any, array: Any) -> list[Any]:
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


def _pandas_container(pandas: Any, value: Any) -> Container | None:
    if isinstance(value, pandas.DataFrame):
        columns = [_column(pandas, column) for _, column in value.items()]
        names = _index_names(pandas, value.columns)
        return Container(columns, names, shape=value.shape, rows=_index_names(pandas, value.index))
    if isinstance(value, pandas.Series):
        return replace(_column(pandas, value), names=_index_names(pandas, value.index))
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return _column(pandas, value)
    return None


def _column(pandas: Any, column: Any) -> Container:
    dtype = column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = [label(category) for category in dtype.categories]
        codes = pandas.Categorical(column).codes.tolist()
        items = [NA if code < 0 else levels[code] for code in codes]
        return Container(items, r_type="factor", levels=levels, ordered=bool(dtype.ordered))
    is_text = isinstance(dtype, pandas.StringDtype)
    items = column.tolist()
    for index in pandas.isna(column).__array__().nonzero()[0].tolist():
        is_nan = isinstance(items[index], float | complex) and not is_text
        items[index] = Missing.NA_OR_NAN if is_nan else NA
    return Container(items, r_type="character" if is_text else _TYPE_OF_DTYPE.get(dtype.kind))


def _index_names(pandas: Any, index: Any) -> Names:
    if isinstance(index, pandas.MultiIndex):
        raise UnsupportedValueError(
            "a MultiIndex has no counterpart in R. Flatten it, for example with reset_index()."
        )
    is_numbering = index.name is None and (index.dtype.kind in "iu" or not len(index))
    return Names([label(entry) for entry in index.tolist()], incidental=is_numbering)
