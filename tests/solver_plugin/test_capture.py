"""conda-solver-tests capture: the case holds what the conda command saw, and what it did."""

import shutil
import sys
from pathlib import Path

import pytest
from conda_user import captured_case, captured_packages, captured_plan, record, user  # noqa: F401

from pytest_conda_solvers._cases.decode import decode_input
from pytest_conda_solvers._solving.capabilities import needs
from pytest_conda_solvers._world.world import World

# ruff: noqa: F811  (the fixture "user" is imported)

MAIN = [
    record("app-1", "lib <2"),
    record("app-2", "lib >=2,<3"),
    record("lib-1"),
    record("lib-2"),
    record("lib-3"),
    record("tool-1", "lib >=2", subdir="noarch", noarch="generic"),
    record("unrelated-1"),
]
REPLAYS = "The case replays offline to the same outcome."

# The arguments after "conda", the user's settings, and what is unlinked and linked.
COMMANDS = {
    "frozen install": ("install unrelated", {}, [], ["unrelated-1"]),
    "install that has to thaw": (
        "install tool --solver classic",
        {},
        ["app-1", "lib-1"],
        ["app-2", "lib-2", "tool-1"],
    ),
    "update": ("update app --solver rattler", {}, ["app-1", "lib-1"], ["app-2", "lib-2"]),
    "pin in the condarc": ("update --all", {"pinned_packages": ["lib 1"]}, [], []),
    "no pin": (
        "update --all --no-pin",
        {"pinned_packages": ["lib 1"]},
        ["app-1", "lib-1"],
        ["app-2", "lib-2"],
    ),
    "reinstall": ("install app=1 --force-reinstall", {}, ["app-1"], ["app-1"]),
    "no dependencies": ("install tool --no-deps", {}, [], ["tool-1"]),
    "remove": ("remove lib", {}, ["app-1", "lib-1"], []),
    "forced remove": ("remove lib --force", {}, ["lib-1"], []),
}


@pytest.mark.parametrize(("line", "settings", "unlink", "link"), COMMANDS.values(), ids=COMMANDS)
def test_a_change_to_an_environment_is_the_one_that_conda_makes(
    user, cli, line, settings, unlink, link
):
    user.configure(**settings)
    user.publish(*MAIN)
    user.install(MAIN[0], MAIN[2], history=["app"])
    args = [*line.split(), "-n", user.prefix.name]

    status, out, err = cli("capture", *args)

    assert (status, REPLAYS in out) == (0, True), out + err
    assert captured_plan() == user.conda_plan(*args) == (unlink, link)


def test_the_case_holds_what_the_request_reaches_and_runs_without_the_channel(user, cli, run):
    user.publish(*MAIN)

    status, out, _ = cli("capture", "create", "-n", "new", "app")
    shutil.rmtree(user.home)

    assert status == 0
    assert out.startswith("Wrote captured.yaml")
    assert "4 of the channels' 7 records" in out
    assert captured_packages() == ["app-1", "app-2", "lib-1", "lib-2"]
    assert captured_case()["provenance"]["observed"] is True
    for solver in ("classic", "libmamba", "rattler"):
        run(f"--conda-solver={solver}", "captured.yaml").assert_outcomes(passed=1)
    path = Path("captured.yaml")
    path.write_text(path.read_text().replace("::app-2-0", "::app-1-0"))
    run("captured.yaml").assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("specs", "exception"),
    [(["app=1", "tool"], "UnsatisfiableError"), (["lib=9"], "PackagesNotFound")],
)
def test_a_refusal_is_recorded(user, cli, run, specs, exception):
    user.publish(*MAIN)

    status, out, _ = cli("capture", "create", *specs)

    assert status == 0
    assert "refused with" in out
    assert captured_case()["error"]["exception"].startswith(exception)
    run("captured.yaml").assert_outcomes(passed=1)


