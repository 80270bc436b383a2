"""Find the parts of R's named lists among the attributes of an object, such as a test or a fit.

scipy and statsmodels are known by their attributes, and never imported.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .containers import container
from .data import is_element, scalar

Getter = Callable[[], object]

# What htest, lm, glm and their summaries hold besides p.value and coefficients. A library's result
# need not have these. Any other name is of the test's own making, and must be found.
OPTIONAL = frozenset(
    """
    statistic parameter conf.int estimate null.value stderr alternative method data.name data exact
    observed expected residuals stdres effects rank fitted.values assign qr df.residual contrasts
    xlevels model na.action weights offset R family linear.predictors deviance aic null.deviance
    iter prior.weights df.null y x converged boundary control aliased sigma df r.squared
    adj.r.squared fstatistic cov.unscaled cov.scaled deviance.resid dispersion
    """.split()  # noqa: SIM905
)
_OF_A_TEST = {
    "statistic": ["statistic"],
    "parameter": ["df", "dof"],
    "p.value": ["pvalue"],
    "conf.int": ["confidence_interval", "proportion_ci"],
    "expected": ["expected_freq"],
}
_OF_A_FIT = {
    "coefficients": ["params"],
    "fitted.values": ["predict"],
    "df.residual": ["df_resid"],
    "r.squared": ["rsquared"],
    "adj.r.squared": ["rsquared_adj"],
    "cov.unscaled": ["normalized_cov_params"],
    "cov.scaled": ["cov_params"],
    "deviance": ["deviance"],
    "null.deviance": ["null_deviance"],
    "deviance.resid": ["resid_deviance", "resid_dev"],
    "dispersion": ["scale"],
    "aic": ["aic"],
}


def is_of_a_library(value: object) -> bool:
    return type(value).__module__.startswith(("scipy.stats", "statsmodels"))


def may_have_parts(value: object) -> bool:
    """Data has names of its own, and its attributes are none of them."""
    return is_of_a_library(value) or not (is_element(scalar(value)) or container(value))


def getters(
    value: Any, r_shapes: Mapping[Any, tuple[int, ...]], rename: Mapping[str, str]
) -> dict[str, Getter]:
    """How to get each of R's parts that the object has."""
    is_known = is_of_a_library(value)
    is_test_or_fit = is_known and not {"data.name", "coefficients"}.isdisjoint(r_shapes)
    own = {
        name: [name, name.replace(".", "_"), name.replace(".", "")]
        for name in r_shapes
        # The same word may mean something else: a fit's `model` is no data frame.
        if name and not (is_test_or_fit and name in OPTIONAL)
    }
    found = _by_attribute(value, own)
    if is_known:
        found |= _of_a_fit(value, r_shapes) if hasattr(value, "params") else _of_a_test(value)
    found |= _by_attribute(value, {r: [python] for python, r in rename.items()})
    return {name: found[name] for name in r_shapes if name in found}


def attributes(value: object) -> list[str]:
    return [name for name in dir(value) if name[0] != "_" and name not in dir(tuple)]


def _by_attribute(value: object, spellings: Mapping[str, list[str]]) -> dict[str, Getter]:
    def getter(attribute: str) -> Getter:
        return lambda: part() if callable(part := getattr(value, attribute)) else part

    has = set(dir(value))
    return {
        name: getter(known[0])
        for name, attributes in spellings.items()
        if (known := [each for each in attributes if each in has])
    }


def _of_a_test(test: Any) -> dict[str, Getter]:
    if hasattr(test, "slope"):
        return {"coefficients": lambda: [test.intercept, test.slope]}
    found = _by_attribute(test, _OF_A_TEST)
    # Where scipy's statistic is R's estimate, R's own statistic is another number.
    if hasattr(test, "correlation"):
        found["estimate"] = found.pop("statistic")
    elif hasattr(test, "proportion_ci"):
        found |= _by_attribute(
            test, {"estimate": ["statistic"], "statistic": ["k"], "parameter": ["n"]}
        )
    return found


def _of_a_fit(fit: Any, r_shapes: Mapping[Any, tuple[int, ...]]) -> dict[str, Getter]:
    found = _by_attribute(fit, _OF_A_FIT)
    is_summary = len(r_shapes.get("coefficients", ())) == 2
    if hasattr(fit, "resid_working"):
        found |= _by_attribute(fit, {"residuals": ["resid_working"]})
    elif hasattr(fit, "rsquared"):
        found |= _by_attribute(fit, {"residuals": ["wresid" if is_summary else "resid"]})
        found["sigma"] = lambda: math.sqrt(fit.scale)
        found["fstatistic"] = lambda: [fit.fvalue, fit.df_model, fit.df_resid]
    if is_summary:
        found["coefficients"] = lambda: _coefficient_table(fit)
    if not _has_named_terms(fit):
        found = {name: partial(_without_names, getter) for name, getter in found.items()}
    return found


def _has_named_terms(fit: Any) -> bool:
    """For the columns of a bare array, statsmodels makes up the names x1, x2 and so on."""
    data = getattr(getattr(fit, "model", None), "data", None)
    is_array = type(getattr(data, "orig_exog", None)).__name__ == "ndarray"
    return hasattr(fit.params, "index") and not is_array


def _without_names(getter: Getter) -> object:
    part = getter()
    return part.to_numpy() if hasattr(part, "to_numpy") else part


def _coefficient_table(fit: Any) -> object:
    rows = list(map(list, zip(fit.params, fit.bse, fit.tvalues, fit.pvalues, strict=True)))
    return dict(zip(fit.params.index, rows, strict=True)) if _has_named_terms(fit) else rows
