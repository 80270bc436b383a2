"""Write Python data in R's serialization format, which `unserialize()` reads without evaluating.

The format is version 2 of XDR, from the chapter "Serialization Formats" of R Internals.
The hash of a snapshot's inputs is taken over these bytes, so they must never change for data
that was accepted before: that would make recorded snapshots stale.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from ..errors import UnsupportedValueError
from .data import DAY, Container, Missing, Names, container, scalar, seconds

# The numbers of R's storage types, and the flags that go with them.
_SYMBOL, _PAIR, _CHAR, _LOGICAL, _INTEGER, _DOUBLE, _COMPLEX = 1, 2, 9, 10, 13, 14, 15
_STRING, _LIST, _RAW, _NIL = 16, 19, 24, 254
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_NA_INTEGER = -(2**31)
_NA_DOUBLE = bytes.fromhex("7ff00000000007a2")
_NAN = bytes.fromhex("7ff8000000000000")
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)
# A subclass comes before its base: bool before int, datetime before date.
_R_TYPES = {
    bool: "logical",
    int: "integer",
    float: "double",
    complex: "complex",
    str: "character",
    datetime: "datetime",
    date: "date",
    timedelta: "duration",
}
_WIDENING = ["integer", "double", "complex"]


def inputs(named: Mapping[str, object]) -> bytes:
    """Serialize a chunk's inputs, in an order that does not depend on the caller's."""
    if not isinstance(named, Mapping) or not all(isinstance(k, str) and k for k in named):
        raise UnsupportedValueError('inputs must map R names to data, as in inputs={"df": frame}.')
    names = sorted(named)
    return _named_list(names, [_object(named[name], f"inputs[{name!r}]") for name in names])


def job(code: str, serialized_inputs: bytes, wants_value: bool) -> bytes:
    fields = [_strings([code], "the code"), serialized_inputs, _ints(_LOGICAL, [wants_value])]
    return _HEADER + _named_list(["code", "inputs", "wants_value"], fields)


def _object(value: Any, path: str) -> bytes:
    if value is None:
        return struct.pack(">i", _NIL)
    try:
        data = container(value)
    except UnsupportedValueError as error:
        raise UnsupportedValueError(f"{path}: {error}") from None
    if data is None:
        if not isinstance(scalar(value), (*_R_TYPES, Missing)):
            raise UnsupportedValueError(
                f"{path} is of type {type(value).__name__}, which cannot be passed to R. "
                "Convert it to numbers, text, dates, lists, dicts, arrays or data frames."
            )
        data = Container([value])
    if data.rows is not None:
        return _frame(data, data.rows, path)
    attributes = {}
    items = data.items
    if data.shape and len(data.shape) > 1:
        attributes["dim"] = _ints(_INTEGER, data.shape)
        items = _by_column(items, len(data.shape))
    if data.names and (data.keyed or not data.names.incidental):
        attributes["names"] = _strings(data.names.labels, f"a name of {path}")
    items = [scalar(item) for item in items]
    r_type = "list" if data.keyed else _common_type(items, data.r_type)
    if r_type != "list":
        return _atomic(r_type, items, data, attributes, path)
    keys = data.names.labels if data.names and data.keyed else range(len(items))
    parts = [_object(item, f"{path}[{key!r}]") for key, item in zip(keys, items, strict=True)]
    return _with_attributes(_vector(_LIST, parts), attributes)


def _by_column(rows: list[Any], axes: int) -> list[Any]:
    """Flatten nested rows so that the first index runs fastest, as in R."""
    if axes == 1:
        return rows
    flat_rows = [_by_column(row, axes - 1) for row in rows]
    return [item for column in zip(*flat_rows, strict=True) for item in column]


def _common_type(items: list[Any], declared: str | None) -> str:
    """The atomic type that holds every item unchanged, or "list"."""
    if declared in ("factor", "raw"):
        return declared
    found = {
        next((r_type for base, r_type in _R_TYPES.items() if issubclass(kind, base)), "list")
        for kind in set(map(type, items)) - {Missing, type(None)}
    }
    if not found:
        return declared or ("logical" if items else "list")
    if found == {"integer"} and any(isinstance(n, int) and abs(n) >= 2**31 for n in items):
        return "double"
    if found <= set(_WIDENING):
        return max(found, key=_WIDENING.index)
    return found.pop() if len(found) == 1 else "list"


def _atomic(
    r_type: str, items: list[Any], data: Container, attributes: dict[str, bytes], path: str
) -> bytes:
    items = [None if isinstance(item, Missing) else item for item in items]
    classes = []
    match r_type:
        case "logical" | "integer":
            vector = _ints(_LOGICAL if r_type == "logical" else _INTEGER, items)
        case "double":
            vector = _vector(_DOUBLE, [_double(item, path) for item in items])
        case "complex":
            parts = [(None, None) if z is None else (z.real, z.imag) for z in items]
            vector = _vector(_COMPLEX, [_double(re, path) + _double(im, path) for re, im in parts])
        case "character":
            vector = _strings(items, path)
        case "raw":
            vector = struct.pack(">2i", _RAW, len(items)) + bytes(items)
        case "factor":
            levels = data.levels or []
            codes = {level: code for code, level in enumerate(levels, start=1)}
            if len(codes) < len(levels):
                raise UnsupportedValueError(
                    f"{path} has categories that are spelled alike in R. Rename them."
                )
            vector = _ints(_INTEGER, [codes.get(item) for item in items])
            attributes["levels"] = _strings(levels, f"a category of {path}")
            classes = ["ordered", "factor"] if data.ordered else ["factor"]
        case "date":
            vector = _vector(_DOUBLE, [_double(day and seconds(day) / DAY, path) for day in items])
            classes = ["Date"]
        case "datetime":
            vector = _vector(_DOUBLE, [_double(at and seconds(at), path) for at in items])
            attributes["tzone"] = _strings([_zone(items)], path)
            classes = ["POSIXct", "POSIXt"]
        case _:
            spans = [None if span is None else span.total_seconds() for span in items]
            vector = _vector(_DOUBLE, [_double(span, path) for span in spans])
            attributes["units"] = _strings(["secs"], path)
            classes = ["difftime"]
    return _with_attributes(vector, attributes, classes)


def _zone(moments: list[datetime | None]) -> str:
    """The named zone that all moments share, or UTC. zoneinfo calls the name key; pytz, zone."""
    zones = {moment.tzinfo for moment in moments if moment}
    names = {getattr(zone, "key", None) or getattr(zone, "zone", "UTC") for zone in zones}
    return str(names.pop() or "UTC") if len(names) == 1 else "UTC"


def _frame(data: Container, rows: Names, path: str) -> bytes:
    names = data.names.labels if data.names else []
    if rows.incidental:
        # R's compact form of the row numbers 1 to n.
        row_names = _ints(_INTEGER, [None, -len(rows.labels)] if rows.labels else [])
    elif len(set(rows.labels) - {None}) == len(rows.labels):
        row_names = _strings(rows.labels, f"the index of {path}")
    else:
        raise UnsupportedValueError(
            f"The index of {path} has repeated or missing labels, which R's row names cannot have. "
            "Pass it after reset_index()."
        )
    columns = [_object(c, f"{path}[{name!r}]") for name, c in zip(names, data.items, strict=True)]
    attributes = {"names": _strings(names, f"a column name of {path}"), "row.names": row_names}
    return _with_attributes(_vector(_LIST, columns), attributes, ["data.frame"])


def _double(number: float | None, path: str) -> bytes:
    if number is None:
        return _NA_DOUBLE
    if isinstance(number, int) and (number.bit_length() > 1023 or float(number) != number):
        raise UnsupportedValueError(
            f"{path} holds the integer {number}, which R would round. Pass a float or text."
        )
    # The bits of a NaN differ between machines, and the hash must not.
    return _NAN if math.isnan(number) else struct.pack(">d", number)


def _ints(code: int, numbers: Sequence[int | None]) -> bytes:
    filled = [_NA_INTEGER if number is None else number for number in numbers]
    return struct.pack(f">{len(filled) + 2}i", code, len(filled), *filled)


def _strings(texts: Sequence[str | None], path: str) -> bytes:
    return _vector(_STRING, [_char(text, path) for text in texts])


def _char(text: str | None, path: str) -> bytes:
    if text is None:
        return struct.pack(">2i", _CHAR, -1)
    encoded = text.encode(errors="ignore")
    if "\0" in text or encoded.decode() != text:
        raise UnsupportedValueError(
            f"{path} holds {text!r:.80}, and R's strings cannot hold a NUL or a lone surrogate. "
            "Remove that character."
        )
    return struct.pack(">2i", _CHAR | _IS_UTF8, len(encoded)) + encoded


def _vector(code: int, parts: list[bytes]) -> bytes:
    return struct.pack(">2i", code, len(parts)) + b"".join(parts)


def _named_list(names: Sequence[str], parts: list[bytes]) -> bytes:
    return _with_attributes(_vector(_LIST, parts), {"names": _strings(names, "a name in inputs")})


def _with_attributes(
    vector: bytes, attributes: dict[str, bytes], classes: Sequence[str] = ()
) -> bytes:
    if classes:
        attributes = {**attributes, "class": _strings(classes, "a class")}
    if not attributes:
        return vector
    flags = int.from_bytes(vector[:4]) | _HAS_ATTRIBUTES | (_IS_OBJECT if classes else 0)
    tag = struct.pack(">2i", _PAIR | _HAS_TAG, _SYMBOL)
    pairs = [tag + _char(name, "an attribute") + value for name, value in attributes.items()]
    return b"".join([flags.to_bytes(4), vector[4:], *pairs, _NIL.to_bytes(4)])


NO_INPUTS = inputs({})
