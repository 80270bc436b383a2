"""A port whose R side is a sourced file and a CSV file of made-up patients.

Run pytest in this folder. tests/r_plugin/test_review_example.py edits each thing that the
snapshots depend on, and then goes through a check and a review.
"""

from pathlib import Path

import pandas as pd
import pytest
from survival import kaplan_meier

# ```{r, reference}
# source("R/survival.R")
# ```
pytestmark = pytest.mark.r_snapshot_setup("reference")


def trial(level):
    patients = pd.read_csv(Path(__file__).with_name("patients.csv"))
    return kaplan_meier(patients.weeks.to_numpy(), patients.died.to_numpy() == 1, level)


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_trial(r_snapshot, level):
    # ```{r}
    # patients <- read.csv("patients.csv")
    # kaplan_meier(patients$weeks, patients$died == 1, level)
    # ```
    r_snapshot.assert_port(trial, inputs={"level": level})
