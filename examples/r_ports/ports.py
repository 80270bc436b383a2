"""Six R routines ported to numpy, scipy and pandas. test_ports.py checks them against R."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, stats


def t_test(x: ArrayLike, y: ArrayLike) -> dict[str, object]:
    """`t.test(x, y)`. R does not assume equal variances, and scipy does."""
    result = stats.ttest_ind(x, y, equal_var=False)
    return {
        "statistic": {"t": result.statistic},
        "parameter": {"df": result.df},
        "p.value": result.pvalue,
        "conf.int": result.confidence_interval(0.95),
    }


def linear_model(y: pd.Series, predictors: pd.DataFrame) -> pd.DataFrame:
    """The table of `coef(summary(lm(...)))`."""
    design = np.column_stack([np.ones(len(y)), predictors])
    estimate, squares, rank, _ = linalg.lstsq(design, y)
    freedom = len(y) - rank
    error = np.sqrt(np.diag(linalg.inv(design.T @ design)) * squares / freedom)
    t = estimate / error
    p = 2 * stats.t.sf(np.abs(t), freedom)
    table = {"Estimate": estimate, "Std. Error": error, "t value": t, "Pr(>|t|)": p}
    return pd.DataFrame(table, index=["(Intercept)", *predictors])


def quantiles(x: ArrayLike, probs: list[float]) -> dict[str, float]:
    """`quantile(x, probs, type = 6)`. Type 7 is the default of both R and numpy."""
    values = np.quantile(x, probs, method="weibull")
    return {f"{100 * p:g}%": value for p, value in zip(probs, values, strict=True)}


def summary_by(frame: pd.DataFrame, group: str, column: str) -> pd.DataFrame:
    """Count, mean and `sd()` of each group, without missing values."""
    table = frame.groupby(group)[column].agg(
        n="count", mean="mean", sd=lambda x: np.nanstd(x, ddof=1)
    )
    return table.reset_index()


def cholesky(matrix: ArrayLike) -> np.ndarray:
    """`chol(matrix)`. R gives the upper triangle, and numpy the lower."""
    return np.linalg.cholesky(matrix).T


def p_adjust(p: ArrayLike) -> np.ndarray:
    """`p.adjust(p, "holm")`."""
    p = np.asarray(p)
    order = np.argsort(p)
    scaled = p[order] * np.arange(len(p), 0, -1)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
