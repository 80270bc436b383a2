"""Measure how far R's own answer moves when the input moves by a rounding error.

No port can be asked to come closer than that. But the answer also moves at a jump, such as a half
that is rounded or a tie that is ranked, and there a port must get R's side of the jump. So a
number is unsteady only if one of these holds, and neither does at a jump:

- its move grows with the input's, as that of a smooth function does;
- it takes many different values though equal inputs stay equal, so that it is noise already.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from .._values import stored
from .._values.compare import compare
from .._values.differences import Cell, Differences
from .._values.reading import to_container
from .._values.rules import Place, Rules
from .._values.serialize import Writer
from .asking import Asker, Question

_TRIALS = 8
_ULPS = (-2, -1, 0, 1, 2)
_LARGER = 1024
_GROWTH = 32
_MANY_VALUES = 4
_MARGIN = 16
"""A port rounds at each of its steps, and the trials only once."""


def slack(
    asker: Asker, question: Question, answer: stored.Answer, rules: Rules
) -> dict[Place, float]:
    """The further tolerance of each unsteady number of the answer."""
    if (value := answer.value) is None:
        return {}
    nudges = [_independent(trial, size) for size in (1, _LARGER) for trial in range(_TRIALS)]
    nudges += map(_keeping_ties, range(_TRIALS))
    nudged = [Question(question.inputs, Writer(nudge=n).inputs(question.inputs)) for n in nudges]
    exact = replace(rules, rtol=0.0, atol=0.0, slack=None)
    small, large, tied = moves = [defaultdict[Place, list[Cell]](list) for _ in range(3)]
    for number, fields in enumerate(asker.all(nudged)):
        if other := stored.answer(fields).value:
            for place, cell in _numbers(compare(value, to_container(other), exact)):
                moves[number // _TRIALS][place].append(cell)
    found = {}
    for place in {**small, **tied}:
        move = _largest(small[place])
        if move and _largest(large[place]) >= _GROWTH * move:
            found[place] = move
        elif len({cell.actual for cell in tied[place]}) >= _MANY_VALUES:
            found[place] = _largest(tied[place])
    return {place: float(f"{min(_MARGIN * move, 1e308):.2g}") for place, move in found.items()}


def _numbers(found: Differences) -> Iterator[tuple[Place, Cell]]:
    for vector in found.vectors.values():
        for cell in vector.cells:
            if cell.error < math.inf and isinstance(cell.expected, float | complex):
                yield cell.place, cell
                # A port may give a vector of one as a scalar.
                if vector.size == 1:
                    yield vector.place, cell


def _largest(cells: list[Cell]) -> float:
    return max((cell.error for cell in cells), default=0.0)


def _independent(trial: int, size: int) -> Callable[[float], float]:
    rng = random.Random(trial)
    return lambda x: _moved(x, size * rng.choice(_ULPS))


def _keeping_ties(trial: int) -> Callable[[float], float]:
    return lambda x: _moved(x, random.Random(f"{trial} {x}").randint(-4, 4))


def _moved(x: float, ulps: int) -> float:
    """Zero has no rounding error."""
    return moved if x and math.isfinite(moved := x + ulps * math.ulp(x)) else x