def test_settings_and_virtual_packages_come_along(user, cli, monkeypatch):
    user.configure(channels=["first", "defaults"], create_default_packages=["unrelated"])
    user.publish(*MAIN, record("gpu-1"), record("gpu-2", "__cuda >=12"), record("gpu-3", "__osx"))
    user.publish(record("lib-1"), channel="first")
    user.publish(record("extra-1"), channel="third")
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12.4")
    args = ["create", "-n", "new", "--strict-channel-priority", "app", "gpu", "third::extra"]

    status, out, _ = cli("capture", *args)

    given = captured_case()["input"]
    assert status == 0, out
    assert (given["channel_priority"], given["virtual_packages"]["__cuda"]) == ("strict", "12.4")
    expected = ["app-1", "extra-1", "gpu-2", "lib-1", "unrelated-1"]
    assert captured_plan() == user.conda_plan(*args) == ([], expected)


@pytest.mark.parametrize(
    ("solver", "spec", "chosen"),
    [("classic", "lib", "lib-2"), ("classic", "lib=1", "lib-1"), ("libmamba", "lib", "lib-3")],
)
def test_the_repodata_file_is_the_one_that_decided(user, cli, solver, spec, chosen):
    user.publish(*MAIN)
    user.publish(record("lib-2"), filename="current_repodata.json")
    args = ["create", "-n", "new", "--solver", solver, spec]

    assert cli("capture", *args)[0] == 0
    assert captured_plan() == user.conda_plan(*args) == ([], [chosen])


def test_an_installed_record_is_written_out_if_the_channel_lost_or_patched_it(user, cli):
    user.publish(*MAIN)
    user.install(record("app-1", "lib"), MAIN[2], record("gone-1"), history=["app", "gone"])

    assert cli("capture", "install", "-p", user.prefix, "unrelated")[0] == 0

    app, gone, lib = captured_case()["input"]["prefix"]
    assert (app["depends"], gone["name"], lib) == (["lib"], "gone", "channel-1/linux-64::lib-1-0")


def test_files_are_read_as_people_save_them(user, cli):
    user.publish(*MAIN, record("pip-1"), record("python-3.12"))
    user.publish(record("lib-1.5"), channel="first")
    Path("my specs.txt").write_bytes("# für später\r\napp <2  # old\r\n".encode("utf-8-sig"))
    environment = "channels: [first, main, nodefaults]\r\ndependencies:\r\n- pip: [six]\r\n"
    Path("env.YML").write_bytes(environment.encode("utf-8-sig"))

    status, out, err = cli("capture", "create", "--file", "my specs.txt", "--file", "env.YML")

    assert status == 0, out + err
    assert captured_plan() == ([], ["app-1", "lib-1.5", "pip-1", "python-3.12"])


BACKEND = """
import os
from conda import plugins
from conda.core.solve import Solver
from conda.core.subdir_data import SubdirData

class Odd(Solver):
    def solve_final_state(self, *args, **kwargs):
        state = super().solve_final_state(*args, **kwargs)
        {fault}

@plugins.hookimpl
def conda_solvers():
    yield plugins.types.CondaSolver(name="odd", backend=Odd)
"""
FAULTS = {
    "crash": ("raise KeyError('oops')", 0, "crashed with KeyError"),
    "death": ("os._exit(7)", 0, "exit status 7"),
    "invalid answer": ("return list(state)[1:]", 0, "not a valid environment"),
    "answer that a case cannot give": (
        "return state if 'CONDA_ODD' not in os.environ else list(state)[:1]",
        1,
        "does NOT replay",
    ),
}


@pytest.fixture
def capture_odd(user, pytester, monkeypatch):
    """Capture a request on a backend that ends with the given line, and run the case on it."""

    def call(fault, *options):
        user.publish(*MAIN)
        monkeypatch.setenv("CONDA_ODD", "1")
        pytester.makepyfile(odd=BACKEND.format(fault=fault))
        pytester.makeconftest(
            "import odd, conda.base.context as c; c.context.plugin_manager.register(odd)"
        )
        command = [sys.executable, "-m", "pytest_conda_solvers", "capture", "create", "app"]
        result = pytester.run(*command, "--plugin=odd", "--solver=odd", *options)
        return result, pytester.runpytest_subprocess(
            "--no-bundled-solver-tests", "--conda-solver=odd", "captured.yaml"
        )

    return call


