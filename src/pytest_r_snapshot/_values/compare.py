"""Walk a recorded R value and Python data together, and gather every difference.

The R value leads: it says what shape, names and kind of element are due at each place.
"""

import math
from dataclasses import replace
from typing import Any

from ..errors import RSnapshotError, UnsupportedValueError
from . import axes, grids, results, row_order
from .containers import by_column, by_row, container, from_records
from .data import NA, Container, Names, numbering
from .differences import PORT, Cell, Differences, Sides, Vector, brief, path
from .elements import difference, require_known
from .labels import respelled
from .r_types import ATOMIC, NUMBERS, TEXTS, RType
from .reading import element
from .rules import Place, Rules
from .squeezing import squeezed_python, squeezed_r
from .stored import RValue

_SAME_TYPE_IS_ENOUGH = NUMBERS | TEXTS | {RType.LOGICAL}


def compare(expected: RValue, actual: object, rules: Rules, sides: Sides = PORT) -> Differences:
    comparison = _Comparison(rules, sides)
    comparison.value(expected, actual, ())
    comparison.choose_signs()
    return comparison.found


def check_selectors(values: list[RValue], rules: Rules) -> None:
    """Refuse a path in `fields`, `rtol` or `atol` that leads to nothing in any of R's values."""
    for argument, steps in rules.selectors():
        if values and not any(_has(value, steps, rules) for value in values):
            names = values[0].names[0]
            raise RSnapshotError(
                f"{argument} names {path(steps)}, which R's value does not have. "
                + (f"Its names are {names.labels}. " if names else "")
                + "Correct the name. A path of several names is a tuple."
            )


def _has(r: RValue, steps: Place, rules: Rules, at: Place = (), axis: int = 0) -> bool:
    if not axis and rules.allows("squeeze", at):
        r = squeezed_r(r)
    if not steps or axis == len(r.shape):
        return not steps
    names = r.names[axis]
    is_named = names and not names.incidental and r.coordinates is None
    keys = names.labels if names and is_named else range(r.shape[axis])
    found = [n for n, key in enumerate(keys) if steps[0] in (..., key)]
    if r.type in (RType.LIST, RType.FRAME) and len(r.shape) == 1:
        parts = r.columns() if r.rows else r.values
        return any(_has(parts[n], steps[1:], rules, (*at, keys[n])) for n in found)
    return bool(found) and _has(r, steps[1:], rules, at, axis + 1)


