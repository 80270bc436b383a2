"""``installable`` on specs, environment files and built packages, and ``platforms`` in a suite."""

import json
import shlex
from pathlib import Path

import pytest
from channel_folders import record, write_channel
from conda_package_handling.api import create

BOTH = ("--platform=linux-64", "--platform=win-64")
ENVIRONMENT = """\
name: café
channels: [./lab, nodefaults]
dependencies:
  - lib=2
  - posix  # [not win]
  - winonly  # [win]
  - sel(win): lib <2
  - pip:  # [linux and x86_64]
    - httpx
"""


@pytest.fixture(autouse=True)
def lab(pytester):
    return write_channel(
        "lab",
        *(record(f"lib {n}", subdir="noarch") for n in (1, 2)),
        record("app 1", "lib <2", subdir="noarch"),
        record("pip 1", subdir="noarch"),
        record("ruamel.yaml 1", subdir="noarch"),
        record("posix 1"),
        record("gpu 1", "__cuda"),
        record("winonly 1", subdir="win-64"),
    )


def test_specs_get_a_line_for_each_platform_and_the_reason_for_a_refusal(cli, lab):
    status, out, _ = cli("installable", "posix", "ruamel.yaml", "-c", lab, *BOTH)

    assert status == 1
    assert out.splitlines() == [
        "posix, ruamel.yaml on linux-64: installable",
        "posix, ruamel.yaml on win-64: refused",
        "  The request is for posix, but lab/linux-64::posix-1-0 is for another platform.",
    ]


def test_the_system_can_be_changed(cli, lab):
    assert "but the system has no __cuda" in cli("installable", "gpu", "-c", lab)[1]
    assert cli("installable", "gpu", "-c", lab, "--virtual=cuda=12")[0] == 0


@pytest.mark.parametrize(
    ("spec", "wanted", "said"),
    [("app", "lib>=2", "app needs lib <2."), ("lib", "lib>=2", "has lib-2-0 already")],
)
def test_why_not(cli, lab, spec, wanted, said):
    status, out, _ = cli("installable", spec, "-c", lab, "--why-not", wanted)

    assert (status, said in out) == (0, True)


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_selectors_are_honoured_and_pypi_is_named(cli, saved):
    Path("environment.yml").write_bytes(saved(ENVIRONMENT))

    status, out, _ = cli("installable", "environment.yml", *BOTH)

    assert status == 1
    assert out.splitlines() == [
        "environment.yml on linux-64: installable",
        "environment.yml on win-64: refused",
        "  The request is for lib=2.",
        "  The request is for lib[version='<2'].",
        "Not checked: httpx (PyPI)",
    ]


def test_a_file_may_list_its_platforms_and_a_mirror_stands_in_for_its_channel(cli, lab):
    text = "channels: [lab]\nplatforms: [win-64]\ndependencies: [lab::winonly]\n"
    Path("sub").mkdir()
    Path("sub/env.yaml").write_text(text)

    assert cli("installable", "sub/env.yaml", "-c", lab)[:2] == (
        0,
        "sub/env.yaml on win-64: installable\n",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dependencies:\n  - lib  # [windows]\n", 'line 2: "windows" is no selector'),
        ("dependencies:\n  - lib  # [py>38]\n", "is no selector"),
        ("dependencies:\n  - lib: 2\n", 'has the key "lib"'),
        ("dependencies:\n  - lib >=>2\n", ">=>2"),
        ("dependency: [lib]\n", "missing required field `dependencies`"),
        ("dependencies: [lib\n", "no environment file"),
        ("dependencies: []\n", "nothing was checked"),
    ],
)
def test_a_mistake_in_a_file_is_an_error(cli, lab, text, message):
    Path("environment.yml").write_text(text)

    status, _, err = cli("installable", "environment.yml", "-c", lab)

    assert status == 2
    assert message in err


def build(extension, fields):
    name = "{name}-{version}-{build}".format(**fields) + extension
    index = Path(f"work-{name}", "info", "index.json")
    index.parent.mkdir(parents=True)
    index.write_text(json.dumps(fields))
    create(str(index.parents[1].absolute()), ["info/index.json"], name, str(Path.cwd()))
    return name


@pytest.mark.parametrize("extension", [".conda", ".tar.bz2"])
def test_built_packages_are_checked_with_their_constraints_and_each_other(cli, lab, extension):
    core = build(extension, record("core 1", "app"))
    addon = build(extension, record("addon 1", "core", constrains=["lib >=2"], subdir="noarch"))

    status, out, _ = cli("installable", core, addon, "-c", lab)

    assert status == 1
    assert out.startswith(f"{core} on linux-64: installable\n{addon} on linux-64: refused\n")
    assert "allows only lib >=2." in out


@pytest.mark.parametrize("name", ["cut-1-0.conda", "cut-1-0.tar.bz2", "notes.txt"])
def test_a_file_that_is_no_package_is_an_error(cli, lab, name):
    Path(name).write_bytes(b"PK")

    status, _, err = cli("installable", name, "-c", lab)

    assert (status, f"{name} is no" in err) == (2, True)


SUITE = """
    tests:
      - name: posix installs
        id: P
        kind: solve
        {entry}
        input: {{channels: [lab], specs_to_add: [posix], {given}}}
        output: {{}}
    """


@pytest.mark.parametrize("place", ["entry", "given"])
def test_platforms_makes_a_test_for_each(write_suite, run, place):
    write_suite(SUITE.format(**{"entry": "", "given": "", place: "platforms: [linux-64, win-64]"}))

    result = run("--conda-channels=.", "--conda-solver=py-rattler", "cases.yaml")

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["FAILED *posix_installs_on_win-64*"])


@pytest.mark.parametrize(
    ("entry", "given", "message"),
    [
        ("", "subdirs: [linux-64, win-64]", "warning: subdirs has win-64 too"),
        ("platforms: [win64]", "", 'Did you mean "win-64"?'),
        ("platforms: [win-64]", "subdirs: [win-64]", "Keep one."),
    ],
)
def test_a_suite_that_would_test_one_platform_of_two_is_told_so(
    cli, write_suite, entry, given, message
):
    path = write_suite(SUITE.format(entry=entry, given=given))

    status, out, _ = cli("check", "--strict", "--conda-channels=.", path)

    assert (status, message in out) == (1, True)


def test_the_first_steps_of_a_packager_run_as_shown(doc_example, cli):
    files = {path.name: path for path in doc_example("docs/solvers/packagers.md")}
    for session in files["session"].read_text().split("$ ")[1:]:
        command, _, expected = session.partition("\n")
        _, out, _ = cli(*shlex.split(command)[1:])

        shown = [line for line in out.splitlines() if not line.startswith("Channels:")]
        assert shown == expected.strip().splitlines()


def test_the_job_in_the_manual_passes_on_a_sound_channel_and_else_writes_its_summary(
    doc_example, cli
):
    files = {path.name: path for path in doc_example("docs/solvers/packagers.md")}
    lines = (
        line.partition("run: conda-solver-tests ")[2]
        for line in files["audit.yml"].read_text().splitlines()
    )
    (command,) = filter(None, lines)
    arguments = shlex.split(command.replace("$GITHUB_STEP_SUMMARY", "summary.md"))
    write_channel("conda-forge", record("python 3"))  # the folder stands in for the channel

    assert cli(*arguments)[0] == 1
    assert "nothing provides libfoo" in Path("summary.md").read_text("utf-8")

    write_channel("conda-forge", record("libfoo 1"))
    assert cli(*arguments)[0] == 0
