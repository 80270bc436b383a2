"""check, propose and the review command, with an R whose result the environment decides."""

import json
import types

import pytest
from r_projects import CHECK, PROPOSE, PRUNE, RECORD, STRICT, says, snapshot_in

from pytest_r_snapshot._cli import main
from pytest_r_snapshot._integration.summary import Summary
from pytest_r_snapshot._store.unused import Findings
from pytest_r_snapshot.errors import (
    SnapshotDriftError,
    SnapshotNotFoundError,
    StaleSnapshotError,
)


@pytest.fixture
def today(tmp_path, tmp_path_factory, fork_runner):
    """Gives an RSnapshot in a mode, and the code to ask it with, while R's result is `value`."""
    unseen = tmp_path_factory.mktemp("elsewhere") / "today.R"
    code = f"source('{unseen}')$value"

    def start(value, mode, **settings):
        unseen.write_text(value)
        return snapshot_in(tmp_path, fork_runner, mode, **settings), {"name": "a", "code": code}

    return start


def summary_of(snapshot, tmp_path):
    summary = Summary(snapshot._access.session.ledger, Findings(), tmp_path, verbose=False)
    summary.tell_what_r_did()
    return "\n".join(summary.lines)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("a.*")}


@pytest.mark.real_r
@pytest.mark.parametrize(
    ("now", "rules", "drift"),
    [
        ("c(a = 1, b = 2)", {}, None),
        ("c(a = 1, b = 2.001)", {"rtol": 0.01}, None),
        ("c(a = 1, b = 2.001)", {"fields": ["a"]}, None),
        ("c(a = 1, b = 2.001)", {}, r"value\['b'\]: now 2.001, before 2.0"),
        ("c(a = 1, b = NA)", {"rtol": 0.01}, "now NA, before 2.0"),
        ("c(a = 1, c = 2)", {}, "only before has"),
        ("c(1, 2)", {"check_names": False}, "names differ"),
    ],
)
def test_check_fails_beyond_the_tolerance_and_writes_nothing(today, tmp_path, now, rules, drift):
    snapshot, call = today("c(a = 1, b = 2)", "record")
    snapshot.read_value(**call)
    before = files(tmp_path)
    snapshot, call = today(now, "check")
    if drift:
        with pytest.raises(SnapshotDriftError, match=drift):
            snapshot.assert_match_value({"a": 1.0, "b": 2.0}, **call, **rules)
    else:
        snapshot.assert_match_value({"a": 1.0, "b": 2.0}, **call, **rules)
        with pytest.raises(AssertionError, match="Fix the port"):
            snapshot.assert_match_value({"a": 3.0, "b": 2.0}, **call, **rules)
    assert files(tmp_path) == before


@pytest.mark.real_r
def test_check_names_the_versions_that_changed(today, tmp_path):
    snapshot, call = today("requireNamespace('bit64'); 1", "record")
    snapshot.read_value(**call)
    path = next(tmp_path.rglob("a.json.r-meta"))
    text = path.read_text()
    now = json.loads(text)
    older = text.replace(now["r_version"], "3.6.0")
    path.write_text(older.replace(f'"bit64": "{now["packages"]["bit64"]}"', '"bit64": "0.9"'))
    snapshot, call = today("requireNamespace('bit64'); 2", "check")
    with pytest.raises(
        SnapshotDriftError, match=r"changed: R 3.6.0 -> [\d.]+, bit64 0.9 -> [^,]+\n"
    ):
        snapshot.read_value(**call)


def test_check_neither_records_nor_excuses(tmp_path):
    echo = types.SimpleNamespace(run=str)
    with pytest.raises(SnapshotNotFoundError):
        snapshot_in(tmp_path, echo, "check").record_text("a", code="1")
    assert not files(tmp_path)
    snapshot_in(tmp_path, echo).record_text("a", code="1")
    with pytest.raises(StaleSnapshotError):
        snapshot_in(tmp_path, echo, "check").read_text("a", code="2")
    louder = types.SimpleNamespace(run=lambda code: f"{code} ")
    with pytest.raises(SnapshotDriftError, match="Only white space"):
        snapshot_in(tmp_path, louder, "check").read_text("a", code="1")
    lenient = snapshot_in(tmp_path, louder, "check")
    lenient.assert_match_text("1", name="a", code="1", normalize=str.strip)


