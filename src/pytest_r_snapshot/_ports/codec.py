"""Store generated inputs as JSON, and give them back as the Python objects that they were.

A pickle could not be reviewed, would run code when read, and ties a file to versions of numpy.
Plain JSON stands for itself; anything else is an object whose first key names its type.
"""

import importlib
import math
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from .._values import arrow
from .._values.data import NA, array_items
from ..errors import UnsupportedValueError


def encode(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if value is None or kind in (bool, int, str):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if tagged := _ENCODERS.get(kind):
        return tagged(value)
    if value is NA:
        return {"NA": "R"}
    for module, encoder in (("numpy", _numpy), ("pandas", _pandas), ("scipy.sparse", _sparse)):
        if (library := sys.modules.get(module)) and (found := encoder(library, value)):
            return found
    if (data := arrow.wrapped(value)) is not None:
        return _arrow(data)
    raise unstorable(value)


def unstorable(value: object) -> UnsupportedValueError:
    return UnsupportedValueError(
        f"A corpus cannot hold the generated input {value!r:.200} ({type(value).__name__}). "
        "Generate lists, dicts, arrays or data frames, and convert them inside the port."
    )


def _moment(value: datetime) -> dict[str, Any]:
    zone = getattr(value.tzinfo, "key", None)
    return {"datetime": value.isoformat()} | ({"zone": zone} if zone else {})


_ENCODERS: dict[type, Callable[[Any], dict[str, Any]]] = {
    tuple: lambda value: {"tuple": encode(list(value))},
    dict: lambda value: {"dict": [encode([key, item]) for key, item in value.items()]},
    bytes: lambda value: {"bytes": value.hex()},
    complex: lambda value: {"complex": encode([value.real, value.imag])},
    Decimal: lambda value: {"decimal": str(value)},
    date: lambda value: {"date": value.isoformat()},
    datetime: _moment,
    timedelta: lambda value: {"timedelta": [value.days, value.seconds, value.microseconds]},
}


def _numpy(numpy: Any, value: Any) -> dict[str, Any] | None:
    if not isinstance(value, numpy.ndarray | numpy.generic) or value.dtype.names:
        return None
    data = numpy.asarray(value).ravel()
    items = (data.astype("int64") if data.dtype.kind in "Mm" else data).tolist()
    fields = {"array": encode(items), "dtype": data.dtype.str}
    if isinstance(value, numpy.ndarray):
        fields["shape"] = list(value.shape)
    if numpy.ma.isMaskedArray(value):
        fields["mask"] = array_items(numpy, numpy.ma.getmaskarray(value).ravel())
    return fields


def _pandas(pandas: Any, value: Any) -> dict[str, Any] | None:
    if value is pandas.NA or value is pandas.NaT:
        return {"NA": "pandas" if value is pandas.NA else "NaT"}
    if isinstance(value, pandas.Timestamp):
        return {"timestamp": _moment(value.to_pydatetime())}
    if isinstance(value, pandas.Timedelta):
        return encode(value.to_pytimedelta())  # type: ignore[no-any-return]
    if isinstance(value, pandas.Categorical):
        levels = encode(value.categories)
        return {"factor": value.codes.tolist(), "levels": levels, "ordered": bool(value.ordered)}
    if isinstance(value, pandas.RangeIndex):
        return {"range": [value.start, value.stop, value.step], "name": encode(value.name)}
    if isinstance(value, pandas.DataFrame):
        columns = [_column(pandas, column) for _, column in value.items()]
        return {
            "frame": columns,
            "names": encode(list(value.columns)),
            "index": encode(value.index),
        }
    if isinstance(value, pandas.Series):
        more = {"index": encode(value.index), "name": encode(value.name)}
        return {"series": _column(pandas, value), **more}
    if isinstance(value, pandas.Index):
        return {"index": _column(pandas, value), "name": encode(value.name)}
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return {"pandas": _column(pandas, value)}
    return None


def _column(pandas: Any, column: Any) -> list[Any]:
    if isinstance(column.dtype, pandas.CategoricalDtype):
        return ["category", encode(pandas.Categorical(column))]
    return [str(column.dtype), encode(column.tolist())]


def _sparse(sparse: Any, value: Any) -> dict[str, Any] | None:
    if not sparse.issparse(value):
        return None
    cells = value.tocoo()
    where = [axis.tolist() for axis in cells.coords]
    shape = list(map(int, cells.shape))
    return {"sparse": type(value).__name__, "data": encode(cells.data), "at": where, "shape": shape}


def _arrow(data: Any) -> dict[str, Any]:
    is_frame = len(data.shape) > 1
    columns = [
        [column.name, type(column.dtype).__name__, encode(column.to_list())]
        for column in (data.iter_columns() if is_frame else [data])
    ]
    return {"arrow": columns, "library": data.implementation.value, "is_frame": is_frame}


def decode(stored: Any, decoders: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    if isinstance(stored, list):
        return [decode(item, decoders) for item in stored]
    if not isinstance(stored, dict):
        return stored
    # A formatter may have sorted the keys.
    tag = next(tag for tag in DECODERS if tag in stored)
    fields = {key: decode(part, decoders) for key, part in stored.items()}
    return (decoders or DECODERS)[tag](fields.pop(tag), **fields)


_lib = importlib.import_module


def _to_array(items: list[Any], dtype: str, shape: Any = None, mask: Any = None) -> Any:
    numpy = _lib("numpy")
    array = numpy.array(items, dtype)
    if mask is not None:
        array = numpy.ma.array(array, mask=mask)
    return array[0] if shape is None else array.reshape(shape)


def _to_series(column: list[Any], index: Any = None, name: Any = None) -> Any:
    return _lib("pandas").Series(column[1], index, column[0], name)


def _to_frame(columns: list[Any], names: list[Any], index: Any) -> Any:
    rows = range(len(index))
    frame = _lib("pandas").DataFrame(dict(enumerate(map(_to_series, columns))), index=rows)
    return frame.set_axis(names, axis="columns").set_axis(index)


def _to_arrow(columns: list[Any], library: str, is_frame: bool) -> Any:
    narwhals = _lib("narwhals")
    series = {
        name: narwhals.new_series(name, items, getattr(narwhals, dtype)(), backend=library)
        for name, dtype, items in columns
    }
    data = narwhals.from_dict(series, backend=library) if is_frame else series[columns[0][0]]
    return data.to_native()


def _to_datetime(text: str, zone: str | None = None) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


DECODERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "tuple": tuple,
    "dict": dict,
    "bytes": bytes.fromhex,
    "complex": lambda parts: complex(*parts),
    "decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": _to_datetime,
    "timedelta": lambda parts: timedelta(*parts),
    "NA": lambda of: NA if of == "R" else getattr(_lib("pandas"), "NaT" if of == "NaT" else "NA"),
    "array": _to_array,
    "timestamp": lambda moment: _lib("pandas").Timestamp(moment),
    "factor": lambda codes, levels, ordered: _lib("pandas").Categorical.from_codes(
        codes, levels, ordered
    ),
    "range": lambda parts, name: _lib("pandas").RangeIndex(*parts, name=name),
    "frame": _to_frame,
    "series": _to_series,
    "index": lambda column, name: _lib("pandas").Index(column[1], column[0], name=name),
    "pandas": lambda column: _to_series(column).array,
    "sparse": lambda kind, data, at, shape: getattr(_lib("scipy.sparse"), kind)(
        _lib("scipy.sparse").coo_array((data, tuple(at)), shape=tuple(shape))
    ),
    "arrow": _to_arrow,
}
