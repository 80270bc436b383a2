"""Values on their way out of R."""

import math
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from pytest_r_snapshot import NA
from pytest_r_snapshot.errors import RExecutionError, UnsupportedValueError

TOKYO = ZoneInfo("Asia/Tokyo")
pytestmark = pytest.mark.real_r


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x <- 5", 5.0),
        ("print(1); invisible(2L)", 2),
        ("-0", -0.0),
        ("options(digits = 3, OutDec = ',', scipen = 100); c(pi, 1e22)", [math.pi, 1e22]),
        ("c <- paste <- sprintf <- function(...) stop('masked'); 1:2", [1, 2]),
        ("list(NA_integer_, NA_real_, NA_character_, NA_complex_)", [NA] * 4),
        ("list()", []),
        ("list(1)", [1.0]),
        ("matrix(1)", [[1.0]]),
        ("matrix(0, 2, 0)", [[], []]),
        ("matrix(list(1, 'a', NULL, TRUE), 2)", [[1.0, None], ["a", True]]),
        ("rbind(c(a = 1L, b = 2L))", [{"a": 1, "b": 2}]),
        ("table(g = c('x', 'y'), h = c('u', 'u'))", {"x": {"u": 1}, "y": {"u": 1}}),
        ("data.frame()", {}),
        ("data.frame(a = 1L)", {"a": [1]}),
        ("iris[0, 4:5]", {"Petal.Width": [], "Species": []}),
        ("data.frame(a = 1:2, b = I(list(1L, 'x')))", {"a": [1, 2], "b": [1, "x"]}),
        ("data.frame(m = I(matrix(1:4, 2)))", {"m": [[1, 3], [2, 4]]}),
        ("addNA(factor(c('a', NA)))", ["a", NA]),
        ("ts(1:3)", [1, 2, 3]),
        ("setClass('A', list(x = 'numeric', n = 'NULL'))(x = 1)", {"x": 1.0, "n": None}),
        ("list(a = 1L, f = mean, call = quote(f(x)))", {"a": 1}),
        ("pairlist(a = 1L)", {"a": 1}),
        ("iconv('é', 'UTF-8', 'latin1')", "é"),
        ("'a\\u2028\\r\\nb'", "a\u2028\r\nb"),
        ("as.Date('0001-01-01')", date(1, 1, 1)),
        (".Date(c(0.5, Inf))", [datetime(1970, 1, 1, 12, tzinfo=UTC), math.inf]),
        (
            "strptime('2020-02-29 01', '%F %H', 'Asia/Tokyo')",
            datetime(2020, 2, 29, 1, tzinfo=TOKYO),
        ),
        ("summary(1:3)[c('Min.', 'Max.')]", {"Min.": 1.0, "Max.": 3.0}),
    ],
)
def test_read_value(recorder, code, expected):
    value = recorder.read_value("a", code=code)
    assert repr(value) == repr(expected)
    recorder.assert_match_value(value, name="a", code=code, rtol=0)


@pytest.mark.parametrize(
    "code",
    [
        "t.test(extra ~ group, sleep)",
        "chisq.test(table(mtcars$cyl, mtcars$am) * 5)",
        "anova(lm(mpg ~ wt, mtcars))",
        "prcomp(USArrests)",
        "lm(mpg ~ wt + factor(cyl), mtcars)",
        "summary(glm(am ~ wt, binomial, mtcars))",
        "glm(am ~ wt, binomial, mtcars)",
        "aggregate(mpg ~ cyl, mtcars, range)",
        "list(airquality, Titanic, summary(iris), svd(diag(2)), rle(1:2))",
    ],
)
def test_results_of_base_r_match_their_own_reading(recorder, code):
    value = recorder.read_value("a", code=code)
    recorder.assert_match_value(value, name="a", code=code, rtol=0)
    with pytest.raises(AssertionError):
        recorder.assert_match_value([value], name="a", code=code)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mean", "value is of class function"),
        ("list(a = list(1, globalenv()))", "value$a[[2]] is of class environment"),
        ("list(f = y ~ x)", "value$f is of class formula"),
        ("data.frame(s = c('a', '\\xe9'))", "value$s[2] is a string that is not valid UTF-8"),
    ],
)
def test_what_cannot_be_stored_is_named_by_its_path(recorder, tmp_path, code, message):
    with pytest.raises(UnsupportedValueError) as error:
        recorder.read_value("a", code=code)
    assert message in str(error.value)
    assert not list(tmp_path.rglob("a.json*"))


def test_a_chunk_without_code_has_no_value(recorder):
    with pytest.raises(RExecutionError, match="holds no code"):
        recorder.read_value("a", code="# to do")
