"""Tell which keywords would make a comparison pass, and when a pass has compared nothing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..errors import RSnapshotError, UnsupportedValueError
from .compare import compare
from .differences import Differences, path
from .rules import ALLOWANCES, Place
from .stored import RValue

# Those that mend shapes and names come first, as values are compared only where these agree.
_MENDS = {
    "squeeze": (True, "axes of length 1 do not matter"),
    "check_order": (False, "named entries may be in any order"),
    "check_row_order": (False, "rows may be in any order"),
    "check_names": (False, "names do not matter (rename= maps single ones)"),
    "nan_is_na": (True, "NaN stands for NA"),
    "one_based": (True, "these are positions, which R counts from 1"),
    "up_to_sign": (True, "the sign of each column is arbitrary"),
}


def report(r: RValue, actual: object, found: Differences) -> str:
    """The differences, with the keywords that would mend all of them."""
    left, given = found, dict[str, Any]()
    for keyword in _MENDS:
        for value, after in _trials(r, actual, left, keyword):
            if _size(after) < _size(left):
                left, given[keyword] = after, value
        if not left:
            meaning = " and ".join(_MENDS[each][1] for each in given)
            call = ", ".join(f"{each}={value!r}" for each, value in given.items())
            return f"{found.report()}\nIf {meaning}, pass {call}. The two then agree."
    return found.report()


def _trials(
    r: RValue, actual: object, before: Differences, keyword: str
) -> Iterator[tuple[Any, Differences]]:
    """The keyword for the whole value, and then only for the parts that it mends."""

    def trial(value: Any) -> tuple[Any, Differences]:
        return value, compare(r, actual, replace(before.rules, **{keyword: value}))

    if keyword in ("squeeze", "check_order", "check_names") and not before.structure:
        return
    try:
        yield (whole := trial(_MENDS[keyword][0]))
        mended = [place for place in before.vectors if place not in whole[1].vectors]
        if keyword in ALLOWANCES and mended and whole[1]:
            yield trial([place[0] if len(place) == 1 else place for place in mended])
    except UnsupportedValueError:
        return


def _size(found: Differences) -> tuple[int, int]:
    return len(found.structure), len(found.cells())


def refuse_stray_nulls(places: Iterable[Place], code: str) -> None:
    """R's `$` gives NULL for a name that is not there, and a port's None would match it."""
    for place in places:
        if _is_stray(place, code):
            raise RSnapshotError(
                f"R's {path(place)} is NULL, as a misspelt name after $ or a chunk without a value "
                "gives, so matching it with None proves nothing. Correct the R code, or pass "
                "allow_null=True if NULL is the answer."
            )


def _is_stray(place: Place, code: str) -> bool:
    if not place:
        return "NULL" not in re.sub(r"=\s*NULL", "", code)
    if not isinstance(place[-1], str):
        return "$" in code and "NULL" not in code
    is_built_here = re.search(rf"""(?<![\w.]){re.escape(place[-1])}["'`]?\s*=(?!\s*NULL)""", code)
    return bool(is_built_here) and ("$" in code or "[[" in code)
