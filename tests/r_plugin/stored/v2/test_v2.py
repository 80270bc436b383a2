"""A project as format version 2 recorded it. Every later release must replay it unchanged."""

import math
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy import sparse

# ```{r, shared}
# total <- sum(read.csv("data/a.csv")$x)
# ```
pytestmark = [pytest.mark.r_snapshot_setup("shared"), pytest.mark.r_snapshot_files("data")]


def test_kinds(r_snapshot):
    # ```{r}
    # list(
    #   named_zone = as.POSIXct("2024-07-01 12:00", tz = "America/New_York"),
    #   fixed_zone = t,
    #   series = ts(c(5, 6), start = c(2020, 4), frequency = 4),
    #   sparse = m,
    #   big = n,
    #   keys = names(keyed),
    #   call = quote(f(x))
    # )
    # ```
    t = datetime(2024, 3, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    inputs = {"t": t, "m": sparse.csr_array([[0, 2.5]]), "n": 2**53 + 1, "keyed": {1e5: 1}}
    result = {
        "named_zone": datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("America/New_York")),
        "fixed_zone": t,
        "series": pd.Series([5, 6], pd.period_range("2020Q4", periods=2, freq="Q")),
        "sparse": inputs["m"],
        "big": 2**53 + 1,
        "keys": "1e+05",
    }
    r_snapshot.assert_match_value(result, inputs=inputs)


def test_text(r_snapshot):
    r_snapshot.assert_match_text("total 3", name="text", code="cat('total', total)")


def test_error(r_snapshot):
    r_snapshot.assert_refuses(
        lambda x: math.sqrt(x), inputs={"x": "a"}, code="stop('no')", raises=TypeError, match="no"
    )


def test_warning(r_snapshot):
    with pytest.raises(AssertionError, match="R warns 'careful'"):
        r_snapshot.assert_port(int, inputs={}, code="warning('careful'); 0", check_warnings=True)


def test_bytes(r_snapshot):
    r_snapshot.assert_match_bytes(b"\0\r\n\xff", code="as.raw(c(0, 13, 10, 255))")


def test_file(r_snapshot, tmp_path):
    (tmp_path / "out.csv").write_bytes(b"3\n")
    r_snapshot.assert_match_file(tmp_path / "out.csv", code="write(total, output_file)")


def test_search(r_snapshot):
    halves = st.integers(0, 9).map(lambda n: n / 2)
    r_snapshot.assert_equivalent(lambda x: round(x), inputs={"x": halves}, code="round(x)")
