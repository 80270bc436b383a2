"""A comparison for the terminal."""

from .changes import sections, verdict_of
from .table import STATUSES, Cell, Change, Table

_NAME_WIDTH = 64


def as_text(table: Table) -> str:
    """The changes come first. The regressions come last too, where a long output leaves the eye."""
    lines = [changes_as_text(table)] if table.changes else []
    lines += _grid(table)
    lines += [f"{report_of(cell)}\n" for _, _, cell in table.unexpected()]
    for name, described in table.backends.items():
        counts = table.counts(name)
        tally = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
        cells = (row.results[name] for row in table.cases)
        if (faults := len({c.reason for c in cells if c.outcome == "xfail"})) < counts["xfail"]:
            tally = tally.replace(" xfail", f" xfail ({faults} distinct)")
        lines.append(
            f"{described}: {tally}" + (f" in {table.seconds(name):.2f} s" if table.timed else "")
        )
    if table.changes:
        worse = table.changes.of("regression")
        lines += ["", f"Regressions against the baseline: {len(worse)}", *(f"  {c}" for c in worse)]
    for name in table.unasked:
        lines.append(f"Every case was skipped on {name}. Choose other cases, or leave it out.")
    return "\n".join(lines) + "\n"


def changes_as_text(table: Table) -> str:
    assert table.changes
    lines = [verdict_of(table), *table.changes.notes]
    for title, changes in sections(table.changes):
        lines += ["", title]
        for change in changes:
            lines += [f"  {change}", *(f"    {line}" for line in explanation_of(change))]
    return "\n".join(lines) + "\n"


def explanation_of(change: Change) -> list[str]:
    edited = " (the case itself was edited)" if change.edited else ""
    if change.kind in ("added", "gone"):
        return []
    return [f"{' '.join(change.name.split())}{edited}", *change.differences]


def report_of(cell: Cell) -> str:
    return cell.detail or cell.answer or cell.reason


def milliseconds(cell: Cell) -> str:
    return "" if cell.seconds is None else f"{cell.seconds * 1000:.0f} ms"


def _grid(table: Table) -> list[str]:
    labels = {row.key: f"{row.id} {row.name}".replace("\n", " ") for row in table.cases}
    first = min(_NAME_WIDTH, max(map(len, labels.values())))
    width = max(16 if table.timed else 7, *map(len, table.backends))

    def line(label: str, cells: list[str]) -> str:
        label = label if len(label) <= first else f"{label[: first - 3]}..."
        return "  ".join([label.ljust(first), *(cell.ljust(width) for cell in cells)]).rstrip()

    lines = []
    for title, rows in table.groups():
        lines += [title, line("", list(table.backends))]
        for row in rows:
            cells = [f"{c.outcome:7} {milliseconds(c):>8}".rstrip() for c in row.results.values()]
            lines.append(line(labels[row.key], cells))
        lines.append("")
    return lines
