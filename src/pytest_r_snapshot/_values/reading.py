"""Give a stored R value to users: as plain Python data, or as a typed data frame."""

import importlib
import math
from datetime import timedelta
from typing import Any

from ..errors import UnsupportedValueError
from .data import DAY, EPOCH, NA, Container, NamedList, Names
from .r_types import TIMES, RType
from .stored import Moment, RValue
from .zones import on_clock

_DTYPES = {
    RType.LOGICAL: "boolean",
    RType.INTEGER: "Int64",
    RType.INTEGER64: "Int64",
    RType.RAW: "UInt8",
    RType.CHARACTER: "string",
    RType.DATE: "datetime64[us]",
    RType.DURATION: "timedelta64[us]",
}


def to_python(value: RValue, *, unwrap: bool = True) -> Any:
    """Each axis becomes a dict if it has names and a list if not. A lone element is a scalar."""
    if value.type is RType.NULL:
        return None
    if value.coordinates is not None:
        sparse = _library("scipy.sparse", "A sparse matrix")
        cells = [math.nan if cell is NA else cell for cell in value.values[0].values]
        where = [i for i, _ in value.coordinates], [j for _, j in value.coordinates]
        return sparse.csc_array((cells, where), shape=value.shape)
    if value.rows is not None:
        return _axis([to_python(c, unwrap=False) for c in value.columns()], value.names[0])
    if unwrap and value.shape == (1,) and value.type is not RType.LIST and value.names[0] is None:
        return element(value.type, value.values[0])
    return _nested(value.type, value.values, value.names)


def element(r_type: RType, cell: Any) -> Any:
    """One cell as Python has it. A time that Python cannot hold stays a number of seconds."""
    if isinstance(cell, RValue):
        return to_python(cell)
    if r_type not in TIMES or cell is NA or not math.isfinite(cell):
        return cell
    try:
        span = timedelta(seconds=cell)
        if r_type is RType.DURATION:
            return span
        if isinstance(cell, Moment):
            return on_clock(EPOCH + span, cell.zone, cell.offset)
        return (EPOCH + span).date() if r_type is RType.DATE and not cell % DAY else EPOCH + span
    except OverflowError:
        return float(cell)


def _nested(r_type: RType, values: list[Any], names: tuple[Names | None, ...]) -> Any:
    if len(names) > 1:
        return _axis([_nested(r_type, row, names[1:]) for row in values], names[0])
    return _axis([element(r_type, cell) for cell in values], names[0])


def _axis(items: list[Any], names: Names | None) -> Any:
    if names is None or names.incidental:
        return items
    by_name = dict(zip(names.labels, items, strict=True))
    return by_name if len(by_name) == len(items) else NamedList(items, names.labels)


def to_container(value: RValue) -> Container | None:
    """An R value with nothing lost, to take the place of a port's result in a comparison."""
    if value.type is RType.NULL:
        return None
    if value.coordinates is not None:
        return Container(value.values[0].values, shape=value.shape, coordinates=value.coordinates)
    if value.rows is not None:
        columns = [to_container(column) for column in value.values]
        shape = len(value.rows.labels), len(columns)
        return Container(columns, value.names[0] or Names([]), shape=shape, rows=value.rows)

    def axis(cells: list[Any], number: int) -> Container:
        if number + 1 < len(value.shape):
            items: list[Any] = [axis(row, number + 1) for row in cells]
        elif value.type is RType.LIST:
            items = [to_container(cell) for cell in cells]
        else:
            items = [element(value.type, cell) for cell in cells]
        names = value.names[number]
        if value.time_base and not number:
            start, frequency = value.time_base
            times = [start + n / frequency for n in range(len(cells))]
            names = Names(list(map(str, times)), incidental=True, keys=times)
        levels = None if value.levels is None else Names(value.levels)
        shape = value.shape[number:]
        return Container(items, names, shape=shape, levels=levels, ordered=value.ordered)

    return axis(value.values, 0)


def to_frame(value: RValue) -> Any:
    """A pandas DataFrame whose nullable types keep NA apart from NaN."""
    pandas = _library("pandas", "read_frame")
    if value.rows is None:
        raise UnsupportedValueError(
            f"read_frame needs a data frame, and R gave the type {value.type}. "
            "End the chunk with as.data.frame(...), or use read_value."
        )
    frame = pandas.DataFrame(
        {n: _column(pandas, column) for n, column in enumerate(value.values)},
        index=pandas.RangeIndex(len(value.rows.labels)),
    )
    frame.columns = value.names[0].labels if value.names[0] else []
    if not value.rows.incidental:
        frame.index = value.rows.labels
    return frame


def _column(pandas: Any, column: RValue) -> Any:
    if column.rows or len(column.shape) > 1:
        raise UnsupportedValueError(
            "A column is itself a matrix or a data frame, which pandas does not support. "
            "End the chunk with do.call(data.frame, ...), or use read_value."
        )
    cells = [element(column.type, cell) for cell in column.values]
    items = [None if cell is NA else cell for cell in cells]
    if column.type is RType.FACTOR:
        levels = [level for level in column.levels or [] if level is not None]
        return pandas.Categorical(items, levels, ordered=column.ordered)
    if column.type is RType.DOUBLE:
        numpy = _library("numpy", "read_frame")
        missing = numpy.array([cell is NA for cell in cells], dtype=bool)
        return pandas.arrays.FloatingArray(numpy.array(cells, dtype=float), missing)
    if column.type is RType.DATETIME:
        zone = next((item.tzinfo for item in items if item), "UTC")
        return pandas.to_datetime(items, utc=True).tz_convert(zone).array
    if column.type in _DTYPES:
        return pandas.array(items, dtype=_DTYPES[column.type])
    return pandas.Series(cells, dtype=object)


def _library(module: str, user: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise UnsupportedValueError(f"{user} needs {package}. Install it.") from None
