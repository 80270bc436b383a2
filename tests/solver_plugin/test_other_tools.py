"""micromamba, mamba, pixi and py-rattler as backends."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from cases import PACKAGES, case, conflict, suite

from pytest_conda_solvers import models
from pytest_conda_solvers._solving import capabilities, registry
from pytest_conda_solvers._solving.names import WELL_KNOWN
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._world.world import World

TOOLS = ["micromamba", "mamba", "pixi", "py-rattler"]
each_tool = pytest.mark.parametrize("tool", TOOLS)


def fake_program(path, body, kind="micromamba"):
    """Write a program that solves the harness's first, plain request, and otherwise does this."""
    is_first = 'grep -qs control "$HOME/pixi.toml" || [ "${*: -1}" = control ]'
    real = kind and f'{is_first} && exec {shutil.which(kind)} "$@"'
    path.write_text(f'#!/bin/bash\n[ "$1" = --version ] && exec echo 9.9\n{real}\n{body}\n')
    path.chmod(0o755)
    return path


@each_tool
def test_a_tool_is_judged_like_any_backend(write_suite, run, tool):
    installed = {"prefix": "lib-2-0", "specs_to_add": "app"}
    write_suite(
        suite(
            case("state", output={"final_state": ["app-1-0", "lib-1-0"]}),
            case(
                "diff",
                kind="solve_for_diff",
                given=installed,
                output={"unlink_precs": "lib-2-0", "link_precs": ["lib-1-0", "app-1-0"]},
            ),
            case(
                "pin",
                given={"specs_to_add": "lib", "pinned_packages": "lib 1"},
                output={"final_state": "lib-1-0"},
            ),
            conflict("refusal"),
            case("wrong", output={"includes": "lib 2"}),
        )
    )

    result = run(f"--conda-solver={tool}")

    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines([f"*(WRONG) fails on {tool} *", '*expected "lib 2", got *lib-1-0'])


@each_tool
def test_a_tool_ignores_the_users_settings(pytester, write_suite, run, monkeypatch, tool):
    home = Path.home()
    for name in (".condarc", ".mambarc"):
        (home / name).write_text("pinned_packages: [lib=9]\nchannels: [nowhere]\n")
    (home / ".pixi").mkdir()
    (home / ".pixi" / "config.toml").write_text("not = toml = at all")
    for name in ("CONDA_PINNED_PACKAGES", "MAMBA_PINNED_PACKAGES"):
        monkeypatch.setenv(name, "lib=9")
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12")
    monkeypatch.setenv("http_proxy", "not a proxy")
    needs_cuda = [{"name": "app", "version": "1", "depends": "__cuda"}]
    write_suite(suite(case(), case("gpu", kind="unsatisfiable", given={"packages": needs_cuda})))
    before = set(home.rglob("*"))

    run(f"--conda-solver={tool}", "-p", "no:cacheprovider").assert_outcomes(passed=2)

    assert set(home.rglob("*")) == before


def test_a_case_that_cannot_be_expressed_is_skipped_and_counted(write_suite, run):
    removal = {"prefix": "lib-1-0", "specs_to_add": None, "specs_to_remove": "lib"}
    ordered = {"final_state": ["lib-1-0", "app-1-0"], "ordered": True}
    write_suite(suite(case("plain"), case("gone", given=removal), case("order", output=ordered)))

    result = run("--conda-solver=pixi", "-rs")

    result.assert_outcomes(passed=1, skipped=2)
    result.stdout.fnmatch_lines(
        [
            "cases skipped for a missing capability: 2 (link-order 1, specs-to-remove 1)",
            "*pixi lacks the capability specs-to-remove",
        ]
    )


def test_an_order_that_is_spelt_out_is_compared_on_a_tool(write_suite, run):
    write_suite(suite(case(output={"final_state": ["app-1-0", "lib-1-0"], "ordered": True})))

    run("--conda-solver=micromamba").stdout.fnmatch_lines(["*the same records, in another order"])


def test_every_input_is_given_to_all_backends_or_is_a_capability():
    fields = set(models.TestInput.__struct_fields__) - capabilities._DERIVED
    names = {field.replace("_", "-") for field in fields - set(capabilities._BY_VALUE)}

    assert names - capabilities.CAPABILITIES.keys() == set()


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_a_backend_claims_only_known_capabilities(name):
    assert Registry().get(name).capabilities <= capabilities.CAPABILITIES.keys()


def test_what_the_request_cannot_reach_needs_no_capability():
    def needs(request):
        twins = [{"name": "twin", "version": "1", "channel": name} for name in ("a", "b")]
        given = {"packages": [*PACKAGES, *twins], "specs_to_add": request}
        return capabilities.needs(World(msgspec.convert(given, models.TestInput), {}))

    assert (needs("app"), needs("twin")) == (set(), {"flexible-priority"})


def test_another_valid_answer_differs_only_on_a_policy_case_and_another_tool(write_suite, run):
    older = {"given": {"specs_to_add": "lib"}, "output": {"includes": "lib 1"}}
    write_suite(suite(case("taste", tags="conda-policy", **older), case("rule", **older)))

    result = run("--conda-solver=py-rattler", "-v")

    assert result.parseoutcomes() == {"differed": 1, "failed": 1, "deselected": 6}
    result.stdout.fnmatch_lines(["*taste*DIFFERS*"])
    run("--conda-solver=libmamba").assert_outcomes(failed=2)


