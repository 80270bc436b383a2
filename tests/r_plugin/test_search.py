"""assert_equivalent: what it finds, what it excuses, what it stores and what it refuses."""

import json
import math
import textwrap
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import find, settings
from hypothesis import strategies as st
from scipy import sparse

from pytest_r_snapshot import NA, strategies
from pytest_r_snapshot._ports import asking, codec
from pytest_r_snapshot._ports.pasting import shown_inputs
from pytest_r_snapshot.errors import (
    EmptySearchError,
    RExecutionError,
    RSnapshotError,
    SnapshotDriftError,
    StaleSnapshotError,
    UnsupportedValueError,
)

real_r = pytest.mark.real_r


@real_r
def test_a_counterexample_is_shrunk_kept_and_replayed_without_r(search):
    def wrong(x):
        return min(x, 11)

    shown = "in Python:\n    x = 12\n  in R:\n    x <- 12L\nPython gives 11\nR gives 12"
    with pytest.raises(AssertionError, match=shown):
        search(wrong, "x")
    failed = search.file.read_bytes()
    for mode in ("replay", "record"):
        with pytest.raises(AssertionError, match=shown):
            search(wrong, "x", mode=mode)
    assert search.file.read_bytes() == failed
    search(lambda x: x, "x", mode="replay")
    with pytest.raises(StaleSnapshotError):
        search(lambda x: x, "x + 0L", mode="replay")
    search(lambda x: x, "x + 0L", {"x": st.integers(0, 5)}, mode="auto")
    with pytest.raises(AssertionError, match=shown):
        search(wrong, "x + 0L", {"x": st.integers(0, 5)}, mode="replay")


@real_r
def test_the_corpus_is_bounded_and_the_same_for_a_seed(search):
    call = (lambda x: len(x), "length(x)", {"x": strategies.vectors()})
    search(*call, examples=300)
    first = search.file.read_bytes()
    assert len(json.loads(first)["sample"]) == 200
    assert len(first) < 100_000
    assert b"null" in first
    search.file.unlink()
    search(*call, examples=300)
    search(*call, examples=20)
    assert search.file.read_bytes() == first
    search(*call, seed=1)
    assert search.file.read_bytes() != first


