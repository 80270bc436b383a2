import pytest
from r_projects import AUTO, RECORD, chunk, says

BY_PARAMETER = """
import pytest

@pytest.mark.parametrize("n", ["1", "2"])
def test_a(r_snapshot, n):
    r_snapshot.assert_match_text(n, name={name}, code=f'say("{{n}}")')
"""
CLASH = ["E *SnapshotClashError*a.txt*", "E *Give each its own name*"]
SHARED = "--r-snapshot-dir=snaps"


@pytest.mark.parametrize("flag", [RECORD, AUTO])
@pytest.mark.parametrize("xdist", [[], ["-n2"]])
def test_parameters_cannot_share_a_path(project, flag, xdist):
    project.write(BY_PARAMETER.format(name="'a'"))
    result = project.run(flag, *xdist, passed=1, failed=1)
    result.stdout.fnmatch_lines(CLASH)
    for parameter in "12":
        result.stdout.re_match_lines([rf"E +test_x.py::test_a\[{parameter}\]"])
    assert project.runs == 1


def test_a_name_for_each_parameter_is_fine(project):
    project.write(BY_PARAMETER.format(name="f'a-{n}'"))
    project.run(RECORD, passed=2)
    project.run(passed=2)


def test_a_clash_is_refused_in_replay_even_without_metadata(project):
    project.write(BY_PARAMETER.format(name="'a'").replace("text(n,", "text('1',"))
    project.write("1", name=project.snapshot("a.txt"))
    project.run(passed=1, failed=1).stdout.fnmatch_lines(CLASH)


@pytest.mark.parametrize(
    "call",
    [
        "record_text('a', code='say(\"2\")')",
        "read_text('a', code='say(\"2\")')",
        "read_text('a', inputs={'x': 1})",
    ],
)
def test_a_second_call_cannot_bring_other_code_or_inputs(project, call):
    project.write(says("a", "1"), f"def test_b(r_snapshot):\n    r_snapshot.{call}\n")
    project.run(RECORD, passed=1, failed=1).stdout.fnmatch_lines(CLASH)
    assert project.snapshot("a.txt").read_text() == "1"


def test_a_text_and_a_value_cannot_share_a_path(project):
    project.write(
        chunk("a", 'say("1")'),
        """
        def test_a(r_snapshot):
            r_snapshot.read_text("a", ext=".json")
            r_snapshot.read_value("a")
        """,
    )
    project.run(RECORD, failed=1).stdout.fnmatch_lines(["E *SnapshotClashError*a.json*"])


@pytest.fixture
def same_stem(project):
    project.write(says("a", "1"), name="one/test_x.py")
    project.write(says("a", "2"), name="two/test_x.py")
    return project


@pytest.mark.parametrize("xdist", [[], ["-n2", "--dist=loadfile"]])
def test_files_with_one_stem_cannot_share_a_path(same_stem, xdist):
    same_stem.run(RECORD, SHARED, *xdist, passed=1, failed=1).stdout.fnmatch_lines(CLASH)
    assert same_stem.runs == 1


@pytest.mark.parametrize("mode", ["replay", "auto", "record"])
def test_files_with_one_stem_clash_across_runs(same_stem, mode):
    same_stem.run(RECORD, SHARED, "one", passed=1)
    before = same_stem.files("snaps")
    result = same_stem.run(f"--r-snapshot={mode}", SHARED, "two", failed=1)
    result.stdout.fnmatch_lines([CLASH[0], "E *one/test_x.py (which recorded it*", CLASH[1]])
    assert same_stem.files("snaps") == before


def test_files_with_one_stem_are_apart_by_default(same_stem):
    same_stem.run(RECORD, passed=2)
    same_stem.run(passed=2)


def test_files_with_one_stem_may_share_equal_code_and_edit_it_together(project):
    for text in "12":
        project.write(says("a", text), name="one/test_x.py")
        project.write(says("a", text), name="two/test_x.py")
        project.run(AUTO, SHARED, passed=2)
    assert project.runs == 2


def test_a_moved_test_file_is_no_clash(same_stem):
    same_stem.run(RECORD, SHARED, "one", passed=1)
    (same_stem.path / "one/test_x.py").unlink()
    same_stem.run(AUTO, SHARED, passed=1)