def test_an_invalid_answer_is_no_matter_of_policy(pytester, write_suite, run):
    fake_program(pytester.path / "lazy", """echo '{"success": true}'""")
    write_suite(suite(case(tags="conda-policy")))

    result = run("--conda-solver-build=lazy=micromamba:lazy")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*fails on lazy 9.9.", "*not a valid environment*"])


def test_a_tool_has_no_error_classes_but_its_message_counts(write_suite, run):
    write_suite(
        suite(
            conflict("plain", error={"exception": "UnsatisfiableError"}),
            conflict("class", error={"exception": "PackagesNotFoundError"}),
            conflict("words", error={"exception": "ValueError", "message_includes": "nowhere"}),
        )
    )

    outcomes = run("--conda-solver=py-rattler").parseoutcomes()

    assert outcomes == {"passed": 1, "differed": 1, "failed": 1, "deselected": 9}


@pytest.mark.parametrize("kind", ["micromamba", "pixi"])
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("echo no such flag >&2; exit 1", "*no such flag"),
        ("kill -SEGV $$", "*signal SIGSEGV*"),
        ("exec sleep 60", "*within the limit of 2 s"),
    ],
)
def test_a_program_that_breaks_has_not_refused(pytester, write_suite, run, kind, body, said):
    fake_program(pytester.path / "my build", body, kind)
    write_suite(suite(conflict()))

    result = run(f"--conda-solver-build=dev={kind}:my build", "--conda-time-limit=2")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([said])


def test_a_program_that_cannot_install_one_package_ends_the_run(pytester, write_suite, run):
    fake_program(pytester.path / "old", "echo no such flag >&2; exit 1", kind="")
    write_suite(suite(conflict("a"), conflict("b")))

    result = run("--conda-solver-build=old=micromamba:old")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["old 9.9 fails to install a single package*", "*no such flag"])


def test_unreadable_output_of_a_removal_is_no_solution(pytester, write_suite, run):
    fake_program(pytester.path / "mute", "echo done")
    removal = {"prefix": "lib-1-0", "specs_to_add": None, "specs_to_remove": "lib"}
    write_suite(suite(case(given=removal)))

    run("--conda-solver-build=mute=micromamba:mute").stdout.fnmatch_lines(
        ["*crashed with Program*"]
    )


def test_a_build_inherits_the_known_faults_of_its_kind(pytester, write_suite, run):
    write_suite(suite(case(output={"includes": "lib 2"}, xfail_solvers="micromamba")))

    result = run(f"--conda-solver-build=dev=micromamba:{shutil.which('micromamba')}")

    result.assert_outcomes(xfailed=1)


def test_a_build_can_claim_a_feature_that_the_release_lacks(write_suite, run):
    flagged = [{"name": "app", "version": "1", "flags": ["fast"]}]
    write_suite(suite(case(given={"packages": flagged, "specs_to_add": "app[flags=[fast]]"})))
    program = shutil.which("micromamba")

    run(f"--conda-solver-build=dev=micromamba:{program}").assert_outcomes(skipped=1)
    result = run(f"--conda-solver-build=dev=micromamba+flags:{program}")

    result.stdout.fnmatch_lines(["cases run on dev *: 1, *"])


@pytest.mark.parametrize("tool", ["micromamba", "pixi"])
def test_a_missing_program_gives_the_install_command(run, monkeypatch, tool):
    monkeypatch.setattr(registry, "find_program", lambda *args, **options: None)

    result = run(f"--conda-solver={tool}")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*conda install -c conda-forge {tool}"])


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--conda-solver-build=pixi=pixi:x", '*the name "pixi" is taken*'),
        ("--conda-solver-build=x", '*must begin with a name and "="*'),
        ("--conda-solver-build=dev=yum:x", "*Write KIND:PATH*"),
        ("--conda-solver-build=dev=pixi:absent", "*absent does not run*"),
        ("--conda-solver-build=dev=pixi+flying:x", '*cannot claim "flying"*'),
    ],
)
def test_a_build_that_cannot_be_used_is_one_usage_error(run, option, said):
    result = run(option)

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([said])


@each_tool
def test_serve_prints_a_command_of_the_plain_tool(write_suite, tool):
    write_suite(suite(case()))
    serve = [sys.executable, "-m", "pytest_conda_solvers", "serve", "cases.yaml"]

    with subprocess.Popen(
        [*serve, f"--conda-solver={tool}"], stdout=subprocess.PIPE, text=True, env=os.environ
    ) as server:
        try:
            command = next(line for line in server.stdout if line.startswith("env "))
            replay = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
        finally:
            server.send_signal(signal.SIGTERM)

    assert "lib" in replay.stdout + replay.stderr


@pytest.mark.parametrize("tool", ["micromamba", "mamba"])
def test_a_prefix_may_hold_pip(write_suite, run, tool):
    packages = [*PACKAGES, {"name": "pip", "version": "1"}]
    write_suite(suite(case(given={"packages": packages, "prefix": "pip-1-0"})))

    run(f"--conda-solver={tool}").assert_outcomes(passed=1)
