"""R starts once, and nothing that it started is left behind.

Signals go only to the pytest process that a test started itself. The others are merely watched.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from r_projects import RECORD, check, chunk

from pytest_r_snapshot._running.children import Child
from pytest_r_snapshot.errors import RExecutionError
from pytest_r_snapshot.runner import ForkRRunner, SubprocessRRunner

pytestmark = [pytest.mark.real_r, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

HANG = """cat("so far")
system("sleep 200 &"); system("setsid sleep 200 &")
system("touch hanging; sleep 200")"""


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder:
                found.append(int(process.name))
        except OSError:
            continue
    return [pid for pid in found if pid != os.getpid()]


def eventually(condition):
    deadline = time.monotonic() + 90
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(("runner", "starts"), [("fork", 1), ("subprocess", 3)])
def test_how_often_r_starts(r_project, runner, starts):
    script = f'#!/bin/sh\necho "$1" >> starts\necho banner\nexec {shutil.which("Rscript")} "$@"\n'
    r_project.write(script, name="my tools/Rscript").chmod(0o755)
    r_project.write(*(chunk(name, f"cat('{name}')") + check(name, name) for name in "abc"))
    flags = ["--r-snapshot-rscript=my tools/Rscript", f"--r-snapshot-runner={runner}"]
    r_project.run(RECORD, *flags, passed=3)
    r_project.run(*flags, passed=3)
    assert (r_project.path / "starts").read_text() == "--vanilla\n" * starts
    assert processes_in(r_project.path) == []


@pytest.mark.parametrize("kind", [ForkRRunner, SubprocessRRunner])
def test_output_that_a_wrapper_swallows_is_no_empty_success(tmp_path, kind):
    wrapper = tmp_path / "Rscript"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("Rscript")} "$@" > /dev/null\n')
    wrapper.chmod(0o755)
    runner = kind(rscript=str(wrapper))
    with pytest.raises(RExecutionError, match="output never arrived"):
        runner.run("cat(1)")
    if kind is ForkRRunner:
        runner.close()


@pytest.mark.parametrize("kind", [ForkRRunner, SubprocessRRunner])
def test_a_timeout_ends_r_and_its_children(tmp_path, kind):
    # A loaded machine may need longer to reach the place where the chunk hangs.
    for timeout in (1, 4, 16, 64):
        with pytest.raises(RExecutionError, match=f"timed out after {timeout} s") as error:
            kind(cwd=tmp_path, timeout=timeout).run(HANG)
        assert processes_in(tmp_path) == []
        if (tmp_path / "hanging").exists():
            break
    assert "so far" in str(error.value)


def test_a_timeout_leaves_the_old_snapshot_and_the_next_chunk_runs(r_project):
    r_project.write(chunk("a", "cat(1)"), check("a", "1"))
    r_project.run(RECORD, passed=1)
    before = r_project.files()
    r_project.write(chunk("a", "repeat {}"), check("a", "1"), chunk("b", "cat(2)"), check("b", "2"))
    result = r_project.run(RECORD, "--r-snapshot-timeout=3", passed=1, failed=1)
    result.stdout.fnmatch_lines(["E *test_x.py:1: R failed in 'a'*", "E *timed out*"])
    assert before.items() < r_project.files().items()


@pytest.mark.parametrize(
    ("stop", "flag"),
    [
        (signal.SIGKILL, "--r-snapshot-runner=fork"),
        (signal.SIGKILL, "--r-snapshot-runner=subprocess"),
        (signal.SIGTERM, "--r-snapshot-runner=fork"),
        (signal.SIGKILL, "-n1"),
    ],
)
def test_nothing_outlives_a_pytest_that_is_killed(r_project, tmp_path, stop, flag):
    r_project.write(chunk("a", HANG), check("a", "old"))
    r_project.write("old", name=r_project.snapshot("a.txt"))
    command = [sys.executable, "-m", "pytest", RECORD, flag]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as run:
        try:
            assert eventually((r_project.path / "hanging").exists)
            assert len(processes_in(r_project.path)) >= 6
        finally:
            run.send_signal(stop)
    assert eventually(lambda: not processes_in(r_project.path))
    assert r_project.files() == {"a.txt": b"old"}
    assert list(tmp_path.rglob("main.R")) == []


def test_no_process_carries_on_because_the_one_that_it_waited_for_was_ended(tmp_path):
    script = "for n in $(seq 50); do (sleep 200; : > finished$n) 2>/dev/null & done; wait"
    child = Child(["sh", "-c", script], str(tmp_path), os.environ, str(tmp_path / "scratch"))
    try:
        assert eventually(lambda: len(processes_in(tmp_path)) == 102)
    finally:
        child.close()
    assert list(tmp_path.glob("finished*")) == []


def test_output_stays_with_its_chunk_when_python_falls_behind(fork_runner, monkeypatch):
    read = os.read

    def late_read(descriptor, size):
        time.sleep(1)
        return read(descriptor, size)

    fork_runner.run("1")
    # A late answer to an earlier chunk wakes Python while this one is still running.
    os.write(fork_runner._server._replies, b"0 0\n")
    monkeypatch.setattr(os, "read", late_read)
    assert fork_runner.run("Sys.sleep(0.2); cat('own')") == "own"


def test_a_background_process_that_floods_the_output_does_not_hold_up_the_chunk(fork_runner):
    assert "own" in fork_runner.run('cat("own"); system("yes >&2 &")')


def test_a_background_process_cannot_print_into_the_next_snapshot(tmp_path):
    runner = ForkRRunner(cwd=tmp_path)
    try:
        runner.run('system("(until [ -e go ]; do sleep 0.02; done; echo stray) &")')
        assert runner.run('invisible(file.create("go")); Sys.sleep(0.3); cat("own")') == "own"
    finally:
        runner.close()
    assert processes_in(tmp_path) == []
