"""Measure how far R's own answer moves when the input moves by a rounding error.

No port can be asked to come closer than that. But the answer also moves at a jump, such as a half
that is rounded or a tie that is ranked, and there a port must get R's side of the jump. So a
number is unsteady only if one of these holds, and none does at a jump:

- its move grows with the input's, as that of a smooth function does;
- it scatters over many values though equal inputs stay equal, so that it is noise already;
- it ignores the last digits of a small input, yet follows that input on the scale of 1. Then R has
  added the two, as quantile() does with its probability, and the port may well be the more exact.
"""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from .._values import stored
from .._values.compare import compare
from .._values.differences import Cell, Differences
from .._values.r_types import RType
from .._values.reading import to_container
from .._values.rules import Place, Rules
from .._values.serialize import Writer
from .asking import Asker, Question

Moves = defaultdict[Place, list[Cell]]

_TRIALS = 8
_ULPS = (-2, -1, 0, 1, 2)
_LARGER = 1024
_GROWTH = 32
_MANY_VALUES = 4
_SMALL = 2.0**-10
_MARGIN = 16
"""A port rounds at each of its steps, and the trials only once."""


def slack(
    asker: Asker, question: Question, answer: stored.Answer, rules: Rules
) -> dict[Place, float]:
    """The further tolerance of each unsteady number of the answer."""
    if (value := answer.value) is None:
        return {}
    exact = replace(rules.between_recordings(), rtol=0.0, atol=0.0, slack=None)
    groups = [[_independent(n, size) for n in range(_TRIALS)] for size in (1, _LARGER)]
    groups.append([_keeping_ties(n) for n in range(_TRIALS)])
    for at, x in _small_floats(question):
        one = math.copysign(math.ulp(1.0), x)
        groups.append([_only(at, _moved(x, ulps)) for ulps in (-_LARGER, _LARGER)])
        groups += [[_only(at, x + one)], [_only(at, x + _LARGER * one)]]
    inputs = question.inputs
    questions = [Question(inputs, Writer(nudge=n).inputs(inputs)) for g in groups for n in g]
    answers = map(stored.answer, asker.all(questions))
    moves = [Moves(list) for _ in groups]
    for group, cells in zip(groups, moves, strict=True):
        for other in filter(None, (each.value for each in itertools.islice(answers, len(group)))):
            for place, cell in _numbers(
                compare(value, to_container(_named_as(value, other)), exact)
            ):
                cells[place].append(cell)
    small, large, tied, *rest = moves
    found = {place: _largest(cells) for place, cells in tied.items() if _is_scattered(cells)}
    found |= _growing(small, large)
    for digits, near, far in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        for place, move in _growing(near, far).items():
            if place not in digits:
                found[place] = max(move, found.get(place, 0.0))
    return {place: float(f"{min(_MARGIN * move, 1e308):.2g}") for place, move in found.items()}


def _named_as(value: stored.RValue, other: stored.RValue) -> stored.RValue:
    """R may spell an input in the names of its answer, as quantile() does."""
    if (value.type, value.shape) != (other.type, other.shape):
        return other
    parts = other.values
    if value.type is RType.LIST and len(value.shape) == 1:
        parts = list(map(_named_as, value.values, parts))
    return replace(other, values=parts, names=value.names)


def _is_scattered(cells: list[Cell]) -> bool:
    """Whether the values fall into many clusters. Each side of a jump is only one."""
    values = sorted([cells[0].expected.real, *(cell.actual.real for cell in cells)])
    gaps = [b - a for a, b in itertools.pairwise(values) if b - a > _largest(cells) / _GROWTH]
    return len(gaps) + 1 >= _MANY_VALUES


def _growing(small: Moves, large: Moves) -> dict[Place, float]:
    moves = {place: _largest(cells) for place, cells in small.items()}
    return {at: move for at, move in moves.items() if _largest(large[at]) >= _GROWTH * move}


def _small_floats(question: Question) -> list[tuple[int, float]]:
    """Each with its position among all floats of the inputs."""
    floats: list[float] = []

    def note(x: float) -> float:
        floats.append(x)
        return x

    Writer(nudge=note).inputs(question.inputs)
    return [(at, x) for at, x in enumerate(floats) if 0 < abs(x) < _SMALL]


def _only(position: int, new: float) -> Callable[[float], float]:
    count = itertools.count()
    return lambda x: new if next(count) == position else x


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
