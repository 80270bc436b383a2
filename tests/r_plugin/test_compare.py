"""Compare Python data with the parts of a value that R recorded, so that no R is needed."""

import collections
import dataclasses
import json
import random
import types
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from r_projects import STORED, plant, snapshot_in

from pytest_r_snapshot import NA
from pytest_r_snapshot.errors import RSnapshotError

DOCUMENT = (STORED / "__r_snapshots__/test_v1/kinds.json").read_text("utf-8")
LIST = json.loads(DOCUMENT)["value"]
KINDS = dict(zip(LIST["names"], LIST["values"], strict=True))

Pair = collections.namedtuple("Pair", "b a")
Record = dataclasses.make_dataclass("Record", ["a", "b"])
FRAME = pd.DataFrame({"n": [1, 2], "x": [0.5, nan], "s": ["a", None]})
TABLE = pd.DataFrame([[1, 3], [2, 4]], index=["r", "s"], columns=["a", "b"])
CUBE = np.arange(1, 13).reshape((2, 3, 2), order="F")


@pytest.fixture
def snapshot(tmp_path):
    snapshot = snapshot_in(tmp_path, types.SimpleNamespace(), "replay")
    snapshot.path_for("a").parent.mkdir(parents=True)
    return snapshot


@pytest.fixture
def compare(snapshot):
    def compare(kind, actual, **options):
        plant(snapshot, KINDS[kind])
        snapshot.assert_match_value(actual, name="a", **options)

    return compare


@pytest.mark.parametrize(
    ("kind", "actual"),
    [
        ("null", None),
        ("na", NA),
        ("na", pd.NA),
        ("na", [None]),
        ("nan", np.float32("nan")),
        ("zero", 0),
        ("zero", np.array(0.0)),
        ("zero", Decimal(0)),
        ("logical", (np.True_, False, None)),
        ("logical", pd.array([True, False, None])),
        ("integer", np.ma.array([1, 0, -2147483647], mask=[0, 1, 0])),
        ("integer", pd.Series([1, nan, -2147483647])),
        ("special", [None, nan, inf, -inf]),
        ("special", pd.Series([nan, nan, inf, -inf])),
        ("complex", [1 + 2j, None]),
        ("raw", b"\0\xff"),
        ("empty", np.array([])),
        ("named", {"b": 2, "a": 1}),
        ("named", pd.Series([1, 2], index=["a", "b"])),
        ("named", Pair(2, 1)),
        ("named", Record(1, 2)),
        ("named_scalar", 2.5),
        ("repeated_names", pd.Series([1, 2], index=["a", "a"])),
        ("matrix", np.array([[1, 3, 5], [2, 4, 6]], order="F")),
        ("matrix", pd.DataFrame([[1, 3, 5], [2, 4, 6]])),
        ("named_matrix", TABLE),
        ("array", CUBE),
        ("table", collections.Counter("xyx")),
        ("table", pd.Series(list("xyx")).value_counts()),
        ("factor", pd.Categorical(["lo", None, "hi"], ["lo", "hi"], ordered=True)),
        ("date", np.array(["1969-12-31", "NaT"], "datetime64[D]")),
        ("date", pd.to_datetime(["1969-12-31", None])),
        ("time", pd.Timestamp("2024-07-01 18:00:00.25", tz="Europe/Paris")),
        ("time", np.datetime64("2024-07-01T16:00:00.25", "ns")),
        ("duration", pd.Timedelta(hours=1.5)),
        ("frame", FRAME),
        ("frame", FRAME.convert_dtypes()),
        ("frame", {"s": ["a", None], "x": FRAME.x, "n": range(1, 3)}),
        ("frame", [{"n": 1, "x": 0.5, "s": "a"}, {"s": None, "x": None, "n": 2}]),
        ("named_rows", pd.DataFrame({"x": [1, 2]}, index=["r", "s"])),
        ("filtered", pd.DataFrame({"x": [3, 1]}, index=[2, 0])),
        ("filtered", pd.DataFrame({"x": [3, 1]})),
        ("filtered", np.array([(3,), (1,)], dtype=[("x", float)])),
    ],
)
def test_equal_data_matches_and_does_not_match_another_value(compare, kind, actual):
    compare(kind, actual)
    with pytest.raises(AssertionError):
        compare("double", actual)


