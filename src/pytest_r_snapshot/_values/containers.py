"""See the collections of Python and its data libraries as a `Container`.

No data library is imported: if one of its objects is here, the caller has done that.
"""

import dataclasses
import sys
from collections.abc import KeysView, Mapping, Sequence, ValuesView
from dataclasses import replace
from typing import Any

from . import arrow
from .data import NA, PLAIN, Container, Missing, NamedList, Names, array_items, numbering
from .labels import names_of
from .r_types import RType

_TYPE_OF_DTYPE = {
    **dict.fromkeys("iu", RType.INTEGER),
    **dict.fromkeys("UT", RType.CHARACTER),
    "b": RType.LOGICAL,
    "f": RType.DOUBLE,
    "c": RType.COMPLEX,
    "M": RType.DATETIME,
    "m": RType.DURATION,
}


def container(value: Any) -> Container | None:
    """See a value as a container, or return None if it is not one."""
    if type(value) in PLAIN:
        return None
    if isinstance(value, Container):
        return value
    if isinstance(value, NamedList):
        return Container(list(value), Names(value.names))
    # Before Mapping, as one of scipy's formats is a dict.
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
        return _sparse(value)
    if isinstance(value, Mapping):
        return Container(list(value.values()), names_of(value), keyed=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return container({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return Container(list(value), Names(list(value._fields), incidental=True), keyed=True)
    if isinstance(value, bytes | bytearray):
        return Container(list(value), r_type=RType.RAW)
    if isinstance(value, Sequence | KeysView | ValuesView) and not isinstance(value, str):
        return Container(list(value))
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.ndarray) and value.shape:
        if value.dtype.names and value.ndim == 1:
            return _table({name: value[name] for name in value.dtype.names}, len(value))
        r_type = _TYPE_OF_DTYPE.get(value.dtype.kind)
        if value.dtype == "datetime64[D]":
            r_type = RType.DATE
        return Container(array_items(numpy, value), r_type=r_type, shape=value.shape)
    return (pandas and _pandas_container(pandas, value)) or arrow.container(value)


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


def by_row(frame: Container) -> Container:
    """A data frame as the rows of a matrix."""
    count = len(frame.rows.labels) if frame.rows else 0
    rows = [Container([c.items[i] for c in frame.items], frame.names) for i in range(count)]
    return Container(rows, frame.rows)


def by_column(data: Container) -> Container:
    """A data frame as a list of named vectors. Any other container is one already."""
    if data.rows is None:
        return data
    return Container([replace(column, names=data.rows) for column in data.items], data.names)


def _table(columns: Mapping[str | None, Any], length: int) -> Container:
    items = [container(column) for column in columns.values()]
    shape = length, len(items)
    return Container(items, Names(list(columns)), shape=shape, rows=numbering(length))


def _sparse(matrix: Any) -> Container | None:
    if matrix.ndim != 2:
        return container(matrix.toarray()) if matrix.ndim == 1 else None
    by_column = matrix.tocsc(copy=True)
    by_column.sum_duplicates()
    by_column.eliminate_zeros()
    cells = by_column.tocoo()
    return Container(
        array_items(sys.modules["numpy"], cells.data),
        r_type=_TYPE_OF_DTYPE.get(cells.dtype.kind),
        shape=tuple(map(int, cells.shape)),
        coordinates=list(zip(cells.row.tolist(), cells.col.tolist(), strict=True)),
    )


def _pandas_container(pandas: Any, value: Any) -> Container | None:
    if isinstance(value, pandas.DataFrame):
        columns = [_column(pandas, column) for _, column in value.items()]
        names, rows = _index_names(value.columns), _index_names(value.index)
        return Container(columns, names, shape=value.shape, rows=rows)
    if isinstance(value, pandas.Series):
        return replace(_column(pandas, value), names=_index_names(value.index))
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return _column(pandas, value)
    return None


def _column(pandas: Any, column: Any) -> Container:
    dtype = column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = names_of(dtype.categories)
        codes = pandas.Categorical(column).codes.tolist()
        items = [NA if code < 0 else levels.labels[code] for code in codes]
        return Container(items, r_type=RType.FACTOR, levels=levels, ordered=bool(dtype.ordered))
    is_text = isinstance(dtype, pandas.StringDtype)
    items = column.tolist()
    for index in pandas.isna(column).__array__().nonzero()[0].tolist():
        is_nan = isinstance(items[index], float | complex) and not is_text
        items[index] = Missing.NA_OR_NAN if is_nan else NA
    return Container(items, r_type=RType.CHARACTER if is_text else _TYPE_OF_DTYPE.get(dtype.kind))


def _index_names(index: Any) -> Names:
    is_numbering = index.name is None and (index.dtype.kind in "iu" or not len(index))
    names = names_of(index.tolist(), incidental=is_numbering, depth=index.nlevels)
    return replace(names, axis_names=list(index.names))
