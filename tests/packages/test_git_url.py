"""pip from a git URL of this checkout, which installs the last commit."""

import jobs
import pytest
from environments import FOLDERS, ROOT, from_conda_forge


@pytest.fixture(scope="module")
def together(scratch):
    env = from_conda_forge(scratch / "all", jobs.PYTHON, *jobs.CONDA, jobs.CPU_TORCH, jobs.R_BASE)
    parts = ("" if folder == "." else f"#subdirectory={folder}" for folder in FOLDERS.values())
    env.pip_install(*(f"git+{ROOT.as_uri()}{part}" for part in parts))
    return env


@pytest.mark.parametrize("job", jobs.ALL_JOBS)
def test_together(together, job, tmp_path):
    job(together, tmp_path)
