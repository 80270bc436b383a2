"""What repeated times say. Ranks are used throughout, as a busy machine makes outliers."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import linear_regression, median

TOLERANCE = 1.1
"""A slowdown is a regression if it is surely more than this."""
_JITTER_SECONDS = 0.005
"""Waking a process costs up to this much more on a busy machine, however short its work."""
_ONE_SIDED_95 = 1.645


def interval(samples: Sequence[float]) -> tuple[float, float]:
    """Return the 95% interval of the median, or the whole range of fewer than six samples."""
    count, ordered = len(samples), sorted(samples)
    tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = max(0, sum(tail <= 0.025 for tail in tails) - 1)
    return ordered[outside], ordered[-1 - outside]


def slowdown(before: Sequence[float], now: Sequence[float]) -> float | None:
    """Return by what factor times have grown, if that is beyond the noise.

    The factor is the estimate of Hodges and Lehmann, and its bound that of the rank-sum test.
    """
    if median(now) - median(before) < _JITTER_SECONDS:
        return None
    ratios = sorted(new / old for old in before for new in now)
    spread = math.sqrt(len(ratios) * (len(before) + len(now) + 1) / 12)
    rank = math.floor(len(ratios) / 2 - _ONE_SIDED_95 * spread)
    return median(ratios) if rank >= 0 and ratios[rank] > TOLERANCE else None


def exponent(seconds: Mapping[int, float]) -> float | None:
    """Return the power of the size with which times grow."""
    points = [(math.log(size), math.log(each)) for size, each in seconds.items() if each > 0]
    return linear_regression(*zip(*points, strict=True)).slope if len(points) > 1 else None
