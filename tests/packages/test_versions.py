"""Each wheel on the oldest and the newest versions that docs/install.md names."""

from functools import partial

import jobs
import pytest
from environments import SOLVERS, TORCH, R, from_conda_forge, wheel

OLD, NEW = ["pytest==8.1.*"], ["pytest==9.2.*"]
# The cases that conda-libmamba-solver 25.11 fails, and the newest passes.
OLD_FAULTS = ["FZ002", "VIRT08", "VIRT11", "VIRT36"]
# It passes FZ026, which the newest fails.
OLD_DATASET = partial(jobs.run_dataset, faults=OLD_FAULTS, xpasses=1)
SOLVE, MODEL, SNAPSHOT = jobs.check_own_case, jobs.check_model, jobs.record_and_replay_r

# The plugin, what comes from conda-forge, what pip installs with the wheel, and the jobs.
VERSIONS = {
    "solvers-oldest": (
        SOLVERS,
        ["python 3.11.*", "conda 26.1.*", "conda-libmamba-solver 25.11.*"],
        [*OLD, "msgspec==0.18.*"],
        [OLD_DATASET, SOLVE],
    ),
    "solvers-newest": (SOLVERS, ["python 3.14.*", *jobs.CONDA], NEW, [jobs.run_dataset, SOLVE]),
    "torch-oldest": (TORCH, ["python 3.11.*", "pytorch 2.10.* cpu*"], OLD, [MODEL]),
    "torch-newest": (TORCH, ["python 3.13.*", "pytorch 2.14.* cpu*"], NEW, [MODEL]),
    "torch-newest-python": (TORCH, ["python 3.14.*", "pytorch >=2.10 cpu*"], NEW, [MODEL]),
    "r-oldest": (R, ["python 3.11.*", "r-base 4.1.*"], OLD, [SNAPSHOT]),
    "r-newest": (R, ["python 3.14.*", jobs.R_BASE], NEW, [SNAPSHOT]),
}


@pytest.mark.parametrize("name", VERSIONS)
def test_versions(name, scratch, tmp_path_factory):
    plugin, specs, requirements, own_jobs = VERSIONS[name]
    env = from_conda_forge(scratch / name, *specs)
    env.pip_install(wheel(plugin), *requirements)

    for job in [*own_jobs, jobs.leave_an_unrelated_run_alone]:
        job(env, tmp_path_factory.mktemp(name))
