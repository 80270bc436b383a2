"""The reduce command: what it keeps of each kind of failure, and what it refuses."""

import json
import re
import signal
from pathlib import Path

import pytest
from cases import HELD_BACK, PACKAGES, case, conflict, suite
from commands import UNRULY, finished, living_workers, only_case, records, started, wait_until

from pytest_conda_solvers import models
from pytest_conda_solvers._shrink.conflicts import ConflictGuard
from pytest_conda_solvers._world.world import World

NOISE = [
    {"name": f"noise{n}", "version": str(v), "depends": [f"noise{m}" for m in range(n + 1, 8)]}
    for n in range(8)
    for v in range(1, 26)
]
NOISY = [
    {"name": "app", "version": "1", "depends": ["noise0", "lib <2"]},
    {"name": "lib", "version": "1", "depends": ["noise3 >=2"]},
    {"name": "lib", "version": "2"},
    *NOISE,
]
# classic merges the dependency and the constraint on lib, and installs both packages.
SELF_CONTRADICTING = [
    {"name": "app", "version": "1", "depends": ["lib >=2", "noise6"], "constrains": ["lib <2"]},
    {"name": "lib", "version": "1"},
    *NOISE[-27:],
]
OUT = "cases-reduced.yaml"


def test_a_conflict_shrinks_to_its_cause_with_every_spec_as_it_was(cli, run, write_suite):
    packages = [
        {"name": "python", "version": "3.12", "depends": ["noise1"]},
        {"name": "pip", "version": "1", "depends": ["python"]},
        *NOISY,
    ]
    request = ["python", "noise2", "app", "lib 2"]
    given = {"packages": packages, "specs_to_add": request, "add_pip": True}
    path = write_suite(suite(case(kind="unsatisfiable", given=given)), "my cases é.yaml")
    before = path.read_bytes()

    status, out, _ = cli("reduce", path)

    assert status == 0
    assert "No valid state exists" in out
    assert "The request is for lib 2. app needs lib <2." in out
    assert "3 of 205 records left" in out
    reduced = only_case("my cases é-reduced.yaml")
    assert records(reduced) == ["app-1", "lib-1", "lib-2"]
    assert reduced.input.specs_to_add == ["app", "lib 2"]
    assert reduced.input.packages[0].depends == ["lib <2"]
    assert reduced.provenance.origin == "reduce"
    assert path.read_bytes() == before
    run("my cases é-reduced.yaml").assert_outcomes(passed=1)


def test_dropping_records_may_not_make_up_a_conflict():
    def world(*versions):
        libs = [models.Package(name="lib", version=version) for version in versions]
        app = models.Package(name="app", version="1", depends=["lib >=2", "base"])
        base = models.Package(name="base", version="1", depends="lib <3")
        given = models.TestInput(packages=[app, base, *libs], specs_to_add=["app", "lib 1"])
        return World(given, {})

    guard = ConflictGuard(world("1", "2", "3"))

    assert guard.allows(world("1", "2"))
    assert not guard.allows(world("1", "3")), "app can no longer be installed on its own"
    assert not guard.allows(world("2", "3")), "nothing matches the request"


def test_a_case_on_a_channel_folder_becomes_self_contained(cli, run, write_suite, pytester):
    files = {f"{p['name']}-{p['version']}-0.tar.bz2": {**p, "build": "0"} for p in NOISY}
    for record in files.values():
        record.update(build_number=0, depends=record.get("depends", []))
    folder = pytester.path / "channels/mine/linux-64"
    folder.mkdir(parents=True)
    (folder / "repodata.json").write_text(json.dumps({"packages": files}))
    given = {
        "packages": [],
        "channels": "mine",
        "prefix": ["mine::noise7-3-0"],
        "specs_to_add": ["app", "lib 2"],
    }
    write_suite(suite(case("other"), case(given=given)))

    status, out, _ = cli("reduce", "cases.yaml::ONE", "--conda-channels=channels")

    assert status == 0
    assert 'still expects a solution: change its kind to "unsatisfiable"' in out
    assert records(only_case("cases-ONE-reduced.yaml")) == ["app-1", "lib-1", "lib-2"]
    result = run("cases-ONE-reduced.yaml")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Expected a solution, but the backend refused*"])


