"""Naming and choosing cases, and running them in unusual settings."""

from xml.etree import ElementTree

import pytest
from cases import PACKAGES, case, suite

from pytest_conda_solvers._cli._common import find_case

ODD_NAMES = ["lib[build=0] wins", "main::lib wins", ":edge:", "a\tb\x1b(B", "é / [x", "lib%5B"]


def test_every_printed_id_selects_its_case_in_pytest_and_in_commands(write_suite, run):
    write_suite(suite(*(case(name, id=f"C{n}") for n, name in enumerate(ODD_NAMES))))
    printed = [line for line in run("--co", "-q").outlines if line.startswith("cases.yaml::")]

    assert [find_case(each).spec.name for each in printed] == ODD_NAMES
    assert [find_case(f"cases.yaml::{name}").spec.name for name in ODD_NAMES] == ODD_NAMES
    for each in printed:
        assert run("--co", "-q", each).outlines[:2] == [each, ""]


def test_a_case_of_the_dataset_is_found_by_its_id_or_its_printed_id(pytester):
    (printed,) = (x for x in pytester.runpytest("--co", "-q", "-k", "VER13").outlines if "::" in x)

    assert find_case("VER13").spec == find_case(printed).spec
    assert find_case(printed).spec.id == "VER13"


def test_junit_is_well_formed_whatever_a_name_holds(pytester, write_suite, run):
    write_suite(suite(*(case(name, id=f"C{n}") for n, name in enumerate(ODD_NAMES))))

    run("--junitxml=report.xml").assert_outcomes(passed=len(ODD_NAMES))

    assert len(ElementTree.parse("report.xml").findall(".//testcase")) == len(ODD_NAMES)


def test_an_ascii_locale(pytester, write_suite, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    write_suite(suite(case("café", output={"includes": "lib 2"})))
    solver = "--conda-solver=py-rattler"

    pytester.runpytest_subprocess("--no-bundled-solver-tests", solver).assert_outcomes(failed=1)
    pytester.run("conda-solver-tests", "check", ".").stdout.fnmatch_lines([r"*caf\xe9*"])


def test_without_the_legacy_path_plugin(write_suite, run):
    write_suite(suite(case()))

    run("-p", "no:legacypath").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("choices", "chosen"),
    [(["core"], "ab"), (["core,pins"], "b"), (["!core"], "cd"), (["core,!pins", "taste"], "ac")],
)
def test_tags_choose_cases_and_leave_other_tests_alone(pytester, write_suite, run, choices, chosen):
    tags = {"a": ["core"], "b": ["core", "pins"], "c": ["taste"], "d": []}
    write_suite(suite(*(case(name, tags=each) for name, each in tags.items())))
    pytester.makepyfile(test_other="def test_other(): pass")

    lines = run("--co", "-q", *(f"--conda-tag={each}" for each in choices)).outlines

    assert [line.split("::")[1] for line in lines if "::" in line] == [*chosen, "test_other"]


def test_a_misspelt_tag_is_an_error(write_suite, run):
    write_suite(suite(case(tags="core")))

    run("--conda-tag=!cor").stderr.fnmatch_lines(
        ['*no case has the tag "cor". Did you mean "core"*']
    )


def test_without_conda_there_is_one_error_and_the_other_tests_run(pytester):
    pytester.makeconftest("import sys; sys.modules['conda'] = None")
    pytester.makepyfile("def test_unrelated(): pass")

    result = pytester.runpytest_subprocess()

    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(
        ["*conda install -c conda-forge conda*", "*--no-bundled-solver-tests*"]
    )


def test_get_solver_takes_condas_own_objects(get_solver):
    from conda.models.match_spec import MatchSpec

    with get_solver(packages=PACKAGES, specs_to_add=MatchSpec("lib=1")) as solver:
        before = solver.solve_final_state()
    given = {"prefix": before, "history_specs": (MatchSpec("lib"),)}
    with get_solver(packages=PACKAGES, specs_to_add={MatchSpec("app")}, **given) as solver:
        unlink, link = solver.solve_for_diff()

    assert ([r.name for r in before], list(unlink), [r.name for r in link]) == (
        ["lib"],
        [],
        ["app"],
    )


def test_the_prefix_is_the_tmpdir_of_a_fixture_that_asks_for_it(pytester, write_suite, run):
    pytester.makeconftest(
        """
        import pytest

        @pytest.fixture(autouse=True)
        def look(tmpdir):
            yield
            assert (tmpdir / "conda-meta" / "lib-1-0.json").exists()
        """
    )
    write_suite(suite(case(given={"prefix": "lib-1-0"})))

    run().assert_outcomes(passed=1)
