"""The order of channels once their relations are followed (CEP 42)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

MAX_DEPTH = 10
"""The default of ``channel_relations_max_depth``."""

Related = Callable[[str], Iterable[tuple[str | None, str | None]]]
"""Gives the channels that each subdir of a channel names as ``base`` and as ``overrides``."""


@dataclass(frozen=True)
class Resolution:
    order: list[str]
    """Highest priority first."""
    error: str | None = None
    """Why a client must give up. The order is then that of discovery."""


def resolve(given: Sequence[str], related: Related) -> Resolution:
    """Sort the user's channels and all that they bring in. The user's order always stands."""
    depth = dict.fromkeys(given, 0)
    declared: dict[tuple[str, str], None] = {}  # (higher, lower), as an ordered set
    errors = []
    for name in (found := list(given)):
        for base, overridden in related(name):
            if base is not None and base == overridden:
                errors.append(f'{name} has "{base}" both as base and as overrides')
            if base:
                declared[base, name] = None
            if overridden:
                declared[name, overridden] = None
            for other in (base, overridden):
                if other and other not in depth:
                    depth[other] = depth[name] + 1
                    found.append(other)
    if max(depth.values(), default=0) > MAX_DEPTH:
        errors.append(f"{found[-1]} is more than {MAX_DEPTH} relations away")

    rank = {name: index for index, name in enumerate(given)}
    edges = [(a, b) for a, b in declared if not (a in rank and b in rank and rank[b] < rank[a])]
    above: dict[str, list[str]] = {name: [] for name in found}
    for higher, lower in (*pairwise(given), *edges):
        above[lower].append(higher)
    try:
        TopologicalSorter(above).prepare()
    except CycleError as cycle:
        errors.append(f"the channel relations form a cycle: {' > '.join(cycle.args[1])}")
    return Resolution(found, errors[0]) if errors else Resolution(_sorted(given, above, edges))


def _sorted(
    given: Sequence[str], above: dict[str, list[str]], edges: list[tuple[str, str]]
) -> list[str]:
    """Sort depth first, which keeps related channels side by side as the CEP prefers."""
    order: dict[str, None] = {}
    followed = set(given)

    def place(name: str) -> None:
        for higher in above[name]:
            if higher not in order:
                place(higher)
        order.setdefault(name)

    def follow(name: str) -> None:
        place(name)
        for other in (each for edge in edges if name in edge for each in edge):
            if other not in followed:
                followed.add(other)
                follow(other)

    for name in given:
        follow(name)
    return list(order)
