import pytest
from r_projects import PRUNE, RECORD, says

SHARED = "--r-snapshot-dir=snaps"
PLAIN = "def test_plain():\n    pass\n"


@pytest.fixture
def leftover(project):
    """test_x.py uses a and b and no longer old. sub/test_y.py uses c."""
    project.write(says("a", "1"), says("b", "2"), says("old", "3"))
    project.write(says("c", "4"), name="sub/test_y.py")
    project.run(RECORD, passed=4)
    project.write(says("a", "1"), says("b", "2"))
    return project


def snapshots(project):
    return sorted(path.stem for path in project.path.rglob("*.txt"))


@pytest.mark.parametrize("xdist", [[], ["-n2"]])
def test_unused_snapshots_are_listed_and_deleted_only_on_the_flag(leftover, xdist):
    result = leftover.run(RECORD, *xdist, passed=3)
    result.stdout.fnmatch_lines([f"1 snapshot unused*{PRUNE}*", "  *test_x/old.txt"])
    assert snapshots(leftover) == ["a", "b", "c", "old"]
    result = leftover.run(PRUNE, *xdist, passed=3)
    result.stdout.fnmatch_lines(["1 snapshot unused and deleted:", "  *test_x/old.txt"])
    assert leftover.files().keys() == {"a.txt", "a.txt.r-meta", "b.txt", "b.txt.r-meta"}
    assert snapshots(leftover) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "selection",
    [
        "-k test_a",
        "-k test_a -n2",
        "-m skip",
        "test_x.py::test_a",
        "test_x.py",
        "sub",
        "--ignore=sub",
        "--ignore=test_x.py",
        "--deselect=test_x.py::test_b",
        "--lf",
        "--collect-only",
        "--setup-only",
        "--setup-plan",
    ],
)
def test_a_partial_run_deletes_nothing_and_says_why(leftover, selection):
    result = leftover.run(PRUNE, *selection.split())
    result.stdout.fnmatch_lines([f"{PRUNE} removed nothing, as the run was partial: *"])
    assert snapshots(leftover) == ["a", "b", "c", "old"]


@pytest.mark.parametrize(
    ("source", "args"),
    [
        ("def test_z():\n    assert False", []),
        ("def test_z():\n    assert False", ["-x"]),
        ("import missing_module", ["--continue-on-collection-errors"]),
        ("import pytest\ndef test_z():\n    pytest.exit('enough', returncode=0)", []),
        ("import os\ndef test_z():\n    os._exit(1)", ["-n2"]),
    ],
)
def test_a_run_that_went_wrong_deletes_nothing(leftover, source, args):
    leftover.write(source, name="test_z.py")
    leftover.run(PRUNE, *args).stdout.fnmatch_lines([f"{PRUNE} removed nothing*"])
    assert snapshots(leftover) == ["a", "b", "c", "old"]


@pytest.mark.parametrize(
    "source",
    [
        "import pytest\npytestmark = pytest.mark.skip\n" + says("c", "4"),
        "import pytest\npytest.importorskip('missing_module')\n" + says("c", "4"),
        "import pytest\n" + says("c", "4").replace("    r_", "    pytest.xfail()\n    r_"),
    ],
)
def test_a_skipped_test_makes_the_run_partial(leftover, source):
    leftover.write(source, name="sub/test_y.py")
    result = leftover.run(PRUNE)
    result.stdout.fnmatch_lines([f"{PRUNE} removed nothing*c.txt*"])
    assert snapshots(leftover) == ["a", "b", "c", "old"]


def test_a_skip_that_left_no_snapshot_unread_does_not_block_pruning(leftover):
    leftover.write("import pytest\n@pytest.mark.skip\n", PLAIN, name="test_z.py")
    leftover.run(PRUNE, passed=3, skipped=1)
    assert snapshots(leftover) == ["a", "b", "c"]


def test_a_partial_run_reports_a_lost_chunk_but_calls_nothing_unused(leftover):
    result = leftover.run("-k", "test_a", passed=1)
    result.stdout.fnmatch_lines(["1 snapshot whose chunk is gone:", "  *old.txt"])
    result.stdout.no_fnmatch_line("*snapshot* unused*")


def test_testpaths_says_what_a_whole_run_is(project):
    project.write(says("a", "1"), name="tests/test_x.py")
    project.write(says("b", "2"), name="examples/test_y.py")
    project.run(RECORD, passed=2)
    project.write(PLAIN, name="tests/test_x.py")
    project.run(PRUNE, "tests", passed=1).stdout.fnmatch_lines(["*test_y.py has snapshots and*"])
    project.ini("testpaths = test*")
    project.run(PRUNE, passed=1)
    assert snapshots(project) == ["b"]


def test_the_snapshots_of_a_deleted_test_file_are_unused(leftover):
    (leftover.path / "sub/test_y.py").unlink()
    leftover.run(PRUNE, passed=2)
    assert snapshots(leftover) == ["a", "b"]
    assert not (leftover.path / "sub/__r_snapshots__").exists()


def test_path_for_counts_as_a_use(leftover):
    leftover.write("def test_a(r_snapshot):\n    assert r_snapshot.path_for('old').exists()")
    leftover.run(PRUNE, passed=2)
    assert snapshots(leftover) == ["c", "old"]


def test_a_shared_folder_loses_only_snapshots(project):
    project.write(says("a", "1"), says("old", "2"))
    project.run(RECORD, SHARED, passed=2)
    project.write(says("a", "1"))
    project.write("mine", name="snaps/notes.txt")
    project.write("mine", name="snaps/data/table.txt")
    project.run(PRUNE, SHARED, passed=1)
    assert snapshots(project) == ["a", "notes", "table"]


def test_a_shared_folder_keeps_what_a_namesake_outside_the_run_uses(project):
    project.write(says("a", "1"), name="one/test_x.py")
    project.write(says("b", "2"), name="two/test_x.py")
    project.run(RECORD, SHARED, passed=2)
    project.run(PRUNE, SHARED, "one", passed=1).stdout.no_fnmatch_line("*snapshot* unused*")
    assert snapshots(project) == ["a", "b"]


def test_a_long_list_is_cut_unless_verbose(project):
    project.write(*(says(f"s{n:02}", "1") for n in range(30)))
    project.run(RECORD, passed=30)
    project.write(PLAIN)
    project.run().stdout.fnmatch_lines(["30 snapshots unused*", "  and 5 more (-v lists all)"])
    project.run("-v").stdout.fnmatch_lines(["*s29.txt"])