@pytest.mark.parametrize("solvers", [["classic"], ["libmamba", "classic"]], ids="-".join)
def test_an_invalid_answer_shrinks_to_a_case_with_the_right_answer(solvers, cli, run, write_suite):
    write_suite(suite(case(given={"packages": SELF_CONTRADICTING}, xfail_solvers="classic")))

    status, out, _ = cli("reduce", "cases.yaml", *(f"--solver={name}" for name in solvers))

    assert status == 0
    assert "classic gave an invalid answer" in out
    assert ("classic finds a solution and libmamba refuses" in out) == (len(solvers) == 2)
    assert records(only_case(OUT)) == ["app-1", "lib-1"]
    run(OUT, "--conda-solver=classic").assert_outcomes(failed=1)
    run(OUT, "--conda-solver=libmamba").assert_outcomes(passed=1)


def test_another_valid_answer_keeps_its_difference(cli, run, write_suite):
    packages = [{"name": "app", "version": "1", "depends": ["lib", "noise6"]}, *NOISY[2:3]]
    packages += [{"name": "lib", "version": "1"}, *NOISE[-27:]]
    state = {"final_state": ["app-1-0", "lib-1-0", "noise6-25-0", "noise7-25-0"], "ordered": False}
    write_suite(suite(case(given={"packages": packages}, output=state)))

    status, out, _ = cli("reduce", "cases.yaml")

    assert status == 0
    assert "nothing confirms that it is still the best" in out
    assert only_case(OUT).output.final_state == ["app-1-0", "lib-1-0"]
    assert records(only_case(OUT)) == ["app-1", "lib-1", "lib-2"]
    run(OUT).stdout.fnmatch_lines(["*other version  expected lib-1-0, got *lib-2-0"])


def test_a_version_that_cannot_be_had_shrinks_to_the_reason_and_blames_nobody(cli, write_suite):
    write_suite(suite(case(given={"packages": NOISY}, output={"includes": ["noise0", "lib 2"]})))

    status, out, _ = cli("reduce", "cases.yaml")

    assert status == 0
    assert "app needs lib <2. So the oracle finds no fault of libmamba here." in out
    assert records(only_case(OUT)) == ["app-1", "lib-1", "lib-2"]
    assert only_case(OUT).output.includes == ["lib 2"]
    assert int(re.search(r"(\d+) solves", out)[1]) < 8


def test_a_version_that_has_a_price_shrinks_to_the_trade(cli, write_suite):
    packages = [
        {"name": "app", "version": "1", "depends": ["lib", "noise5"]},
        {"name": "app", "version": "2", "depends": ["lib 1", "noise5"]},
        *PACKAGES[1:],
        *NOISE[-75:],
    ]
    state = ["app-1-0", "lib-2-0", "noise5-25-0", "noise6-25-0", "noise7-25-0"]
    write_suite(suite(case(given={"packages": packages}, output={"final_state": state})))

    status, out, _ = cli("reduce", "cases.yaml")

    assert status == 0
    assert "It would cost an older app." in out
    assert "no fault of libmamba" in out
    assert records(only_case(OUT)) == ["app-1", "app-2", "lib-1", "lib-2"]


@pytest.mark.parametrize(
    ("output", "args", "said"),
    [
        ({"includes": "e 2"}, [], "so classic missed it"),
        ({}, ["--conda-oracle=best"], "classic missed a better answer"),
    ],
    ids=["expected", "by-the-rules"],
)
def test_a_missed_version_shrinks_to_a_case_that_blames_the_backend(
    output, args, said, cli, run, write_suite
):
    given = {"packages": [*HELD_BACK, *NOISE[-3:]], "specs_to_add": ["a >=1", "c", "noise7"]}
    write_suite(suite(case(given=given, output=output)))

    status, out, _ = cli("reduce", "cases.yaml", "--solver=classic", *args)

    assert status == 0
    assert said in out
    assert "noise7-25" not in records(only_case(OUT))
    run(OUT, "--conda-solver=classic", *args).assert_outcomes(failed=1)
    run(OUT, "--conda-solver=libmamba", *args).assert_outcomes(passed=1)


