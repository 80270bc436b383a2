"""A comparison as text, JSON, Markdown and one self-contained HTML page.

Names and messages come from users' files and from backends, so each format escapes them.
"""

import re
from html import escape

import msgspec

from .table import STATUSES, UNEXPECTED, Cell, Row, Table

_NAME_WIDTH = 64
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { margin: 2rem auto; max-width: 80rem; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; }
table.cases { table-layout: fixed; }
table.cases th:first-child { width: 38%; }
th, td { border-bottom: 1px solid #8884; padding: .35rem .6rem; text-align: left; }
td { vertical-align: top; overflow-wrap: anywhere; }
thead th { position: sticky; top: 0; background: Canvas; }
small { opacity: .7; font-variant-numeric: tabular-nums; }
summary { cursor: pointer; }
pre { font-size: .85rem; white-space: pre-wrap; margin: .3rem 0 .8rem; }
.pass { background: #2a22; } .xfail { background: #ea03; }
.fail, .error, .xpass { background: #e334; } .skip { opacity: .6; }
"""


def as_json(table: Table) -> str:
    return msgspec.json.format(msgspec.json.encode(table), indent=2).decode() + "\n"


def as_text(table: Table) -> str:
    labels = {id(row): f"{row.id} {row.name}".replace("\n", " ") for row in table.cases}
    first = min(_NAME_WIDTH, max(map(len, labels.values())))
    width = max(16, *map(len, table.backends))

    def line(label: str, cells: list[str]) -> str:
        label = label if len(label) <= first else f"{label[: first - 3]}..."
        return "  ".join([label.ljust(first), *(cell.ljust(width) for cell in cells)]).rstrip()

    lines = []
    for title, rows in table.groups():
        lines += [title, line("", list(table.backends))]
        for row in rows:
            cells = [f"{c.outcome:5} {_time(c):>8}" for c in row.results.values()]
            lines.append(line(labels[id(row)], cells))
        lines.append("")
    lines += [f"{cell.detail}\n" for _, _, cell in _unexpected(table)]
    for name, described in table.backends.items():
        counts = table.counts(name)
        tally = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
        lines.append(f"{described}: {tally} in {table.seconds(name):.2f} s")
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    def grid(head: list[str], body: list[list[str]]) -> list[str]:
        rows = [[_markdown(cell) for cell in row] for row in (head, *body)]
        rows.insert(1, ["---"] * len(head))
        return [*(f"| {' | '.join(row)} |" for row in rows), ""]

    lines = ["## Solver comparison", "", *grid(*_totals(table))]
    for title, rows in table.groups():
        body = [
            [r.id, r.name, *(f"{c.outcome} {_time(c)}".strip() for c in r.results.values())]
            for r in rows
        ]
        cases = grid(["id", "case", *table.backends], body)
        if rows[0].agreement == "agree":
            lines += [f"<details><summary>{title}</summary>", "", *cases, "</details>", ""]
        else:
            lines += [f"### {title}", "", *cases]
    for row, name, cell in _unexpected(table):
        code = [f"    {line}" for line in cell.detail.splitlines()]
        lines += [f"#### {_markdown(f'{row.id} on {name}')}", "", *code, ""]
    return "\n".join(lines)


def as_html(table: Table) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    head, body = _totals(table)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Solver comparison</title><style>{_STYLE}</style><h1>Solver comparison</h1>",
        f"<table>{cells('th', head)}{''.join(cells('td', row) for row in body)}</table>",
        "<p><small>xfail is a known fault of the backend, xpass a known fault that has gone, and "
        "error a mistake in the case. Times are spent inside the backend.</small></p>",
    ]
    for title, rows in table.groups():
        parts.append(f'<h2>{title}</h2><table class="cases">')
        parts.append(f"<thead>{cells('th', ['case', *table.backends])}</thead>")
        parts += [*(_html_row(row, len(table.backends) + 1) for row in rows), "</table>"]
    return "\n".join(parts) + "\n</html>\n"


def _html_row(row: Row, columns: int) -> str:
    results = "".join(
        f'<td class="{cell.outcome}">{cell.outcome} <small>{_time(cell)}</small></td>'
        for cell in row.results.values()
    )
    place = escape(f"{row.file}::{row.id}")
    html = f"<tr><td>{escape(row.name)}<br><small>{place}</small></td>{results}</tr>"
    notes = {
        name: cell.detail or "\n".join(cell.final_state or ())
        for name, cell in row.results.items()
        if cell.detail or (row.agreement != "agree" and cell.final_state)
    }
    if not notes:
        return html
    opened = " open" if any(cell.outcome in UNEXPECTED for cell in row.results.values()) else ""
    texts = "".join(
        f"<b>{escape(name)}</b><pre>{escape(note)}</pre>" for name, note in notes.items()
    )
    details = f"<details{opened}><summary><small>details</small></summary>{texts}</details>"
    return f'{html}<tr><td colspan="{columns}">{details}</td></tr>'


def _totals(table: Table) -> tuple[list[str], list[list[str]]]:
    body = [
        [described, *(str(table.counts(name)[s]) for s in STATUSES), f"{table.seconds(name):.2f} s"]
        for name, described in table.backends.items()
    ]
    return ["backend", *STATUSES, "solve time"], body


def _unexpected(table: Table) -> list[tuple[Row, str, Cell]]:
    cells = ((row, name, cell) for row in table.cases for name, cell in row.results.items())
    return [each for each in cells if each[2].outcome in UNEXPECTED]


def _time(cell: Cell) -> str:
    return "" if cell.seconds is None else f"{cell.seconds * 1000:.0f} ms"


def _markdown(text: str) -> str:
    return escape(re.sub(r"([\\`*_\[\]|~$#!])", r"\\\1", " ".join(text.split())), quote=False)
