import pytest
from r_projects import AUTO, FENCE, RECORD, check, chunk, says

from pytest_r_snapshot.errors import SnapshotNameError


def test_replay_explains_a_missing_snapshot_and_writes_nothing(project):
    project.write(says("a", "one"))
    result = project.run(failed=1)
    result.stdout.fnmatch_lines(["E *SnapshotNotFoundError*a.txt*--r-snapshot=record*"])
    assert (project.files(), project.runs) == ({}, 0)


@pytest.mark.parametrize("flag", [RECORD, AUTO, "--r-snapshot-record", "--r-snapshot-auto"])
def test_a_recording_replays_without_the_runner(project, flag):
    project.write(says("a", "one"))
    project.run(flag, passed=1).stdout.fnmatch_lines(["1 snapshot recorded:", "  *test_x/a.txt"])
    assert project.snapshot("a.txt").read_bytes() == b"one"
    project.run(passed=1).stdout.no_fnmatch_line("*= pytest-r-snapshot =*")
    assert project.runs == 1


def test_auto_records_only_what_is_missing_and_record_everything(project):
    project.write(says("a", "one"))
    project.run(RECORD, passed=1)
    project.write(says("a", "one"), says("b", "two"))
    project.run(AUTO, passed=2)
    assert project.runs == 2
    project.run(RECORD, passed=2).stdout.fnmatch_lines(["2 snapshots recorded again, *same*"])
    assert project.runs == 4


def test_recording_still_compares(project):
    project.write(chunk("a", 'say("one")'), check("a", "two"))
    project.run(RECORD, failed=1).stdout.fnmatch_lines(["E *-one", "E *+two"])
    assert project.snapshot("a.txt").read_text() == "one"


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_chunk_that_many_tests_share_runs_once(project, workers):
    project.write(chunk("a", 'say("one")'), *(check("a", "one", f"n{n}") for n in range(12)))
    project.run(RECORD, "-n", workers, passed=12).stdout.fnmatch_lines(["1 snapshot recorded:"])
    assert project.runs == 1


READ = "def test_read(r_snapshot):\n    assert r_snapshot.read_text('a') == {!r}\n"


@pytest.mark.parametrize("flag", [RECORD, AUTO])
def test_read_text_honours_the_mode(project, flag):
    project.write(chunk("a", 'say("one")'), READ.format("one"))
    project.run(failed=1)
    project.run(flag, passed=1)
    project.write(chunk("a", 'say("two")'), READ.format("two"))
    project.run(failed=1).stdout.fnmatch_lines(["E *StaleSnapshotError*"])
    project.run(flag, passed=1)


def test_read_text_without_a_chunk_reads_the_file_in_record_mode(project):
    project.write(READ.format("kept"))
    project.write("kept", name="__r_snapshots__/test_x/a.txt")
    project.run(RECORD, passed=1)
    assert project.runs == 0


def test_record_text_writes_in_replay_mode(project):
    project.write(
        """
        def test_a(r_snapshot):
            assert r_snapshot.record_text("a", ext="csv", code='say("1,2")') == "1,2"
            assert r_snapshot.path_for("a", ext=".csv").read_text() == "1,2"
        """
    )
    project.run(passed=1)


def test_a_failed_recording_leaves_the_old_files(project):
    project.write(says("a", "one"))
    project.run(RECORD, passed=1)
    before = project.files()
    project.write(chunk("a", "stop()"), check("a", "one"))
    project.run(RECORD, failed=1)
    assert project.files() == before


def test_text_that_the_encoding_cannot_hold_leaves_the_old_files(project):
    project.write(says("a", "é"))
    project.run(RECORD, "--r-snapshot-encoding=latin-1", passed=1)
    before = project.files()
    assert before["a.txt"] == b"\xe9"
    project.write(says("a", "中"))
    result = project.run(RECORD, "--r-snapshot-encoding=latin-1", failed=1)
    result.stdout.fnmatch_lines(["E *'中', which latin-1 cannot hold*"])
    assert project.files() == before