@pytest.mark.real_r
@pytest.mark.parametrize(
    ("now", "rules", "is_kept"),
    [
        ("c(1, 2 + 4e-16, 1e-20)", {}, True),
        ("c(1, 2 + 4e-16, 1e-20)", {"rtol": 0}, False),
        ("c(1, 2, 1e-15)", {}, False),
        ("c(1, 2.001, 1e-20)", {"rtol": 0.1}, False),
        ("list(1, 2 + 4e-16, 1e-20)", {}, False),
    ],
)
def test_only_rounding_is_kept(today, tmp_path, now, rules, is_kept):
    snapshot, call = today("c(1, 2, 1e-20)", "record")
    snapshot.read_value(**call)
    before = files(tmp_path)
    snapshot, call = today(now, "record", keep_rounding=True)
    try:
        snapshot.assert_match_value([1.0, 2.0, 1e-20], **call, **rules)
    except AssertionError:
        assert not is_kept
    assert (files(tmp_path) == before) == is_kept
    assert ("moved only by rounding" in summary_of(snapshot, tmp_path)) == is_kept


@pytest.mark.real_r
def test_recording_tells_a_change_by_value(today, tmp_path):
    snapshot, call = today("data.frame(x = 1:30 + 0, y = 1, z = 2)", "record")
    snapshot.read_value(**call)
    snapshot, call = today("data.frame(x = 1:30 * 1.5, y = 1, z = c(2, 2, 2.5))", "record")
    snapshot.read_value(**call)
    pytest.LineMatcher(summary_of(snapshot, tmp_path).splitlines()).fnmatch_lines(
        [
            "1 snapshot changed:",
            "*40 of 90 values differ:",
            "*'x']: 30 of 30, the worst at *29]: now 45.0, before 30.0 (error 15)",
            "*'z']: 10 of 30*",
            "*versions of R * are the same.",
        ]
    )


@pytest.fixture
def proposed(project):
    project.write(says("a", "1"), says("b", "2"), says("same", "3"))
    project.run(RECORD, passed=3)
    project.write(says("a", "one"), says("b", "two"), says("same", "3"), says("new", "4"))
    before = project.files()
    project.run(PROPOSE, passed=4).stdout.fnmatch_lines(["3 snapshots with a pending change*"])
    assert before.items() < project.files().items()
    return project


def test_changes_are_listed_then_taken_singly_or_all(proposed, capsys):
    assert main(["review", "--list"]) == 1
    shown = capsys.readouterr().out
    assert [
        part for part in ("-1\n", "+one\n", "A new snapshot", "3 pending") if part not in shown
    ] == []
    assert main(["review", "--reject", str(proposed.snapshot("a.txt"))]) == 0
    assert main(["review", "--accept"]) == 0
    proposed.run(passed=3, failed=1).stdout.fnmatch_lines(["E *a.txt is stale*"])
    assert not list(proposed.path.rglob("*.r-pending"))
    assert main(["review", "--accept", "no-such.txt"]) == 2


def test_a_proposal_is_refused_once_its_snapshot_has_changed(proposed, capsys):
    proposed.snapshot("a.txt").write_text("from a merge")
    proposed.snapshot("b.txt.r-pending").write_text("<<<<<<<")
    assert main(["review", "--accept"]) == 2
    errors = capsys.readouterr().err
    assert "a.txt has changed since" in errors
    assert "b.txt.r-pending is malformed" in errors
    assert proposed.snapshot("a.txt").read_text() == "from a merge"
    assert proposed.snapshot("new.txt").read_text() == "4"


def test_recording_settles_what_was_pending(proposed):
    assert proposed.run(STRICT, "-k", "same", passed=1).ret == 1
    assert proposed.run(RECORD, STRICT, passed=4).ret == 0
    assert not list(proposed.path.rglob("*.r-pending"))


def test_check_does_not_prune(project):
    assert project.run(CHECK, PRUNE).ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.parametrize(
    ("doubt", "args"), [("unused", []), ("unused", ["-n1"]), ("bare", []), ("path", [])]
)
def test_strict_fails_on_what_the_summary_names(project, doubt, args):
    project.write(says("a", "1"), says("b", "2"))
    assert project.run(RECORD, STRICT, passed=2).ret == 0
    if doubt == "bare":
        project.snapshot("b.txt.r-meta").unlink()
    else:
        by_path = "def test_b(r_snapshot):\n    r_snapshot.path_for('b')\n"
        project.write(says("a", "1"), by_path * (doubt == "path"))
    lenient = project.run()
    lenient.stdout.fnmatch_lines(["  *b.txt"])
    assert (lenient.ret, project.run(STRICT, *args).ret) == (0, 1)
