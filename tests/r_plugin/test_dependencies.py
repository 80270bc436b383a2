"""What a snapshot depends on besides its chunk: files, set-up, settings and the R that ran."""

import shutil
import types
import warnings

import pytest
from r_projects import AUTO, RECORD, STORED, chunk, snapshot_in

from pytest_r_snapshot.errors import (
    RExecutionError,
    RSnapshotError,
    RSnapshotWarning,
    StaleSnapshotError,
)
from pytest_r_snapshot.runner import ForkRRunner, SubprocessRRunner

pytestmark = pytest.mark.real_r


@pytest.fixture
def read(tmp_path, fork_runner):
    """Reads a value in a mode, with R in the project's folder."""

    def read(code, mode="record", **settings):
        snapshot = snapshot_in(tmp_path, fork_runner, mode, **settings)
        return snapshot.read_value("a", code=f"setwd('{tmp_path}'); {code}")

    (tmp_path / "mes données").mkdir()
    (tmp_path / "mes données/é.R").write_text("1\n", encoding="utf-8")
    return read


PATH = "file.path('mes données', paste0('é', '.R'))"


@pytest.mark.parametrize(
    "code",
    [
        f"source({PATH})$value",
        f"sys.source({PATH}, new.env())",
        f"read.csv({PATH}, header = FALSE)",
        f"scan({PATH}, quiet = TRUE)",
        f"readBin({PATH}, 'raw')",
        f"dget({PATH})",
        f"readLines(gzfile({PATH}))",
        f"file.copy({PATH}, tempfile())",
        "setwd('mes données'); readLines(paste0('é', '.R'))",
        "system2('cat', shQuote('mes données/é.R'), stdout = TRUE)",
    ],
)
def test_an_edit_to_a_file_that_was_read_is_stale(read, tmp_path, code):
    value = read(code)
    path = tmp_path / "mes données/é.R"
    path.write_bytes(b"\xef\xbb\xbf1\r\n")
    assert read(code, "replay") == value
    path.write_text("2\n")
    with pytest.raises(StaleSnapshotError, match=r"é\.R, which R read, has changed"):
        read(code, "replay")


@pytest.mark.parametrize(
    "write", ["write(1, 'out')", "writeLines('1', file('out'))", "saveRDS(1, 'out')"]
)
def test_a_file_that_the_chunk_writes_is_no_dependency(read, tmp_path, write):
    code = f"{write}; length(readBin('out', 'raw'))"
    read(code)
    read(code)
    (tmp_path / "out").unlink()
    assert read(code, "replay") == 1


def test_a_new_file_in_a_folder_that_was_listed_is_stale(read, tmp_path):
    code = "for (f in list.files('mes données', 'R$', full.names = TRUE)) source(f); 1"
    read(code)
    (tmp_path / "mes données/notes.md").touch()
    read(code, "replay")
    (tmp_path / "mes données/new.R").touch()
    with pytest.raises(StaleSnapshotError, match=r"new\.R has been added"):
        read(code, "replay")


@pytest.mark.parametrize("pattern", ["mes données", "*/*.R", "mes données/é.R"])
def test_declared_files(read, tmp_path, pattern):
    read("1")
    with pytest.raises(StaleSnapshotError, match="declared after"):
        read("1", "replay", files=[pattern])
    read("1", files=[pattern])
    read("1", "replay", files=[pattern])
    (tmp_path / "mes données/é.R").write_text("2")
    with pytest.raises(StaleSnapshotError, match="has changed"):
        read("1", "replay", files=[pattern])
    with pytest.raises(RSnapshotError, match="matches no file"):
        read("1", files=["*.cvs"])


def test_a_runner_of_the_users_own_has_spelled_names_followed(tmp_path):
    (tmp_path / "a.R").write_text("source('b.R')")
    (tmp_path / "b.R").write_text("1")
    echo = types.SimpleNamespace(run=str)
    snapshot_in(tmp_path, echo).read_text("a", code="source('a.R')")
    (tmp_path / "b.R").write_text("2")
    with pytest.raises(StaleSnapshotError, match=r"b\.R, which R read"):
        snapshot_in(tmp_path, echo, "replay").read_text("a", code="source('a.R')")


def test_a_file_outside_the_project_draws_a_warning(read, tmp_path_factory, monkeypatch):
    outside = tmp_path_factory.mktemp("other") / "data"
    outside.touch()
    read(f"readLines('{outside}')")
    monkeypatch.setattr("tempfile.gettempdir", lambda: "/elsewhere")
    with pytest.warns(RSnapshotWarning, match="outside the project"):
        read(f"readLines('{outside}')")


