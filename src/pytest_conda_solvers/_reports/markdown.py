"""A comparison as a pull-request comment: one line, and the rest folded and cut to fit.

Names and messages come from users' files and from backends. They are escaped, or stand in a
code block that they cannot close.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from .bench import METHOD, growth_rows, time_rows
from .changes import sections, verdict_of
from .history import turn_groups
from .table import STATUSES, Change, Table
from .text import explanation_of, milliseconds, report_of

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""
_MAX_LINES = 30
_MAX_LINE = 200


@dataclass(frozen=True)
class Fold:
    title: str
    items: Sequence[str]
    head: str = ""

    def within(self, room: int) -> str:
        """Return the fold with its first items, as many as take up no more than ``room``."""
        kept: list[str] = []
        for item in self.items:
            text = f"{'' if kept else self.head}{item}\n"
            if (room := room - _size(text)) < 0:
                break
            kept.append(text)
        rest = len(self.items) - len(kept)
        more = f"\n{rest:,} more did not fit. The JSON and the HTML page have them all.\n"
        body = "".join(kept) + (more if rest else "")
        return f"<details><summary>{self.title}</summary>\n\n{body}\n</details>\n\n"


def as_markdown(table: Table) -> str:
    return folded(table.failed, verdict_of(table), list(_folds(table)))


def folded(failed: bool, verdict: str, folds: Sequence[Fold]) -> str:
    """Each fold may take half of the room that is left, so that the later ones keep a part."""
    text = f"**{'Failed' if failed else 'Passed'}.** {verdict}\n\n"
    room = MAX_CHARACTERS - 1 - _size(text) - sum(_size(fold.within(0)) for fold in folds)
    for fold in folds:
        part = fold.within(room if fold is folds[-1] else room // 2)
        room -= _size(part) - _size(fold.within(0))
        text += part
    return text


def _size(text: str) -> int:
    """Bytes, because no way of counting characters gives more."""
    return len(text.encode())


def _folds(table: Table) -> Iterator[Fold]:
    if changes := table.changes:
        for title, each in sections(changes):
            yield Fold(title, [_change(change) for change in each])
        if notes := [f"- {inline(note)}" for note in changes.notes]:
            yield Fold(f"How the runs differ ({len(notes)})", notes)
    if table.turns is not None:
        for title, _, turns in turn_groups(table):
            yield Fold(inline(title), [f"- {inline(f'{t.id} {t.name}: {t.why}')}" for t in turns])
    if table.yardstick:
        rows = [*time_rows(table), *growth_rows(table)]
        yield _grid(METHOD, ["request", *table.backends.values()], rows)
    totals = [
        [described, *(str(table.counts(name)[status]) for status in STATUSES)]
        + ([f"{table.seconds(name):.2f} s"] if table.timed else [])
        for name, described in table.backends.items()
    ]
    yield _grid("Totals", ["backend", *STATUSES, *(["solve time"] if table.timed else [])], totals)
    reports = [
        f"**{inline(f'{row.file}::{row.id} on {name}')}**: {cell.outcome}\n"
        + code_block(report_of(cell).splitlines(), "text")
        for row, name, cell in table.unexpected()
    ]
    if reports:
        yield Fold(f"Unexpected results ({len(reports)})", reports)
    for title, group in table.groups():
        body = [
            [r.id, r.name, *(f"{c.outcome} {milliseconds(c)}" for c in r.results.values())]
            for r in group
        ]
        yield _grid(title, ["id", "case", *table.backends], body)


def _change(change: Change) -> str:
    explanation = explanation_of(change)
    if not explanation:
        return f"- {inline(str(change))}"
    name, *differences = explanation
    return f"**{inline(str(change))}**<br>{inline(name)}\n{code_block(differences, 'diff')}"


def _grid(title: str, head: list[str], body: list[list[str]]) -> Fold:
    first, *rows = (f"| {' | '.join(map(inline, row))} |" for row in (head, *body))
    return Fold(title, rows, f"{first}\n|{' --- |' * len(head)}\n")


def code_block(lines: list[str], language: str) -> str:
    if not lines:
        return ""
    if len(lines) > _MAX_LINES:
        lines = [*lines[:_MAX_LINES], f"... and {len(lines) - _MAX_LINES} more lines"]
    code = "\n".join(map(_cut, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"\n{fence}{language}\n{code}\n{fence}\n"


def inline(text: str, most: int = _MAX_LINE) -> str:
    text = re.sub(r"([\\`*_\[\]|~$#!])", r"\\\1", _cut(" ".join(text.split()), most))
    # Only as code does "@name" notify nobody.
    return re.sub(r"@[A-Za-z0-9/-]+", r"<code>\g<0></code>", escape(text, quote=False))


def _cut(line: str, most: int = _MAX_LINE) -> str:
    return line if len(line) <= most else f"{line[: most - 3]}..."
