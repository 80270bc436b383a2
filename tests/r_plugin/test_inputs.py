"""Python data on its way into R, and back."""

import math
import random
import struct
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from pytest_r_snapshot import NA
from pytest_r_snapshot.errors import UnsupportedValueError

CODE_AS_TEXT = "\"); stop('ran'); #\\\n`a` '%s' {x} <<pytest-r-snapshot: end>>"


@pytest.mark.real_r
@pytest.mark.parametrize(
    ("data", "in_r"),
    [
        (None, "NULL"),
        (NA, "NA"),
        ([1, None], "c(1L, NA)"),
        ([1, 2.5, math.nan], "c(1, 2.5, NaN)"),
        (2**31, "2147483648"),
        (-(2**31), "-2147483648"),
        ([True, 1], "list(TRUE, 1L)"),
        (["NA", None], "c('NA', NA)"),
        ({"a": 1, "b c": [[1.0], "x"]}, "list(a = 1L, `b c` = list(1, 'x'))"),
        (b"a", "as.raw(97)"),
        (date(2020, 2, 29), "as.Date('2020-02-29')"),
        (datetime(2020, 1, 1, 6), "as.POSIXct('2020-01-01 06:00', tz = 'UTC')"),
        (pd.Timestamp("2020-01-01", tz="Asia/Tokyo"), "as.POSIXct('2020-01-01', 'Asia/Tokyo')"),
        (timedelta(minutes=1), "as.difftime(60, units = 'secs')"),
        (np.array([[1, 2, 3], [4, 5, 6]]), "rbind(1:3, 4:6)"),
        (np.arange(24).reshape(2, 3, 4), "aperm(array(0:23, 4:2))"),
        (np.zeros((0, 2)), "matrix(0, 0, 2)"),
        (np.ma.array([1.0, np.nan], mask=[1, 0]), "c(NA, NaN)"),
        (pd.Series([1.0, np.nan], index=["a", "b"]), "c(a = 1, b = NA)"),
        (pd.Categorical([2, None], [2, 1]), "factor(c(2, NA), 2:1)"),
        (pd.Categorical(["a"], ordered=True), "ordered('a')"),
        (pd.DataFrame({"s": ["a", None]}, index=[5, 9]), "data.frame(s = c('a', NA))"),
        (pd.DataFrame({"x": [1.0]}, index=["r"]), "data.frame(x = 1, row.names = 'r')"),
        (pd.DataFrame({"x": np.array([], int)}), "data.frame(x = integer())"),
        (np.array([(1, 2.0)], dtype="i4,f8"), "data.frame(f0 = 1L, f1 = 2)"),
    ],
)
def test_r_receives(recorder, data, in_r):
    code = f"if (identical(x, {in_r})) cat('identical') else dput(x)"
    assert recorder.read_text("a", code=code, inputs={"x": data}) == "identical"


@pytest.mark.real_r
def test_text_stays_text_in_values_and_names(recorder):
    inputs = {CODE_AS_TEXT: {CODE_AS_TEXT: CODE_AS_TEXT}}
    assert recorder.read_value("a", code="mget(ls())", inputs=inputs) == inputs


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([1], "inputs must map R names to data"),
        ({"": 1}, "inputs must map R names to data"),
        ({"x": {"f": [1, len]}}, "inputs['x']['f'][1] is of type builtin_function_or_method"),
        ({"x": {1, 2}}, "inputs['x'] is of type set"),
        ({"x": 2**63 + 1}, "which R would round"),
        ({"x": "a\0"}, "cannot hold a NUL"),
        ({"x": pd.DataFrame({"a": [1, 2]}, index=["r", "r"])}, "repeated or missing labels"),
        ({"x": pd.Categorical([1, "1"])}, "spelled alike"),
    ],
)
def test_what_r_cannot_hold_is_refused_by_its_path(r_snapshot, inputs, message):
    with pytest.raises(UnsupportedValueError) as error:
        r_snapshot.read_value("a", code="x", inputs=inputs)
    assert message in str(error.value)


def any_double(rng):
    return rng.choice(
        [
            struct.unpack("d", rng.randbytes(8))[0],
            round(rng.gauss(0, 100), rng.randint(0, 14)),
            float(f"{rng.randint(1, 10**15)}e{rng.randint(-40, 25)}"),
            rng.choice([math.inf, -math.inf, math.nan, -0.0, 5e-324, 2.0**53]),
        ]
    )


def any_text(rng):
    return "".join(rng.choices(["NA", "null", *"a \"'\\\n\r\t\x01\x7fé中\U0001f600%"], k=4))


ELEMENTS = [
    any_double,
    any_text,
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.randint(-(2**31) + 1, 2**31 - 1),
    lambda rng: complex(rng.gauss(), rng.gauss()),
    lambda rng: date.fromordinal(rng.randint(1, date.max.toordinal())),
    lambda rng: datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.uniform(-2e9, 4e9)),
    lambda rng: timedelta(microseconds=rng.randint(-(10**13), 10**13)),
]


def any_value(rng, depth):
    element = rng.choice(ELEMENTS)
    match rng.randrange(5 if depth else 3):
        case 0:
            return rng.choice([element(rng), element(rng), None, NA])
        case 1 | 2:
            return [NA if rng.random() < 0.1 else element(rng) for _ in range(rng.randint(2, 9))]
        case 3:
            return [{"k": element(rng)}, *(any_value(rng, depth - 1) for _ in range(3))]
    return {any_text(rng): any_value(rng, depth - 1) for _ in range(rng.randint(1, 3))}


@pytest.mark.real_r
@pytest.mark.parametrize("seed", range(10))
def test_generated_values_come_back_exactly(recorder, seed):
    rng = random.Random(seed)
    values = {str(n): any_value(rng, 3) for n in range(40)}
    values["doubles"] = [any_double(rng) for _ in range(5000)]
    returned = recorder.read_value("a", code="x", inputs={"x": values})
    assert [key for key in values if repr(returned[key]) != repr(values[key])] == []
    recorder.assert_match_value(values, name="a", code="x", inputs={"x": values}, rtol=0)


@pytest.mark.real_r
@pytest.mark.parametrize("seed", range(10))
def test_generated_arrays_and_frames_match_until_one_cell_changes(recorder, seed):
    rng = np.random.default_rng(seed)
    array = rng.normal(size=rng.integers(1, 5, size=rng.integers(1, 5)))
    rows = rng.integers(1, 30)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "n": pd.array(rng.integers(9, size=rows), dtype="Int64"),
            "b": pd.array(rng.random(rows) < 0.5),
            "s": rng.choice(["a", "é", "NA", ""], rows),
            "f": pd.Categorical(rng.choice(["u", "v"], rows)),
            "t": pd.to_datetime(rng.integers(2 * 10**12, size=rows), unit="ms"),
        }
    ).mask(rng.random((rows, 6)) < 0.2)
    call = {"name": "a", "code": "x", "inputs": {"x": [array.copy(), frame.copy()]}, "rtol": 0}
    recorder.assert_match_value([array, frame], **call)
    place = tuple(rng.integers(array.shape))
    array[place] = np.nextafter(array[place], 9)
    frame.loc[rng.integers(rows), "n"] = 10
    with pytest.raises(AssertionError, match=r"\n2 of \d+ values differ"):
        recorder.assert_match_value([array, frame], **call)
