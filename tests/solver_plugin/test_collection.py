"""From a YAML file to pytest's items."""

import subprocess
import sys

import pytest
from cases import case, conflict, line_of, suite


def test_ids_and_deselection_are_those_of_the_existing_format(write_suite, run):
    write_suite(suite(case("plain solve"), case("b", kind="solve_for_diff"), conflict("c")))

    result = run("--collect-only", "-q")

    assert result.outlines[:3] == [
        "cases.yaml::plain_solve::test_solve[plain_solve]",
        "cases.yaml::b::test_solve_for_diff[b]",
        "cases.yaml::c::test_unsatisfiable[c]",
    ]
    result.stdout.fnmatch_lines(["3/12 tests collected (9 deselected)*"])


@pytest.mark.parametrize("selection", ["cases.yaml::b::test_solve[b]", "cases.yaml::b", "-kb_"])
def test_one_case_can_be_selected(write_suite, run, selection):
    name = "b_" if selection.startswith("-k") else "b"
    write_suite(suite(case("a", output={"includes": "lib 2"}), case(name)))

    run(selection).assert_outcomes(passed=1)


def test_each_entry_has_a_fresh_module_and_gets_its_decoded_spec(pytester, write_suite):
    write_suite(suite(case("a"), case("b")))

    recorded = pytester.inline_run("--no-bundled-solver-tests", "--collect-only")

    a, b = recorded.getcall("pytest_collection_finish").session.items

    assert a.cls is not b.cls
    assert a.function.__globals__ is not b.function.__globals__
    assert [a.cls.__name__, b.callspec.params["test"].id] == ["a", "B"]
    assert len([name for name in vars(a.cls) if name.startswith("test_")]) == 5
    assert a.get_closest_marker("conda_solver_test")


def test_the_users_naming_conventions_do_not_hide_cases(pytester, write_suite, run):
    pytester.makeini("[pytest]\npython_functions = check_*\npython_classes = Check*")
    write_suite(suite(case("pytestmark"), case("__init__"), case("setup_module")))

    run().assert_outcomes(passed=3)


@pytest.mark.parametrize("name", ["cases.yaml", "cases.yml", "CASES.YAML", "mes cas é/a b.Yml"])
def test_a_wrong_expectation_fails_whatever_the_file_is_called(write_suite, run, name):
    write_suite(suite(case(output={"includes": "lib 2"})), name)

    run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")],
)
def test_a_file_as_editors_save_it_gives_the_same_result(pytester, run, encoding, newline):
    text = suite(case("café"), case("naïve", output={"includes": "lib 2"}))
    (pytester.path / "cases.yaml").write_text(text, encoding=encoding, newline=newline)
    line = text.splitlines().index("- name: naïve") + 1

    result = run()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([f'cases.yaml:{line}: entry "naïve" *'])


def test_accents_in_a_legacy_encoding_are_refused_with_the_cause(pytester, run):
    (pytester.path / "cases.yaml").write_text(suite(case("café")), encoding="cp1252")

    result = run()

    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["cases.yaml:2: *Save the file as UTF-8."])


def test_json_is_a_suite_too(pytester, run):
    import json

    (pytester.path / "cases.yaml").write_text(json.dumps({"tests": [case()]}))

    run().assert_outcomes(passed=1)


def test_a_broken_suite_does_not_hide_its_neighbours(write_suite, run):
    write_suite(suite(case()) + "- [", "a.yaml")
    write_suite(suite(case()), "b.yaml")

    run("--continue-on-collection-errors").assert_outcomes(passed=1, errors=1)


