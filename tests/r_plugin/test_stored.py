import shutil

import pytest
from r_projects import RECORD, STORED

from pytest_r_snapshot._cli import main


@pytest.fixture
def stored(r_project):
    shutil.copytree(STORED, r_project.path, dirs_exist_ok=True)
    return r_project


def test_version_1_replays_without_r_numpy_or_pandas(stored, monkeypatch):
    block = "import sys\nsys.modules.update(numpy=None, pandas=None)\n"
    stored.write(block, name="no_numpy.py")
    monkeypatch.setenv("PATH", str(stored.path))
    result = stored.pytester.runpytest_subprocess("-p", "no_numpy", "test_v1.py")
    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines(["1 snapshot without metadata*", "3 snapshots from an early*"])


def test_version_1_hashes_of_frames_and_arrays_still_hold(stored):
    stored.run("test_v1_frames.py", passed=1)


@pytest.mark.real_r
def test_recording_version_1_again_adds_only_the_time_zones(stored):
    result = stored.run(RECORD, "-k", "not test_value", passed=4)
    result.stdout.fnmatch_lines(["1 snapshot changed:", "*a.json", "3 snapshots recorded again*"])


@pytest.fixture
def version_2(r_project):
    shutil.copytree(STORED.with_name("v2"), r_project.path, dirs_exist_ok=True)
    return r_project


def test_version_2_replays_without_r(version_2):
    version_2.run("--r-snapshot-rscript=no-such-r", passed=7)


def test_a_pending_change_of_version_2_can_be_accepted(version_2):
    assert main(["review", "--accept"]) == 0
    assert version_2.snapshot("text.txt", "test_v2").read_text() == "total 3"
    assert version_2.run("--r-snapshot-strict", passed=7).ret == 0


@pytest.mark.real_r
@pytest.mark.parametrize("runner", ["fork", "subprocess"])
def test_recording_gives_the_stored_bytes(version_2, runner):
    result = version_2.run(RECORD, f"--r-snapshot-runner={runner}", "-k", "not search", passed=6)
    result.stdout.fnmatch_lines(["6 snapshots recorded again, with the same result"])
