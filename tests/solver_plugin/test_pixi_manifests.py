"""``installable`` reads a manifest as pixi does. pixi itself is the judge."""

import os
import subprocess
from pathlib import Path

import pytest
from channel_folders import record, write_channel

HEAD = """
[workspace]
channels = ["@/lab"]
platforms = ["linux-64"]
"""
FEATURES = (
    '[feature.a.dependencies]\nlib = "1.*"\n[feature.b.dependencies]\nlib = "2.*"\n[environments]\n'
)
EXTRA = '[feature.x]\nchannels = ["@/extra"]\ndependencies = {app = "*"}\n[environments]\n'
CUDA = '[dependencies]\ngpu = "*"\n[system-requirements]\n'
MANIFESTS = {
    "plain": ('[dependencies]\napp = "*"', 0),
    "conflict": ('[dependencies]\napp = "*"\nlib = ">=2"', 1),
    "a bare version is exact": ('[dependencies]\nlib = "2"', 1),
    "a table": ('[dependencies]\nlib = {version = "2.*", build = "1"}', 1),
    "TOML 1.1": ('[dependencies]\nlib = {\n  version = "2.*",\n}', 0),
    "a target overrides": ('[dependencies]\nlib = "9.*"\n[target.unix.dependencies]\nlib = "*"', 0),
    "another target": ('[dependencies]\nlib = "*"\n[target.osx.dependencies]\ngone = "*"', 0),
    "the last target counts": (
        '[target.linux-64.dependencies]\nlib = "*"\n[target.linux.dependencies]\nlib = "9.*"',
        1,
    ),
    "host overrides": ('[dependencies]\nlib = "9.*"\n[host-dependencies]\nlib = "*"', 0),
    "features apart": (FEATURES + 'a = ["a"]\nb = ["b"]', 0),
    "features together": (FEATURES + 'both = ["a", "b"]', 1),
    "a solve group": (
        FEATURES
        + 'a = {features = ["a"], solve-group = "g"}\nb = {features = ["b"], solve-group = "g"}',
        1,
    ),
    "the default feature": ('[dependencies]\napp = "*"\n' + FEATURES + 'b = ["b"]', 1),
    "without it": (
        '[dependencies]\napp = "*"\n'
        + FEATURES
        + 'b = {features = ["b"], no-default-feature = true}',
        0,
    ),
    "a feature's channel is first, and strict": (EXTRA + 'x = ["x"]', 1),
    "no priority": ('channel-priority = "disabled"\n' + EXTRA + 'x = ["x"]', 0),
    "a lower priority": (
        EXTRA.replace('"@/extra"', '{channel = "@/extra", priority = -1}') + 'x = ["x"]',
        0,
    ),
    "a feature's channel alone": (
        'channel-priority = "disabled"\n'
        + EXTRA
        + 'x = {features = ["x"], no-default-feature = true}',
        1,
    ),
    "a spec's channel": (
        EXTRA.replace('app = "*"', 'app = "*", lib = {version = "*", channel = "@/lab"}')
        + 'x = ["x"]',
        0,
    ),
    "a feature of another platform": (
        '[dependencies]\napp = "*"\n[feature.w]\nplatforms = ["win-64"]\n'
        'dependencies = {posix = "*"}\n'
        '[environments]\nw = {features = ["w"], no-default-feature = true}',
        1,
    ),
    "a constraint": ('[dependencies]\napp = "*"\n[constraints]\nlib = ">=2"', 1),
    "an idle constraint": ('[dependencies]\nposix = "*"\n[constraints]\nlib = ">=9"', 0),
    "no cuda": ('[dependencies]\ngpu = "*"', 1),
    "cuda": (CUDA + 'cuda = "12"', 0),
    "an old cuda": (CUDA + 'cuda = "11"', 1),
    "an old libc": (CUDA + 'cuda = "12"\nlibc = {family = "glibc", version = "2.17"}', 1),
    "the default kernel": ('[dependencies]\nring = "*"', 1),
    "before its time": ('exclude-newer = "2020-01-01"\n[dependencies]\ndated = "*"', 1),
    "on its day": ('exclude-newer = "2020-01-02"\n[dependencies]\ndated = "*"', 0),
}


@pytest.fixture(autouse=True)
def _channels(pytester):
    write_channel(
        "lab",
        record("lib 1.1"),
        record("lib 2.1"),
        record("app 1", "lib <2"),
        record("posix 1"),
        record("python 3.11"),
        record("gpu 1", "__cuda >=12", "__glibc >=2.28"),
        record("ring 1", "__linux >=5.1"),
        record("dated 1", timestamp=1577966400000),
    )
    write_channel("extra", record("lib 3"))


def write(name, text):
    Path(name).write_text(text.replace("@", Path.cwd().as_uri()))


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_verdict_is_that_of_pixi(cli, name):
    body, expected = MANIFESTS[name]
    write("pixi.toml", HEAD + body)
    own = {
        "PIXI_HOME": "home",
        "PIXI_CACHE_DIR": os.path.abspath("cache"),
        "PATH": os.environ["PATH"],
    }

    pixi = subprocess.run(["pixi", "lock", "--no-install"], env=own, capture_output=True, text=True)
    status, out, err = cli("installable", "pixi.toml")

    assert (status, pixi.returncode) == (expected, expected), out + err + pixi.stderr
    assert not expected or "failed to solve" in pixi.stderr


def test_a_pyproject_has_its_python_and_its_groups_and_names_what_is_not_checked(cli):
    write(
        "pyproject.toml",
        '[project]\nname = "x"\nrequires-python = ">=3.12"\ndependencies = ["httpx"]\n'
        '[dependency-groups]\ntest = ["pytest"]\n'
        + HEAD.replace("[workspace", "[tool.pixi.workspace")
        + '[tool.pixi.dependencies]\nown = {path = "."}\n[tool.pixi.environments]\ntest = ["test"]',
    )

    status, out, _ = cli("installable", "pyproject.toml", "-e", "test")

    assert status == 1
    assert out.splitlines() == [
        "test on linux-64: refused",
        "  The request is for python >=3.12, but there is only python 3.11.",
        "Not checked: pytest (PyPI), httpx (PyPI), own (given by path)",
    ]


def test_a_platform_may_declare_its_system_and_another_may_be_tried(cli):
    rich = '["linux-64", {name = "big", platform = "linux-64", cuda = "12"}]'
    write("pixi.toml", HEAD.replace('["linux-64"]', rich) + '[dependencies]\ngpu = "*"')

    _, out, _ = cli("installable", "pixi.toml", "--platform=linux-64", "--platform=osx-64")

    assert [line for line in out.splitlines() if line[0] != " "] == [
        "default on linux-64: refused",
        "default on big: installable",
        "default on osx-64: refused",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + '[environments]\nx = ["tset"]', 'unknown feature "tset"'),
        (HEAD + "[dependencies]\nlib = 2", "$.dependencies"),
        (HEAD + "[dependencies", "is no pixi manifest"),
        ("[dependencies]", "no table of a pixi workspace"),
    ],
)
def test_a_mistake_in_a_manifest_is_an_error(cli, text, message):
    write("pixi.toml", text)

    status, _, err = cli("installable", "pixi.toml")

    assert (status, message in err) == (2, True)
