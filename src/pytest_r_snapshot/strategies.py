"""Hypothesis strategies for what R users pass, drawn so that the awkward cases come often.

A missing element is `None`. Importing this module needs Hypothesis; matrices need numpy, and
factors and frames need pandas.
"""

import importlib
import math
import random
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

__all__ = ["dates", "factors", "frames", "matrices", "numbers", "vectors"]

# Their squares and products still fit a double.
_EXTREMES = (1e9, -1e9, 1e15, 2.0**53, 1e-9, 1e-15, 1e100, -1e100, 1e-100)
_OFFSETS = (0.0, 0.0, 0.0, 0.0, 1e6, 1e9)
_AWKWARD_DAYS = ((1970, 1, 1), (1969, 12, 31), (2000, 2, 29), (2021, 1, 3), (2024, 12, 30))
_SHORT = 12
_MOST_DRAWN = 100
"""Hypothesis discards an example that takes over 8 kB of choices, so long vectors are filled up."""
_RANGE = "r_snapshot_range"
"""Marks the strategies of `numbers`, for which further elements can be made without Hypothesis."""
_WORDS = ("a", "b", "c", "B", "a b", "é", "NA", "10", "2")


def numbers(
    min_value: float = -math.inf,
    max_value: float = math.inf,
    *,
    extremes: bool = True,
    infinite: bool = False,
) -> st.SearchStrategy[float]:
    """Doubles: small whole ones, halves, short decimals, the bounds, and extremes."""
    if not min_value <= max_value:
        raise InvalidArgument(f"min_value={min_value} is above max_value={max_value}.")
    low = min_value if min_value > -math.inf else min(max_value, 0) - 1000
    high = max_value if max_value < math.inf else max(min_value, 0) + 1000
    middle = min(max(low, 0), high)
    special = [bound for bound in (min_value, max_value) if math.isfinite(bound)]
    special += [*_EXTREMES * extremes, *(math.inf, -math.inf) * infinite]
    special = [float(x) for x in special if min_value <= x <= max_value]

    def grid(steps: int, reach: float) -> st.SearchStrategy[float]:
        first = math.ceil(max(low, middle - reach) * steps)
        last = math.floor(min(high, middle + reach) * steps)
        return st.integers(first, last).map(lambda n: n / steps) if first <= last else st.nothing()

    anywhere = st.floats(low, high).map(lambda x: x if abs(x) > 1e-100 else float(middle))
    rare = st.sampled_from(special) if special else st.nothing()
    strategy = st.one_of(grid(1, 5), grid(2, 10), grid(100, 100), anywhere, rare)
    vars(strategy)[_RANGE] = low, high
    return strategy


def vectors(
    elements: st.SearchStrategy[Any] | None = None,
    *,
    min_size: int = 1,
    max_size: int = 12,
    na: bool = True,
    ties: bool = True,
) -> st.SearchStrategy[list[Any]]:
    """Lists, often with `None`, with ties or constant. The default numbers may share an offset."""
    return _vectors_of_any_size(elements, min_size, max_size, na, ties)


@st.composite
def _sizes(draw: st.DrawFn, least: int, most: int) -> int:
    """Short ones, any in the range, and its ends.

    Hypothesis favours small integers, so it draws a seed for the size. It also draws a limit,
    which is mostly far beyond the range, and which it can shrink.
    """
    if not 0 <= least <= most:
        raise InvalidArgument(f"There is no size from {least} to {most}.")
    if least == most:
        return least
    rng = random.Random(seed := draw(st.integers(0, 2**32)))
    short, any_size = rng.randint(least, min(least + _SHORT, most)), rng.randint(least, most)
    size = rng.choices([least, short, any_size, most], [1, 4, 8, 3])[0] if seed else most
    return min(size, least + draw(st.integers(0, 2**64)))


def _elements(draw: st.DrawFn, element: st.SearchStrategy[Any], size: int, ties: bool) -> list[Any]:
    """Up to `size` elements. There are fewer only if the strategy runs out of distinct ones."""
    bounds = vars(element).get(_RANGE)
    count = min(size, _SHORT if bounds else _MOST_DRAWN if ties else size)
    # Long vectors have ties by chance, and R's rank tests take another way without them.
    is_distinct = not ties or (size > _SHORT and draw(st.booleans()))
    items: list[Any] = []
    seen, misses = set(), 0
    while len(items) < count and misses < _SHORT + count:
        item = draw(element)
        key = item if isinstance(item, int | float) else repr(item)
        if is_distinct and key in seen:
            misses += 1
        else:
            seen.add(key)
            items.append(item)
    if len(items) < size:
        rng = random.Random(draw(st.integers(0, 2**16)))
        if bounds and is_distinct:
            items += {rng.uniform(*bounds) for _ in range(size - len(items))} - set(items)
        if ties:
            items += rng.choices(items, k=size - len(items))
    return items