@pytest.mark.parametrize(("fault", "status", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_of_the_backend_is_never_recorded_as_a_pass(capture_odd, fault, status, message):
    result, replay = capture_odd(fault)

    assert result.ret == status
    assert message in result.stdout.str()
    replay.assert_outcomes(failed=1)


def test_a_solve_that_hangs_is_stopped_and_the_case_carries_the_limit(capture_odd):
    result, replay = capture_odd("while True: __import__('time').sleep(1)", "--conda-time-limit=1")

    assert result.ret == 0
    assert captured_case()["limits"]["seconds"] == 1
    replay.assert_outcomes(failed=1)


def test_whole_packages_are_kept_if_a_record_out_of_reach_sways_the_backend(capture_odd):
    result, replay = capture_odd(
        "return state if SubdirData.query_all('lib 3', self.channels, self.subdirs) else []"
    )

    assert result.ret == 0
    assert captured_packages() == ["app-1", "app-2", "lib-1", "lib-2", "lib-3"]
    replay.assert_outcomes(passed=1)


def test_the_example_in_the_docs_is_what_capture_writes(user, cli, run, doc_example):
    (path,) = doc_example("docs/solvers/capture.md")
    documented = captured_case()
    run(path).assert_outcomes(passed=1)
    path.unlink()
    user.publish(*MAIN)
    user.install(MAIN[0], MAIN[2], history=["app=1"], pinned="lib 1\n")

    cli("capture", "install", "-p", user.prefix, "tool")

    actual = captured_case()
    for case in (documented, actual):
        del case["provenance"]["backend"], case["input"]["virtual_packages"]
    assert actual == documented


MISTAKES = {
    "no request": ("create", "the request is empty"),
    "no environment": ("install -p nowhere app", "is not a conda environment"),
    "not installed": ("remove -n wörk ap", 'Did you mean "app"?'),
    "update with a version": ("update -n wörk app=2", "use install"),
    "no such channel": ("create -c nowhere app", "nowhere"),
    "broken channel": ("create -c broken app", "broken/noarch is broken"),
    "no such backend": ("create --solver nope app", "nope"),
    "bad spec": ("create app>=>1", "conda says"),
    "package file": ("create file:///x/linux-64/a-1-0.conda", "without a solve"),
    "explicit file": ("create --file explicit.txt", "without a solve"),
    "UTF-16 file": ("create --file wide.txt", "is not UTF-8"),
    "YAML of another kind": ("create --file kept.yaml", "is not an environment file"),
    "existing output": ("create app --out kept.yaml", "kept.yaml exists"),
    "output that pytest ignores": ("create app --out case.txt", "End its name in .yaml"),
}


@pytest.mark.parametrize(("line", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_explained_and_nothing_is_written(user, cli, line, message):
    user.publish(*MAIN)
    user.publish(channel="broken")
    (user.channels / "broken" / "noarch" / "repodata.json").write_text("{")
    user.install(MAIN[0], MAIN[2])
    Path("explicit.txt").write_text("@EXPLICIT\n")
    Path("wide.txt").write_text("app\n", encoding="utf-16")
    Path("kept.yaml").write_text("mine: 1\n")

    status, _, err = cli("capture", *line.split())

    assert status == 2
    assert message in err
    assert not Path("captured.yaml").exists()
    assert Path("kept.yaml").read_text() == "mine: 1\n"


@pytest.mark.parametrize("solver", ["classic", "libmamba", "rattler"])
def test_a_record_without_a_subdir_is_of_the_folder_that_lists_it(user, cli, solver):
    user.publish(record("app-1", "lib"), record("lib-1", subdir="noarch"), with_subdir=False)

    status, out, err = cli("capture", "create", "--solver", solver, "app")

    assert status == 0, out + err
    state = ["channel-1/linux-64::app-1-0", "channel-1/noarch::lib-1-0"]
    assert captured_case()["output"]["final_state"] == state


@pytest.mark.parametrize("solver", ["classic", "libmamba"])
def test_the_defaults_of_conda_keep_no_backend_from_a_capture(user, cli, solver):
    user.configure(channels=["defaults"])
    user.publish(record("app-1", "openssl"), record("openssl-1"), record("openssl-2"))

    assert cli("capture", "create", "--solver", solver, "app")[0] == 0
    assert needs(World(decode_input(captured_case()["input"]), {})) == set()
