import contextlib
import json
import types

import pytest
from r_projects import AUTO, RECORD, check, chunk, says, snapshot_in

from pytest_r_snapshot.errors import StaleSnapshotError


@pytest.fixture
def recorded(project):
    project.write(says("a", "one"))
    project.run(RECORD, passed=1)
    return project


def test_an_edited_chunk_fails_in_replay_and_is_recorded_in_auto(recorded):
    recorded.write(chunk("a", 'say("two")'), check("a", "one"))
    result = recorded.run(failed=1)
    result.stdout.fnmatch_lines(["E *a.txt is stale: its R code has changed*--r-snapshot=auto*"])
    recorded.run(AUTO, failed=1).stdout.fnmatch_lines(["E *-two", "1 snapshot changed:", "*a.txt"])
    assert recorded.snapshot("a.txt").read_text() == "two"


def test_an_edited_code_argument_is_stale(project):
    test = "def test_a(r_snapshot):\n    r_snapshot.assert_match_text('1', name='a', code={!r})\n"
    project.write(test.format('say("1")'))
    project.run(RECORD, passed=1)
    project.write(test.format('say("2")'))
    project.run(failed=1).stdout.fnmatch_lines(["E *its R code has changed*"])


def test_moving_and_indenting_a_chunk_is_no_edit(recorded):
    indented = "".join(f"    {line}\n" for line in chunk("a", 'say("one")\n').splitlines())
    recorded.write(check("a", "one") + "\n\n" + indented)
    recorded.run(passed=1)


@pytest.mark.parametrize(
    ("code", "is_in_a_string"),
    [
        ("f(1,@2)", False),
        ("x # it's@y # 'z", False),
        ("'a\\\\'@'b'", False),
        ('r"(\\)"@"b"', False),
        ("x %'% y@'b'", False),
        ("'a@b'", True),
        ('"a\\"@b"', True),
        ("'#' + `a@b`", True),
        ("# it's\n'a@b'", True),
        ('r"-[a]" )-"@b]-"', True),
    ],
)
@pytest.mark.parametrize("margin", [" \n", "\n\t"])
def test_space_around_a_line_break_counts_only_in_a_string(tmp_path, code, is_in_a_string, margin):
    echo = types.SimpleNamespace(run=str)
    snapshot_in(tmp_path, echo).read_text("a", code=code.replace("@", "\n"))
    with pytest.raises(StaleSnapshotError) if is_in_a_string else contextlib.nullcontext():
        snapshot_in(tmp_path, echo, "replay").read_text("a", code=code.replace("@", margin))


def test_moving_the_project_is_no_edit(recorded):
    (recorded.path / "sub").mkdir()
    for name in ("test_x.py", "__r_snapshots__"):
        (recorded.path / name).rename(recorded.path / "sub" / name)
    recorded.run(passed=1)


@pytest.mark.parametrize("mode", ["replay", "auto", "record"])
def test_a_snapshot_whose_chunk_is_gone_fails(recorded, mode):
    recorded.write(check("a", "one"))
    recorded.run(f"--r-snapshot={mode}", failed=1).stdout.fnmatch_lines(["E *ChunkNotFoundError*"])


def test_a_snapshot_edited_to_agree_with_python_fails(recorded):
    recorded.write(chunk("a", 'say("one")'), check("a", "wrong"))
    recorded.snapshot("a.txt").write_text("wrong")
    recorded.run(failed=1).stdout.fnmatch_lines(["E *no longer what R wrote*"])
    recorded.run(AUTO, failed=1)
    assert recorded.snapshot("a.txt").read_text() == "one"


@pytest.mark.parametrize("content", ["", "<<<<<<< HEAD\n{", "[]", '{"format_version": 1}'])
def test_damaged_metadata_is_not_taken_for_none(recorded, content):
    recorded.snapshot("a.txt.r-meta").write_text(content)
    recorded.run(failed=1).stdout.fnmatch_lines(["E *.r-meta file is malformed*"])
    recorded.run(AUTO, passed=1)
    recorded.run(passed=1)