class _Comparison:
    def __init__(self, rules: Rules, sides: Sides) -> None:
        self.rules = rules
        self.found = Differences(rules, sides)
        self._by_sign: dict[tuple[Place, Place], tuple[RValue, list[Cell], list[Cell]]] = {}
        """For each column whose sign is free: how it differs as it is, and how when negated."""

    def choose_signs(self) -> None:
        for (root, _), (r, *both) in self._by_sign.items():
            for cell in min(both, key=lambda cells: (len(cells), sum(c.error for c in cells))):
                self._differs(r, root, cell)

    def value(self, r: RValue, actual: Any, place: Place) -> None:
        if r.names[0] and len(r.shape) == 1 and self._by_attribute(r, actual, place):
            return
        if self.rules.allows("squeeze", place) and (r := squeezed_r(r)).type in ATOMIC:
            actual = squeezed_python(actual)
        data = self._container(actual, place)
        if data and r.axis_names:
            axes.check_axis_names(self.found, r.axis_names, data, place)
        if data is None and actual is not None and r.type in ATOMIC and r.shape == (1,):
            self._element(r, place, r.values[0], actual, place)
        elif r.type is RType.NULL or data is None:
            self._without_container(r, actual, data, place)
        elif data.has_multi_index:
            self._grid(r, grids.multi_index(self.found, r, data, place), place)
        elif r.coordinates is not None or data.coordinates is not None:
            cells = r if r.coordinates is None else r.values[0]
            self._grid(cells, grids.sparse(self.found, r, data, place), place)
        else:
            self._collection(r, actual, data, place)

    def _by_attribute(self, r: RValue, actual: Any, place: Place) -> bool:
        """Compare a named list with an object's attributes. False if it has none of those."""
        assert r.names[0]
        if not results.may_have_parts(actual):
            return False
        parts = {
            name: cell
            if isinstance(cell, RValue)
            else replace(r, values=[cell], shape=(1,), names=(None,))
            for name, cell in zip(r.names[0].labels, r.values, strict=True)
        }
        shapes = {name: part.shape for name, part in parts.items()}
        if not (getters := results.getters(actual, shapes, self.rules.rename)):
            return False
        is_known = results.is_of_a_library(actual)
        uncompared = self.found.uncompared.setdefault(place, []) if is_known else []
        missing = []
        for name, part in parts.items():
            at = (*place, name)
            is_optional = is_known and name in results.OPTIONAL and not self.rules.names(at)
            if not self.rules.wants(at) or (is_optional and part.type is RType.NULL):
                continue
            if name in getters:
                self.value(part, getters[name](), at)
            elif is_optional:
                uncompared.append(str(name))
            else:
                missing.append(name)
        if missing:
            has = f"{type(actual).__name__} has {', '.join(results.attributes(actual))}"
            self.found.names(
                place, "names", f"only R has {missing}; {has}. Pair them with rename=."
            )
        return True

    def _container(self, actual: Any, place: Place) -> Container | None:
        try:
            return container(actual)
        except UnsupportedValueError as error:
            raise UnsupportedValueError(f"{path(place)}: {error}") from None

    def _without_container(
        self, r: RValue, actual: Any, data: Container | None, place: Place
    ) -> None:
        require_known(actual, place)
        if r.type is RType.NULL:
            self.found.compared += 1
            if actual is not None:
                shown = data.items if data and data is actual else actual
                self._differs(r, place, Cell(place, shown, _NULL))
            elif not self.rules.allows("allow_null", place):
                self.found.nulls.append(place)
        elif r.type in ATOMIC and r.shape == (1,):
            self.found.compared += 1
            hint = "None alone means NULL; write pytest_r_snapshot.NA" * (r.values[0] is NA)
            self._differs(r, place, Cell(place, None, element(r.type, r.values[0]), hint))
        else:
            self.found.shape(place, self.found.both(_describe(actual, None), _form(r)))

    def _collection(self, r: RValue, actual: Any, data: Container, place: Place) -> None:
        if not data.names and r.rows is not None:
            data = from_records(data) or data
        if not _same_form(r, data):
            for item in data.items:
                require_known(item, place)
            self.found.shape(place, self.found.both(_describe(actual, data), _form(r)))
        elif r.rows is not None:
            self._frame(r, r.rows, data, place)
        else:
            if r.levels is not None and data.levels:
                data = self._factor(r, r.levels, data, data.levels, place)
            data = by_row(data) if data.rows and len(r.shape) == 2 else by_column(data)
            if r.time_base and not data.keyed:
                axes.check_times(self.found, r.time_base, data.names, place)
                data, r = replace(data, names=None), replace(r, names=(None, *r.names[1:]))
            self._axis(r, place, r.values, data, place)

    def _factor(
        self, r: RValue, levels: list[str | None], data: Container, theirs: Names, place: Place
    ) -> Container:
        """Compare the levels, and return the data in R's spelling of them."""
        spelled = respelled(theirs, levels, self.rules.rename).labels
        if spelled != levels:
            both = self.found.both(brief(spelled), brief(levels))
            self.found.shape(place, f"the levels differ: {both}")
        if data.ordered not in (None, r.ordered):
            kinds = ["an ordered factor", "an unordered one"]
            self.found.shape(place, self.found.both(*(reversed(kinds) if r.ordered else kinds)))
        spelling = dict(zip(theirs.labels, spelled, strict=True))
        return replace(data, items=[spelling.get(item, item) for item in data.items])

    def _frame(self, r: RValue, rows: Names, data: Container, place: Place) -> None:
        columns = r.columns()
        if not self.rules.check_row_order:
            data = self._in_r_order(r, rows, data, place)
        if data.rows is not None:
            # Checked once here, and not again for each column.
            counts = len(data.rows.labels), len(rows.labels)
            if counts[0] != counts[1]:
                self.found.shape(place, self.found.both(f"{counts[0]} rows", counts[1]))
                return
            axes.check_order(self.found, rows, data.rows, place, "row names")
            if rows.incidental:
                columns = [c if c.rows else replace(c, names=(None, *c.names[1:])) for c in columns]
            else:
                named = [c if c is None or c.rows else replace(c, names=rows) for c in data.items]
                data = replace(data, items=named)
        self._axis(r, place, columns, data, place)

    def _in_r_order(self, r: RValue, rows: Names, data: Container, place: Place) -> Container:
        """Python's frame with its rows moved to R's. A frame of another size is left as it is."""
        count = len(rows.labels)
        theirs = [self._container(column, place) for column in data.items]
        columns = [column for column in theirs if column and len(column.items) == count]
        if len(columns) < len(theirs) or not (data.names and r.names[0]):
            return data
        spelled = respelled(data.names, r.names[0].labels, self.rules.rename)
        by_name = dict(zip(spelled.labels, columns, strict=True))
        shared = [
            (column.type, column.values, by_name[name].items, (*place, name))
            for name, column in zip(r.names[0].labels, r.values, strict=True)
            if name in by_name and self.rules.wants((*place, name))
            if column.type in ATOMIC and len(column.shape) == 1
        ]
        if data.rows and not (rows.incidental or data.rows.incidental):
            labels = respelled(data.rows, rows.labels, self.rules.rename).labels
            shared.append((RType.CHARACTER, rows.labels, labels, place))
        order = row_order.matching(
            [[cells[i] for _, cells, _, _ in shared] for i in range(count)],
            [[items[j] for _, _, items, _ in shared] for j in range(count)],
            lambda i, j: (
                not any(
                    difference(r_type, cells[i], items[j], (*at, i), self.rules)
                    for r_type, cells, items, at in shared
                )
            ),
        )

        def moved(names: Names | None) -> Names | None:
            if names is None or names.incidental:
                return names and numbering(count)
            return Names([names.labels[j] for j in order])

        items = [
            replace(c, items=[c.items[j] for j in order], names=moved(c.names)) for c in columns
        ]
        return replace(data, items=items, rows=moved(data.rows))

    def _axis(self, r: RValue, root: Place, cells: list[Any], data: Container, at: Place) -> None:
        """`root` is the place of `r`, and `at` that of the part of it that holds `cells`."""
        axis = len(at) - len(root)
        what = "columns" if r.rows else "names" if len(r.shape) == 1 else f"names of axis {axis}"
        is_simple = r.type in _SAME_TYPE_IS_ENOUGH and not (
            self.rules.one_based or self.rules.up_to_sign
        )
        for key, cell, item in axes.pair(self.found, r.names[axis], cells, data, at, what):
            if axis + 1 < len(r.shape):
                if row := self._container(item, (*at, key)):
                    self._axis(r, root, cell, row, (*at, key))
                else:
                    require_known(item, (*at, key))
                    self.found.shape(at, self.found.both("too few dimensions", _form(r)))
                    return
            elif isinstance(cell, RValue):
                self.value(cell, item, (*at, key))
            elif is_simple and type(item) is type(cell) and item == cell:
                self.found.compared += 1
            else:
                self._element(r, root, cell, item, (*at, key))

    def _grid(self, r: RValue, pairs: grids.Pairs, place: Place) -> None:
        for at, cell, item in pairs:
            if not self.rules.wants((*place, *at)):
                continue
            if isinstance(cell, RValue):
                self.value(cell, item, (*place, *at))
            else:
                self._element(r, place, cell, item, (*place, *at))

    def _element(self, r: RValue, root: Place, cell: Any, item: Any, place: Place) -> None:
        self.found.compared += 1
        found = difference(r.type, cell, item, place, self.rules)
        if r.type in NUMBERS and cell is not NA and self.rules.allows("up_to_sign", place):
            column = place[len(root) + 1 :]
            _, as_it_is, negated = self._by_sign.setdefault((root, column), (r, [], []))
            as_it_is += [found] if found else []
            if other := difference(r.type, -cell, item, place, self.rules):
                negated.append(other._replace(remark="R's is shown negated"))
        elif found:
            self._differs(r, root, found)

    def _differs(self, r: RValue, root: Place, cell: Cell) -> None:
        if root not in self.found.vectors:
            self.found.vectors[root] = Vector(root, r.values, math.prod(r.shape) or 1)
        self.found.vectors[root].cells.append(cell)


class _Null:
    def __repr__(self) -> str:
        return "NULL"


_NULL = _Null()


def _same_form(r: RValue, data: Container) -> bool:
    if r.rows is not None:
        return data.names is not None and (data.keyed or data.rows is not None or not data.r_type)
    if r.type is RType.LIST and len(r.shape) == 1:
        return True
    if data.shape and (len(data.shape) > 1 or len(r.shape) > 1):
        return data.shape == r.shape
    return True


def _describe(value: Any, data: Container | None) -> str:
    if data is None:
        return f"{brief(value)} ({type(value).__name__})"
    size = f"shape {data.shape}" if data.shape else f"length {len(data.items)}"
    return f"{'data' if data is value else type(value).__name__} of {size}"


def _form(r: RValue) -> str:
    if r.rows is not None:
        return f"a data frame of shape {(len(r.rows.labels), len(r.values))}"
    if len(r.shape) > 1:
        return f"an array of shape {r.shape}"
    return f"a {'list' if r.type is RType.LIST else 'vector'} of length {r.shape[0]}"