@real_r
@pytest.mark.parametrize(
    ("port", "code", "problem"),
    [
        (lambda x: x, "stopifnot(x != 7); x", "R refuses this input"),
        (lambda x: x + 0 // (x - 7), "x", "The port refuses this input"),
        (lambda x: x + 0 // (x - 7), "stopifnot(x != 7); x", None),
    ],
)
def test_a_refusal_on_one_side_is_a_disagreement(search, port, code, problem):
    if problem is None:
        search(port, code)
    else:
        with pytest.raises(AssertionError, match=f"(?s)x = 7\n.*{problem}"):
            search(port, code)


@real_r
def test_a_search_that_r_refuses_tests_nothing(search):
    with pytest.raises(EmptySearchError, match="could not find function"):
        search(lambda x: 1 / 0, "typo(x)")
    assert not search.file.exists()


@real_r
def test_a_longer_check_finds_more_and_writes_nothing(search, tmp_path_factory):
    unseen = tmp_path_factory.mktemp("elsewhere") / "r.R"
    unseen.write_text("x")
    code = f"source('{unseen}')$value"
    search(lambda x: x, code, examples=2)
    before = search.file.read_bytes()
    rare = max(set(range(30)) - {each["inputs"]["x"] for each in json.loads(before)["sample"]})
    call = (lambda x: -1 if x == rare else x, code)
    search(*call, mode="replay")
    with pytest.raises(AssertionError, match=f"x = {rare}"):
        search(*call, mode="check")
    unseen.write_text("x + 1L")
    with pytest.raises(SnapshotDriftError, match="differs for 2 of 2 inputs"):
        search(*call, mode="check")
    assert search.file.read_bytes() == before


@real_r
@pytest.mark.parametrize(
    "leak",
    [
        "n <- if (exists('n')) n + 1 else 1",
        "options(n = getOption('n', 0) + 1)$n; getOption('n')",
        "Sys.setenv(N = paste0(Sys.getenv('N'), 'x')); nchar(Sys.getenv('N'))",
        "attach(list(), name = 'mine'); sum(search() == 'mine')",
        "as.numeric(runif(1) == {set.seed(1); runif(1)})",
        "file.create(tempfile()); length(dir(tempdir()))",
        "count()",
        "e <- .BaseNamespaceEnv$.userHooksEnv; e$n <- sum(e$n, 1)",
    ],
)
def test_no_example_sees_another(search, tmp_path, leak):
    (tmp_path / "setup.R").write_text("count <- local({ n <- 0; function() n <<- n + 1 })")
    search(lambda x: 1, leak, examples=6, setup=[tmp_path / "setup.R"])
    assert len(json.loads(search.file.read_text())["sample"]) == 6


@real_r
def test_a_crash_names_the_input(search):
    with pytest.raises(RExecutionError, match=r"(?s)R ended.*x = 2\n.*x <- 2L"):
        search(lambda x: x, "if (x == 2) quit(); x", {"x": st.integers(0, 3)})


@real_r
def test_a_hang_names_the_input(search, fork_runner, monkeypatch):
    fork_runner.run("1")
    monkeypatch.setattr(fork_runner, "_timeout", None)
    monkeypatch.setattr(asking, "_TIME_FOR_ONE", 2)
    with pytest.raises(RExecutionError, match=r"(?s)timed out after 2 s.*x = 2\n"):
        search(lambda x: x, "if (x == 2) repeat Sys.sleep(1); x", {"x": st.integers(0, 3)})


@real_r
def test_rounding_is_excused_where_r_is_unsteady_and_a_real_slip_is_not(search):
    inputs = {"x": st.integers(1, 5).map(lambda n: [1e16, n + 0.5, -1e16])}
    search(lambda x: x[0] + x[1] + x[2], "sum(x)", inputs)
    search(lambda x: x[0] + x[1] + x[2], "sum(x)", inputs, mode="replay")
    with pytest.raises(AssertionError, match="Python gives 1000"):
        search(lambda x: 1000.0, "sum(x)", inputs)


@real_r
def test_digits_that_r_drops_are_excused_and_those_that_the_port_drops_are_not(search):
    inputs = {"x": st.sampled_from([1e-9, 1e-100])}
    search(lambda x: x, "quantile(0:1, x)", inputs)
    search.file.unlink()
    with pytest.raises(AssertionError, match="disagree"):
        search(lambda x: math.log(1 + x), "log1p(x)", inputs)


@real_r
@pytest.mark.parametrize(
    ("port", "code", "x"),
    [
        (lambda x: 1.0, "round(x)", 0.5),
        (lambda x: [1.0, 2.0, 3.0, 4.0], "rank(x)", [0.1] * 4),
        (lambda x: 0.0, "x + (x >= 3)", 3.0),
    ],
)
def test_a_jump_is_not_excused(search, port, code, x):
    with pytest.raises(AssertionError, match="disagree"):
        search(port, code, {"x": st.just(x)})


@real_r
def test_a_mutation_and_an_unsteady_port_are_told(search):
    with pytest.raises(AssertionError, match="changed its input 'x'"):
        search(lambda x: x.pop(), "x", {"x": st.just([1])})
    search.file.unlink()
    answers = iter([0, 0])
    with pytest.raises(AssertionError, match="agreed when it was called again"):
        search(lambda x: next(answers, 1), "x", {"x": st.just(1)})


@real_r
def test_a_damaged_corpus_is_not_recorded_over(search):
    search(lambda x: x, "x", examples=2)
    search.file.write_text("<<<<<<<\n" + search.file.read_text())
    with pytest.raises(RSnapshotError, match="would lose its counterexamples"):
        search(lambda x: x, "x", mode="auto")


@real_r
def test_the_shipped_strategies_reach_r_and_the_corpus(search):
    columns = {"n": strategies.numbers(), "g": ["a", "b"], "d": strategies.dates()}
    inputs = {
        "df": strategies.frames(columns, min_rows=0),
        "f": strategies.factors(),
        "m": strategies.matrices(na=True),
    }
    code = "stopifnot(is.double(df$n), is.factor(df$g)); c(nrow(df), nlevels(f), sum(is.na(m)))"

    def port(df, f, m):
        return [len(df), len(f.categories), m.mask.sum()]

    search(port, code, inputs, examples=25)
    search(port, code, inputs, mode="replay")


@pytest.mark.parametrize(
    "trait",
    [
        lambda x: None in x,
        lambda x: len(x) > 2 and len(set(x)) == 1,
        lambda x: any(v and v % 1 == 0.5 for v in x),
        lambda x: any(v and v > 1e14 for v in x),
        lambda x: len(set(x)) > 2 and all(v and 1e8 < v < 2e9 for v in x),
    ],
)
def test_vectors_reach_the_awkward_cases(trait):
    quick = settings(max_examples=500, database=None, derandomize=True, phases=["generate"])
    assert trait(find(strategies.vectors(), trait, settings=quick))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, -0.0, math.nan, -math.inf, "é", NA, b"\0", 1j, Decimal("0.10")],
        {"float": (1,), 2: {}},
        [date(2020, 2, 29), timedelta(-1, 1), datetime(2020, 1, 1, tzinfo=UTC)],
        datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
        [np.float32(0.1), np.zeros((0, 2), int), np.array(["2020-01-01", "NaT"], "M8[D]")],
        np.arange(2000) / 7,
        pd.DataFrame({"x": [1 / 3, math.nan], "d": [date(2020, 1, 1), None]}, index=[4, 2]),
        np.ma.array([[1.0, 2.0]], mask=[[0, 1]]),
        pd.Series([1, None], ["a", "b"], "Int64", "n"),
        pd.DataFrame(
            {"f": pd.Categorical(["b"], ["b", "a"], True), "t": pd.Timestamp(0, tz="CET")}
        ),
        pl.DataFrame({"x": [1.0, None], "s": ["a", "b"]}),
        pa.table({"x": [1, None]}),
        sparse.csr_array([[0, 2.0]]),
    ],
)
def test_a_stored_or_pasted_input_comes_back_as_it_was(value):
    text = json.dumps(codec.encode(value), allow_nan=False, sort_keys=True)
    back = codec.decode(json.loads(text))
    assert repr(back) == repr(value)
    assert codec.encode(back) == codec.encode(value)
    pasted = {}
    exec(textwrap.dedent(shown_inputs({"x": value}, "").removeprefix("  in Python:\n")), pasted)
    assert codec.encode(pasted["x"]) == codec.encode(value)


def test_what_cannot_be_searched_is_refused(search):
    with pytest.raises(RSnapshotError, match="nothing to search"):
        search(lambda x: x, "x", {"x": 1})
    with pytest.raises(UnsupportedValueError, match="cannot hold the generated input"):
        codec.encode(range(3))