@pytest.mark.parametrize(
    ("kind", "actual", "message"),
    [
        ("null", NA, "Python NA, R NULL"),
        ("null", [], "R NULL"),
        ("na", None, "None alone means NULL"),
        ("na", nan, "NaN is not NA"),
        ("nan", NA, "Python NA, R nan"),
        ("nan", 1.0, "Python 1.0, R nan"),
        ("empty", None, "R has a vector of length 0"),
        ("zero", False, "Python False, R 0.0"),
        ("zero", "0", "Python '0', R 0.0"),
        ("zero", nan, "Python nan, R 0.0"),
        ("zero", [0, 0], "Python has 2 entries, R has 1"),
        ("zero", [[0]], "Python [0], R 0.0"),
        ("zero", 1e-17, "pass atol=1e-17"),
        ("special", np.array([nan, nan, inf, -inf]), "value[0]: Python nan, R NA"),
        ("special", [NA, nan, inf, inf], "value[3]: Python inf, R -inf"),
        ("special", [NA, nan, 1e308, -inf], "value[2]"),
        ("logical", [1, 0, None], "2 of 3 values differ"),
        ("integer", 1, "R has a vector of length 3"),
        ("integer", [1, 0, -2147483647], "value[1]: Python 0, R NA"),
        ("complex", [1 - 2j, None], "error 4"),
        ("named", [1, 2], "R has ['a', 'b'], Python has none"),
        ("named", {"a": 1, "c": 2}, "only R has ['b']; only Python has ['c']"),
        ("named", {"a": 1, "b": 2, "c": 3}, "only Python has ['c']"),
        ("named", {"a": 2, "b": 1}, "value['a']: Python 2, R 1.0"),
        ("named", pd.Series([2, 1], index=["b", "a"]), "from position 0"),
        ("named_scalar", {"z": 2.5}, "only R has ['t']"),
        ("repeated_names", {"a": 2}, "lengths differ"),
        ("raw", {"a": 0, "b": 255}, "Python has ['a', 'b'], R has none"),
        ("matrix", np.arange(1, 7).reshape(2, 3), "4 of 6 values differ"),
        ("matrix", np.arange(1, 7).reshape(3, 2), "(3, 2), R has an array of shape (2, 3)"),
        ("matrix", np.arange(1, 7), "shape (6,)"),
        ("matrix", [[1, 3, 5], [2, 4]], "value[1]: the lengths differ"),
        ("matrix", [1, 2], "too few dimensions"),
        ("square", [[1, 2], [3, 4]], "value[0][1]: Python 2, R 3"),
        ("named_matrix", TABLE.T, "names of axis 0 differ"),
        ("named_matrix", TABLE.to_numpy(), "check_names=False"),
        ("array", np.arange(1, 13).reshape(2, 3, 2), "6 of 12 values differ"),
        ("factor", [1, None, 2], "Python 1, R 'lo'"),
        ("factor", pd.Categorical(["lo", None, "hi"]), "the levels differ"),
        ("date", [date(1970, 1, 1), None], "Python 1970-01-01, R 1969-12-31"),
        ("date", [-86400, None], "Python -86400"),
        ("time", datetime(2024, 7, 1, 12, 0, 0, 250000), "R 2024-07-01 16:00:00.250000+00:00"),
        ("time", datetime(2024, 7, 1, 16, 0, 0, 251000, UTC), "error 0.001"),
        ("duration", timedelta(seconds=90), "R 1:30:00"),
        ("list", [1, "a", None, {"b": 0}], "value[3]['b']: Python 0, R NA"),
        ("list", [1, "a", {"b": NA}], "Python has 3 entries, R has 4"),
        ("frame", FRAME.assign(x=[0.5, 0]), "value['x'][1]: Python 0.0, R NA"),
        ("frame", FRAME.assign(s=["a", "NA"]), "Python 'NA', R NA"),
        ("frame", FRAME.head(1), "Python has 1 rows, R has 2"),
        ("frame", FRAME[["x", "n", "s"]], "the columns differ"),
        ("frame", FRAME.drop(columns="s"), "only R has ['s']"),
        ("frame", FRAME.to_numpy(), "R has a data frame of shape (2, 3)"),
        ("frame", [{"n": 1, "x": 0.5, "s": "a"}], "Python has 1 rows"),
        ("frame", [{"n": 1, "x": 0.5, "s": "a"}, {"n": 2}], "R has a data frame"),
        ("named_rows", pd.DataFrame({"x": [1, 2]}), "Python has only the numbering"),
        ("named_rows", pd.DataFrame({"x": [1, 2]}, index=["s", "r"]), "row names differ"),
        ("filtered", pd.DataFrame({"x": [3, 1]}, index=[7, 9]), "To ignore row numbers"),
    ],
)
def test_a_difference_is_found_and_described(compare, kind, actual, message):
    with pytest.raises(AssertionError) as failure:
        compare(kind, actual)
    assert message in str(failure.value)


