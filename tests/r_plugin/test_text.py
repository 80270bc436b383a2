import difflib
import random
import types

import pytest
from r_projects import snapshot_in

from pytest_r_snapshot import normalize_newlines, strip_trailing_whitespace
from pytest_r_snapshot._values.differences import PORT
from pytest_r_snapshot._values.line_diff import unified_diff
from pytest_r_snapshot.errors import RExecutionError, RSnapshotError


@pytest.fixture
def compare(tmp_path):
    """Compare with a runner that prints its code."""
    snapshot = snapshot_in(tmp_path, types.SimpleNamespace(run=str))
    return lambda r, python, **more: snapshot.assert_match_text(python, name="a", code=r, **more)


@pytest.mark.parametrize(("r", "python"), [("a", "a\n"), ("a\nb", "a\r\nb\r\n"), ("", "")])
def test_line_ends_do_not_count_but_words_do(compare, r, python):
    compare(r, python)
    with pytest.raises(AssertionError, match=r"\+.*x"):
        compare(r, python + "x")


@pytest.mark.parametrize("python", ["a\n\n", "a ", " a", "\na", "A", ""])
def test_anything_else_counts(compare, python):
    with pytest.raises(AssertionError, match="expected \\(R\\)"):
        compare("a", python)


def test_invisible_differences_are_spelled_out(compare):
    with pytest.raises(AssertionError, match="Line 2 is 'b ' in R and 'b' in Python"):
        compare("a\nb \nc", "a\nb\nc")


def test_normalize_applies_to_both_sides_and_not_to_the_file(compare, tmp_path):
    compare("a \nb", "a\nb\t", normalize=strip_trailing_whitespace)
    assert next(tmp_path.rglob("a.txt")).read_text() == "a \nb"


def test_a_long_diff_is_cut(compare):
    with pytest.raises(AssertionError, match=r"and \d+ more lines of differences"):
        compare("a\n" * 500, "b\n" * 500)


def test_a_number_is_sent_to_assert_match_value(compare):
    with pytest.raises(RSnapshotError, match=r"got float.*assert_match_value"):
        compare("1.5", 1.5)


def test_a_runner_that_returns_bytes_is_explained(tmp_path):
    snapshot = snapshot_in(tmp_path, types.SimpleNamespace(run=str.encode))
    with pytest.raises(RExecutionError, match="returned bytes"):
        snapshot.record_text("a", code="1")


def test_a_runner_that_does_not_run_r_cannot_make_up_a_value(tmp_path):
    snapshot = snapshot_in(tmp_path, types.SimpleNamespace(run=lambda code: "[1] 1"))
    with pytest.raises(RExecutionError, match="returned no report from R"):
        snapshot.read_value("a", code="1")


def test_the_helpers():
    assert normalize_newlines("a\r\nb\rc\n") == "a\nb\nc\n"
    assert strip_trailing_whitespace(" a \t\r\nb \n") == " a\nb\n"


@pytest.mark.parametrize("seed", range(30))
def test_a_diff_turns_one_text_into_the_other(seed):
    rng = random.Random(seed)
    old = [str(rng.randrange(rng.choice([3, 10**6]))) for _ in range(rng.choice([5, 2000]))]
    new = list(old)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(new) + 1)
        new[at : at + rng.randrange(3)] = ["new"] * rng.randrange(1, 3)
    patched, done = [], 0
    for line in unified_diff(old, new, PORT)[2:]:
        if line.startswith("@@"):
            start = int(line.split()[1][1:]) - 1
            patched, done = patched + old[done:start], start
            continue
        assert line[0] == "+" or line[1:] == old[done]
        patched += [line[1:]] * (line[0] != "-")
        done += line[0] != "+"
    assert patched + old[done:] == new


def test_the_work_for_a_diff_does_not_grow_with_the_text(monkeypatch):
    sizes = []
    matcher = difflib.SequenceMatcher
    monkeypatch.setattr(
        difflib, "SequenceMatcher", lambda junk, a, b: sizes.append(len(a)) or matcher(junk, a, b)
    )
    old = list(map(str, range(50_000)))
    lines = unified_diff(old, [f"{n}!" if n[-1] in "02468" else n for n in old], PORT)
    assert sum(sizes) < 1000
    assert "+2!" in lines
