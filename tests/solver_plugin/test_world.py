"""The world that a backend sees: the case's own, and nothing of the user's or of another case."""

import json
import os
import socket
import sys
import threading
import urllib.error
import urllib.request

import pytest
from cases import PACKAGES, case, suite
from conda.base.context import context

from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings

BACKENDS = ["classic", "libmamba", "rattler"]
PYTHON = [{"name": "python", "version": "3.12.0"}, {"name": "pip", "version": "1"}]


def lib(version, **fields):
    return {"name": "lib", "version": version, **fields}


def installs(name, expected, *records, **given):
    given = {"packages": list(records), "specs_to_add": "lib", **given}
    return case(name, given=given, output={"final_state": expected, "ordered": False})


TWO_CHANNELS = (lib("1", channel="high"), lib("2", channel="low"))
FORMATS = (lib("1"), lib("1", format="conda"))
NEEDS_CUDA = (lib("1"), lib("2", depends="__cuda >=12"))
FEATURES = [
    installs("first channel wins", "lib-1-0", *TWO_CHANNELS, channel_priority="strict"),
    installs("listed order wins", "lib-2-0", *TWO_CHANNELS, channels=["low", "high"]),
    installs("no priority", "lib-2-0", *TWO_CHANNELS, channel_priority="disabled"),
    installs("named channel", "lib-2-0", *TWO_CHANNELS, specs_to_add="low::lib", channels="high"),
    installs("multi", "lib-2-0", *TWO_CHANNELS, multichannels={"m": ["low", "high"]}, channels="m"),
    installs("conda format", "lib-1-0.conda", *FORMATS),
    installs("old format", "lib-1-0.tar.bz2", *FORMATS, use_only_tar_bz2=True),
    installs("full repodata", "lib-2-0", lib("1"), lib("2", current=False)),
    installs(
        "current", "lib-1-0", lib("1"), lib("2", current=False), repodata_fn="current_repodata.json"
    ),
    installs("noarch", "inline/noarch::lib-1-0", lib("1", noarch="generic")),
    installs(
        "platform", "inline/osx-arm64::lib-1-0", lib("1", depends="__osx"), subdirs="osx-arm64"
    ),
    installs("no driver", "lib-1-0", *NEEDS_CUDA),
    installs("driver", "lib-2-0", *NEEDS_CUDA, override_cuda="12.4"),
    installs(
        "glibc", "lib-1-0", lib("1"), lib("2", depends="__glibc >=2.20"), override_glibc="2.17"
    ),
    installs("own virtual", "lib-1-0", lib("1", depends="__x 2 y"), virtual_packages={"x": "2=y"}),
    installs(
        "virtual removed",
        "lib-1-0",
        *(lib("1"), lib("2", depends="__unix")),
        virtual_packages={"__unix": None},
    ),
    installs("pin", "lib-1-0", lib("1"), lib("2"), pinned_packages="lib 1"),
    installs("pin file", "lib-1-0", lib("1"), lib("2"), pinned_file=["lib 1"]),
    installs("pin ignored", "lib-2-0", lib("1"), lib("2"), pinned_file="lib 1", ignore_pinned=True),
    installs("without pip", "python-3.12.0-0", *PYTHON, specs_to_add="python"),
    installs(
        "with pip", ["pip-1-0", "python-3.12.0-0"], *PYTHON, specs_to_add="python", add_pip=True
    ),
    installs(
        "record of no channel",
        ["gone-1-0", "lib-1-0"],
        *(lib("1"), lib("2")),
        prefix=[{"name": "gone", "version": "1", "constrains": "lib 1"}],
        history_specs="gone",
    ),
]
REMOVAL = {"prefix": ["app-1-0", "lib-1-0"], "history_specs": "app", "specs_to_add": None}
FEATURES += [
    installs("remove", [], *PACKAGES, **REMOVAL, specs_to_remove="lib"),
    installs("force", "app-1-0", *PACKAGES, **REMOVAL, specs_to_remove="lib", force_remove=True),
    installs("prune", "lib-2-0", *PACKAGES, **{**REMOVAL, "specs_to_add": "lib 2"}, prune=True),
]


@pytest.mark.parametrize("solver", BACKENDS)
def test_each_field_of_the_input_reaches_the_backend(write_suite, run, solver):
    write_suite(suite(*FEATURES))

    run(f"--conda-solver={solver}").assert_outcomes(passed=len(FEATURES), warnings=0)


def test_the_prefix_is_real_files(get_solver):
    given = {
        "packages": [*PYTHON, *PACKAGES],
        "prefix": ["python-3.12.0-0", "lib-1-0"],
        "pip_installed": [{"name": "six", "version": "1.16"}],
        "history_specs": ["lib 1"],
    }
    from conda.core.prefix_data import PrefixData
    from conda.history import History

    with get_solver(**given) as solver:
        assert os.path.isfile(os.path.join(solver.prefix, "conda-meta", "lib-1-0.json"))
        assert list(History(solver.prefix).get_requested_specs_map()) == ["lib"]
        assert PrefixData(solver.prefix).get("six").subdir == "pypi"


@pytest.fixture
def channels(pytester):
    """A folder with the channel "mine", whose repodata has a BOM and which has no noarch."""
    folder = pytester.path / "my channels é" / "mine" / "linux-64"
    folder.mkdir(parents=True)
    record = {"name": "tool", "version": "3", "build": "0", "build_number": 0, "depends": []}
    repodata = json.dumps({"packages": {"tool-3-0.tar.bz2": record}})
    (folder / "repodata.json").write_text(repodata, encoding="utf-8-sig")
    (folder / "tool-3-0.tar.bz2").write_text("not repodata")
    return folder.parent.parent


