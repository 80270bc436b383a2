"""The times of ``bench``: a table by request and backend, and how they grow."""

from .._timing.families import START_UP
from .._timing.statistics import exponent, interval
from .table import Cell, Table
from .text import changes_as_text

METHOD = (
    "Each cell has the median in ms, its 95% interval, and the peak memory in MiB. Every time "
    f"includes that of {START_UP}, which solves for a single package."
)


def time_of(cell: Cell) -> str:
    if not cell.samples or cell.seconds is None:
        return cell.symptom or cell.outcome
    low, high = (f"{1000 * each:.0f}" for each in interval(cell.samples))
    return f"{1000 * cell.seconds:.0f} ({low}-{high}) {cell.peak_mib or '?'} MiB"


def time_rows(table: Table) -> list[list[str]]:
    return [[row.id, *map(time_of, row.results.values())] for row in table.cases]


def growth_rows(table: Table) -> list[list[str]]:
    """Return for each family the power of the size with which each backend's solve grows."""
    floor = next(row.results for row in table.cases if row.id == START_UP)
    families: dict[str, dict[int, dict[str, Cell]]] = {}
    for row in table.cases:
        family, _, size = row.id.rpartition("-")
        if "growth" in row.tags and size.isdecimal():
            families.setdefault(family, {})[int(size)] = row.results

    def power(sizes: dict[int, dict[str, Cell]], name: str) -> str:
        start_up = floor[name].seconds or 0
        found = exponent({n: (each[name].seconds or 0) - start_up for n, each in sizes.items()})
        return "?" if found is None else f"size^{found:.1f}"

    return [[f, *(power(sizes, name) for name in table.backends)] for f, sizes in families.items()]


def bench_as_text(table: Table) -> str:
    rows = [["", *table.backends.values()], *time_rows(table), *growth_rows(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", METHOD]
    lines += (f"\n{row.id} on {name}: {cell.detail}" for row, name, cell in table.unexpected())
    return "\n".join([*lines, changes_as_text(table) if table.changes else ""])
