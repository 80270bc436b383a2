"""The types that ports return, and the attributes that are easily dropped. Each right result has
a wrong one beside it, which differs in just that way."""

import fractions
import warnings
from datetime import UTC, datetime, timedelta, timezone
from math import nan
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil.tz import gettz, tzoffset, tzstr
from scipy import sparse

from pytest_r_snapshot.errors import RSnapshotWarning, UnsupportedValueError

pytestmark = pytest.mark.real_r

FRAME = "data.frame(n = 1:2, x = c(NA, NaN), s = c('é', NA))"
COLUMNS = {"n": [1, 2], "x": [None, nan], "s": ["é", None]}
NOON = "as.POSIXct('2024-07-01 12:00', tz = 'America/New_York')"
NEW_YORK = datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("America/New_York"))
PAIRS = pd.DataFrame({"g": ["a", "a", "b"], "h": [1e5, 2.0, 2.0], "k": ["u", "u", "v"]})
IN_R = "g <- c('a', 'a', 'b'); h <- c(1e5, 2, 2); k <- c('u', 'u', 'v');"
LEVELS = pd.CategoricalDtype(["lo", "hi"], ordered=True)
HUGE = (10**6, 10**6)


def quarters(start):
    return pd.Series([5, 6], pd.period_range(start, periods=2, freq="Q"))


def one_cell(value, column=7):
    return sparse.coo_array(([value], ([5], [column])), shape=HUGE)