FROM_FOLDER = case(
    given={"packages": [lib("1", depends="tool")], "channels": "mine", "specs_to_add": "lib"},
    output={"final_state": ["mine/linux-64::tool-3-0", "lib-1-0"]},
)


@pytest.mark.parametrize("solver", BACKENDS)
def test_a_channel_folder_is_served_by_flag(write_suite, run, channels, solver):
    write_suite(suite(FROM_FOLDER))

    run(f"--conda-channels={channels.name}", f"--conda-solver={solver}").assert_outcomes(passed=1)


@pytest.mark.parametrize("solver", ["classic", "micromamba", "py-rattler"])
def test_a_channels_name_may_have_a_space_and_an_accent(write_suite, run, channels, solver):
    (channels / "mine").rename(channels / "mon café")
    given = {"packages": [], "channels": "mon café", "specs_to_add": "tool"}
    write_suite(suite(case(given=given, output={"final_state": "tool-3-0"})))

    run(f"--conda-channels={channels}", f"--conda-solver={solver}").assert_outcomes(passed=1)


def test_a_channel_folder_is_served_by_ini_key(pytester, write_suite, run, channels):
    (pytester.path / "pytest.ini").write_text(
        f'[pytest]\nconda_channels = "{channels.name}"', "utf-8"
    )
    write_suite(suite(FROM_FOLDER))

    run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["absent"], "*absent is not a folder*"),
        (["my channels é/mine"], "*It is a channel itself: pass its parent folder."),
        (["my channels é", "copy"], '*are both the channel "mine". Rename one.'),
    ],
)
def test_a_bad_channel_folder_is_a_usage_error(pytester, run, channels, paths, message):
    import shutil

    shutil.copytree(channels, pytester.path / "copy")

    result = run(*(f"--conda-channels={path}" for path in paths))

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


def test_broken_repodata_is_no_expected_failure(write_suite, run, channels):
    (channels / "mine/linux-64/repodata.json").write_text("{")
    write_suite(suite({**FROM_FOLDER, "xfail_solvers": "libmamba"}))

    result = run(f"--conda-channels={channels}")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*repodata.json is not repodata*"])


def test_the_server_is_on_loopback_and_serves_only_repodata(channels):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    threads = set(threading.enumerate())

    with (
        Harness(RunSettings(channels={"mine": channels / "mine"})) as harness,
        Harness(RunSettings()) as other,
    ):
        server = harness.server

        def status(path):
            try:
                return opener.open(server.get_base_url() + path).status
            except urllib.error.HTTPError as error:
                error.close()
                return error.code

        assert server.host == "127.0.0.1"
        assert server.port != other.server.port
        url = f"{server.get_channel_url('mine')}/linux-64/repodata.json"
        assert list(json.load(opener.open(url))["packages"]) == ["tool-3-0.tar.bz2"]
        assert status("/mine/linux-64/current_repodata.json") == 200
        assert status("/mine/noarch/repodata.json") == 200
        for path in (
            "/mine/linux-64/tool-3-0.tar.bz2",
            "/mine/linux-64/repodata.json.zst",
            "/mine/%2e%2e/repodata.json",
            "/other/linux-64/repodata.json",
            "/docs",
            "/openapi.json",
        ):
            assert status(path) == 404, path

    for thread in set(threading.enumerate()) - threads:
        thread.join(timeout=30)
    with socket.socket() as client:
        assert client.connect_ex((server.host, server.port)) != 0


@pytest.mark.parametrize("solver", BACKENDS)
def test_the_users_settings_neither_count_nor_change(pytester, write_suite, monkeypatch, solver):
    home = pytester.mkdir("home")
    (home / ".condarc").write_text("channel_priority: disabled\npinned_packages: [lib 9]\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        variables = {
            "HOME": home,
            "CONDARC": home / ".condarc",
            "CONDA_PINNED_PACKAGES": "lib=9",
            "CONDA_OVERRIDE_CUDA": "12.9",
            "CONDA_SUBDIR": "win-64",
            "CONDA_OFFLINE": "true",
            "CONDA_UPDATE_MODIFIER": "nonsense",
            "CONDA_PKGS_DIRS": home / "pkgs",
            "http_proxy": proxy,
            "ALL_PROXY": proxy,
            "no_proxy": "",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        write_suite(suite(*FEATURES))

        result = pytester.runpytest_subprocess(
            "--no-bundled-solver-tests", f"--conda-solver={solver}"
        )

    result.assert_outcomes(passed=len(FEATURES))
    assert [path.name for path in home.iterdir()] == [".condarc"]


def test_a_case_puts_the_process_back_as_it_was(write_suite, run, monkeypatch):
    from conda.base.context import reset_context

    monkeypatch.setenv("CONDA_PINNED_PACKAGES", "mine")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    reset_context((), {"channel_priority": "strict"})
    write_suite(suite(case(given={"set_sys_prefix": True, "override_cuda": "1"})))

    def state():
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
        virtual = [str(record) for record in context.plugin_manager.get_virtual_package_records()]
        settings = context.pinned_packages, str(context.channel_priority), context.pkgs_dirs
        return variables, sys.prefix, virtual, settings

    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "7")
    try:
        before = state()
        run().assert_outcomes(passed=1)
        assert state() == before
        assert before[3][:2] == (("mine",), "strict")
    finally:
        monkeypatch.undo()
        reset_context(())
