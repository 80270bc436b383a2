"""The wheels in dist/, each alone and all three together."""

import email
import shlex
import tarfile

import jobs
import pytest
from environments import DIST, FOLDERS, ROOT, SOLVERS, VERSION, bare, from_conda_forge, wheel


@pytest.fixture(scope="module")
def together(scratch):
    env = from_conda_forge(scratch / "all", jobs.PYTHON, *jobs.CONDA, jobs.CPU_TORCH, jobs.R_BASE)
    env.pip_install(*map(wheel, FOLDERS))
    return env


@pytest.mark.parametrize("job", jobs.ALL_JOBS)
def test_together(together, job, tmp_path):
    job(together, tmp_path)


@pytest.fixture(scope="module")
def without_conda(scratch):
    return from_conda_forge(scratch / "no-conda", jobs.PYTHON, "py-rattler 0.26.*")


def test_the_recipe_for_a_green_job_works_without_conda(without_conda, pytester, doc_example):
    script, *_ = doc_example("docs/solvers/backends.md")
    install, *commands = map(shlex.split, script.read_text(encoding="utf-8").splitlines())
    assert install == ["pip", "install", "git+URL"], "test_git_url.py covers this way to install"
    without_conda.pip_install(wheel(SOLVERS))
    # A case of the maintainer's own, which the solver misses, needs a line in the list.
    jobs.copy_sample(SOLVERS, pytester.path)
    assert "problems: 0" in without_conda.run("conda-solver-tests", "check", ".", cwd=pytester.path)
    jobs.edit(pytester.path / "cases.yaml", "lib-1-0", "lib-2-0")

    _, output = (without_conda.run(*command, cwd=pytester.path) for command in commands)

    assert jobs.outcomes(output)["passed"] >= 280
    assert "other-answer" in (pytester.path / "known.txt").read_text(encoding="utf-8")
    assert "conda" not in without_conda.conda_records()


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
