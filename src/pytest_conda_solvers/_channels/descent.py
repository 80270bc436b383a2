"""Look for a state with a record by taking the newest of each dependency in turn.

Most records of a channel install that way, at a cost that does not grow with the channel. A state
that is found is valid. If none is found, that proves nothing, and the SAT engine decides.
"""

from bisect import bisect_right
from heapq import heappop, heappush
from itertools import accumulate

from .._oracle.catalogue import NO_MASKS, Masks, runs
from .._oracle.preference import rank, tracked
from .._world.records import Record
from .graph import ChannelGraph, Link

_RETRIES = 3
_SOON_AFTER = 90 * 24 * 3600
_Step = tuple[str, int, bool, Link]
"""The target of a link, its usable matches and whether it binds. Unpacking beats attributes."""


class Descent:
    def __init__(self, graph: ChannelGraph, usable: Masks) -> None:
        """``usable`` has the records that may be taken, for the packages that have others."""
        self._graph, self._usable = graph, usable
        self._steps: dict[str, list[list[_Step]]] = {}
        self._usual: dict[str, int] = {}
        self._dates: dict[str, tuple[list[float], list[int]]] = {}

    def newest_state(self, record: Record, within: Masks = NO_MASKS) -> Masks | None:
        """Return a state as one bit for each package. It has only records of ``within``."""
        return self._search(record, within, None)

    def any_state(self, record: Record, within: Masks = NO_MASKS) -> Masks | None:
        """An old record most often fits the channel as it was when the record was built."""
        built = record.published
        times = [None, built, built + _SOON_AFTER] if built else [None]
        return next(filter(None, (self._search(record, within, time) for time in times)), None)

    def _search(self, record: Record, within: Masks, time: float | None) -> Masks | None:
        own = self._graph.catalogue.mask_of([record]) & within.get(record.name, -1)
        start = {**within, record.name: own}
        for _ in range(_RETRIES + 1):
            found = self._descend(record.name, start, time)
            if not isinstance(found, Link):
                return found
            if found.name == record.name:
                break
            start[found.name] = start.get(found.name, -1) & ~found.makers
        return None

    def _descend(self, root: str, start: Masks, time: float | None) -> Masks | Link | None:
        """Return a state, or else the link that last narrowed the package without a record."""
        ranks = self._graph.ranks
        left = {name: mask & self._usable.get(name, -1) for name, mask in start.items()}
        due, needed = [(0, root)], {root}
        state: dict[str, int] = {}
        narrowed: dict[str, Link] = {}
        while due:
            name = heappop(due)[1]
            options, blocker = left[name], name
            steps = self._steps.get(name) or self._steps_of(name)
            while options:
                place = self._choice(name, options, time)
                for target, allowed, binding, link in steps[place]:
                    if not left.get(target, -1) & allowed:
                        if not link.plain:
                            return None
                        if binding or target in needed:
                            options, blocker = options & ~link.makers, target
                            break
                else:
                    break
            else:
                causes = (narrowed[each] for each in (name, blocker) if each in narrowed)
                return next((link for link in causes if link.name != root), None)
            state[name] = left[name] = 1 << place
            for target, allowed, binding, link in steps[place]:
                room = left.get(target, -1)
                if room & allowed != room:
                    if target in state:
                        return link
                    left[target], narrowed[target] = room & allowed, link
                if binding and target not in needed:
                    needed.add(target)
                    heappush(due, (ranks[target], target))
        return state

    def _choice(self, name: str, options: int, time: float | None) -> int:
        options = options & self._usual[name] or options
        if time is not None:
            dates, masks = self._dates.get(name) or self._by_date(name)
            options = options & masks[bisect_right(dates, time)] or options
        return options.bit_length() - 1

    def _steps_of(self, name: str) -> list[list[_Step]]:
        """Return the links of each record. One that is not plain allows nothing."""
        steps = self._steps[name] = [[] for _ in self._graph.catalogue.candidates(name)]
        for link in self._graph.links.get(name, ()):
            allowed = link.allowed & self._usable.get(link.target, -1) if link.plain else 0
            step = link.target, allowed, link.binding, link
            for start, end in () if link.relation.extra else runs(link.makers):
                for own in steps[start:end]:
                    own.append(step)
        self._usual[name] = usual_mask(self._graph, name)
        return steps

    def _by_date(self, name: str) -> tuple[list[float], list[int]]:
        records = self._graph.catalogue.candidates(name)
        dated = sorted((record.published or 0, 1 << place) for place, record in enumerate(records))
        self._dates[name] = [date for date, _ in dated], [0, *accumulate(bit for _, bit in dated)]
        return self._dates[name]


def usual_mask(graph: ChannelGraph, name: str) -> int:
    """Return the records that solvers try first, for their channel and their features."""
    catalogue = graph.catalogue
    world = catalogue.rules.world
    standing = {r: (rank(world, r), len(tracked(r))) for r in catalogue.candidates(name)}
    best = min(standing.values(), default=None)
    return catalogue.mask_of(record for record, own in standing.items() if own == best)
