"""New environments outside the checkout, and commands that see nothing but one of them."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
SOLVERS, TORCH, R = "pytest-conda-solvers", "pytest-torch", "pytest-r-snapshot"
FOLDERS = {SOLVERS: ".", TORCH: "src/pytest_torch", R: "src/pytest_r_snapshot"}

_WORKSPACE_VARIABLES = ("PIXI_", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYTHON", "PYTEST_")
_SYSTEM_PATH = [
    folder for folder in os.get_exec_path() if not Path(folder).resolve().is_relative_to(ROOT)
]


@dataclass(frozen=True)
class Environment:
    prefix: Path
    system_path: bool = True
    """Whether the machine's programs, such as git or an R of its own, are on PATH too."""

    def run(self, *args, cwd=None, status=0):
        """Run a program of this environment, check its exit status and return its output."""
        path = [str(self.prefix / "bin"), *(_SYSTEM_PATH if self.system_path else ())]
        command = [self.prefix / "bin" / args[0], *args[1:]]
        return call(*command, cwd=cwd or self.prefix, status=status, PATH=os.pathsep.join(path))

    def pip_install(self, *requirements):
        pip = ("python", "-m", "pip", "install", "--no-compile")
        Environment(self.prefix).run(*pip, *requirements)

    def conda_records(self):
        records = (json.loads(path.read_bytes()) for path in self.prefix.glob("conda-meta/*.json"))
        return {record["name"]: record for record in records}


def call(*args, cwd=None, status=0, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith(_WORKSPACE_VARIABLES)}
    result = subprocess.run(
        args,
        cwd=cwd,
        env=env | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=1800,
    )
    assert result.returncode == status, f"{args} exited with {result.returncode}:\n{result.stdout}"
    return result.stdout


def from_conda_forge(folder, *specs):
    """Make an environment with pixi, whose cache holds most packages of the workspace's own."""
    pixi = os.environ.get("PIXI_EXE") or shutil.which("pixi")
    assert pixi, "pixi is not on PATH. Run these tests through ./pixiw run test-packages."
    call(pixi, "init", "--channel", "conda-forge", folder)
    call(pixi, "add", "--manifest-path", folder, "pip", *specs)
    return Environment(folder / ".pixi" / "envs" / "default")


def bare(folder):
    """Make an environment that has Python and pip, and no conda, torch or R."""
    call(sys.executable, "-m", "venv", folder)
    return Environment(folder, system_path=False)


def wheel(plugin):
    path = DIST / f"{plugin.replace('-', '_')}-{VERSION}-py3-none-any.whl"
    assert path.is_file(), f"{path} is missing. Run ./pixiw run build-wheels."
    return path