def test_test_function_chooses_the_method_and_the_operation(pytester, write_suite, run):
    pytester.makeconftest(
        """
        import pytest

        @pytest.fixture(scope="session")
        def solver_backend(solver_backend):
            class Watched(solver_backend):
                def solve_for_diff(self, **options):
                    print("asked for a diff")
                    return super().solve_for_diff(**options)
            return Watched
        """
    )
    state = ["lib-1-0", "app-1-0"]
    write_suite(
        suite(
            case("a", test_function="test_solve_for_diff", output={"final_state": state}),
            case(
                "b", kind="solve_for_diff", test_function="test_solve", output={"link_precs": state}
            ),
        )
    )

    result = run("-sv")

    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(
        ["*a::test_solve_for_diff?a? asked for a diff", "*b::test_solve?b?*"]
    )
    assert result.stdout.str().count("asked for a diff") == 1


def test_solvers_skips_first_and_points_at_the_entry(write_suite, run):
    path = write_suite(suite(case(solvers=["classic", "rattler"], xfail_solvers="libmamba")))

    result = run("-rs")

    result.assert_outcomes(skipped=1)
    line = line_of(path, "name: one")
    result.stdout.fnmatch_lines([f"SKIPPED*cases.yaml:{line}: applies only to classic, rattler*"])


def test_xfail_is_strict_and_only_for_the_listed_backend(write_suite, run):
    wrong = {"includes": "lib 2"}
    write_suite(
        suite(
            case("a", xfail_solvers="libmamba", xfail_reason="known", output=wrong),
            case("b", xfail_solvers="libmamba", output=wrong),
            case("c", xfail_solvers="libmamba", xfail_reason={"libmamba": "its own"}, output=wrong),
            case("fixed", xfail_solvers="libmamba"),
            case("other", xfail_solvers="classic", output=wrong),
        )
    )

    result = run("-rx")

    result.assert_outcomes(xfailed=3, failed=2)
    result.stdout.fnmatch_lines(["*XPASS(strict)*"])
    result.stdout.fnmatch_lines(["XFAIL*known", "XFAIL*expected to fail on libmamba", "*its own"])


def test_the_bundled_suite_joins_every_run_once(pytester):
    from pytest_conda_solvers._cases.paths import bundled_suite

    pytester.makepyfile("def test_own(): assert True")

    def collected(*args):
        return [item.nodeid for item in pytester.inline_genitems(*args)[0]]

    implicit = collected()
    assert len(implicit) > 250
    assert len(set(implicit)) == len(implicit)
    assert any("TestSolveRegressions" in nodeid for nodeid in implicit)
    assert len(collected(bundled_suite())) == len(implicit) - 1
    assert len(collected("--no-bundled-solver-tests")) == 1


def test_an_unknown_backend_is_a_usage_error_that_lists_the_installed(run):
    result = run("--conda-solver=libmambo")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(
        ['*Did you mean "libmamba"? Installed backends: classic, *rattler*']
    )


def test_xdist_workers_collect_alike_and_each_has_a_server(pytester, write_suite):
    write_suite(
        suite(*(case(f"c{n}") for n in range(4)), case("bad", output={"includes": "lib 2"}))
    )
    pytester.makeconftest(
        """
        import pytest

        @pytest.fixture(autouse=True)
        def note_port(channel_server, pytestconfig):
            (pytestconfig.rootpath / f"port-{channel_server.port}").touch()
        """
    )

    result = pytester.runpytest_subprocess("--no-bundled-solver-tests", "-n2")

    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(["*other version*", "cases run on libmamba *: 5, *"])
    assert len(list(pytester.path.glob("port-*"))) == 2


@pytest.mark.parametrize("with_suite", [False, True])
def test_nothing_heavy_loads_before_a_case_runs(pytester, write_suite, with_suite):
    heavy = ["conda", "fastapi", "uvicorn", *([] if with_suite else ["yaml", "msgspec"])]
    write_suite(suite(case()) if with_suite else "name: unrelated")
    script = (
        "import sys, pytest\n"
        "pytest.main(['--no-bundled-solver-tests', '--conda-solver=classic', '--collect-only'])\n"
        f"print('loaded:', [name for name in {heavy} if name in sys.modules])"
    )

    output = subprocess.check_output([sys.executable, "-c", script], text=True)

    assert output.endswith("loaded: []\n")