@pytest.mark.parametrize("mode", ["replay", "auto", "record", "check", "propose"])
def test_metadata_of_a_later_format_is_left_alone(recorded, mode):
    path = recorded.snapshot("a.txt.r-meta")
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 4}))
    before = recorded.files()
    result = recorded.run(f"--r-snapshot={mode}", failed=1)
    result.stdout.fnmatch_lines(["E *format_version 4*upgrade*"])
    assert recorded.files() == before


@pytest.mark.parametrize("workers", ["0", "2"])
def test_snapshots_without_metadata_replay_and_are_counted(project, workers):
    project.write(says("a", "one"), says("b", "two"), check("c", "three"))
    for name, text in {"a": "one", "b": "two", "c": "three"}.items():
        project.write(text, name=project.snapshot(f"{name}.txt"))
    result = project.run(AUTO, "-n", workers, passed=3)
    result.stdout.fnmatch_lines(
        ["1 snapshot whose chunk is gone*", "  *c.txt", "2 snapshots without meta*", "  *a.txt"]
    )
    assert (project.runs, len(project.files())) == (0, 3)


def test_recording_adds_metadata_and_keeps_the_bytes(project):
    project.write(says("a", "one"))
    project.write("one", name=project.snapshot("a.txt"))
    project.run(RECORD, passed=1).stdout.no_fnmatch_line("*changed*")
    assert project.files().keys() == {"a.txt", "a.txt.r-meta"}
    assert project.files()["a.txt"] == b"one"


def test_a_snapshot_without_metadata_replays_beside_a_malformed_chunk(project):
    project.write(chunk("b", ""), chunk("b", ""), check("a", "one"))
    project.write("one", name=project.snapshot("a.txt"))
    project.run(passed=1)
    project.run(RECORD, failed=1).stdout.fnmatch_lines(["E *DuplicateChunkLabelError*"])


def test_a_read_that_lacks_the_code_is_reported(project):
    project.write("def test_a(r_snapshot):\n    r_snapshot.record_text('a', code='say(\"1\")')")
    project.run(passed=1)
    project.write(check("a", "1"))
    project.run(passed=1).stdout.fnmatch_lines(["1 snapshot read but not fully checked*", "*a.txt"])


@pytest.mark.real_r
def test_changed_inputs_are_stale(r_project):
    test = "def test_a(r_snapshot):\n    r_snapshot.assert_match_value({}, name='a', inputs={})\n"
    r_project.write(chunk("a", "sum(x, y)"), test.format(6, {"x": [1, 2], "y": 3}))
    r_project.run(RECORD, passed=1)
    r_project.write(chunk("a", "sum(x, y)"), test.format(6, {"y": 3, "x": (1, 2)}))
    r_project.run(passed=1)
    for inputs in (None, {"x": [1, 2], "z": 3}, {"x": [1, 2], "y": 4}):
        r_project.write(chunk("a", "sum(x, y)"), test.format(6, inputs))
        r_project.run(failed=1).stdout.fnmatch_lines(["E *its inputs have changed*"])
    r_project.run(AUTO, failed=1).stdout.fnmatch_lines(["E *Python 6, R 7*"])


@pytest.mark.real_r
def test_a_read_without_the_inputs_still_checks_the_code(r_project):
    read = "def test_a(r_snapshot):\n    assert r_snapshot.read_value('a'{}) == 4\n"
    r_project.write(chunk("a", "x * 2"), read.format(", inputs={'x': 2}"))
    r_project.run(AUTO, passed=1)
    r_project.write(chunk("a", "x * 2"), read.format(""))
    r_project.run(passed=1).stdout.fnmatch_lines(["1 snapshot read but not fully checked*"])
    r_project.write(chunk("a", "x * 3"), read.format(""))
    r_project.run(AUTO, failed=1).stdout.fnmatch_lines(["E *R code has changed*It had inputs*"])


@pytest.mark.real_r
def test_metadata_names_r_and_the_packages_that_the_chunk_loaded(recorder):
    version = recorder.record_text("a", code="library(splines); cat(format(getRversion()))")
    recorder.record_text("b", code="1")
    a, b = (json.loads(recorder.path_for(n).with_suffix(".txt.r-meta").read_text()) for n in "ab")
    assert a["r_version"] == a["packages"]["splines"] == version
    assert a["packages"].keys() - b["packages"].keys() == {"splines"}
