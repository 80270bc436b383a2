"""Score each backend on each topic and each standard.

A score is the passes out of all the cases, so nothing but a pass raises it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from .._cases.clauses import standard_of
from .table import RIGHT, Cell, Row, Table

CORE = "core"
CLASSES = (CORE, "conda-policy", "disputed")
"""The tags that say how binding a case is. Any other tag is a topic."""

GRADES: Mapping[str, str] = {
    "pass": "passed",
    "core": "core failure",
    "wrong": "other failure",
    "policy": "policy difference",
    "error": "mistake in the case",
    "skip": "skipped",
}


@dataclass(frozen=True)
class Line:
    """One row of a scoreboard."""

    name: str
    cases: int
    grades: Mapping[str, Counter[str]]
    """By backend, how many cases have each grade."""


def grade_of(row: Row, cell: Cell) -> str:
    """A known fault counts as any other. So does a fault on a case about policy."""
    if cell.outcome in RIGHT:
        return "pass"
    if cell.outcome in ("fail", "xfail"):
        return CORE if CORE in row.tags else "wrong"
    return "policy" if cell.outcome == "differs" else cell.outcome


def topics_of(row: Row) -> list[str]:
    return [tag for tag in row.tags if tag not in CLASSES] or [PurePath(row.file).stem]


def standards_of(row: Row) -> list[str]:
    return list(dict.fromkeys(map(standard_of, row.cites)))


def scoreboard(table: Table, names_of: Callable[[Row], Iterable[str]]) -> list[Line]:
    rows: dict[str, list[Row]] = {}
    for row in table.cases:
        for name in set(names_of(row)):
            rows.setdefault(name, []).append(row)
    return [
        Line(name, len(each), {b: _grades(each, b) for b in table.backends})
        for name, each in sorted(rows.items())
    ]


def _grades(rows: list[Row], backend: str) -> Counter[str]:
    return Counter(grade_of(row, row.results[backend]) for row in rows)
