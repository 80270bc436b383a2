"""Start and stop one guarded R process, in an environment that is the same for every caller."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..errors import RscriptNotFoundError, RSnapshotError
from . import guard as _guard
from .job import Job, write_program

_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
# pytest rewrites this variable for each test, and a changed environment restarts R.
_NOT_INHERITED = ("LC_", "PYTEST_CURRENT_TEST")


def environment(overrides: Mapping[str, str]) -> dict[str, str]:
    """The caller's variables, with the locale and time zone pinned unless `overrides` sets them."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
    env.update(LANG=_LOCALE, LANGUAGE="en", TZ="UTC")
    if "LANG" not in overrides:
        # In any other locale the sort order depends on the collation library that R was built with.
        env["LC_COLLATE"] = "C"
    return {**env, **overrides}


class Launch(NamedTuple):
    """How R is started."""

    rscript: str
    cwd: Path
    env: Mapping[str, str]
    profile: bool


class RProcess:
    """`Rscript` calling one function of process.R, with a folder for job and report."""

    def __init__(self, launch: Launch, entry: str) -> None:
        rscript, cwd, env, profile = self.launch = launch
        executable = _find(rscript, cwd, env)
        parent = env["TMPDIR"] if os.path.isdir(env.get("TMPDIR", "")) else None
        self.folder = Path(tempfile.mkdtemp(prefix="pytest-r-snapshot-", dir=parent)).absolute()
        main = write_program(self.folder, entry)
        pytest = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
        watched = map(str, (os.getpid(), pytest, self.folder))
        guard = [sys.executable, "-I", "-S", _guard.__file__, *watched]
        self._command = [*guard, executable, "--no-save" if profile else "--vanilla", str(main)]

    def start(self) -> "subprocess.Popen[bytes]":
        lifeline, self._lifeline = os.pipe()
        self._guard = subprocess.Popen(
            self._command,
            cwd=self.launch.cwd,
            # R's temporary folder goes inside ours, so that a killed R leaves none behind.
            env={**self.launch.env, "TMPDIR": str(self.folder)},
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A signal to pytest's group must not take the guard before it has done its work.
            start_new_session=True,
        )
        os.close(lifeline)
        return self._guard

    def give(self, job: Job) -> None:
        (self.folder / "report").unlink(missing_ok=True)
        (self.folder / "job").write_bytes(job.serialized())

    def report(self) -> bytes | None:
        try:
            return (self.folder / "report").read_bytes()
        except FileNotFoundError:
            return None

    def has_strays(self, fork_pid: int) -> bool:
        """Whether a chunk left a process running. Its fork hands those to the guard as it exits."""
        return bool(_guard.children(fork_pid)) or len(_guard.children(self._guard.pid)) > 1

    def close(self) -> None:
        """Tell the guard to end R and all that R started, and wait until it has."""
        with self._guard, contextlib.suppress(OSError):
            os.write(self._lifeline, b"x")
        os.close(self._lifeline)
        shutil.rmtree(self.folder, ignore_errors=True)


def _find(rscript: str, cwd: Path, env: Mapping[str, str]) -> str:
    if not cwd.is_dir():
        raise RSnapshotError(
            f"R's working directory, {cwd}, does not exist. "
            "Create it, or change --r-snapshot-cwd or r_snapshot_cwd."
        )
    command = cwd.absolute() / os.path.expanduser(rscript) if os.path.dirname(rscript) else rscript
    found = shutil.which(command, path=env.get("PATH"))
    if found is None:
        raise RscriptNotFoundError(
            f"Rscript executable not found: {str(rscript)!r}. Recording needs R; replay does not. "
            "Install R (conda install -c conda-forge r-base), or give its place with "
            "--r-snapshot-rscript or r_snapshot_rscript."
        )
    return os.path.abspath(found)
