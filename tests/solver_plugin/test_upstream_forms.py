"""The forms that upstream's format has gained: each passes where right, and fails where wrong."""

import json

import pytest
from cases import PACKAGES, case, conflict, suite

import pytest_conda_solvers
from pytest_conda_solvers._solving.names import WELL_KNOWN

SOLVERS = pytest.mark.parametrize("solver", ["--conda-solver=classic", "--conda-solver=libmamba"])
TWINS = {"packages": [*PACKAGES, {"name": "lib", "version": "1", "format": "conda"}]}
LIB = "inline/${{ arch }}::lib-1-0"


def states(*parts, given=TWINS):
    return [case(f"n{n}", given=given, output={"final_state": p}) for n, p in enumerate(parts)]


@SOLVERS
def test_a_state_by_its_parts(write_suite, run, solver):
    right = states(
        None,
        {"exact": [{"fn": "lib-1-0.conda"}, "app-1-0"]},
        {"includes": [LIB, {"fn": "lib-1-0.conda"}], "excludes": "lib-2-0"},
        {"excludes": [{"fn": "lib-1-0.tar.bz2"}], "names": ["lib", "app"]},
    )
    write_suite(suite(*right))

    run(solver).assert_outcomes(passed=4)


@pytest.mark.parametrize(
    ("parts", "told"),
    [
        ({"exact": ["app-1-0", "lib-1-0"]}, "*in another order"),
        ({"exact": [{"fn": "lib-1-0.tar.bz2"}, "app-1-0"]}, "*other version*"),
        ({"includes": "lib-2-0"}, "includes is not met:"),
        ({"includes": [{"fn": "lib-1-0.tar.bz2"}]}, "includes is not met:"),
        ({"includes": "inline/noarch::lib-1-0"}, "includes is not met:"),
        ({"excludes": LIB}, "excludes is not met:"),
        ({"names": "app"}, "*unexpected     lib"),
        ({"names": []}, "*unexpected     app"),
        ({"names": ["app", "lib", "lob"]}, '*neither the prefix nor a channel has "lob"*'),
        ({"includes": "lib >=1"}, "*does not name one record*"),
    ],
)
def test_each_part_can_fail(write_suite, run, parts, told):
    write_suite(suite(*states(parts)))

    result = run()

    assert result.ret != 0
    result.stdout.fnmatch_lines([told])


def test_check_finds_names_that_no_state_has(write_suite, cli):
    status, out, _ = cli("check", write_suite(suite(*states({"names": "app"}))))

    assert status == 1
    assert "no valid state meets includes, excludes and names" in out


@pytest.mark.parametrize(
    ("error", "solver", "outcome", "told"),
    [
        (
            {"message_includes": {"classic": "zebra", "libmamba": ["app"]}},
            "libmamba",
            "passed",
            "*",
        ),
        (
            {"message_includes": {"classic": "zebra", "libmamba": None}},
            "classic",
            "failed",
            "*lacks 'zebra'",
        ),
        (
            {"message_excludes": {"classic": [], "libmamba": "app"}},
            "libmamba",
            "failed",
            "*has 'app'",
        ),
        ({"message_excludes": {"classic": []}}, "libmamba", "failed", "*no key for libmamba*"),
        ({"message_excludes": {"classic": []}}, "micromamba", "skipped", "*conda-policy 1*"),
        ({"message_excludes": {"clasic": []}}, "classic", "errors", "*clasic*classic*"),
    ],
)
def test_messages_by_solver(write_suite, run, error, solver, outcome, told):
    write_suite(suite(conflict(error=error)))

    result = run(f"--conda-solver={solver}")

    result.assert_outcomes(**{outcome: 1})
    result.stdout.fnmatch_lines([told])


@SOLVERS
def test_a_multichannel_under_upstreams_key_may_name_a_record(write_suite, run, solver):
    packages = [{**PACKAGES[0], "channel": "north"}, {**PACKAGES[1], "channel": "south"}]
    groups = {"both": ["north", "south"], "defaults": ["south"]}
    given = {"packages": packages, "custom_multichannels": groups, "channels": "both"}
    right, wrong = ["both::lib-1-0", "both::app-1-0"], ["both::lib-1-0", "defaults::app-1-0"]
    write_suite(suite(*states(right, wrong, given=given)))

    run(solver).assert_outcomes(passed=1, failed=1)


