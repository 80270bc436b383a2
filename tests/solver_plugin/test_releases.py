"""NAME@VERSION, history and bisect, on a channel of made-up releases of micromamba."""

import hashlib
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from cases import PACKAGES, case, conflict, suite

from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._solving import releases
from pytest_conda_solvers._solving.python_solvers import python_solver

REAL = shutil.which("micromamba")
VARYING = dict.fromkeys(("seconds", "fields", "frames"))
VERSIONS = [f"2.{minor}.0" for minor in range(16)]
# 2.5 breaks the dependencies, and 2.11 mends them. 2.12 does not run at all.
FLAGS = {f"2.{minor}.0": "--no-deps" for minor in range(5, 11)} | {"2.12.0": "--nonsense"}


def program(flag):
    return f'#!/bin/sh\n[ "$1" = --version ] && exec {REAL} --version\nexec {REAL} "$@" {flag}\n'


def package(folder, version):
    record = {"name": "micromamba", "version": version, "build": "0", "build_number": 0}
    files = {
        "info/index.json": json.dumps(record),
        "info/files": "bin/micromamba\n",
        "bin/micromamba": program(FLAGS.get(version, "")),
    }
    path = folder / f"micromamba-{version}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    content = path.read_bytes()
    return path.name, record | {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch, pytester, write_suite):
    folder = tmp_path / "conda-forge" / "linux-64"
    folder.mkdir(parents=True)
    records = dict(package(folder, version) for version in VERSIONS)
    (folder / "repodata.json").write_text(json.dumps({"packages": records}))
    (folder.parent / "noarch").mkdir()
    (folder.parent / "noarch" / "repodata.json").write_text('{"packages": {}}')
    mirrors = {"mirrored_channels": {"conda-forge": [folder.parent.as_uri()]}}
    (settings := tmp_path / "mambarc.yaml").write_text(json.dumps(mirrors))
    for name, value in {
        "PYTEST_CONDA_SOLVERS_CACHE": tmp_path / "the cache",
        "MAMBA_EXE": REAL,
        "MAMBA_ROOT_PREFIX": tmp_path / "root",
        "CONDA_PKGS_DIRS": tmp_path / "pkgs",
        "MAMBARC": settings,
    }.items():
        monkeypatch.setenv(name, str(value))
    releases._published.cache_clear()
    alone = case("alone", given={"specs_to_add": "lib"})
    write_suite(suite(case("needs"), alone))
    return folder


def installs(tmp_path):
    return sorted(path.name.split("-")[1] for path in tmp_path.glob("the cache/releases/*/"))


def test_a_release_is_installed_once_and_then_needs_no_channel(cli, run, channel, tmp_path):
    status, out, err = cli("compare", ".", "--solver=micromamba@2.5")

    assert (status, "micromamba 2.5.0: 1 pass, 1 fail" in out) == (1, True)
    assert "Installing micromamba 2.5.0 from conda-forge" in err

    shutil.rmtree(channel)
    releases._published.cache_clear()
    run("--conda-solver=micromamba@2.5.0").assert_outcomes(passed=1, failed=1, deselected=6)
    assert installs(tmp_path) == ["2.5.0"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("micromamba@2.3.7", "micromamba@2.2.0, micromamba@2.3.0, micromamba@2.4.0, micromamba@2."),
        ("micromamba@../x", '"../x" is not a version'),
        ("micromamba@", '"" is not a version'),
        ("micromambo@2", 'Did you mean "micromamba"?'),
    ],
)
def test_a_release_that_does_not_exist(cli, name, message):
    status, _, err = cli("compare", ".", f"--solver={name}")

    assert (status, message in err) == (2, True), err


def test_an_install_that_breaks_off_is_not_taken_for_whole(cli, tmp_path, monkeypatch):
    installer = tmp_path / "installer"
    installer.write_text(f'#!/bin/sh\n{REAL} "$@"\n[ "$1" = search ]\n')
    installer.chmod(0o755)
    monkeypatch.setenv("MAMBA_EXE", str(installer))

    assert cli("compare", ".", "--solver=micromamba@2.1")[0] == 2
    assert list(tmp_path.glob("the cache/releases/*")) == []

    monkeypatch.setenv("MAMBA_EXE", REAL)
    assert cli("compare", ".", "--solver=micromamba@2.1")[0] == 0


