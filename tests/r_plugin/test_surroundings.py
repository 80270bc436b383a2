"""A snapshot goes stale with what surrounds its code, and not with a move of its test file."""

import shutil
import types
from pathlib import Path

import pytest
from r_projects import AUTO, PRUNE, RECORD, STRICT, snapshot_in

from pytest_r_snapshot.errors import RSnapshotWarning, StaleSnapshotError, UnsupportedValueError
from pytest_r_snapshot.runner import ForkRRunner

real_r = pytest.mark.real_r


@pytest.fixture
def read(tmp_path, fork_runner):
    def read(code, mode="record"):
        snapshot = snapshot_in(tmp_path, fork_runner, mode)
        return snapshot.read_value("a", code=f"setwd('{tmp_path}'); {code}")

    return read


@real_r
@pytest.mark.parametrize(
    "code",
    [
        "file.exists(file.path('R', paste0('local', '.R')))",
        "file.size('R/local.R')",
        "is.null(tryCatch(source('R/local.R'), warning = function(w) NULL))",
        "length(list.files('R'))",
    ],
)
def test_a_file_that_was_looked_for_appears_or_goes(read, tmp_path, code):
    read(code)
    (tmp_path / "R").mkdir()
    read(code, "replay")
    (tmp_path / "R/local.R").write_text("1")
    with pytest.raises(StaleSnapshotError, match=r"local\.R"):
        read(code, "replay")
    read(code)
    if "list.files" not in code:
        (tmp_path / "R/local.R").unlink()
        with pytest.raises(StaleSnapshotError, match=r"local\.R"):
            read(code, "replay")


def test_a_runner_of_the_users_own_shows_the_absent_files_that_are_spelled(tmp_path):
    echo = types.SimpleNamespace(run=str)
    snapshot_in(tmp_path, echo).read_text("a", code="file.exists('local.R')")
    (tmp_path / "local.R").touch()
    with pytest.raises(StaleSnapshotError, match="has appeared"):
        snapshot_in(tmp_path, echo, "replay").read_text("a", code="file.exists('local.R')")


VARIABLE = """
import os
def test_a(r_snapshot, monkeypatch, tmp_path):
    monkeypatch.setenv("UNUSED", str(os.urandom(4).hex()))
    monkeypatch.setenv("OUT", str(tmp_path))
    {line}
    r_snapshot.read_value(code="Sys.getenv(c('OUT', 'SHELLS')); {code}")
"""


@real_r
@pytest.mark.parametrize(
    ("code", "before"),
    [
        ("Sys.getenv(toupper('k'))", "monkeypatch.setenv('K', '1')"),
        ("Sys.getenv(toupper('k'))", "pass"),
        ("system('echo $K', intern = TRUE)", "monkeypatch.setenv('K', '1')"),
    ],
)
def test_a_variable_that_the_test_sets_for_r(r_project, monkeypatch, code, before):
    r_project.write(VARIABLE.format(line=before, code=code))
    r_project.run(RECORD, passed=1)
    monkeypatch.setenv("SHELLS", "own")
    r_project.run(passed=1)
    r_project.write(VARIABLE.format(line="monkeypatch.setenv('K', '2')", code=code))
    r_project.run(failed=1).stdout.fnmatch_lines(["E *variable K, which its R code uses*"])


@real_r
def test_a_variable_from_conftest_counts_under_xdist_too(r_project):
    r_project.write(VARIABLE.format(line="pass", code="Sys.getenv('K')"))
    for value, flag, outcome in [(1, RECORD, "passed"), (1, "-q", "passed"), (2, "-q", "failed")]:
        r_project.write(f"import os\nos.environ['K'] = '{value}'", name="conftest.py")
        r_project.pytester.runpytest_subprocess("-n1", flag).assert_outcomes(**{outcome: 1})


@real_r
def test_auto_records_again_after_a_package_is_upgraded(tmp_path, tmp_path_factory):
    source, library = tmp_path_factory.mktemp("tiny"), tmp_path_factory.mktemp("library")
    runner = ForkRRunner(env_overrides={"R_LIBS": str(library)})
    (source / "R").mkdir()
    (source / "NAMESPACE").write_text("export(k)\n")

    def read(mode, runner=runner):
        return snapshot_in(tmp_path, runner, mode).read_value("a", code="tiny::k")

    try:
        for version in (1, 2):
            (source / "DESCRIPTION").write_text(f"Package: tiny\nVersion: {version}.0-1\n")
            (source / "R/k.R").write_text(f"k <- {version}\n")
            runner.run(f"install.packages('{source}', '{library}', NULL, quiet = TRUE)")
            if version == 2:
                assert read("replay") == read("auto", ForkRRunner(rscript="no-such-r")) == 1
            assert read("auto") == version
        shutil.rmtree(library / "tiny")
        assert read("auto") == 2
    finally:
        runner.close()