@SOLVERS
def test_condas_test_subdir_and_upstreams_sixth_method(write_suite, run, solver):
    packages = [{**package, "noarch": "generic"} for package in PACKAGES]
    given = {"packages": packages, "subdirs": ["conda-test", "noarch"]}
    diff = {"kind": "solve_for_diff", "test_function": "test_fast_update_diff", "given": given}
    right, wrong = {"link_precs": ["lib-1-0", "app-1-0"]}, {"link_precs": ["app-1-0"]}
    write_suite(suite(case("a", output=right, **diff), case("b", output=wrong, **diff)))

    run(solver).assert_outcomes(passed=1, failed=1)


def held_back(name, after, constrained, **more):
    given = {
        "packages": [],
        "specs_to_add": "lib",
        "pre_packages": {"lib": ["1"]},
        "post_packages": {"lib": [after]},
        "index_records": [{"name": "lib", "version": version} for version in "12"],
        **more,
    }
    output = {"constrained": constrained}
    return case(name, kind="get_constrained_packages", given=given, output=output)


@SOLVERS
def test_the_packages_that_are_held_back(write_suite, run, solver):
    write_suite(suite(held_back("a", "1", "lib"), held_back("b", "2", []), held_back("c", "1", [])))

    result = run(solver)

    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["constrained differs:", "*unexpected     lib"])
    run("--conda-solver=pixi").assert_outcomes(skipped=3)


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        (held_back("a", "1", [], index_records=[]), "index_records lacks the requested package"),
        (held_back("a", "1", [], post_packages=None), "post_packages belongs to the kind"),
        (held_back("a", "1", "app"), "app is not in specs_to_add"),
        (case(given={"pre_packages": {}}), "pre_packages belongs to the kind"),
        (case(given={"multichannels": {"a": []}, "custom_multichannels": {}}), "mean the same"),
    ],
)
def test_mistakes_in_the_new_forms(write_suite, cli, entry, told):
    status, out, err = cli("check", write_suite(suite(entry)))

    assert status != 0
    assert told in out + err


def test_upstreams_data_folder_is_read_as_it_is(pytester, write_suite, cli):
    data = pytester.mkdir("my data")
    lib = {"name": "lib", "version": "1", "build": "0", "build_number": 0, "depends": []}
    app = lib | {"name": "app", "depends": ["lib"], "noarch": "generic"}
    table = {"lib-1-0.conda": lib | {"subdir": "win-64"}}
    (data / "channel-1_non-noarch.json").write_text(json.dumps(table), encoding="utf-8-sig")
    (data / "channel-1_noarch.json").write_text(json.dumps({"app-1-0.tar.bz2": app}))
    (data / "__init__.py").touch()
    state = ["channel-1/${{ arch }}::lib-1-0", "channel-1/noarch::app-1-0"]
    path = write_suite(suite(*states(state, given={"packages": [], "channels": "channel-1"})))

    solvers = [f"--solver={name}" for name in WELL_KNOWN]

    status, out, _ = cli("compare", path, "--conda-channels", data, *solvers)

    assert (status, out.count(": 1 pass")) == (0, 7), out
    (data / "channel-1_noarch.json").write_text('{"packages": {}}')
    assert "does not map file names to records" in cli("check", path, "--conda-channels", data)[1]


def test_the_path_of_the_dataset():
    assert (pytest_conda_solvers.solver_tests_path() / "pins.yaml").is_file()


def test_a_request_for_a_feature_needs_no_record_that_tracks_it(write_suite, run):
    packages = [
        {"name": "lib", "version": "1", "build": "plain"},
        {"name": "lib", "version": "1", "build": "fast", "features": "fast"},
    ]
    given = {"packages": packages, "specs_to_add": ["lib", "*[track_features=fast]"]}
    write_suite(suite(*states(["lib-1-fast"], ["lib-1-plain"], given=given)))

    run("--conda-solver=classic").assert_outcomes(passed=1, failed=1)
    run("--conda-solver=micromamba").assert_outcomes(skipped=2)
