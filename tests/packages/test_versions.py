"""Each wheel on the oldest and the newest versions that docs/install.md names."""

import jobs
import pytest
from environments import SOLVERS, TORCH, R, from_conda_forge, wheel

OLDEST_PYTEST, NEWEST_PYTEST = "pytest==8.1.*", "pytest==9.2.*"
# The plugin, what comes from conda-forge, and what pip installs with the wheel.
VERSIONS = {
    "solvers-oldest": (
        SOLVERS,
        ["python 3.11.*", "conda 26.1.*", "conda-libmamba-solver 25.11.*"],
        [OLDEST_PYTEST, "msgspec==0.18.*"],
    ),
    "solvers-newest": (SOLVERS, ["python 3.14.*", *jobs.CONDA], [NEWEST_PYTEST]),
    "torch-oldest": (TORCH, ["python 3.11.*", "pytorch 2.10.* cpu*"], [OLDEST_PYTEST]),
    "torch-newest": (TORCH, ["python 3.13.*", "pytorch 2.14.* cpu*"], [NEWEST_PYTEST]),
    "torch-newest-python": (TORCH, ["python 3.14.*", "pytorch >=2.10 cpu*"], [NEWEST_PYTEST]),
    "r-oldest": (R, ["python 3.11.*", "r-base 4.1.*"], [OLDEST_PYTEST]),
    "r-newest": (R, ["python 3.14.*", jobs.R_BASE], [NEWEST_PYTEST]),
}


@pytest.mark.parametrize(("plugin", "specs", "requirements"), VERSIONS.values(), ids=VERSIONS)
def test_versions(plugin, specs, requirements, scratch, tmp_path, tmp_path_factory):
    env = from_conda_forge(scratch / tmp_path.name, *specs)
    env.pip_install(wheel(plugin), *requirements)

    for job in [*jobs.OWN_JOBS[plugin], jobs.leave_an_unrelated_run_alone]:
        job(env, tmp_path_factory.mktemp(job.__name__))
