"""A search that reports no disagreement has looked, and says where."""

import math

import pytest
from hypothesis import strategies as st

from pytest_r_snapshot import NA
from pytest_r_snapshot._ports.generating import Generator
from pytest_r_snapshot.errors import (
    EmptySearchError,
    RExecutionError,
    RSnapshotError,
    RSnapshotWarning,
)
from pytest_r_snapshot.strategies import dates, factors, frames, matrices, numbers, vectors

real_r = pytest.mark.real_r


@pytest.mark.parametrize(
    ("strategy", "least", "most"),
    [
        (vectors(max_size=5000), 1, 5000),
        (vectors(numbers(0, 1), min_size=0, max_size=300, ties=False, na=False), 0, 300),
        (vectors(dates(), min_size=30, max_size=200), 30, 200),
        (vectors(st.sampled_from("abc"), ties=False, na=False), 1, 3),
        (factors(max_size=300), 1, 300),
        (matrices(max_side=40), 1, 40),
        (frames({"x": numbers(), "y": numbers(), "g": ["a", "b"]}, max_rows=500), 1, 500),
    ],
    ids=["long", "distinct", "dates", "few", "factors", "matrices", "frames"],
)
def test_sizes_reach_both_ends_and_each_third_between(strategy, least, most):
    sizes = {len(each["x"]) for each in Generator({"x": strategy}).draw(300, 0)}
    assert (min(sizes), max(sizes)) == (least, most)
    assert {(size - least) * 3 // (most - least + 1) for size in sizes} == {0, 1, 2}


def test_long_vectors_keep_their_bounds_and_come_with_and_without_ties():
    strategy = vectors(numbers(2, 3), min_size=60, max_size=90, na=False)
    drawn = [each["x"] for each in Generator({"x": strategy}).draw(50, 0)]
    assert all(2 <= number <= 3 for x in drawn for number in x)
    assert {len(set(x)) == len(x) for x in drawn} == {True, False}


@real_r
def test_a_change_of_method_is_found_at_its_size_and_held_in_replay(search):
    code, inputs = "length(x) < 50", {"x": vectors(na=False, max_size=80)}
    account = search(lambda x: len(x) < 50, code, inputs, examples=100)
    assert account == "100 inputs: 100 with a value from R; x of size 1 to 80; no disagreement"
    with pytest.raises(AssertionError, match="disagree"):
        search(lambda x: len(x) < 50 or len(x) == 80, code, inputs, mode="replay")
    with pytest.raises(AssertionError, match=r"x = \[0.0(, 0.0){49}\]"):
        search(lambda x: True, code, inputs, examples=100)


def refusing(error):
    def port(x):
        if x == 7:
            raise error
        return x

    return port


@real_r
@pytest.mark.parametrize("error", [NameError, TypeError, KeyError, AttributeError])
def test_a_crash_is_no_refusal_unless_the_test_says_so(search, error):
    with pytest.raises(AssertionError, match=f"{error.__name__} looks like a crash"):
        search(refusing(error), "stopifnot(x != 7); x")
    search(refusing(error), "stopifnot(x != 7); x", raises=error, mode="replay")
    with pytest.raises(AssertionError, match="ValueError looks like a crash"):
        search(refusing(ValueError), "stopifnot(x != 7); x", raises=error, mode="replay")


@real_r
@pytest.mark.parametrize("slip", ["stpo('no')", "stop(reason)", "nopackage::f()", "sd(x, y = 1)"])
def test_a_mistake_in_r_is_no_refusal(search, slip):
    with pytest.raises(RExecutionError, match=r"(?s)mistake in the R code.*x = 7"):
        search(refusing(ValueError), f"if (x == 7) {slip}; x", skip_refused=True)


@real_r
@pytest.mark.parametrize(
    ("answer", "code"),
    [(NA, "x[2]"), (None, "list(a = x)$b"), ([NA, math.nan], "list(NA, NaN)"), ([], "x[0]")],
)
def test_a_search_in_which_r_gave_nothing_fails_also_in_replay(search, answer, code):
    for mode in ("record", "replay"):
        with pytest.raises(EmptySearchError, match="with only NA, NaN or NULL"):
            search(lambda x: answer, code, mode=mode)


@real_r
def test_a_field_that_is_null_for_every_input_is_a_mistake(search):
    with pytest.raises(RSnapshotError, match=r"value\['b'\] is NULL"):
        search(lambda x: {"a": x, "b": None}, "list(a = x, b = list(p = 1)$q)")
    search(lambda x: {"a": x, "b": x or None}, "list(a = x, b = if (x) list(p = x)$p)")


@real_r
def test_inputs_that_r_refuses_can_be_left_out(search):
    code = "stopifnot(x %% 2 == 0); x"
    with pytest.raises(AssertionError, match="pass skip_refused=True"):
        search(lambda x: x, code)
    assert "16 with a value from R, 15 that R refused" in search(
        lambda x: x, code, skip_refused=True
    )


@real_r
def test_a_search_goes_on_past_a_known_difference(search):
    def port(x):
        return -1 if x in (3, 20) else x

    with pytest.raises(AssertionError, match="x = 20"):
        search(port, "x", known=lambda x: x == 3)
    assert "2 left out as known" in search(port, "x", known=lambda x: x in (3, 20))
    with pytest.raises(AssertionError, match="x = 3"):
        search(port, "x", known=lambda x: x == 20, mode="replay")
    with pytest.raises(EmptySearchError, match="left out as known"):
        search(port, "x", known=lambda x: True, mode="replay")
    with pytest.warns(RSnapshotWarning, match="remove known="):
        search(lambda x: x, "x", known=lambda x: x == 3)
