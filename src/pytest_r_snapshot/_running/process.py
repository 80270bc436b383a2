"""Call R in an environment that is the same for every caller."""

import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..errors import RscriptNotFoundError, RSnapshotError
from .children import Child
from .job import Job, write_program

_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
# pytest rewrites this variable for each test, and a changed environment restarts R.
_NOT_INHERITED = ("LC_", "PYTEST_CURRENT_TEST")
_PINNED = {"LANG": _LOCALE, "LANGUAGE": "en", "TZ": "UTC"}


def is_inherited(variable: str) -> bool:
    return not (variable.startswith(_NOT_INHERITED) or variable in _PINNED)


def environment(overrides: Mapping[str, str]) -> dict[str, str]:
    """The caller's variables, with the locale and time zone pinned unless `overrides` sets them."""
    env = {key: value for key, value in os.environ.items() if is_inherited(key)} | _PINNED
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
        self._command = [executable, "--no-save" if profile else "--vanilla", str(main)]

    def start(self) -> Child:
        # R's temporary folder goes inside ours, so that a killed R leaves none behind.
        env = {**self.launch.env, "TMPDIR": str(self.folder)}
        self.child = Child(self._command, str(self.launch.cwd), env, str(self.folder))
        return self.child

    def give(self, job: Job) -> None:
        # To write over the last job would make some file systems wait for the disk.
        for name in ("report", "job"):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "job").write_bytes(job.serialized())

    def report(self) -> bytes | None:
        try:
            return (self.folder / "report").read_bytes()
        except FileNotFoundError:
            return None

    def close(self) -> None:
        self.child.close()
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
