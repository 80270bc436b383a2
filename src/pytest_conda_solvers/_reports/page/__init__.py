"""A report as one HTML file that needs no server and makes no request.

The templates escape all that they are given. The cases travel as JSON, and the script puts their
text only into text nodes. The page's own policy forbids any other script, style or request.
"""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

import jinja2

from ..._cases.clauses import TITLES
from ..bench import growth_rows
from ..changes import NOT_SELECTED
from ..history import turn_groups
from ..scores import CLASSES, GRADES, grade_of, scoreboard, standards_of, topics_of
from ..table import Table
from .data import OUTCOMES, WORDS, page_data
from .dossier import Dossier
from .summary import KINDS, change_groups, heads_of, totals
from .times import plot_of


def as_html(
    table: Table, dossiers: Mapping[tuple[str, str], Dossier], baseline: Table | None = None
) -> str:
    """``baseline`` is what the table's changes were found against."""
    board = partial(scoreboard, table)
    classes = board(lambda row: set(CLASSES) & set(row.tags))
    data = page_data(table, dossiers, baseline)
    return render(
        "page.html",
        table=table,
        heads=heads_of(table),
        totals=totals(table),
        groups=change_groups(table, baseline),
        notes=[n for n in table.changes.notes if NOT_SELECTED not in n] if table.changes else [],
        not_run=sum(not (case["results"] or case["changed"]) for case in data["cases"]),
        overall=board(lambda _: [""]) + sorted(classes, key=lambda line: CLASSES.index(line.name)),
        boards={"Topic": board(topics_of), "Standard": board(standards_of)},
        titles=TITLES,
        grades=GRADES,
        outcomes=OUTCOMES,
        words=WORDS,
        kinds=KINDS,
        tags=sorted({tag for case in data["cases"] for tag in case["tags"]}),
        plot=plot_of(table),
        turns=turn_groups(table),
        rows={row.key: row for row in table.cases},
        grade_of=grade_of,
        growth=growth_rows(table) if table.yardstick else [],
        data=data,
        columns=len(table.backends),
    )


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals.update(address=_address, digest=_digest)
    return environment.get_template(template).render(values)


def _address(**view: str) -> str:
    return "#" + urlencode({key: value for key, value in view.items() if value} or {"q": ""})


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
