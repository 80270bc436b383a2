"""The wheels in dist/, each alone and all three together."""

import email
import tarfile

import jobs
import pytest
from environments import DIST, FOLDERS, ROOT, VERSION, bare, from_conda_forge, wheel


@pytest.fixture(scope="module")
def together(scratch):
    env = from_conda_forge(scratch / "all", jobs.PYTHON, *jobs.CONDA, jobs.CPU_TORCH, jobs.R_BASE)
    env.pip_install(*map(wheel, FOLDERS))
    return env


@pytest.mark.parametrize("job", jobs.ALL_JOBS)
def test_together(together, job, tmp_path):
    job(together, tmp_path)


def test_the_setting_in_the_docs_turns_the_dataset_off(together, pytester, doc_example):
    doc_example("docs/install.md")
    pytester.makepyfile("def test_other(): pass")

    assert jobs.outcomes(together.run("pytest", cwd=pytester.path)) == {"passed": 1}


@pytest.mark.parametrize("plugin", FOLDERS)
def test_alone_a_plugin_says_what_to_install(plugin, scratch, tmp_path_factory):
    env = bare(scratch / plugin)
    env.pip_install(wheel(plugin))

    jobs.say_what_to_install(plugin, env, tmp_path_factory.mktemp("missing"))
    jobs.leave_an_unrelated_run_alone(env, tmp_path_factory.mktemp("unrelated"))
    modules = {path.name for path in env.prefix.glob("lib/*/site-packages/pytest_*/")}
    assert {name for name in modules if "." not in name} == {plugin.replace("-", "_")}


@pytest.mark.parametrize("plugin", FOLDERS)
def test_a_source_archive_has_the_one_version_and_the_one_licence(plugin):
    stem = f"{plugin.replace('-', '_')}-{VERSION}"
    with tarfile.open(DIST / f"{stem}.tar.gz") as archive:
        metadata = email.message_from_binary_file(archive.extractfile(f"{stem}/PKG-INFO"))
        licence = archive.extractfile(f"{stem}/LICENSE").read()

    assert (metadata["Name"], metadata["Version"]) == (plugin, VERSION)
    assert licence == (ROOT / "LICENSE").read_bytes()
