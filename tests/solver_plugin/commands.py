"""Run conda-solver-tests as a process of its own, and watch its workers."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from pytest_conda_solvers._cases.suite import load_suite

UNRULY = ("--plugin", "unruly_backends")


@contextmanager
def started(*args):
    """Yield the running command. Its temporary files go to the folder "tmp"."""
    Path("tmp").mkdir(exist_ok=True)
    paths = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "TMPDIR": os.path.abspath("tmp")}
    command = [sys.executable, "-m", "pytest_conda_solvers", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(*args):
    with started(*args) as process:
        out, err = process.communicate(timeout=600)
    return process.returncode, out, err


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def living_workers():
    """Return the processes that have run an unruly backend and still run."""
    pids = [path.name.removeprefix("pid-") for path in Path().glob("pid-*")]
    assert pids
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in states.stdout.split() if not state.startswith(b"Z")]


def only_case(path):
    (entry,) = load_suite(Path(path))
    return entry.spec


def records(case):
    return sorted(f"{package.name}-{package.version}" for package in case.input.packages)
