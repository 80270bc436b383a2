"""See polars, pyarrow and whatever else has the Arrow interface as a `Container`, by Narwhals."""

import sys
from typing import Any

from ..errors import UnsupportedValueError
from .data import NA, Container, numbering
from .labels import names_of
from .r_types import RType

_R_TYPES = {
    "Boolean": RType.LOGICAL,
    "String": RType.CHARACTER,
    "Date": RType.DATE,
    "Datetime": RType.DATETIME,
    "Duration": RType.DURATION,
}


def wrapped(value: Any) -> Any:
    """A Narwhals frame or series, or None for data without the Arrow interface."""
    if not (hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")):
        return None
    try:
        import narwhals
    except ImportError:
        raise UnsupportedValueError(
            f"{type(value).__module__}.{type(value).__name__} is supported through Narwhals. "
            "Run pip install narwhals."
        ) from None
    kinds = narwhals.DataFrame, narwhals.Series
    found = narwhals.from_native(value, allow_series=True, pass_through=True)
    if not isinstance(found, kinds) and (pyarrow := sys.modules.get("pyarrow")):
        # Arrays, record batches and the objects of other libraries.
        column = pyarrow.chunked_array([value] if isinstance(value, pyarrow.Array) else value)
        is_table = pyarrow.types.is_struct(column.type)
        native = pyarrow.Table.from_struct_array(column) if is_table else column
        found = narwhals.from_native(native, allow_series=True)
    return found if isinstance(found, kinds) else None


def container(value: Any) -> Container | None:
    if (data := wrapped(value)) is None:
        return None
    if len(data.shape) == 1:
        return _column(data)
    columns = [_column(series) for series in data.iter_columns()]
    return Container(columns, names_of(data.columns), shape=data.shape, rows=numbering(len(data)))


def _column(series: Any) -> Container:
    dtype = series.dtype
    kind = type(dtype).__name__
    items = series.to_list()
    if kind not in ("Enum", "Categorical"):
        r_type = RType.INTEGER if dtype.is_integer() else _R_TYPES.get(kind)
        items = [NA if item is None else item for item in items]
        return Container(items, r_type=RType.DOUBLE if dtype.is_float() else r_type)
    items = [NA if text is None else text for text in names_of(items).labels]
    if kind == "Enum":
        return Container(items, r_type=RType.FACTOR, levels=names_of(dtype.categories))
    # The order of any other categories is an accident of how the column was built.
    native = series.to_native()
    if getattr(getattr(native, "type", None), "ordered", False):
        # Narwhals would leave out the levels that are not used.
        levels = names_of(native.combine_chunks().dictionary.to_pylist())
        return Container(items, r_type=RType.FACTOR, levels=levels, ordered=True)
    return Container(items, r_type=RType.FACTOR)
