"""R cannot give a counterexample again, so nothing drops one unasked."""

import json
import subprocess

import pytest
from hypothesis import strategies as st
from r_projects import AUTO, PRUNE, STRICT, snapshot_in

from pytest_r_snapshot.errors import RSnapshotWarning, SnapshotClashError, StaleSnapshotError

pytestmark = pytest.mark.real_r

SEARCH = """
from hypothesis import strategies as st

def {name}(r_snapshot):
    inputs = dict(x=st.integers(0, 30))
    r_snapshot.assert_equivalent(lambda x: min(x, {cap}), code="{code}", inputs=inputs)
"""


def found(path, key="counterexamples"):
    return [each["inputs"] for each in json.loads(path.read_text()).get(key, [])]


def failing(search, port, *args, **more):
    with pytest.raises(AssertionError, match="disagree"):
        search(port, "x", *args, **more)


@pytest.mark.parametrize(("test", "stem"), [("test_b", "test_x"), ("test_a", "test_y")])
def test_a_renamed_test_takes_over_its_counterexamples(r_project, test, stem):
    first = r_project.write(SEARCH.format(name="test_a", cap=11, code="x"))
    r_project.run(AUTO, failed=1)
    first.unlink()
    r_project.write(SEARCH.format(name=test, cap=30, code="x"), name=f"{stem}.py")
    r_project.run(AUTO, PRUNE, passed=1)
    assert found(r_project.snapshot(f"{test}.json", stem)) == [{"x": 12}]
    assert len(r_project.files()) == 2


def test_pruning_leaves_counterexamples_that_no_search_took_over(r_project):
    r_project.write(SEARCH.format(name="test_a", cap=11, code="x"))
    r_project.run(AUTO, failed=1)
    r_project.write(SEARCH.format(name="test_b", cap=30, code="x + 0L"))
    result = r_project.run(AUTO, PRUNE, STRICT, passed=1)
    result.stdout.fnmatch_lines(["*kept for the counterexamples*", "*test_a.json", "FAILED*"])
    assert found(r_project.snapshot("test_a.json")) == [{"x": 12}]


def test_another_check_does_not_record_over_them(search, tmp_path, fork_runner):
    failing(search, lambda x: min(x, 11))
    with pytest.raises(SnapshotClashError, match="counterexamples"):
        snapshot_in(tmp_path, fork_runner).assert_match_value(1, name="a", code="1")
    assert found(search.file) == [{"x": 12}]


def test_one_that_was_only_proposed_is_kept(search):
    failing(search, lambda x: min(x, 11), mode="propose")
    search(lambda x: x, "x")
    assert found(search.file) == [{"x": 12}]


def test_one_renamed_input_is_followed_and_others_are_set_aside(search):
    small = st.integers(0, 5)
    failing(search, lambda x: min(x, 11))
    with pytest.raises(AssertionError, match=r"(?s)n = 12.*n <- 12L"):
        search(lambda n: min(n, 11), "n", {"n": small})
    with pytest.warns(RSnapshotWarning, match="set_aside"):
        search(lambda a, b: a + b, "a + b", {"a": small, "b": small})
    assert found(search.file, "set_aside") == [{"n": 12}]
    failing(search, lambda x: min(x, 11), {"x": small})


@pytest.mark.parametrize("style", [[], ["--diff3"]])
def test_a_merge_keeps_the_findings_of_both_sides(search, tmp_path, style):
    search(lambda x: x, "x")
    base = search.file.read_bytes()
    for side, cap in (("ours", 11), ("theirs", 20)):
        search.file.write_bytes(base)
        failing(search, lambda x, cap=cap: min(x, cap))
        search.file.rename(tmp_path / side)
    (tmp_path / "base").write_bytes(base)
    merge = ["git", "merge-file", "-p", *style, "ours", "base", "theirs"]
    merged = subprocess.run(merge, cwd=tmp_path, capture_output=True).stdout
    search.file.write_bytes(merged.replace(b"\n", b"\r\n"))
    with pytest.raises(StaleSnapshotError, match="conflict marks"):
        search(lambda x: x, "x", mode="replay")
    search(lambda x: x, "x", mode="auto")
    assert found(search.file) == [{"x": 12}, {"x": 21}]


def test_an_interrupted_shrinking_is_stored_and_taken_up_again(search):
    wrong, inputs = [], {"x": st.integers(0, 10_000)}

    def port(x):
        if len(wrong) == 2:
            raise KeyboardInterrupt
        if x > 11:
            wrong.append(x)
        return min(x, 11)

    with pytest.raises(KeyboardInterrupt):
        search(port, "x", inputs)
    assert found(search.file) == [{"x": wrong[0]}]
    failing(search, lambda x: min(x, 11), inputs, mode="replay")
    failing(search, lambda x: min(x, 11), inputs, mode="auto")
    assert {"x": 12} in found(search.file)
