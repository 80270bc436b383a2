"""What need not agree, what must, and the keyword that a failure names."""

import math
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from pytest_r_snapshot.errors import RSnapshotError

pytestmark = pytest.mark.real_r


@pytest.fixture
def check(recorder):
    return lambda actual, code, **rules: recorder.assert_match_value(
        actual, name="a", code=code, **rules
    )


@pytest.mark.parametrize(
    ("code", "right", "wrong", "keywords"),
    [
        ("cbind(1:2, 3:4)", [[-1, 3], [-2, 4]], [[-1, -3], [2, 4]], {"up_to_sign": True}),
        (
            "data.frame(a = 1:2, b = 3:4)",
            {"a": [1, 2], "b": [-3, -4]},
            {"a": [1, 2], "b": [3, -4]},
            {"up_to_sign": True},
        ),
        ("order(c(5, 3))", np.array([1, 0]), [2, 1], {"one_based": True}),
        ("list(at = 2L, n = 5L)", {"at": 1, "n": 5}, {"at": 1, "n": 4}, {"one_based": ["at"]}),
        ("matrix(1:3)", np.arange(1, 4), [1, 2], {"squeeze": True}),
        ("1:3", np.array([[1, 2, 3]]), np.array([[1, 3, 2]]), {"squeeze": True}),
        ("matrix(7)", 7, 8, {"squeeze": True}),
        ("data.frame(a = 1:2)", np.array([1, 2]), np.array([2, 1]), {"squeeze": True}),
        ("c(1, NA)", np.array([1, math.nan]), [math.nan, math.nan], {"nan_is_na": True}),
        (
            "c(a = 1, b = 2)",
            pd.Series({"b": 2, "a": 1}),
            pd.Series({"b": 1, "a": 2}),
            {"check_order": False},
        ),
        ("c(a = 1, b = 2)", {"x": 1, "y": 2}, {"x": 2, "y": 1}, {"check_names": False}),
        (
            "matrix(c(1, NA))",
            [-1.0, math.nan],
            [2, math.nan],
            {"squeeze": True, "nan_is_na": True, "up_to_sign": True},
        ),
    ],
)
def test_a_failure_names_the_keyword_that_mends_it(check, code, right, wrong, keywords):
    call = ", ".join(f"{key}={value}" for key, value in keywords.items())
    with pytest.raises(AssertionError, match=re.escape(f"pass {call}. The two then agree")):
        check(right, code)
    check(right, code, **keywords)
    with pytest.raises(AssertionError):
        check(wrong, code, **keywords)


def test_no_keyword_is_named_for_a_wrong_result(check):
    with pytest.raises(AssertionError) as failure:
        check([-1, 5], "c(1, 2)")
    assert "then agree" not in str(failure.value)


def test_the_order_of_a_dict_can_matter(check):
    check({"b": 2, "a": 1}, "c(a = 1, b = 2)")
    with pytest.raises(AssertionError, match="from position 0"):
        check({"b": 2, "a": 1}, "c(a = 1, b = 2)", check_order=True)


def test_a_mistaken_keyword_or_path_is_refused(check):
    with pytest.raises(TypeError, match="up_to_sign"):
        check(1, "1", sign=True)
    with pytest.raises(RSnapshotError, match="does not have"):
        check(1, "1", up_to_sign=["rotation"])


def test_row_numbers_are_not_names(check):
    code = "fitted(lm(y ~ 1, data.frame(y = c(1, NA, 3))))"
    for right in ([2, 2], pd.Series([2, 2]), pd.Series([2, 2], [0, 2]), {"1": 2, "3": 2}):
        check(right, code)
    with pytest.raises(AssertionError, match="names differ"):
        check(pd.Series([2, 2], [1, 2]), code)


@pytest.mark.parametrize(
    ("code", "shifted"), [("table(1:2)", [0, 1]), ("c(`2020` = 1, `2021` = 1)", [2019, 2020])]
)
def test_counted_values_and_years_are_names(check, code, shifted):
    with pytest.raises(AssertionError, match="names differ"):
        check(pd.Series([1, 1], shifted), code)


def test_the_names_of_axes_are_compared_where_both_sides_have_them(check):
    code = "table(truth = c('a', 'a', 'b'), guess = c('a', 'b', 'b'))"
    right = pd.crosstab(np.array(list("aab")), np.array(list("abb")))
    check(right, code)
    check(right.rename_axis(index="truth", columns="guess"), code)
    check(right.rename_axis(index="y", columns="guess"), code, rename={"y": "truth"})
    swapped = right.rename_axis(index="guess", columns="truth")
    for wrong in (swapped, swapped.stack()):
        with pytest.raises(AssertionError, match="names of the axes differ"):
            check(wrong, code)


@pytest.mark.parametrize(
    ("actual", "code"),
    [
        (None, "t.test(1:3, y = NULL)$pvalue"),
        (None, "cat('printed')"),
        ({"n": 1, "p": None}, "list(n = 1, p = t.test(1:3)$pvalue)"),
    ],
)
def test_null_matches_none_only_if_the_test_means_it(check, actual, code):
    with pytest.raises(RSnapshotError, match="is NULL, as a misspelt name"):
        check(actual, code)
    check(actual, code, allow_null=True)


@pytest.mark.parametrize(
    ("actual", "code", "told"),
    [
        (date(2020, 2, 29), "as.Date('2020-03-02')", "error 2 days"),
        (datetime(2020, 1, 1, 1), "as.POSIXct('2020-01-01')", "error 1 hour)"),
    ],
)
def test_times_differ_in_their_units(check, actual, code, told):
    with pytest.raises(AssertionError, match=re.escape(told)):
        check(actual, code)
