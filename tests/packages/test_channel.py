"""conda from the channel in dist/, each package alone and all three together."""

import sys

import jobs
import pytest
from environments import DIST, FOLDERS, SOLVERS, TORCH, VERSION, Environment, R, call

CHANNEL = DIST / "channel"


def create(prefix, *specs):
    channels = ["--override-channels", "-c", CHANNEL, "-c", "conda-forge"]
    options = ["--yes", "--quiet", "--strict-channel-priority", "--prefix", prefix]
    conda = [sys.executable, "-m", "conda", "create"]
    call(*conda, *options, *channels, jobs.PYTHON, *specs, CONDA_REGISTER_ENVS="false")
    records = Environment(prefix).conda_records()
    for plugin in FOLDERS.keys() & specs:
        assert records[plugin]["url"].startswith(CHANNEL.as_uri())
        assert (records[plugin]["version"], records[plugin]["noarch"]) == (VERSION, "python")
    return records.keys()


@pytest.fixture(scope="module")
def together(scratch):
    create(scratch / "all", *FOLDERS, jobs.CPU_TORCH, jobs.R_BASE)
    return Environment(scratch / "all")


@pytest.mark.parametrize("job", jobs.ALL_JOBS)
def test_together(together, job, tmp_path):
    job(together, tmp_path)


def test_the_solver_package_brings_all_it_needs_and_neither_torch_nor_r(scratch, tmp_path):
    installed = create(scratch / SOLVERS, SOLVERS)

    assert not installed & {"pytorch", "r-base", TORCH, R}
    jobs.run_dataset(Environment(scratch / SOLVERS), tmp_path)


@pytest.mark.parametrize("plugin", [TORCH, R])
def test_alone_a_plugin_says_what_to_install(plugin, scratch, tmp_path):
    installed = create(scratch / plugin, plugin)

    assert installed & {"conda", *FOLDERS} == {plugin}
    jobs.say_what_to_install(plugin, Environment(scratch / plugin, system_path=False), tmp_path)
