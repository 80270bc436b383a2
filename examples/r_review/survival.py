"""A port of R/survival.R."""

import numpy as np
import pandas as pd
from scipy import stats


def kaplan_meier(time, died, level=0.95):
    at = np.unique(time[died])
    at_risk = (time >= at[:, None]).sum(axis=1)
    deaths = ((time == at[:, None]) & died).sum(axis=1)
    survival = np.cumprod(1 - deaths / at_risk)
    se = survival * np.sqrt(np.cumsum(deaths / (at_risk * (at_risk - deaths))))
    lower = np.maximum(survival - stats.norm.ppf((1 + level) / 2) * se, 0)
    columns = {"at_risk": at_risk, "deaths": deaths, "survival": survival, "se": se, "lower": lower}
    return pd.DataFrame({"time": at, **columns})
