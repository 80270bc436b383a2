"""Check each port by value against base R. The data of trial.csv is made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import ports
import pytest


@pytest.fixture
def trial():
    return pd.read_csv(Path(__file__).with_name("trial.csv"), float_precision="round_trip")


def test_t_test(r_snapshot, trial):
    # ```{r, t_test}
    # t.test(x, y)[c("statistic", "parameter", "p.value", "conf.int")]
    # ```
    x, y = (trial.response[trial.arm == arm] for arm in ("high", "placebo"))
    r_snapshot.assert_match_value(ports.t_test(x, y), name="t_test", inputs={"x": x, "y": y})


def test_linear_model(r_snapshot, trial):
    # ```{r, linear_model}
    # coef(summary(lm(response ~ dose + age, data = trial)))
    # ```
    table = ports.linear_model(trial.response, trial[["dose", "age"]])
    r_snapshot.assert_match_value(table, name="linear_model", inputs={"trial": trial})


def test_quantiles(r_snapshot, trial):
    # ```{r, quantiles}
    # quantile(x, probs, type = 6)
    # ```
    inputs = {"x": trial.response, "probs": [0.1, 0.25, 0.5, 0.9]}
    r_snapshot.assert_match_value(ports.quantiles(**inputs), name="quantiles", inputs=inputs)


def test_grouped_summary(r_snapshot, trial):
    # ```{r, grouped_summary}
    # groups <- lapply(split(trial$follow_up, trial$arm), na.omit)
    # data.frame(
    #   arm = names(groups),
    #   n = lengths(groups),
    #   mean = sapply(groups, mean),
    #   sd = sapply(groups, sd),
    #   row.names = NULL
    # )
    # ```
    table = ports.summary_by(trial, "arm", "follow_up")
    r_snapshot.assert_match_value(table, name="grouped_summary", inputs={"trial": trial})


def test_cholesky(r_snapshot):
    # ```{r, cholesky}
    # chol(m)
    # ```
    m = np.array([[6.0, 2.0, -1.0], [2.0, 5.0, 0.5], [-1.0, 0.5, 3.0]])
    r_snapshot.assert_match_value(ports.cholesky(m), name="cholesky", inputs={"m": m})


def test_p_adjust(r_snapshot):
    # ```{r, p_adjust}
    # p.adjust(p, "holm")
    # ```
    p = [0.04, 0.001, 0.03, 0.62, 0.012, 0.011, 0.55]
    r_snapshot.assert_match_value(ports.p_adjust(p), name="p_adjust", inputs={"p": p})
