"""A comparison as one HTML file that needs no server and makes no request.

The template escapes all that it is given. The cases travel as JSON, and the script puts their
text only into text nodes. The page's own policy forbids any other script, style or request.
"""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from urllib.parse import urlencode

import jinja2

from ..changes import sections, verdict_of
from ..scores import CLASSES, GRADES, scoreboard, standards_of, topics_of
from ..table import STATUSES, Table
from ..text import explanation_of
from .data import page_data
from .dossier import Dossier
from .times import plot_of

_SCRIPTS = ("dom.js", "graph.js", "case.js", "list.js")


def as_html(table: Table, dossiers: Mapping[tuple[str, str], Dossier]) -> str:
    style, script = _read("page.css"), "\n".join(map(_read, _SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    board = partial(scoreboard, table)
    classes = board(lambda row: set(CLASSES) & set(row.tags))
    data = page_data(table, dossiers)
    return environment.from_string(_read("page.html")).render(
        table=table,
        verdict=verdict_of(table),
        changes=sections(table.changes) if table.changes else [],
        explanation_of=explanation_of,
        overall=board(lambda _: [""]) + sorted(classes, key=lambda line: CLASSES.index(line.name)),
        boards={"Topic": board(topics_of), "Standard": board(standards_of)},
        grades=GRADES,
        statuses=STATUSES,
        tags=sorted({tag for case in data["cases"] for tag in case["tags"]}),
        plot=plot_of(table),
        address=lambda **view: "#" + urlencode({key: each for key, each in view.items() if each}),
        data=data,
        style=style,
        script=script,
        digest=_digest,
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