CASES = {
    "integer": ("1000000000L", 1e9, 10**9 + 1, "integers are exact"),
    "count in a double": ("1e10", 10**10, 10**10 + 1, "integers are exact"),
    "integer64": ("bit64::as.integer64('9007199254740993')", 2**53 + 1, 2.0**53, "error 1"),
    "zone": (NOON, NEW_YORK, NEW_YORK.astimezone(UTC), "time zone is America/New_York"),
    "ordered": (
        "ordered('lo', c('lo', 'hi'))",
        pd.Series(["lo"], dtype=LEVELS),
        pd.Categorical(["lo"], ["lo", "hi"]),
        "R has an ordered factor",
    ),
    "years": (
        "ts(5:6, start = 2020)",
        pd.Series([5, 6], [2020, 2021]),
        pd.Series([5, 6], [1990, 1991]),
        "the times differ",
    ),
    "quarters": (
        "ts(5:6, start = c(2020, 4), frequency = 4)",
        quarters("2020Q4"),
        quarters("2020Q3"),
        "the times differ",
    ),
    "double as a name": ("table(1e5)", {100000: 1}, {100001: 1}, "only R has ['1e+05']"),
    "integer as a name": ("table(100000L)", {1e5: 1}, {"1e+05": 1}, "only R has ['100000']"),
    "number as a level": ("factor(1e5)", pd.Categorical([10**5]), pd.Categorical([1]), "levels"),
    "polars": (
        FRAME,
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS | {"x": [nan, nan]}),
        "value['x'][0]: Python nan, R NA",
    ),
    "arrow table": (FRAME, pa.table(COLUMNS), pa.table(COLUMNS).slice(1), "Python has 1 rows"),
    "arrow batch": (
        FRAME,
        pa.record_batch(COLUMNS),
        pa.record_batch(COLUMNS | {"n": [1, 3]}),
        "value['n'][1]",
    ),
    "arrow array": ("c(1, NA)", pa.array([1, None]), pa.array([1, 0]), "value[1]"),
    "arrow scalar": ("2.5", pa.scalar(2.5), pa.scalar(3.5), "error 1"),
    "polars enum": (
        "factor('lo', c('lo', 'hi'))",
        pl.Series(["lo"], dtype=pl.Enum(["lo", "hi"])),
        pl.Series(["lo"], dtype=pl.Enum(["hi", "lo"])),
        "the levels differ",
    ),
    "sparse": (
        "Matrix::sparseMatrix(6, 8, x = 2, dims = c(1e6, 1e6))",
        one_cell(2),
        one_cell(2, column=8),
        "value[5][8]: Python 2, R 0.0",
    ),
    "sparse in Python alone": (
        "rbind(c(0, 2), c(0, 0))",
        sparse.dok_array(np.array([[0, 2], [0, 0]])),
        sparse.csr_array([[0, 0], [2, 0]]),
        "2 of 4 values",
    ),
    "symmetric, in R alone": (
        "Matrix::Matrix(c(0, 2, 2, 0), 2, sparse = TRUE)",
        np.array([[0, 2], [2, 0]]),
        [[0, 2], [0, 0]],
        "value[1][0]",
    ),
    "MultiIndex": (
        f"{IN_R} table(g, h)",
        PAIRS.value_counts(["g", "h"]),
        PAIRS[1:].value_counts(["g", "h"]),
        "only R has [('a', '1e+05')]",
    ),
    "MultiIndex of columns": (
        f"{IN_R} table(g, h, k)",
        pd.crosstab(PAIRS.g, [PAIRS.h, PAIRS.k]),
        pd.crosstab(PAIRS.g, [PAIRS.h, PAIRS.k]) * 2,
        "value['a']['2']['u']",
    ),
    "S4": ("setClass('A', list(x = 'numeric'))(x = 1)", {"x": 1}, {"x": 2}, "value['x']"),
    "call": ("list(a = 1, call = quote(f()))", {"a": 1}, {"a": 2}, "not stored: value$call"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_the_right_result_passes_and_the_wrong_one_fails(recorder, case):
    code, right, wrong, message = CASES[case]
    recorder.assert_match_value(right, name="a", code=code)
    with pytest.raises(AssertionError) as failure:
        recorder.assert_match_value(wrong, name="a", code=code)
    assert message in str(failure.value)


def test_a_given_tolerance_loosens_integers(recorder):
    recorder.assert_match_value(10**9 + 1, name="a", code="1000000000L", rtol=1e-9)


def test_times_that_cannot_be_compared_draw_a_warning(recorder):
    call = {"name": "a", "code": "ts(5:6, start = 2020)"}
    with pytest.warns(RSnapshotWarning, match="its times were not compared"):
        recorder.assert_match_value([5, 6], **call)
    with warnings.catch_warnings(action="error"):
        recorder.assert_match_value([5, 6], **call, check_names=False)


@pytest.mark.parametrize(
    "actual", [{1.0, 2.0}, iter([1, 2]), [1, object()], pl.LazyFrame({"a": [1]}), fractions]
)
def test_an_unknown_type_is_not_blamed_on_the_port(recorder, actual):
    with pytest.raises(UnsupportedValueError, match=r"not supported.*Convert it"):
        recorder.assert_match_value(actual, name="a", code="c(1, 2)")


@pytest.mark.parametrize(
    ("data", "in_r"),
    [
        (pl.DataFrame(COLUMNS), FRAME),
        (pa.table(COLUMNS), FRAME),
        (pl.Series([], dtype=pl.Float32), "numeric()"),
        (pl.Series(["b", "a", None], dtype=pl.Categorical), "factor(c('b', 'a', NA))"),
        (pa.array(pd.Series(["hi"], dtype=LEVELS)), "ordered('hi', c('lo', 'hi'))"),
        (sparse.csr_array([[0, 2], [3, 0]]), "sparseMatrix(2:1, 1:2, x = c(3, 2))"),
        ([2**53 + 1, None], "as.integer64(c('9007199254740993', NA))"),
        (
            dict.fromkeys([1e5, 100000 + 1, 1e-4, 0.001, 123456.0, 1e15, 1 / 3, -1.5e-7], 0),
            "setNames(as.list(integer(8)), c(1e5, 100001, 1e-4, 1e-3, 123456, 1e15, 1/3, -1.5e-7))",
        ),
    ],
)
def test_r_receives(recorder, data, in_r):
    code = f"if (identical(x, {in_r})) cat('identical') else dput(x)"
    assert recorder.read_text("a", code=code, inputs={"x": data}) == "identical"


@pytest.mark.parametrize(
    "zone",
    [
        timezone(timedelta(hours=5, minutes=30)),
        timezone(timedelta(hours=-3, minutes=-30)),
        tzoffset("x", -8 * 3600),
        gettz("Europe/Berlin"),
    ],
)
def test_a_time_keeps_its_clock_both_ways(recorder, zone):
    noon = datetime(2024, 7, 1, 12, tzinfo=zone)
    shown, back = recorder.read_value("a", code="list(format(t, '%R%z'), t)", inputs={"t": noon})
    assert shown == noon.strftime("%H:%M%z")
    assert back.isoformat() == noon.isoformat()


def test_a_zone_that_r_cannot_name_draws_a_warning(recorder):
    inputs = {"t": datetime(2024, 7, 1, 12, tzinfo=tzstr("EST5EDT"))}
    with pytest.warns(RSnapshotWarning, match="R gets them in UTC"):
        assert recorder.read_value("a", code="format(t, '%H')", inputs=inputs) == "16"


def test_read_frame_keeps_what_r_had(recorder):
    code = f"""data.frame(
        n = c(1L, NA), x = c(NA, NaN), b = c(NA, TRUE), s = c('NA', NA), t = {NOON} + c(0, NA),
        f = ordered(c(NA, 'lo'), c('lo', 'hi')), row.names = c('r', 's'))"""
    frame = recorder.read_frame("a", code=code)
    assert list(map(str, frame.dtypes[:4])) == ["Int64", "Float64", "boolean", "string"]
    assert frame.f.dtype == LEVELS
    assert frame.t["r"].hour == 12
    assert frame.x.isna().tolist() == [True, False]
    recorder.assert_match_value(frame, name="a", code=code)
    assert recorder.read_value("b", code=f"identical(df, {code})", inputs={"df": frame})
    with pytest.raises(UnsupportedValueError, match="needs a data frame"):
        recorder.read_frame("c", code="1")
