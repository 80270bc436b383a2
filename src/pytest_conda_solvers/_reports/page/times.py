"""A box plot of solve times, in percent of the plot's width on a logarithmic axis."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from ..bench import time_of
from ..table import Table

_SHARES = (0, 0.25, 0.5, 0.75, 1)
_SHORTEST_MS = 0.1
_MARGIN = 6


@dataclass(frozen=True)
class Box:
    backend: str
    caption: str
    milliseconds: list[float]
    """The least, the three quartiles and the most."""
    places: list[float]


@dataclass(frozen=True)
class Plot:
    ticks: list[tuple[float, str]]
    groups: dict[str, list[Box]]
    """The boxes of each request of ``bench``, or else those of all cases under no title."""


def _series(table: Table) -> Iterator[tuple[str, str, str, list[float]]]:
    """Yield the group, the backend, the caption and the seconds of each box."""
    if table.yardstick:
        for row in table.cases:
            yield from ((row.id, name, time_of(c), c.samples) for name, c in row.results.items())
        return
    for name in table.backends:
        if times := [s for row in table.cases if (s := row.results[name].seconds) is not None]:
            middle = f"{1000 * median(times):.0f}"
            yield "", name, f"median {middle} ms, {sum(times):.1f} s in all", times


def plot_of(table: Table) -> Plot | None:
    series = [
        (group, name, caption, sorted(max(each * 1000, _SHORTEST_MS) for each in seconds))
        for group, name, caption, seconds in _series(table)
    ]
    if not (times := [ms for *_, each in series for ms in each]):
        return None
    low, high = math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 1

    def place(ms: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (math.log10(ms) - low) / (high - low), 2)

    groups: dict[str, list[Box]] = {}
    for group, name, caption, each in series:
        marks = [each[round(share * (len(each) - 1))] for share in _SHARES if each]
        groups.setdefault(group, []).append(Box(name, caption, marks, list(map(place, marks))))
    decades = (10.0**power for power in range(low, high + 1))
    ticks = [(place(ms), f"{ms:g} ms" if ms < 1000 else f"{ms / 1000:g} s") for ms in decades]
    return Plot(ticks, groups)
