"""A project as format version 1 recorded it. Every later release must replay it unchanged."""

from datetime import UTC, date, datetime, timedelta
from math import inf, nan

from pytest_r_snapshot import NA

# ```{r, kinds}
# list(
#   null = NULL,
#   na = NA,
#   nan = NaN,
#   logical = c(TRUE, FALSE, NA),
#   integer = c(1L, NA, -2147483647L),
#   double = c(0.1, 1 / 3, 2^-1074, .Machine$double.xmax),
#   special = c(NA, NaN, Inf, -Inf),
#   zero = 0,
#   complex = c(1 + 2i, NA),
#   raw = as.raw(c(0, 255)),
#   character = c("NA", NA, "", "é中\U1F600", "a\"b\\c\n\t\001"),
#   empty = numeric(),
#   named = c(a = 1, b = 2),
#   named_scalar = c(t = 2.5),
#   repeated_names = c(a = 1, a = 2),
#   matrix = matrix(1:6, 2),
#   square = matrix(1:4, 2),
#   named_matrix = matrix(1:4, 2, dimnames = list(c("r", "s"), c("a", "b"))),
#   array = array(1:12, c(2, 3, 2)),
#   table = table(c("x", "y", "x")),
#   factor = factor(c("lo", NA, "hi"), c("lo", "hi"), ordered = TRUE),
#   date = as.Date(c("1969-12-31", NA)),
#   time = as.POSIXct("2024-07-01 12:00:00.25", tz = "America/New_York"),
#   duration = as.difftime(90, units = "mins"),
#   list = list(1, "a", NULL, list(b = NA)),
#   frame = data.frame(n = 1:2, x = c(0.5, NA), s = c("a", NA)),
#   named_rows = data.frame(x = c(1, 2), row.names = c("r", "s")),
#   filtered = data.frame(x = c(1, 2, 3))[c(3, 1), , drop = FALSE]
# )
# ```
KINDS = {
    "null": None,
    "na": NA,
    "nan": nan,
    "logical": [True, False, NA],
    "integer": [1, NA, -2147483647],
    "double": [0.1, 1 / 3, 5e-324, 1.7976931348623157e308],
    "special": [NA, nan, inf, -inf],
    "zero": 0.0,
    "complex": [1 + 2j, NA],
    "raw": [0, 255],
    "character": ["NA", NA, "", "é中\U0001f600", 'a"b\\c\n\t\x01'],
    "empty": [],
    "named": {"a": 1.0, "b": 2.0},
    "named_scalar": {"t": 2.5},
    "repeated_names": [1.0, 2.0],
    "matrix": [[1, 3, 5], [2, 4, 6]],
    "square": [[1, 3], [2, 4]],
    "named_matrix": {"r": {"a": 1, "b": 3}, "s": {"a": 2, "b": 4}},
    "array": [[[1, 7], [3, 9], [5, 11]], [[2, 8], [4, 10], [6, 12]]],
    "table": {"x": 2, "y": 1},
    "factor": ["lo", NA, "hi"],
    "date": [date(1969, 12, 31), NA],
    "time": datetime(2024, 7, 1, 16, 0, 0, 250000, UTC),
    "duration": timedelta(minutes=90),
    "list": [1.0, "a", None, {"b": NA}],
    "frame": {"n": [1, 2], "x": [0.5, NA], "s": ["a", NA]},
    "named_rows": {"x": {"r": 1.0, "s": 2.0}},
    "filtered": {"x": [3.0, 1.0]},
}


def test_value(r_snapshot):
    value = r_snapshot.read_value("kinds")
    assert repr(value) == repr(KINDS)
    assert value["repeated_names"].names == ["a", "a"]
    r_snapshot.assert_match_value(value, name="kinds", rtol=0)


def test_inputs(r_snapshot):
    data = {**KINDS, "raw": b"\0\xff"}
    r_snapshot.assert_match_value(28, name="inputs", code="length(x)", inputs={"x": data})


def test_text(r_snapshot):
    # ```{r, text}
    # cat("é", "\nb\n\n")
    # ```
    assert r_snapshot.read_text("text") == "é \nb\n"


def test_text_without_metadata(r_snapshot):
    r_snapshot.assert_match_text("[1] 4", name="bare", code="2 + 2")