@st.composite
def _vectors_of_any_size(
    draw: st.DrawFn,
    elements: st.SearchStrategy[Any] | None,
    min_size: int,
    max_size: int,
    na: bool,
    ties: bool,
) -> list[Any]:
    size = draw(_sizes(min_size, max_size))
    items = _elements(draw, _NUMBERS if elements is None else elements, size, ties)
    assume(len(items) >= min_size)
    if not items:
        return items
    if elements is None and (offset := draw(st.sampled_from(_OFFSETS))):
        moved = [item + offset for item in items]
        items = moved if ties or len(set(moved)) == len(moved) else items
    places = st.integers(0, len(items) - 1)
    if ties and draw(st.integers(0, 3)) == 3:
        kept = draw(places) + 1
        items = [items[n % kept] for n in range(len(items))]
    if na and draw(st.integers(0, 3)) == 3:
        for place in draw(st.lists(places, min_size=1, max_size=min(len(items), _SHORT))):
            items[place] = None
    return items


def dates(
    min_value: date = date(1900, 1, 1), max_value: date = date(2100, 12, 31)
) -> st.SearchStrategy[date]:
    """Single days, often at the end of a month or year. For many, use `vectors(dates())`."""
    awkward = [day for parts in _AWKWARD_DAYS if min_value <= (day := date(*parts)) <= max_value]
    any_day = st.dates(min_value, max_value)
    return st.one_of(
        any_day,
        any_day.map(
            lambda day: max(min_value, date.fromordinal(max(day.toordinal() - day.day, 1)))
        ),
        st.sampled_from(awkward) if awkward else st.nothing(),
    )


@st.composite
def factors(
    draw: st.DrawFn,
    levels: Sequence[str] | None = None,
    *,
    min_size: int = 1,
    max_size: int = 12,
    na: bool = True,
    ordered: bool = False,
) -> Any:
    """pandas Categoricals. Levels may go unused, and need not be in the order of the alphabet."""
    if levels is None:
        levels = draw(st.lists(st.sampled_from(_WORDS), min_size=1, max_size=4, unique=True))
    items = draw(vectors(st.sampled_from(levels), min_size=min_size, max_size=max_size, na=na))
    return importlib.import_module("pandas").Categorical(items, levels, ordered=ordered)


@st.composite
def matrices(
    draw: st.DrawFn,
    elements: st.SearchStrategy[float] | None = None,
    *,
    min_side: int = 1,
    max_side: int = 4,
    square: bool = False,
    na: bool = False,
) -> Any:
    """numpy arrays of doubles, often of low rank. With `na`, masked arrays."""
    numpy = importlib.import_module("numpy")
    rows = draw(sides := _sizes(min_side, max_side))
    columns = rows if square else draw(sides)
    items = draw(vectors(elements, min_size=rows * columns, max_size=rows * columns, na=na))
    matrix = numpy.array(items, dtype=float).reshape(rows, columns)
    return numpy.ma.array(matrix, mask=[item is None for item in items]) if na else matrix


@st.composite
def frames(
    draw: st.DrawFn,
    columns: Mapping[str, st.SearchStrategy[Any] | Sequence[str]],
    *,
    min_rows: int = 1,
    max_rows: int = 12,
    na: bool = True,
) -> Any:
    """pandas DataFrames. A column is given by the strategy of its elements, or by its levels."""
    pandas = importlib.import_module("pandas")
    rows = draw(_sizes(min_rows, max_rows))
    data = {}
    for name, column in columns.items():
        if not isinstance(column, st.SearchStrategy):
            data[name] = draw(factors(column, min_size=rows, max_size=rows, na=na))
            continue
        items = draw(vectors(column, min_size=rows, max_size=rows, na=na))
        # A column keeps its type, though it is empty or all of it is missing.
        typed = [*items, draw(column)] if all(item is None for item in items) else items
        data[name] = pandas.Series(typed)[:rows]
    return pandas.DataFrame(data)


_NUMBERS = numbers()
