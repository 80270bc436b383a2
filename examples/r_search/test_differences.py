"""The smallest input of each difference that a search found, as docs/r/differences.md has them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

ZEROS = [0.0] * 3
DIFFERENCES = {
    "ttest_ind": (
        lambda x: stats.ttest_ind(x, x, equal_var=False).df,
        "t.test(x, x)$parameter",
        ZEROS,
    ),
    "ttest_1samp": (lambda x: stats.ttest_1samp(x, 1), "t.test(x, mu = 1)", ZEROS),
    "mannwhitneyu": (
        lambda x: stats.mannwhitneyu(x, x + 9),
        "wilcox.test(x, x + 9)",
        np.arange(9),
    ),
    "kruskal": (
        lambda x: stats.kruskal(ZEROS, x),
        "kruskal.test(list(c(0, 0, 0), x))",
        [0, -99.99999999999999, -100],
    ),
    "ks_2samp": (
        lambda x: stats.ks_2samp(ZEROS, x),
        "ks.test(c(0, 0, 0), x)",
        [0, 1, 1],
    ),
    "trim_mean": (lambda x: stats.trim_mean(x, 0.5), "mean(x, 0.5)", [0.0] * 4),
    "mad": (lambda x: sm.robust.mad(x), "mad(x)", [0, 1, -1]),
    "acf": (
        lambda x: sm.tsa.acf(x, nlags=2),
        "drop(acf(x, 2, plot = FALSE)$acf)",
        [24.15] * 3,
    ),
    "lowess": (
        lambda x: sm.nonparametric.lowess(x, range(6), return_sorted=False),
        "lowess(x, delta = 0)$y",
        [0, 0, 0, 0, 0, 1],
    ),
    "round": (lambda x: np.round(x, 1), "round(x, 1)", 7.35),
    "groupby": (
        lambda x: x.groupby("g", as_index=False).median(),
        "aggregate(y ~ g, x, median)",
        pd.DataFrame({"g": ["a", "b"], "y": [None, 0.0]}),
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")


@pytest.mark.parametrize("case", DIFFERENCES)
def test_results_differ(r_snapshot, case):
    function, code, x = DIFFERENCES[case]
    with pytest.raises(AssertionError, match="differs from the R snapshot"):
        r_snapshot.assert_port(function, code=code, inputs={"x": x}, rtol=1e-7)


def test_only_scipy_refuses_an_empty_row(r_snapshot):
    table = np.array([[0, 0], [0, 1]])
    assert np.isnan(r_snapshot.read_value(code="chisq.test(x)$p.value", inputs={"x": table}))
    with pytest.raises(ValueError, match="zero element"):
        stats.chi2_contingency(table)


def test_only_r_refuses_constant_data(r_snapshot):
    call = {"code": "shapiro.test(x)", "inputs": {"x": ZEROS}, "match": "identical"}
    with pytest.raises(AssertionError, match="R refuses this input, and the port does not"):
        r_snapshot.assert_refuses(lambda x: stats.shapiro(x), raises=ValueError, **call)