@real_r
@pytest.mark.parametrize("marker", ["r_snapshot_files('ref.R')", "filterwarnings('error')"])
def test_a_test_file_moves_with_its_snapshots(r_project, marker):
    test = f"""
        import pytest
        @pytest.mark.{marker}
        def test_a(r_snapshot):
            r_snapshot.assert_match_value(2, code="source('ref.R'); k")
    """
    r_project.write("k <- 2\n", name="ref.R")
    r_project.write(test, name="unit/test_x.py")
    r_project.run(AUTO, passed=1)
    (r_project.path / "tests").mkdir()
    (r_project.path / "unit").rename(r_project.path / "tests/unit")
    r_project.write("k <- 2\n", name="tests/ref.R")
    assert r_project.run(STRICT, passed=1).ret == 0
    r_project.write("k <- 3\n", name="ref.R")
    r_project.run(failed=1).stdout.fnmatch_lines(["E *ref.R, which R read, has changed*"])


@pytest.mark.parametrize(
    ("raises", "outcome"),
    [("None", "failed"), ("Exception", "failed"), ("errors.RSnapshotError", "xfailed")],
)
def test_xfail_hides_no_missing_or_stale_snapshot(project, raises, outcome):
    test = f"""
        import pytest
        from pytest_r_snapshot import errors
        @pytest.mark.xfail(raises={raises})
        def test_a(r_snapshot):
            r_snapshot.assert_match_text("other", code='say("%s")')
    """
    project.write(test % 1)
    project.run(**{outcome: 1})
    project.run(RECORD, **{"xfailed" if outcome == "failed" else "failed": 1})
    project.write(test % 2)
    assert project.run(**{outcome: 1}).ret == (outcome == "failed")


CASES = """
import pytest
@pytest.mark.parametrize("letter", ["b", "B"])
def test_a(r_snapshot, letter):
    r_snapshot.assert_match_text(letter, code=f'say("{letter}")')
    r_snapshot.assert_match_text(letter, name=letter, code=f'say("{letter}")')
"""


@pytest.mark.parametrize("runs", [[[]], [["-n2"]], [["test_x.py::test_a[B]"], []]])
def test_names_that_differ_only_in_case_get_files_that_do_not(project, runs):
    project.write(CASES)
    for args in runs:
        assert project.run(AUTO, *args).ret == 0
    assert project.run(STRICT, PRUNE, passed=2).ret == 0
    assert len({name.lower() for name in project.files()}) == 8


def test_such_files_from_an_earlier_release_replay_with_a_warning(tmp_path):
    snapshot = snapshot_in(tmp_path, None, "replay")
    (folder := tmp_path / "__r_snapshots__/test_x").mkdir(parents=True)
    for letter in "bB":
        (folder / f"{letter}.txt").write_text(letter)
    with pytest.warns(RSnapshotWarning, match="one file on macOS and Windows"):
        snapshot.assert_match_text("B", name="B")


@real_r
def test_a_name_that_happens_to_hold_one_case_serves_all(r_project):
    r_project.write(
        """
        import pytest
        NAME = "chi2"
        @pytest.mark.parametrize("df", [1, 2, 3])
        def test_a(r_snapshot, df):
            r_snapshot.assert_port(lambda df: df, name=NAME, code="df", inputs={"df": df})
        """
    )
    r_project.run(RECORD, passed=3)
    assert r_project.run(STRICT, passed=3).ret == 0


@real_r
def test_a_file_is_an_input_by_its_content(tmp_path, fork_runner):
    def check(file, mode, port=lambda f: [".csv", len(f["data"].read_bytes())]):
        code = "list(sub('.*[.]', '.', f$data), file.size(f$data))"
        snapshot = snapshot_in(tmp_path, fork_runner, mode)
        snapshot.assert_port(port, name="a", code=code, inputs={"f": {"data": file}})

    for name in ("mes données.csv", "other.csv"):
        (tmp_path / name).write_bytes(b"x\n\0\xff")
    check(tmp_path / "mes données.csv", "record")
    check(file := tmp_path / "other.csv", "replay")
    with pytest.raises(AssertionError, match="changed its input 'f'"):
        check(file, "replay", lambda f: f["data"].write_text("x"))
    with pytest.raises(StaleSnapshotError, match="inputs have changed"):
        check(file, "replay")
    with pytest.raises(UnsupportedValueError, match="cannot be read"):
        check(Path("absent.csv"), "replay")