def test_history_names_the_releases_and_keeps_its_results(cli, write_suite, tmp_path):
    command = ("history", ".", "--solver=micromamba", "--since=2.4", "--until=2.11")

    status, out, _ = cli(*command, "--json=h.json", "--html=h.html", "--markdown=h.md")

    assert status == 0
    assert out.splitlines()[:4] == [
        "micromamba 2.11.0 mended:",
        "  NEEDS |.XXXXXX.| needs: pass, after fail (invalid:dependency) on 2.10.0",
        "micromamba 2.5.0 broke:",
        "  NEEDS |.XXXXXX.| needs: fail (invalid:dependency), after pass on 2.4.0",
    ]
    turns = json.loads(Path("h.json").read_bytes())["turns"]
    assert [(turn["kind"], turn["backend"]) for turn in turns] == [
        ("regression", "micromamba@2.5.0"),
        ("fix", "micromamba@2.11.0"),
    ]
    assert all("micromamba 2.5.0 broke" in Path(f"h.{kind}").read_text() for kind in ("html", "md"))

    shutil.rmtree(tmp_path / "the cache" / "releases")
    assert cli(*command)[1] == out
    assert installs(tmp_path) == []

    write_suite(suite(case("needs", given={"specs_to_add": "lib"})))
    assert "0 of 1" in cli(*command)[1]


def test_history_says_which_release_cannot_be_asked(cli):
    status, out, _ = cli("history", ".", "--solver=micromamba", "--since=2.11", "--until=2.13")

    assert status == 1
    assert "skipped on micromamba@2.12.0: micromamba 2.12.0 fails to install a single" in out
    assert "broke" not in out


@pytest.mark.parametrize(
    ("ends", "found"),
    [
        (["--good=2.0", "--bad=2.10"], "micromamba@2.5.0 broke NEEDS"),
        (["--good=2.15", "--bad=2.6"], "micromamba@2.11.0 mended NEEDS"),
        (["--bad=2.7"], "micromamba@2.11.0 mended NEEDS"),
    ],
)
def test_bisect_finds_the_release_in_few_installs(cli, tmp_path, ends, found):
    status, out, _ = cli("bisect", "cases.yaml::NEEDS", "--solver=micromamba", *ends)

    assert (status, found in out) == (0, True), out
    assert len(installs(tmp_path)) <= 7


def test_bisect_refuses_ends_that_are_alike_or_wrong(cli):
    command = ("bisect", "cases.yaml::NEEDS", "--solver=micromamba")

    status, out, _ = cli(*command)
    assert (status, "is the same on micromamba@2.0.0 and micromamba@2.15.0" in out) == (1, True)

    status, _, err = cli(*command, "--good=2.6")
    assert (status, "Name another --good" in err) == (2, True)


@pytest.mark.parametrize(
    ("flag", "name", "status"),
    [
        ("", "NEEDS", 0),
        ("--no-deps", "NEEDS", 1),
        ("--nonsense", "NEEDS", 125),
        (None, "NEEDS", 125),
        ("", "NONE", 128),
    ],
)
def test_a_case_serves_git_bisect_run(cli, tmp_path, flag, name, status):
    build = tmp_path / "build"
    if flag is not None:
        build.write_text(program(flag))
        build.chmod(0o755)

    option = f"--conda-solver-build=dev=micromamba:{build}"
    assert cli("bisect", f"cases.yaml::{name}", "--exit-code", option)[0] == status


@pytest.mark.parametrize("kind", ["classic", "libmamba"])
def test_a_solver_behind_the_adapter_answers_as_it_does_here(write_suite, kind):

    given = {"prefix": [PACKAGES[2]], "specs_to_add": "app"}
    missing = case("missing", given={"specs_to_add": "nothing"})
    path = write_suite(suite(case(kind="solve_for_diff", given=given), conflict("no"), missing))
    there = python_solver(f"{kind}@0", kind, "0", Path(sys.executable))

    with Harness(RunSettings()) as harness:
        for entry in load_suite(path):
            here = harness.run(entry.spec, harness.backend(kind)).outcome
            outcome = harness.run(entry.spec, there).outcome
            assert type(outcome) is type(here)
            assert {**vars(outcome), **VARYING} == {**vars(here), **VARYING}


def test_a_result_is_not_kept_when_a_table_of_upstream_changes(cli, write_suite, tmp_path):
    (data := tmp_path / "data").mkdir()
    write_suite(suite(case(given={"packages": [], "channels": "mine"})))
    command = ("history", ".", "--solver=micromamba", "--since=2.4", "--until=2.5")

    for depends, changed in (([], "0 of 1"), (["lib"], "1 of 1")):
        fields = {"version": "1", "build": "0", "build_number": 0}
        table = {
            "app-1-0.tar.bz2": {"name": "app", "depends": depends, **fields},
            "lib-1-0.tar.bz2": {"name": "lib", "depends": [], **fields},
        }
        (data / "mine_non-noarch.json").write_text(json.dumps(table))
        assert changed in cli(*command, f"--conda-channels={data}")[1]
