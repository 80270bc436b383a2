"""Read the JSON that encode.R writes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any

from .data import DAY, NA, Names, seconds
from .r_types import RType


class Moment(float):
    """Seconds since 1970, with the clock that R showed them on."""

    zone: str
    offset: timedelta


@dataclass(slots=True)
class RValue:
    type: RType
    values: list[Any]
    """Nested by row for an array. Dates, times and durations are seconds; a list holds RValues."""
    shape: tuple[int, ...]
    names: tuple[Names | None, ...]
    """One entry for each axis."""
    levels: list[str | None] | None = None
    ordered: bool = False
    rows: Names | None = None
    """Set for a data frame, and for nothing else."""
    time_base: tuple[float, float] | None = None
    """The start and the frequency of a `ts`."""
    coordinates: list[tuple[int, int]] | None = None
    """Set for a sparse matrix, whose `values` are one RValue: the cells that lie here."""
    left_out: list[str] = field(default_factory=list)
    """The names of a list's calls, functions and environments."""
    axis_names: Sequence[str] = ()
    """The names of the dimnames, with "" for an axis that has none."""

    def columns(self) -> list["RValue"]:
        """The columns of a data frame, each with the row names as its own."""
        return [
            column if column.rows else replace(column, names=(self.rows, *column.names[1:]))
            for column in self.values
        ]

    def is_void(self) -> bool:
        """Whether it holds nothing but NULL, NA and NaN, which any port can give."""

        def is_void(cell: Any) -> bool:
            if isinstance(cell, list):
                return all(map(is_void, cell))
            return cell.is_void() if isinstance(cell, RValue) else cell is NA or cell != cell

        return self.coordinates is None and is_void(self.values)

    def all_left_out(self, path: str = "") -> Iterator[str]:
        yield from (f"{path}${name}" for name in self.left_out)
        if self.type is RType.LIST and len(self.shape) == 1:
            keys = self.names[0].labels if self.names[0] else range(1, len(self.values) + 1)
            for key, part in zip(keys, self.values, strict=True):
                yield from part.all_left_out(f"{path}${key}")


@dataclass(slots=True)
class Answer:
    """What R did with a chunk. Its error and warnings are stored only where a test asks."""

    value: RValue | None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


def parse(text: str) -> Answer:
    """Raises ValueError, with a reason, if the text is not a value snapshot that we can read."""
    return answer(json.loads(text))


def answer(fields: dict[str, Any]) -> Answer:
    try:
        if "error" in fields:
            return Answer(None, str(fields["error"]))
        return Answer(_node(fields["value"]), None, list(fields.get("warnings", ())))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"its content is malformed ({error!r})") from None


def _node(fields: dict[str, Any]) -> RValue:
    r_type, decode = _DECODERS[fields["type"]]
    if r_type is RType.NULL:
        return RValue(r_type, [], (0,), (None,))
    shape = tuple(fields.get("dim") or [len(fields["values"])])
    axes = fields.get("dimnames") or [fields.get("names")] * len(shape)
    if len(axes) != len(shape):
        raise ValueError("its dim and dimnames disagree")
    numbered = fields.get("numbered") or [False] * len(shape)
    names = tuple(map(_names, axes, shape, numbered))
    if r_type is RType.SPARSE:
        return _sparse(fields, shape, names)
    if "zone" in fields:
        decode = _in_zone(fields["zone"])
    value = RValue(r_type, _cells(fields["values"], shape, decode), shape, names)
    value.axis_names = fields.get("axes", ())
    if r_type is RType.FACTOR:
        value.levels, value.ordered = list(fields["levels"]), fields.get("ordered", False)
    elif r_type is RType.LIST:
        value.left_out = list(fields.get("left_out", ()))
    elif r_type is RType.FRAME:
        value.rows = _row_names(fields)
        if any(_length(column) != len(value.rows.labels) for column in value.values):
            raise ValueError("its rows and columns differ in length")
    if "tsp" in fields:
        start, _, frequency = map(float, fields["tsp"])
        value.time_base = start, frequency
    return value


def _sparse(
    fields: dict[str, Any], shape: tuple[int, ...], names: tuple[Names | None, ...]
) -> RValue:
    cells = _node(fields["values"])
    triples = zip(fields["i"], fields["j"], cells.values, strict=True)
    coordinates = [(i - 1, j - 1) for i, j, _ in triples]
    return RValue(RType.SPARSE, [cells], shape, names, coordinates=coordinates)


def _names(labels: list[Any] | None, length: int, is_numbered: bool) -> Names | None:
    if labels is None:
        return None
    if len(labels) != length or not all(isinstance(name, str | None) for name in labels):
        raise ValueError("its names do not fit its values")
    return Names(labels, may_be_row_numbers=is_numbered)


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


def _is_iso(cell: str | float) -> bool:
    return isinstance(cell, str) and cell[:1].isdigit()


def _date(cell: Any) -> float:
    return seconds(date.fromisoformat(cell)) if _is_iso(cell) else float(cell) * DAY


def _datetime(cell: Any) -> float:
    return datetime.fromisoformat(cell).timestamp() if _is_iso(cell) else float(cell)


def _in_zone(zone: str) -> Callable[[Any], float]:
    def decode(cell: Any) -> float:
        if isinstance(cell, dict):
            moment, offset = Moment(cell["seconds"]), timedelta(seconds=cell["offset"])
        elif _is_iso(cell):
            local = datetime.fromisoformat(cell)
            moment, offset = Moment(local.timestamp()), local.utcoffset() or timedelta()
        else:
            return float(cell)
        moment.zone, moment.offset = zone, offset
        return moment

    return decode


_CELLS: dict[RType, Callable[[Any], Any]] = {
    RType.LOGICAL: bool,
    RType.INTEGER: int,
    RType.INTEGER64: int,
    RType.RAW: int,
    RType.DOUBLE: float,
    RType.COMPLEX: _complex,
    RType.CHARACTER: str,
    RType.FACTOR: str,
    RType.DATE: _date,
    RType.DATETIME: _datetime,
    RType.DURATION: float,
}
_DECODERS = {r_type.value: (r_type, _CELLS.get(r_type, _node)) for r_type in RType}