def test_a_case_with_steps_shrinks_to_the_step_that_fails(cli, run, write_suite):
    steps = [{"input": {"specs_to_add": ["app", "lib 2"]}, "output": {}}]
    write_suite(suite(case(given={"packages": [*PACKAGES, *NOISE[-3:]]}, steps=steps)))

    status, out, _ = cli("reduce", "cases.yaml", "--solver=py-rattler")

    assert status == 0
    assert "app needs lib <2" in out
    assert not only_case(OUT).steps
    assert only_case(OUT).input.specs_to_add == ["app", "lib 2"]
    run(OUT, "--conda-solver=classic").assert_outcomes(failed=1)


def test_a_second_backend_keeps_the_reason_for_the_expectation(write_suite, run):
    packages = [{"name": "app", "version": "1", "depends": ["lib", "noise7"]}, *PACKAGES[1:]]
    given = {
        "packages": [*packages, *NOISE[-2:]],
        "prefix": ["lib-1-0"],
        "specs_to_add": ["app"],
        "aggressive_update_packages": ["lib"],
    }
    write_suite(suite(case(given=given, output={"includes": ["app", "lib 2"]})))
    solvers = ("--solver=faulty-skips-aggressive-updates", "--solver=classic")

    status, out, _ = finished("reduce", "cases.yaml", "--plugin=faulty_backends", *solvers)

    assert status == 0
    assert "classic passes" in out
    reduced = only_case(OUT)
    assert reduced.input.aggressive_update_packages == ["lib"]
    assert reduced.output.includes == ["lib 2"]
    assert "noise7-25" not in records(reduced)
    run(OUT, "--conda-solver=classic").assert_outcomes(passed=1)


def test_a_death_shrinks_to_a_case_with_limits(write_suite):
    packages = [{"name": name, "version": "1"} for name in ("a", "b", "c")]
    write_suite(suite(case(given={"packages": packages, "specs_to_add": ["a", "b"]})))

    status, out, _ = finished("reduce", "cases.yaml", "--solver=dying", *UNRULY)

    assert status == 0
    assert "dying ended its process with signal SIGABRT" in out
    assert only_case(OUT).limits == models.Limits(seconds=300, memory_mib=4096)
    assert "c-1" not in records(only_case(OUT))


def test_ctrl_c_keeps_the_smallest_case_so_far(write_suite):
    write_suite(suite(case(given={"packages": NOISY, "specs_to_add": ["app", "lib"]})))

    with started("reduce", "cases.yaml", "--solver=crashingthenstuck", *UNRULY) as process:
        wait_until(Path("stuck").exists)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=120)

    assert process.returncode == 130
    assert "crashed with KeyError in misbehave" in out
    assert 0 < len(records(only_case(OUT))) < len(NOISY)
    assert living_workers() == []
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("entry", "args", "message"),
    [
        (case(), [], 'cases.yaml:2: entry "one": libmamba solves this case as expected'),
        (conflict(), ["--solver=classic", "--solver=libmamba"], "no disagreement to keep"),
        (case(output={"final_state": "app-1-0"}), [], "no correct backend can deliver this output"),
        (conflict(), ["--out=cases.yaml"], "cases.yaml exists"),
        (conflict(), ["--solver=classic"] * 2, "two different backends"),
        (case(given={"prefix": "lib-3-0"}), [], 'no channel holds the prefix entry "lib-3-0"'),
    ],
    ids=["passes", "agree", "impossible", "overwrite", "same-solver", "bad-case"],
)
def test_reduce_refuses_and_writes_nothing(entry, args, message, cli, write_suite, pytester):
    path = write_suite(suite(entry))

    status, _, err = cli("reduce", "cases.yaml", *args)

    assert status == 2
    assert message in err
    assert list(pytester.path.glob("*.yaml")) == [path]
    assert path.read_text() == suite(entry)


def test_the_example_in_the_manual(doc_example, cli):
    path, *_, ending = doc_example("docs/solvers/why.md")

    assert cli("reduce", f"{path}::CLASH")[0] == 0
    assert Path("mine-CLASH-reduced.yaml").read_text().endswith(ending.read_text())


def test_a_case_of_the_dataset_is_held_to_the_best_answer_as_in_pytest(cli, run):
    status, out, _ = cli("reduce", "BEST04", "--solver=classic", "--out=small.yaml")

    assert (status, out.split(":")[0]) == (0, "classic missed a better answer")
    run("small.yaml", "--conda-solver=classic").assert_outcomes(failed=1)
