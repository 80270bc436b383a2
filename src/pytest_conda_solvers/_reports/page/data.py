"""What the page's script knows of the cases."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from ..._cases.clauses import TITLES, load_clauses
from ..scores import GRADES, grade_of, standards_of, topics_of
from ..table import Cell, Change, Row, Table
from ..text import report_of
from .dossier import Dossier

OUTCOMES: Mapping[str, tuple[str, tuple[str, ...]]] = {
    "pass": ("passed", ("pass", "xpass")),
    "fail": ("failed, known or not", ("fail", "xfail")),
    "core": (GRADES["core"], ()),
    "wrong": (GRADES["wrong"], ()),
    "new": ("failed, and no known fault", ("fail",)),
    "xfail": ("known fault", ("xfail",)),
    "xpass": ("known fault that is fixed", ("xpass",)),
    "differs": (GRADES["policy"], ("differs",)),
    "error": (GRADES["error"], ("error",)),
    "skip": (GRADES["skip"], ("skip",)),
}
"""Each choice of the filter, with its label and the outcomes that it takes besides its grade."""
WORDS: Mapping[str, str] = {"xfail": "known", "xpass": "fixed"}
"""The outcomes that the page names otherwise than pytest does."""


def page_data(
    table: Table, dossiers: Mapping[tuple[str, str], Dossier], baseline: Table | None
) -> dict[str, Any]:
    """Most backends give the same answer, so a result holds the number of its texts."""
    numbers: dict[str, int] = {}
    changes: dict[tuple[str, str], list[Change]] = {}
    for change in table.changes.results if table.changes else ():
        changes.setdefault((change.file, change.id), []).append(change)
    earlier = {row.key: row for row in baseline.cases} if baseline else {}
    current = {row.key: row for row in table.cases}

    def result(row: Row | None, backend: str) -> list[object] | None:
        cell: Cell | None = row.results.get(backend) if row else None
        if row is None or cell is None:
            return None
        state = None if cell.final_state is None else "\n".join(cell.final_state)
        texts = (state, cell.answer, report_of(cell))
        said = [None if text is None else numbers.setdefault(text, len(numbers)) for text in texts]
        return [cell.outcome, grade_of(row, cell), cell.seconds, *said]

    def case(row: Row) -> dict[str, Any]:
        own, ran = changes.get(row.key, []), row.key in current
        return {
            "key": f"{row.file}::{row.id}",
            "id": row.id,
            "name": row.name,
            "tags": list(dict.fromkeys([*row.tags, *topics_of(row), *standards_of(row)])),
            "cites": row.cites,
            "disagree": ran and row.agreement == "disagree",
            "results": [result(row, name) for name in table.backends] if ran else None,
            "changed": [
                {**msgspec.to_builtins(c), "earlier": result(earlier.get(row.key), c.backend)}
                for c in own
            ],
            "dossier": msgspec.to_builtins(dossiers.get(row.key)),
        }

    absent = (row for key, row in earlier.items() if key not in current)
    cases = [case(row) for row in (*table.cases, *absent)]
    cited = {citation for each in cases for citation in each["cites"]}
    return {
        "backends": list(table.backends),
        "options": shlex.join(table.options),
        "outcomes": {choice: outcomes for choice, (_, outcomes) in OUTCOMES.items()},
        "words": WORDS,
        "baseline": baseline is not None,
        "titles": TITLES,
        "clauses": {
            c.id: {"standard": c.standard, "level": c.level, "text": c.text, "url": c.url}
            for c in load_clauses()
            if c.id in cited
        },
        "texts": list(numbers),
        "cases": cases,
    }
