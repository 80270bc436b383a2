"""A box plot of solve times, in percent of the plot's width on a logarithmic axis."""

import math
from dataclasses import dataclass

from ..table import Table

_SHARES = (0, 0.25, 0.5, 0.75, 1)
_SHORTEST_MS = 0.1
_MARGIN = 6


@dataclass(frozen=True)
class Box:
    backend: str
    total_seconds: float
    milliseconds: list[float]
    """The least, the three quartiles and the most."""
    places: list[float]


@dataclass(frozen=True)
class Plot:
    ticks: list[tuple[float, str]]
    boxes: list[Box]


def plot_of(table: Table) -> Plot | None:
    times = {
        name: sorted(
            max(seconds * 1000, _SHORTEST_MS)
            for row in table.cases
            if (seconds := row.results[name].seconds) is not None
        )
        for name in table.backends
    }
    times = {name: each for name, each in times.items() if each}
    if not times:
        return None
    low = math.floor(math.log10(min(each[0] for each in times.values())))
    high = math.floor(math.log10(max(each[-1] for each in times.values()))) + 1

    def place(ms: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (math.log10(ms) - low) / (high - low), 2)

    boxes = []
    for name, each in times.items():
        marks = [each[round(share * (len(each) - 1))] for share in _SHARES]
        boxes.append(Box(name, table.seconds(name), marks, list(map(place, marks))))
    decades = (10.0**power for power in range(low, high + 1))
    ticks = [(place(ms), f"{ms:g} ms" if ms < 1000 else f"{ms / 1000:g} s") for ms in decades]
    return Plot(ticks, boxes)
