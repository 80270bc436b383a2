"""The main jobs with POSIX's own parts hidden, and a locale that is not UTF-8."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from r_projects import AUTO, PROPOSE, PRUNE, STRICT

pytestmark = pytest.mark.real_r

PROJECT = """
import pytest
from hypothesis import strategies as st

def test_text(r_snapshot):
    r_snapshot.assert_match_text("é ≤ 2", code="source('R/k.R'); cat('é ≤', k)")

def test_search(r_snapshot):
    inputs = {"x": st.sampled_from("aé≤")}
    r_snapshot.assert_equivalent(lambda x: x.upper(), code="toupper(x)", inputs=inputs)
"""


@pytest.fixture
def python(r_project, monkeypatch):
    code_page = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for name, value in (code_page | {"PYTHONIOENCODING": "cp1252"}).items():
        monkeypatch.setenv(name, value)
    r_project.ini(r"filterwarnings = error::EncodingWarning:pytest_r_snapshot\..*")

    def python(*args):
        command = [sys.executable, "-Xwarn_default_encoding", *args]
        done = subprocess.run(command, capture_output=True, encoding="cp1252")
        print(done.stdout, done.stderr)
        return pytest.RunResult(done.returncode, done.stdout.splitlines(), [], 0)

    return python


@pytest.fixture
def run(python):
    return lambda *args: python(Path(__file__).with_name("without_posix.py"), "pytest", *args)


def test_record_replay_and_review(r_project, run, python):
    r_project.write(PROJECT)
    r_project.write("k <- 2", name="R/k.R")
    run(AUTO).assert_outcomes(passed=2)
    assert run(STRICT, PRUNE).ret == 0
    metadata = json.loads(r_project.files()["test_text.txt.r-meta"])
    assert list(metadata["files"]) == ["../../R/k.R"]
    r_project.write(PROJECT.replace("≤ 2", "≤ 3"))
    r_project.write("k <- 3", name="R/k.R")
    run(PROPOSE, "-k", "text").assert_outcomes(passed=1)
    assert python("-m", "pytest_r_snapshot", "review", "--accept").ret == 0
    run().assert_outcomes(passed=2)


def test_a_timeout_ends_r_and_its_children(r_project, run):
    code = "cat('so far'); system('echo $$ > pid; exec sleep 200')"
    r_project.write(f"def test_a(r_snapshot):\n    r_snapshot.read_text(code={code!r})")
    run(AUTO, "--r-snapshot-timeout=5").stdout.fnmatch_lines(["E *timed out*", "E *so far*"])
    pid = int((r_project.path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
