"""Drop the axes of length 1, from R's value and from Python's."""

from dataclasses import replace
from typing import Any

from .containers import by_row, container
from .data import Container
from .r_types import ATOMIC
from .stored import RValue


def squeezed_r(r: RValue) -> RValue:
    """A single element stays a vector, which is how R has a scalar."""
    if r.rows is not None and len(r.values) == 1:
        r = r.columns()[0]
    if r.type not in ATOMIC or 1 not in r.shape:
        return r
    kept = [axis for axis, length in enumerate(r.shape) if length != 1]
    values = _cells(r.values, r.shape)
    return replace(
        r,
        values=values if kept else [values],
        shape=tuple(r.shape[axis] for axis in kept) or (1,),
        names=tuple(r.names[axis] for axis in kept) or (None,),
        axis_names=(),
    )


def _cells(values: Any, shape: tuple[int, ...]) -> Any:
    if not shape:
        return values
    inner = [_cells(each, shape[1:]) for each in values]
    return inner[0] if shape[0] == 1 else inner


def squeezed_python(value: Any) -> Any:
    data = container(value)
    if data is None or data.coordinates is not None or (data.shape and 1 not in data.shape):
        return value
    if data.rows is not None:
        data = by_row(data)
    items = list(map(squeezed_python, data.items))
    if len(items) == 1:
        return (
            Container(items, levels=data.levels, ordered=data.ordered) if data.levels else items[0]
        )
    return replace(data, items=items, shape=None)
