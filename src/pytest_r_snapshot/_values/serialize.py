"""Turn a chunk's inputs into R objects.

The hash of a snapshot's inputs is taken over these bytes, so they must not change for data that
was accepted before: that would make recorded snapshots stale.
"""

import itertools
import struct
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

from ..errors import UnsupportedValueError
from . import xdr
from .containers import container
from .data import DAY, Container, Missing, Names, is_element, scalar, seconds
from .r_types import RType
from .zones import r_zone

# A subclass comes before its base: bool before int, datetime before date.
_R_TYPES = {
    bool: RType.LOGICAL,
    int: RType.INTEGER,
    float: RType.DOUBLE,
    complex: RType.COMPLEX,
    str: RType.CHARACTER,
    datetime: RType.DATETIME,
    date: RType.DATE,
    timedelta: RType.DURATION,
}
_WIDENING = [RType.INTEGER, RType.DOUBLE, RType.COMPLEX]
_NA_INTEGER64 = -(2**63)


def check_names(named: object) -> None:
    if not isinstance(named, Mapping) or not all(isinstance(k, str) and k for k in named):
        raise UnsupportedValueError('inputs must map R names to data, as in inputs={"df": frame}.')


@dataclass(frozen=True)
class Writer:
    nudge: Callable[[float], float] | None = None
    """Applied to each float, to learn how much a rounding error of the inputs matters."""

    def inputs(self, named: Mapping[str, object]) -> bytes:
        """A named list, in an order that does not depend on the caller's."""
        check_names(named)
        return xdr.named_list({n: self.value(named[n], f"inputs[{n!r}]") for n in sorted(named)})

    def value(self, value: Any, path: str) -> bytes:
        if value is None:
            return xdr.NULL
        if isinstance(value, PurePath):
            return _file(Path(value), path)
        data = _container(value, path)
        if data.rows is not None:
            return self._frame(data, data.rows, path)
        if data.coordinates is not None:
            return self._sparse(data, data.coordinates, path)
        attributes = {}
        items = data.items
        if data.shape and len(data.shape) > 1:
            attributes["dim"] = xdr.integers(data.shape)
            items = _by_column(items, len(data.shape))
        if data.names and (data.keyed or not data.names.incidental):
            attributes["names"] = self._labels(data.names, f"a name of {path}")
        items = [scalar(item) for item in items]
        r_type = RType.LIST if data.keyed else _common_type(items, data.r_type)
        if r_type is not RType.LIST:
            return self._atomic(r_type, items, data, attributes, path)
        keys = data.names.labels if data.names and data.keyed else range(len(items))
        parts = [
            self.value(item, f"{path}[{key!r}]") for key, item in zip(keys, items, strict=True)
        ]
        return xdr.with_attributes(xdr.vector(xdr.LIST, parts), attributes)

    def _labels(self, names: Names, path: str) -> bytes:
        return xdr.strings(names.labels, path)

    def _zone(self, moments: Sequence[datetime], path: str) -> str:
        return r_zone(moments, path)

    def _atomic(
        self, r_type: RType, items: list[Any], data: Container, more: dict[str, bytes], path: str
    ) -> bytes:
        items = [None if isinstance(item, Missing) else item for item in items]
        classes = []
        match r_type:
            case RType.LOGICAL:
                vector = xdr.logicals(items)
            case RType.INTEGER:
                vector = xdr.integers(items)
            case RType.INTEGER64:
                cells = [struct.pack(">q", _NA_INTEGER64 if n is None else n) for n in items]
                vector, classes = xdr.vector(xdr.DOUBLE, cells), ["integer64"]
            case RType.DOUBLE:
                if self.nudge:
                    items = [self.nudge(x) if isinstance(x, float) else x for x in items]
                vector = _doubles(items, path)
            case RType.COMPLEX:
                parts = [(None, None) if z is None else (z.real, z.imag) for z in items]
                cells = [_double(re, path) + _double(im, path) for re, im in parts]
                vector = xdr.vector(xdr.COMPLEX, cells)
            case RType.CHARACTER:
                vector = xdr.strings(items, path)
            case RType.RAW:
                vector = xdr.raw(bytes(items))
            case RType.FACTOR:
                levels = data.levels or Names(sorted(set(items) - {None}))
                codes = {level: code for code, level in enumerate(levels.labels, start=1)}
                if len(codes) < len(levels.labels):
                    raise UnsupportedValueError(
                        f"{path} has categories that are spelled alike in R. Rename them."
                    )
                vector = xdr.integers([codes.get(item) for item in items])
                more["levels"] = self._labels(levels, f"a category of {path}")
                classes = ["ordered", "factor"] if data.ordered else ["factor"]
            case RType.DATE:
                vector = _doubles([day and seconds(day) / DAY for day in items], path)
                classes = ["Date"]
            case RType.DATETIME:
                vector = _doubles([at and seconds(at) for at in items], path)
                zone = self._zone([at for at in items if at], path)
                more["tzone"] = xdr.strings([zone], path)
                classes = ["POSIXct", "POSIXt"]
            case _:
                vector = _doubles([None if t is None else t.total_seconds() for t in items], path)
                more["units"] = xdr.strings(["secs"])
                classes = ["difftime"]
        return xdr.with_attributes(vector, more, classes)

    def _frame(self, data: Container, rows: Names, path: str) -> bytes:
        names = data.names or Names([])
        if rows.incidental:
            # R's compact form of the row numbers 1 to n.
            row_names = xdr.integers([None, -len(rows.labels)] if rows.labels else [])
        elif len(set(rows.labels) - {None}) == len(rows.labels):
            row_names = self._labels(rows, f"the index of {path}")
        else:
            raise UnsupportedValueError(
                f"The index of {path} has repeated or missing labels, which R's row names cannot "
                "have. Pass it after reset_index()."
            )
        pairs = zip(names.labels, data.items, strict=True)
        columns = [self.value(column, f"{path}[{name!r}]") for name, column in pairs]
        more = {"names": self._labels(names, f"a column name of {path}"), "row.names": row_names}
        return xdr.with_attributes(xdr.vector(xdr.LIST, columns), more, ["data.frame"])

    def _sparse(self, data: Container, coordinates: list[tuple[int, int]], path: str) -> bytes:
        """Matrix's compressed columns. The coordinates come in that order."""
        assert data.shape
        if data.r_type is RType.COMPLEX:
            raise UnsupportedValueError(
                f"{path} is sparse and complex, which Matrix does not support. "
                "Pass its real and imaginary parts."
            )
        r_type = RType.LOGICAL if data.r_type is RType.LOGICAL else RType.DOUBLE
        counts = Counter(column for _, column in coordinates)
        ends = itertools.accumulate(counts[column] for column in range(data.shape[1]))
        slots = {
            "i": xdr.integers([row for row, _ in coordinates]),
            "p": xdr.integers([0, *ends]),
            "Dim": xdr.integers(data.shape),
            "Dimnames": xdr.vector(xdr.LIST, [xdr.NULL, xdr.NULL]),
            "x": self._atomic(r_type, data.items, data, {}, path),
            "factors": xdr.vector(xdr.LIST, []),
        }
        return xdr.s4("lgCMatrix" if r_type is RType.LOGICAL else "dgCMatrix", "Matrix", slots)


