"""Functions of scipy, statsmodels, numpy and pandas, each against its counterpart in R.

`known=` leaves out the inputs on which the two really differ. test_differences.py holds the
smallest of each.
"""

import functools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.spatial.distance import pdist
from statsmodels.stats.multitest import multipletests

from pytest_r_snapshot.strategies import factors, frames, matrices, numbers, vectors

TENTHS = numbers(-100, 100).map(lambda x: round(x, 1))
SAMPLE = vectors(numbers(-100, 100, extremes=False), min_size=3, max_size=60, na=False)
X, XY = {"x": SAMPLE}, {"x": SAMPLE, "y": SAMPLE}
PAIRED = {"d": frames({"x": TENTHS, "y": TENTHS}, min_rows=4, na=False)}
COUNTS = {"m": matrices(numbers(0, 20).map(round), min_side=2, max_side=2)}
MATRIX = {"m": matrices(TENTHS)}


def are_constant(**samples):
    return all(len(set(sample)) == 1 for sample in samples.values())


def have_ties(x, y):
    return len({*x, *y}) < len(x) + len(y)


def have_near_ties(x, y):
    return len({f"{number:.15g}" for number in x + y}) < len({*x, *y})


def only_r_is_exact(x, y):
    return not have_ties(x, y) and 8 < len(x) < 50 and 8 < len(y) < 50


@pytest.fixture
def search(r_snapshot):
    options = {"rtol": 1e-7, "atol": 1e-9, "skip_refused": True, "examples": 200}
    return functools.partial(r_snapshot.assert_equivalent, **options)