def test_only_settings_that_change_results_count(read):
    read("1", env={"TZ": "UTC", "R_LIBS": "here"}, timeout=9)
    read("1", "replay", env={"TZ": "UTC"}, runner="subprocess", rscript="other")
    for other in ({}, {"env": {"TZ": "CET"}}, {"env": {"TZ": "UTC"}, "profile": True}):
        with pytest.raises(StaleSnapshotError, match="a setting has changed"):
            read("1", "replay", **other)


def test_set_up_runs_silently_from_the_project_inwards(r_project):
    r_project.ini("r_snapshot_setup = shared.R")
    r_project.write("\ufefforder <- 'project'; x <- 0; print('noise')", name="shared.R")
    r_project.write(
        "import pytest\npytestmark = pytest.mark.r_snapshot_setup('s')\n",
        chunk("s", "order <- c(order, 'module')"),
        """
        @pytest.mark.r_snapshot_setup(code="order <- c(order, 'test')")
        def test_a(r_snapshot):
            text = r_snapshot.read_text(code="cat(order, x)", inputs={"x": 1})
            assert text == "project module test 1"
        """,
    )
    r_project.run(RECORD, passed=1)
    r_project.write("1\nstop('broken')", name="shared.R")
    r_project.run(failed=1).stdout.fnmatch_lines(["E *its R set-up has changed*"])
    r_project.run(AUTO, failed=1).stdout.fnmatch_lines(["E *shared.R:2: R failed in the set-up*"])


def test_a_profile_is_used_only_on_request(r_project):
    r_project.write("options(digits = 3)\n", name="more.R")
    r_project.write(
        "def test_a(r_snapshot):\n    r_snapshot.assert_match_text('3.14', code='cat(pi)')"
    )
    r_project.write("source('more.R')\n", name=".Rprofile")
    r_project.run(RECORD, failed=1).stdout.fnmatch_lines(["*ignored*.Rprofile*r_snapshot_profile*"])
    r_project.ini("r_snapshot_profile = true")
    r_project.run(AUTO, passed=1).stdout.no_fnmatch_line("*RSnapshotWarning*")
    r_project.write("options(digits = 4)\n", name="more.R")
    r_project.run(failed=1).stdout.fnmatch_lines(["E *more.R, which R read, has changed*"])


@pytest.mark.parametrize(
    ("code", "depends"),
    [
        ("sort(c('b', 'A', 'a', 'B'))", True),
        ("rank(c('é', 'f'))", True),
        ("coef(lm(1:4 ~ c('a', 'B', 'a', 'B')))", True),
        ("table(c('x_1', 'x1'))", True),
        ("sort(c('b', 'a', 'ab', '1'))", False),
        ("sort(c('b', 'A', 'a', 'B'), method = 'radix')", False),
        ("library(stats4); setClass('zB', list(a = 'list', B = 'list')); 1", False),
    ],
)
def test_a_sort_that_the_locale_decides_draws_a_warning(read, code, depends):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read(code, env={"LC_COLLATE": "C"})
        assert not caught
        read(code)
    assert ["sort order" in str(each.message) for each in caught] == [True] * depends


@pytest.mark.parametrize(
    ("kind", "variable"), [(ForkRRunner, "LANG"), (SubprocessRRunner, "LC_TIME")]
)
def test_a_missing_locale_is_an_error(kind, variable):
    with pytest.raises(RExecutionError, match=f"{variable} is xx_XX.UTF-8, and this machine lacks"):
        kind(env_overrides={variable: "xx_XX.UTF-8"}).run("1")


def test_inputs_are_checked_without_code(recorder, tmp_path):
    recorder.read_value("a", code="sum(x)", inputs={"x": [1, 2]})
    replay = snapshot_in(tmp_path, None, "replay")
    replay.assert_match_value(3, name="a", inputs={"x": [1, 2]})
    with pytest.raises(StaleSnapshotError, match="inputs have changed"):
        replay.assert_match_value(3, name="a", inputs={"x": [10, 20]})


def test_an_old_hash_of_inputs_replays_with_a_warning(r_project):
    shutil.copytree(STORED.with_name("v1_spelling"), r_project.path, dirs_exist_ok=True)
    before = r_project.files()
    r_project.run(AUTO, passed=2).stdout.fnmatch_lines(["*recorded by a release that*"] * 2)
    assert r_project.files() == before
    source = r_project.path / "test_spelling.py"
    r_project.write(source.read_text().replace("12", "13").replace("1e5", "2e5"), name=source)
    r_project.run(failed=2)
