import shutil

import pytest
from r_projects import RECORD, STORED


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
    result.stdout.fnmatch_lines(["1 snapshot without metadata*"])


def test_version_1_hashes_of_frames_and_arrays_still_hold(stored):
    stored.run("test_v1_frames.py", passed=1)


@pytest.mark.real_r
@pytest.mark.parametrize("runner", ["fork", "subprocess"])
def test_recording_gives_the_stored_bytes(stored, runner):
    result = stored.run(RECORD, f"--r-snapshot-runner={runner}", passed=5)
    result.stdout.fnmatch_lines(["5 snapshots recorded again, with the same result"])
    for path in [*STORED.rglob("*.json"), *STORED.rglob("*.txt")]:
        assert (stored.path / path.relative_to(STORED)).read_bytes() == path.read_bytes()