def _file(file: Path, path: str) -> bytes:
    """The content and the extension, by which readers choose a format. The name does not count."""
    try:
        content = xdr.raw(file.read_bytes())
    except OSError as error:
        raise UnsupportedValueError(
            f"{path} is a Path, which stands for a file's content, and {file} cannot be read: "
            f"{error.strerror}. Give a file, or pass the path as text."
        ) from None
    return xdr.with_attributes(content, {"ext": xdr.strings([file.suffix], path)}, ["input_file"])


def _container(value: Any, path: str) -> Container:
    try:
        data = container(value)
    except UnsupportedValueError as error:
        raise UnsupportedValueError(f"{path}: {error}") from None
    if data is None and not is_element(scalar(value)):
        raise UnsupportedValueError(
            f"{path} is of type {type(value).__name__}, which cannot be passed to R. "
            "Convert it to numbers, text, dates, lists, dicts, arrays or data frames."
        )
    if data and data.has_multi_index:
        raise UnsupportedValueError(
            f"{path}: a MultiIndex cannot be passed to R. Flatten it with reset_index()."
        )
    return data or Container([value])


def _by_column(rows: list[Any], axes: int) -> list[Any]:
    """Flatten nested rows so that the first index runs fastest, as in R."""
    if axes == 1:
        return rows
    flat_rows = [_by_column(row, axes - 1) for row in rows]
    return [item for column in zip(*flat_rows, strict=True) for item in column]


def _common_type(items: list[Any], declared: RType | None) -> RType:
    """The atomic type that holds every item unchanged, or else a list."""
    if declared in (RType.FACTOR, RType.RAW):
        return declared
    found = {
        next((r_type for base, r_type in _R_TYPES.items() if issubclass(kind, base)), RType.LIST)
        for kind in set(map(type, items)) - {Missing, type(None)}
    }
    if not found:
        return declared or (RType.LOGICAL if items else RType.LIST)
    if found == {RType.INTEGER}:
        numbers = [n for n in items if isinstance(n, int)]
        if (largest := max(map(abs, numbers))) >= 2**31:
            needs_64 = largest < 2**63 and any(float(n) != n for n in numbers)
            return RType.INTEGER64 if needs_64 else RType.DOUBLE
    if found <= set(_WIDENING):
        return max(found, key=_WIDENING.index)
    return found.pop() if len(found) == 1 else RType.LIST


def _doubles(numbers: Sequence[float | None], path: str) -> bytes:
    return xdr.vector(xdr.DOUBLE, [_double(number, path) for number in numbers])


def _double(number: float | None, path: str) -> bytes:
    if isinstance(number, int) and (number.bit_length() > 1023 or float(number) != number):
        raise UnsupportedValueError(
            f"{path} holds the integer {number}, which R would round. Pass a float or text."
        )
    return xdr.double(number)


inputs = Writer().inputs
NO_INPUTS = inputs({})