def test_a_folder_that_is_a_file_is_explained(project):
    project.write(says("a", "one"))
    project.write("", name="__r_snapshots__")
    project.run(RECORD, failed=1).stdout.fnmatch_lines(["E *RSnapshotError*--r-snapshot-dir*"])


def test_code_may_hold_fenced_chunks(project):
    text = f'{FENCE}{{r, a}}\nsay("one")\n{FENCE}\n{FENCE}{{r, b}}\nsay("two")\n{FENCE}'
    project.write(
        f"def test_b(r_snapshot):\n    assert r_snapshot.record_text('b', code={text!r}) == 'two'\n"
        f"def test_c(r_snapshot):\n    r_snapshot.record_text('c', code={text!r})\n"
    )
    project.run(passed=1, failed=1).stdout.fnmatch_lines(["E *code= has no R chunk labelled 'c'*"])


def test_a_misspelt_label_gets_a_suggestion(project):
    project.write(chunk("median", 'say("1")'), check("medain", "1"))
    project.run(RECORD, failed=1).stdout.fnmatch_lines(["E *ChunkNotFound*Did you mean 'median'?*"])


@pytest.mark.parametrize("name", ["", " ", ".", "..", "a/b", "a\\b", "../a", "a\nb", None])
def test_a_name_that_is_no_file_name_is_refused(r_snapshot, name):
    with pytest.raises(SnapshotNameError):
        r_snapshot.path_for(name)


@pytest.mark.parametrize("ext", ["/x", ".txt.r-meta", ".R-META"])
def test_an_ext_that_reaches_another_file_is_refused(r_snapshot, ext):
    with pytest.raises(SnapshotNameError):
        r_snapshot.path_for("a", ext=ext)


@pytest.mark.parametrize(
    ("name", "ext", "file"),
    [(" a ", None, "a.txt"), ("a.b-c_d", "csv", "a.b-c_d.csv"), ("a", "", "a.txt")],
)
def test_default_path(r_snapshot, request, name, ext, file):
    folder = request.path.parent / "__r_snapshots__" / "test_modes"
    assert r_snapshot.path_for(name, ext=ext) == folder / file


@pytest.mark.parametrize("mark", ["pytest.mark.r_snapshot", "r_snapshot"])
def test_the_marker_requires_its_chunk(project, mark):
    imports = "import pytest\nfrom pytest_r_snapshot import r_snapshot\n"
    project.write(imports, chunk("a", 'say("1")'), f"@{mark}(name='a')\n", check("a", "1"))
    project.run(RECORD, passed=1)
    project.write(imports, chunk("a", 'say("1")'), f"@{mark}('a')\n@{mark}('b')\n", check("a", "1"))
    project.run(errors=1).stdout.fnmatch_lines(["E *no R chunk labelled 'b'*"])


@pytest.mark.parametrize("arguments", ["", "'a', name='a'", "'a', extension='.csv'"])
def test_a_malformed_marker_is_an_error(project, arguments):
    mark = f"import pytest\n@pytest.mark.r_snapshot({arguments})\n"
    project.write(chunk("a", 'say("1")'), mark, check("a", "1"))
    project.run(RECORD, errors=1).stdout.fnmatch_lines(["E *marker takes one name*"])


@pytest.mark.parametrize(("existing", "used"), [(None, "a.csv"), ("a.txt", "a.txt")])
def test_the_markers_ext_names_the_file_unless_an_old_one_is_there(project, existing, used):
    mark = "import pytest\n@pytest.mark.r_snapshot('a', ext='.csv')\n"
    project.write(chunk("a", 'say("1")'), mark, check("a", "1"))
    if existing:
        project.write("1", name=project.snapshot(existing))
    project.run(AUTO, passed=1)
    assert {name.removesuffix(".r-meta") for name in project.files()} == {used}


def test_an_old_snapshot_under_a_marker_with_ext_replays_after_recording(project):
    mark = "import pytest\n@pytest.mark.r_snapshot('a', ext='.csv')\n"
    project.write(chunk("a", 'say("1")'), mark, check("a", "1"))
    project.write("1", name=project.snapshot("a.txt"))
    project.run(RECORD, passed=1)
    project.run(passed=1)