@pytest.fixture
def check(r_snapshot):
    return functools.partial(r_snapshot.assert_match_value, rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def cars(r_snapshot_module):
    return pd.DataFrame(r_snapshot_module.read_value("cars", code="as.list(mtcars)"))


def test_ttest_ind(search):
    welch = functools.partial(stats.ttest_ind, equal_var=False)
    search(lambda x, y: welch(x, y), code="t.test(x, y)", inputs=XY, known=are_constant)


def test_ttest_1samp(search):
    search(
        lambda x: stats.ttest_1samp(x, 1), code="t.test(x, mu = 1)", inputs=X, known=are_constant
    )


def test_mannwhitneyu(search):
    search(stats.mannwhitneyu, code="wilcox.test(x, y)", inputs=XY, known=only_r_is_exact)


def test_kruskal(search):
    code = "kruskal.test(list(x, y))"
    search(lambda x, y: stats.kruskal(x, y), code=code, inputs=XY, known=have_near_ties)


def test_ks_2samp(search):
    search(lambda x, y: stats.ks_2samp(x, y), code="ks.test(x, y)", inputs=XY, known=have_ties)


def test_bartlett(search):
    search(lambda x, y: stats.bartlett(x, y), code="bartlett.test(list(x, y))", inputs=XY)


def test_shapiro(search):
    search(lambda x: stats.shapiro(x), code="shapiro.test(x)", inputs=X, rtol=1e-4)


def test_pearsonr(search):
    code = "cor.test(d$x, d$y)"
    search(lambda d: stats.pearsonr(d.x, d.y), code=code, inputs=PAIRED, nan_is_na=True)


def test_fisher_exact(search):
    search(lambda m: stats.fisher_exact(m), code="fisher.test(m)", inputs=COUNTS)


def test_chi2_contingency(search):
    empty = {"known": lambda m: 0 in (*m.sum(0), *m.sum(1))}
    search(lambda m: stats.chi2_contingency(m), code="chisq.test(m)", inputs=COUNTS, **empty)


def test_binomtest(search):
    inputs = {"k": numbers(0, 30).map(round), "p": numbers(0.01, 0.99)}
    search(lambda k, p: stats.binomtest(k, 30, p), code="binom.test(k, 30, p)", inputs=inputs)


def test_trim_mean(search):
    inputs, half = {"x": SAMPLE, "p": numbers(0, 0.5)}, lambda x, p: p == 0.5
    search(lambda x, p: stats.trim_mean(x, p), code="mean(x, p)", inputs=inputs, known=half)


def test_iqr(search):
    search(lambda x: stats.iqr(x), code="IQR(x)", inputs=X)


def test_zscore(search):
    search(lambda x: stats.zscore(x, ddof=1), code="scale(x)", inputs=X, squeeze=True)


def test_pdist(search):
    search(lambda m: pdist(m), code="dist(m)", inputs=MATRIX)


def test_multipletests(search):
    p = {"p": vectors(numbers(0, 1), na=False)}
    search(lambda p: multipletests(p, method="hommel")[1], code="p.adjust(p, 'hommel')", inputs=p)


def test_mad(search):
    search(lambda x: sm.robust.mad(x), code="mad(x)", inputs=X, rtol=1e-5)


def test_acf(search):
    code = "acf(x, 2, plot = FALSE)$acf"
    search(lambda x: sm.tsa.acf(x, nlags=2), code=code, inputs=X, squeeze=True)


def test_lowess(search):
    code, smooth = "lowess(x, iter = 0, delta = 0)$y", sm.nonparametric.lowess
    search(lambda x: smooth(x, range(len(x)), it=0, return_sorted=False), code=code, inputs=X)


def test_loess(check, cars):
    code = "fitted(loess(mpg ~ qsec, mtcars, degree = 1, surface = 'direct'))"
    fitted = sm.nonparametric.lowess(cars.mpg, cars.qsec, frac=0.75, it=0, return_sorted=False)
    check(fitted, code=code, check_names=False)


def test_lm(check, cars):
    fit = smf.ols("mpg ~ np.log(hp) + wt * C(cyl)", cars).fit()
    check(fit, code="summary(lm(mpg ~ log(hp) + wt * factor(cyl), mtcars))")


def test_glm(check, cars):
    fit = smf.glm("carb ~ wt + C(cyl) + C(am)", cars, family=sm.families.Poisson()).fit()
    check(fit, code="glm(carb ~ wt + factor(cyl) + factor(am), poisson, mtcars, epsilon = 1e-12)")


def test_logit(check, cars):
    fit = smf.logit("am ~ wt", cars).fit(disp=False)
    check(fit, code="glm(am ~ wt, binomial, mtcars, epsilon = 1e-12)")


def test_anova(check, cars):
    table = sm.stats.anova_lm(smf.ols("mpg ~ C(cyl) + wt", cars).fit())
    check(table, code="anova(lm(mpg ~ factor(cyl) + wt, mtcars))")


def test_prcomp(check, cars):
    pca = sm.PCA(cars, standardize=False, normalize=False)
    check(pca.loadings, code="prcomp(mtcars)$rotation", up_to_sign=True, check_names=False)


def test_argsort(search):
    search(lambda x: np.argsort(x, kind="stable"), code="order(x)", inputs=X, one_based=True)


def test_svd(search):
    search(lambda m: np.linalg.svd(m).S, code="svd(m)$d", inputs=MATRIX)


def test_round(search):
    halves = {"inputs": {"x": numbers(0, 10)}, "known": lambda x: x * 10 % 1 == 0.5}
    search(lambda x: np.round(x, 1), code="round(x, 1)", **halves)


def test_cut(search):
    breaks = {"x": SAMPLE, "b": [-50, 0, 2.5, 50]}
    search(lambda x, b: pd.cut(x, b).as_unordered(), code="cut(x, b)", inputs=breaks)


def test_value_counts(search):
    search(lambda f: f.value_counts(), code="table(f)", inputs={"f": factors()})


def test_groupby(search):
    code, d = "aggregate(y ~ g, d, median)", {"d": frames({"g": ["a", "b"], "y": TENTHS})}
    search(lambda d: d.dropna().groupby("g", as_index=False).median(), code=code, inputs=d)