def test_a_failure_counts_the_differences_and_gives_the_largest(compare):
    with pytest.raises(AssertionError) as failure:
        compare("matrix", [[1, 3.5, 5], [2, 4.01, 9]], rtol=0.01, atol=0.04)
    assert str(failure.value).splitlines()[1:5] == [
        "2 of 6 values differ (rtol=0.01, atol=0.04):",
        "  value[0][1]: Python 3.5, R 3 (error 0.5, tolerance 0.07)",
        "  value[1][2]: Python 9, R 6 (error 3, tolerance 0.1)",
        "Largest error at value[1][2]: Python 9, R 6; error 3, 30 times the tolerance 0.1",
    ]


@pytest.mark.parametrize(
    ("tolerance", "inside", "outside"),
    [
        ({}, 2.5 + 2e-9, 2.5 + 3e-9),
        ({"rtol": 0.5}, 1.25, 3.76),
        ({"rtol": 0, "atol": 0.25}, 2.75, 2.24),
        ({"rtol": 0}, 2.5, np.nextafter(2.5, 3)),
    ],
)
def test_the_tolerance_is_measured_from_r(compare, tolerance, inside, outside):
    compare("named_scalar", inside, **tolerance)
    with pytest.raises(AssertionError):
        compare("named_scalar", outside, **tolerance)


def test_a_relative_tolerance_does_not_loosen_dates(compare):
    with pytest.raises(AssertionError):
        compare("time", datetime(2024, 7, 1, 16, 0, 1), rtol=0.1)


@pytest.mark.parametrize("tolerance", [{"rtol": -1}, {"atol": nan}, {"rtol": inf}, {"atol": None}])
def test_a_tolerance_that_tests_nothing_is_refused(compare, tolerance):
    with pytest.raises(RSnapshotError, match="Give a finite number"):
        compare("zero", 0, **tolerance)


def test_check_names_false_compares_by_position_unless_the_names_are_the_same(compare):
    compare("named_matrix", TABLE.to_numpy(), check_names=False)
    compare("filtered", pd.DataFrame({"x": [3, 1]}, index=[7, 9]), check_names=False)
    compare("named", {"a": 1, "c": 2}, check_names=False)
    compare("named", {"b": 2, "a": 1}, check_names=False)
    for wrong in ({"c": 2, "a": 1}, {"b": 1, "a": 2}, pd.Series({"b": 1, "a": 2})):
        with pytest.raises(AssertionError):
            compare("named", wrong, check_names=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_document_is_read_or_refused_but_never_crashes(snapshot, seed):
    rng = random.Random(seed)
    refused = 0
    for _ in range(300):
        node = json.loads(json.dumps(rng.choice(list(KINDS.values()))))
        key = rng.choice([*node, "dim", "names", "dimnames"])
        node[key] = rng.choice([None, 1, "x", [], [2], [[1]], ["a", "b"], {}, [{}], "list", "date"])
        plant(snapshot, node)
        try:
            snapshot.read_value("a")
        except RSnapshotError:
            refused += 1
    assert refused > 100
