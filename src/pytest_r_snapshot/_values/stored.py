"""Read the JSON that _r/encode.R writes, and give it to users as plain Python data."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

from .data import DAY, EPOCH, NA, NamedList, Names, seconds

FORMAT_VERSION = 1


@dataclass(slots=True)
class RValue:
    type: str
    values: list[Any]
    """Nested by row for an array. Dates, times and durations are seconds; a list holds RValues."""
    shape: tuple[int, ...]
    names: tuple[Names | None, ...]
    """One entry for each axis."""
    levels: list[str | None] | None = None
    rows: Names | None = None
    """Set for a data frame, and for nothing else."""

    def columns(self) -> list["RValue"]:
        """The columns of a data frame, each with the row names as its own."""
        return [
            column if column.rows else replace(column, names=(self.rows, *column.names[1:]))
            for column in self.values
        ]


def parse(text: str) -> RValue:
    """Raises ValueError, with a reason, if the text is not a value snapshot that we can read."""
    document = json.loads(text)
    if not isinstance(document, dict) or "format_version" not in document:
        raise ValueError("it has no format_version")
    if (version := document["format_version"]) != FORMAT_VERSION:
        raise ValueError(f"its format_version is {version!r}, so upgrade pytest-r-snapshot")
    try:
        return _node(document["value"])
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"its content is malformed ({error!r})") from None


def _node(fields: dict[str, Any]) -> RValue:
    r_type = fields["type"]
    if r_type == "null":
        return RValue(r_type, [], (0,), (None,))
    shape = tuple(fields.get("dim") or [len(fields["values"])])
    axes = fields.get("dimnames") or [fields.get("names")] * len(shape)
    if len(axes) != len(shape):
        raise ValueError("its dim and dimnames disagree")
    value = RValue(
        r_type,
        _cells(fields["values"], shape, _DECODERS[r_type]),
        shape,
        tuple(map(_names, axes, shape)),
        fields.get("levels"),
        _row_names(fields) if r_type == "data.frame" else None,
    )
    if value.rows and any(_length(column) != len(value.rows.labels) for column in value.values):
        raise ValueError("its rows and columns differ in length")
    return value


def _names(labels: list[Any] | None, length: int) -> Names | None:
    if labels is None:
        return None
    if len(labels) != length or not all(isinstance(name, str | None) for name in labels):
        raise ValueError("its names do not fit its values")
    return Names(labels)


def _length(column: RValue) -> int:
    return len(column.rows.labels) if column.rows else column.shape[0]


def _row_names(fields: dict[str, Any]) -> Names:
    rows = fields.get("row_names") or range(1, fields["rows"] + 1)
    return Names([str(row) for row in rows], incidental=not rows or isinstance(rows[0], int))


def _cells(values: list[Any], shape: tuple[int, ...], decode: Callable[[Any], Any]) -> list[Any]:
    if len(values) != shape[0]:
        raise ValueError("its dim and values disagree")
    if len(shape) > 1:
        return [_cells(row, shape[1:], decode) for row in values]
    return [NA if cell is None else decode(cell) for cell in values]


def _complex(cell: dict[str, Any]) -> Any:
    parts = cell["re"], cell["im"]
    return NA if None in parts else complex(*map(float, parts))


def _date(cell: str | float) -> float:
    is_iso = isinstance(cell, str) and cell[:1].isdigit()
    return seconds(date.fromisoformat(str(cell))) if is_iso else float(cell) * DAY


def _datetime(cell: str | float) -> float:
    is_iso = isinstance(cell, str) and cell[:1].isdigit()
    return datetime.fromisoformat(str(cell)).timestamp() if is_iso else float(cell)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "logical": bool,
    "integer": int,
    "raw": int,
    "double": float,
    "complex": _complex,
    "character": str,
    "factor": str,
    "date": _date,
    "datetime": _datetime,
    "duration": float,
    "list": _node,
    "data.frame": _node,
}


def to_python(value: RValue, *, unwrap: bool = True) -> Any:
    """Each axis becomes a dict if it has names and a list if not. A lone element is a scalar."""
    if value.type == "null":
        return None
    if value.rows is not None:
        return _axis([to_python(c, unwrap=False) for c in value.columns()], value.names[0])
    if unwrap and value.shape == (1,) and value.type != "list" and value.names[0] is None:
        return element(value.type, value.values[0])
    return _nested(value.type, value.values, value.names)


def element(r_type: str, cell: Any) -> Any:
    """One cell as Python has it. A time that Python cannot hold stays a number of seconds."""
    if isinstance(cell, RValue):
        return to_python(cell)
    if r_type not in ("date", "datetime", "duration") or cell is NA or not math.isfinite(cell):
        return cell
    try:
        span = timedelta(seconds=cell)
        if r_type == "duration":
            return span
        return (EPOCH + span).date() if r_type == "date" and not cell % DAY else EPOCH + span
    except OverflowError:
        return cell


def _nested(r_type: str, values: list[Any], names: tuple[Names | None, ...]) -> Any:
    if len(names) > 1:
        return _axis([_nested(r_type, row, names[1:]) for row in values], names[0])
    return _axis([element(r_type, cell) for cell in values], names[0])


def _axis(items: list[Any], names: Names | None) -> Any:
    if names is None or names.incidental:
        return items
    by_name = dict(zip(names.labels, items, strict=True))
    return by_name if len(by_name) == len(items) else NamedList(items, names.labels)
