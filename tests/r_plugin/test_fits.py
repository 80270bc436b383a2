"""The results of scipy and statsmodels against R's tests and fits, as they come."""

import types

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from pytest_r_snapshot._store.ledger import Event

pytestmark = pytest.mark.real_r

rng = np.random.default_rng(0)
D = pd.DataFrame({"x": rng.uniform(1, 9, 30), "y": rng.normal(size=30), "g": list("abc") * 10})
D = D.assign(n=rng.poisson(3, 30), k=[4, 6] * 15, hit=rng.integers(0, 2, 30)).round(3)
EXACTLY = "epsilon = 1e-15"
POISSON = sm.families.Poisson()
PAIRS = {
    "t.test(d$x, d$y)": lambda d: stats.ttest_ind(d.x, d.y, equal_var=False),
    "cor.test(d$x, d$y)": lambda d: stats.pearsonr(d.x, d.y),
    "cor.test(d$x, d$y, method = 'kendall')": lambda d: stats.kendalltau(d.x, d.y),
    "binom.test(sum(d$n), 200)": lambda d: stats.binomtest(d.n.sum(), 200),
    "ks.test(d$x, d$y)": lambda d: stats.ks_2samp(d.x, d.y),
    "chisq.test(table(d$g, d$n > 2), correct = FALSE)": lambda d: stats.chi2_contingency(
        pd.crosstab(d.g, d.n > 2), correction=False
    ),
    "list(test = t.test(d$y, d$n, paired = TRUE))": lambda d: {"test": stats.ttest_rel(d.y, d.n)},
    "lm(n ~ x, d)": lambda d: stats.linregress(d.x, d.n),
    "lm(n ~ x + y, d)": lambda d: sm.OLS(d.n, sm.add_constant(d[["x", "y"]].to_numpy())).fit(),
    "lm(n ~ log(x) * g + I(y^2) + factor(k), d)": lambda d: smf.ols(
        "n ~ np.log(x) * g + I(y ** 2) + C(k)", d
    ).fit(),
    "summary(lm(n ~ x + g, d, weights = k))": lambda d: smf.wls("n ~ x + g", d, weights=d.k).fit(),
    f"glm(n ~ x + g, poisson, d, {EXACTLY})": lambda d: smf.glm(
        "n ~ x + g", d, family=POISSON
    ).fit(),
    f"summary(glm(n ~ g, poisson, d, {EXACTLY}))": lambda d: smf.glm(
        "n ~ g", d, family=POISSON
    ).fit(),
    f"glm(hit ~ n, binomial, d, {EXACTLY})": lambda d: smf.logit("hit ~ n", d).fit(disp=0),
    "anova(lm(n ~ g + x, d))": lambda d: sm.stats.anova_lm(smf.ols("n ~ g + x", d).fit()),
    "vcov(lm(n ~ x + g, d))": lambda d: smf.ols("n ~ x + g", d).fit().cov_params(),
    "cut(d$x, c(0, 2.5, 1000, Inf))": lambda d: pd.cut(
        d.x, [0, 2.5, 1000, np.inf], ordered=True
    ).cat.as_unordered(),
}


@pytest.mark.filterwarnings("ignore::pytest_r_snapshot.errors.RWarning")
@pytest.mark.parametrize("code", PAIRS)
def test_a_result_matches_and_that_of_other_data_does_not(recorder, code):
    call = {"name": "a", "code": code, "inputs": {"d": D}, "rtol": 1e-6, "atol": 1e-12}
    recorder.assert_port(PAIRS[code], **call)
    other = D.assign(x=D.x + 3 * D.hit - 1, n=D.n + D.hit)
    with pytest.raises(AssertionError, match="values differ"):
        recorder.assert_match_value(PAIRS[code](other), **call)


def test_only_the_usual_parts_of_a_test_may_be_missing_and_they_are_told(recorder):
    result = stats.ttest_1samp(D.y, 0)
    call = {"code": "t.test(y)", "inputs": {"y": D.y}}
    recorder.assert_match_value(result, name="a", **call)
    [told] = recorder._access.session.ledger.events[Event.UNCOMPARED].values()
    assert "value$stderr" in told
    with pytest.raises(AssertionError, match=r"only R has \['stderr'\]; TtestResult has .*pvalue"):
        recorder.assert_match_value(result, name="a", fields=["stderr"], **call)
    call["code"] = "with(t.test(y), list(statistic = statistic, p = p.value))"
    with pytest.raises(AssertionError, match=r"only R has \['p'\]"):
        recorder.assert_match_value(result, name="b", **call)
    recorder.assert_match_value(result, name="b", rename={"pvalue": "p"}, **call)


def test_an_object_of_ones_own_needs_every_part(recorder):
    call = {"name": "a", "code": "list(p.value = 0.5, statistic = 2)"}
    recorder.assert_match_value(types.SimpleNamespace(p_value=0.5, statistic=2, more=0), **call)
    with pytest.raises(AssertionError, match=r"only R has \['statistic'\]"):
        recorder.assert_match_value(types.SimpleNamespace(p_value=0.5), **call)


def test_another_reference_level_is_another_term(recorder):
    fit = smf.ols("n ~ C(g, Treatment('b'))", D).fit()
    with pytest.raises(AssertionError, match=r"only R has \['gb'\]"):
        recorder.assert_match_value(fit, name="a", code="lm(n ~ g, d)", inputs={"d": D})
