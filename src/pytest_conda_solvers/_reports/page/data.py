"""What the page's script knows of the cases."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from ..scores import standards_of, topics_of
from ..table import Table
from ..text import report_of
from .dossier import Dossier


def page_data(table: Table, dossiers: Mapping[tuple[str, str], Dossier]) -> dict[str, Any]:
    """Most backends give the same answer, so a result holds the number of its texts."""
    numbers: dict[str, int] = {}

    def number(text: str) -> int:
        return numbers.setdefault(text, len(numbers))

    changes = table.changes.results if table.changes else []
    changed = {(change.file, change.id) for change in changes}
    cases = [
        {
            "key": f"{row.file}::{row.id}",
            "id": row.id,
            "name": row.name,
            "tags": list(dict.fromkeys([*row.tags, *topics_of(row), *standards_of(row)])),
            "cites": row.cites,
            "disagree": row.agreement == "disagree",
            "changed": row.key in changed,
            "results": [
                [
                    cell.outcome,
                    cell.seconds,
                    None if cell.final_state is None else number("\n".join(cell.final_state)),
                    number(cell.answer),
                    number(report_of(cell)),
                ]
                for cell in row.results.values()
            ],
            "dossier": msgspec.to_builtins(dossiers.get(row.key)),
        }
        for row in table.cases
    ]
    return {
        "backends": list(table.backends),
        "options": [shlex.join([f"--solver={name}", *table.options]) for name in table.backends],
        "texts": list(numbers),
        "cases": cases,
    }
