"""Ten functions of scipy and statsmodels, each against the R function that it is meant to equal.

Where the search found a difference, the test is expected to fail. docs/r/differences.md has the
smallest inputs.
"""

import numpy as np
import pytest
from scipy import stats
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.robust import mad
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import acf

from pytest_r_snapshot.strategies import matrices, numbers, vectors

ANY = vectors(numbers(-100, 100), min_size=3, na=False)
COUNTS = matrices(numbers(0, 20).map(round), min_side=2, max_side=2)
FUNCTIONS = {
    "ttest_ind": (
        lambda x, y: stats.ttest_ind(x, y, equal_var=False).pvalue,
        "t.test(x, y)$p.value",
        {"x": ANY, "y": ANY},
    ),
    "mannwhitneyu": (
        lambda x, y: stats.mannwhitneyu(x, y).pvalue,
        "wilcox.test(x, y)$p.value",
        {"x": ANY, "y": ANY},
    ),
    "fisher_exact": (
        lambda m: stats.fisher_exact(m).pvalue,
        "fisher.test(m)$p.value",
        {"m": COUNTS},
    ),
    "chi2_contingency": (
        lambda m: stats.chi2_contingency(m).pvalue,
        "chisq.test(m)$p.value",
        {"m": COUNTS},
    ),
    "shapiro": (lambda x: stats.shapiro(x).statistic, "shapiro.test(x)$statistic", {"x": ANY}),
    "trim_mean": (
        lambda x, trim: stats.trim_mean(x, trim),
        "mean(x, trim = trim)",
        {"x": ANY, "trim": numbers(0, 0.5)},
    ),
    "multipletests": (
        lambda p: multipletests(p, method="hommel")[1],
        "p.adjust(p, 'hommel')",
        {"p": vectors(numbers(0, 1), na=False)},
    ),
    "mad": (lambda x: mad(x), "mad(x)", {"x": ANY}),
    "acf": (
        lambda x: acf(x, nlags=2, fft=False),
        "drop(acf(x, 2, plot = FALSE)$acf)",
        {"x": ANY},
    ),
    "lowess": (
        lambda y: lowess(y, np.arange(len(y)) + 1.0, return_sorted=False),
        "lowess(y, delta = 0)$y",
        {"y": ANY},
    ),
}
DIFFERENCES = {
    "chi2_contingency": "R refuses a table of zeros",
    "shapiro": "R refuses constant data",
    "trim_mean": "at trim = 0.5, R gives the median",
    "mad": "R's constant has five digits",
    "acf": "statsmodels correlates the rounding error of a constant's mean",
    "lowess": "statsmodels does not smooth an outlier after a run of zeros",
}


def marked(case):
    known = pytest.mark.xfail(
        case in DIFFERENCES, reason=DIFFERENCES.get(case, ""), raises=AssertionError, strict=True
    )
    return pytest.param(case, marks=known)


@pytest.mark.parametrize("case", list(map(marked, FUNCTIONS)))
def test_any_input(r_snapshot, case):
    function, code, inputs = FUNCTIONS[case]
    r_snapshot.assert_equivalent(function, code=code, inputs=inputs, rtol=1e-7, atol=1e-12)
