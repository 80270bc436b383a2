"""Eight everyday functions of R, each ported with a common slip and then repaired.

A missing value is None in a list, and NA alone.
"""

import bisect
import math

import numpy as np
from scipy import stats

from pytest_r_snapshot import NA


def sd_slip(x):
    return np.std(x)


def sd(x):
    return np.std(x, ddof=1)


def round_slip(x):
    return math.floor(x + 0.5)


def round_(x):
    return np.rint(x)


def rank_slip(x):
    return stats.rankdata(x, method="ordinal")


def rank(x):
    return stats.rankdata(x, method="average")


def quantile_slip(x, p):
    return np.quantile(x, p, method="weibull")


def quantile(x, p):
    return np.quantile(x, p, method="linear")


def var_slip(x):
    return (sum(v * v for v in x) - sum(x) ** 2 / len(x)) / (len(x) - 1)


def var(x):
    return np.var(x, ddof=1)


def median_slip(x):
    known = [v for v in x if v is not None]
    return np.median(known) if known else NA


def median(x):
    return NA if None in x else np.median(x)


def p_adjust_slip(p):
    return [v if v is None else min(1.0, v * len(p)) for v in p]


def p_adjust(p):
    tests = sum(v is not None for v in p)
    return [v if v is None else min(1.0, v * tests) for v in p]


def cut_slip(x, breaks):
    return [_interval(bisect.bisect_right(breaks, v), breaks) for v in x]


def cut(x, breaks):
    return [_interval(bisect.bisect_left(breaks, v), breaks) for v in x]


def _interval(number, breaks):
    return number if 0 < number < len(breaks) else None
