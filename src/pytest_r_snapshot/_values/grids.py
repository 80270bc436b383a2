"""See both sides as cells by their coordinates, where one side does not hold every cell.

That is so for a sparse matrix, which is never made dense, and for a MultiIndex, which leaves out
the combinations that never occur.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from ..errors import UnsupportedValueError
from . import axes
from .containers import by_row, container
from .data import NA, Container, Missing, scalar
from .differences import Differences, brief, path
from .labels import names_of, respelled
from .r_types import RType
from .rules import Place
from .stored import RValue

Pairs = Iterator[tuple[Place, Any, Any]]
"""Coordinates, R's cell and Python's item."""


def sparse(found: Differences, r: RValue, data: Container, place: Place) -> Pairs:
    cell_type = r.values[0].type if r.coordinates is not None else r.type
    zero = False if cell_type is RType.LOGICAL else 0.0
    if data.coordinates is not None:
        shape = data.shape
        # scipy has no NA, so NaN stands for it, as in pandas.
        items = [Missing.NA_OR_NAN if item != item else item for item in data.items]
        python = dict(zip(data.coordinates, items, strict=True))
    else:
        data = by_row(data) if data.rows else data
        rows = [container(row) or Container([row]) for row in data.items]
        shape = (len(rows), *({len(row.items) for row in rows} or r.shape[1:]))
        python = {(i, j): x for i, row in enumerate(rows) for j, x in enumerate(row.items)}
    if shape != r.shape:
        found.shape(place, found.both(f"a matrix of shape {shape}", f"the shape {r.shape}"))
        return
    if data.coordinates is None:
        for axis, names in enumerate([data.names, rows[0].names if rows else None]):
            axes.check_order(found, r.names[axis], names, place, f"names of axis {axis}")
    if r.coordinates is not None:
        in_r = dict(zip(r.coordinates, r.values[0].values, strict=True))
    else:
        in_r = {(i, j): cell for i, row in enumerate(r.values) for j, cell in enumerate(row)}
    for at in sorted(in_r.keys() | python.keys()):
        yield at, in_r.get(at, zero), python.get(at, zero)


def multi_index(found: Differences, r: RValue, data: Container, place: Place) -> Pairs:
    keys, items = _long_form(data)
    dimnames = [names.labels for names in r.names if names]
    if len(r.shape) < 2 or len(dimnames) < len(r.shape):
        raise UnsupportedValueError(
            f"{path(place)}: a MultiIndex is supported against a table or an array with dimnames. "
            "Convert it, for example with reset_index()."
        )
    if keys and len(keys[0]) != len(dimnames):
        found.shape(place, found.both(f"{len(keys[0])} levels", f"{len(dimnames)} dimensions"))
        return
    levels = zip(zip(*keys, strict=True), dimnames, strict=False)
    spelled = [
        respelled(names_of(level), labels, found.rules.rename).labels for level, labels in levels
    ]
    python = dict(zip(zip(*spelled, strict=True), items, strict=True))
    if len(python) < len(items):
        found.shape(place, "Python's MultiIndex has an entry twice")
    absent = []
    for numbered in itertools.product(*map(enumerate, dimnames)):
        at, cell = tuple(name for _, name in numbered), r.values
        for number, _ in numbered:
            cell = cell[number]
        if at in python:
            yield at, cell, python.pop(at)
        elif scalar(cell) is not NA and scalar(cell) != 0:
            absent.append(at)
    for side, entries in (("R", absent), ("Python", list(python))):
        if entries := [at for at in entries if found.rules.wants((*place, *at))]:
            found.names(place, "entries", f"only {side} has {brief(entries)}")


def _long_form(data: Container) -> tuple[list[Place], list[Any]]:
    """The items of a Series or DataFrame, each with the levels of its row, then of its column."""
    assert data.names
    keys = [key if data.names.depth > 1 else (key,) for key in data.names.keys]
    if data.rows is None:
        return keys, data.items
    rows = [key if data.rows.depth > 1 else (key,) for key in data.rows.keys]
    items = [item for column in data.items for item in column.items]
    return [row + column for column in keys for row in rows], items
