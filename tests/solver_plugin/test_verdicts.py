"""Each part of an expectation passes when it is right, and fails plainly when it is wrong."""

import pytest
from cases import PACKAGES, case, conflict, suite

BACKENDS = ["classic", "libmamba", "rattler"]
UPGRADE = {"prefix": "lib-1-0", "specs_to_add": "lib 2"}
PINNED = {"pinned_packages": "lib 1", "specs_to_add": "lib 2", "prefix": "lib-1-0"}
HELD = {
    "specs_to_add": "lib",
    "solution_records": [{"name": "lib", "version": "1"}, {**PACKAGES[0], "depends": "lib <=1"}],
}
NOT_FOUND = ["PackagesNotFoundError", "ResolvePackageNotFound"]
CONSTRICTION = {"package": "app", "constricting_match_spec": "lib<=1"}


def diff(**output):
    return case(kind="solve_for_diff", given=UPGRADE, output=output)


def refusal(given, **error):
    return case(kind="unsatisfiable", given=given, error=error)


def constricting(**output):
    return case(kind="determine_constricting_specs", given=HELD, output=output)


RIGHT = [
    case(),
    case(output={"final_state": ["inline/${{ arch }}::lib-1-0", "inline::app-1-0.tar.bz2"]}),
    case(output={"final_state": ["app-1-0", "lib-1-0"], "ordered": False}),
    case(output={"includes": ["app", "inline::lib <2"], "excludes": "lib 2"}),
    diff(),
    diff(unlink_precs="lib-1-0", link_precs=["lib-2-0"], includes="lib 2"),
    conflict(),
    conflict(operation="solve_for_diff"),
    conflict(
        error={
            "exception": "UnsatisfiableError",
            "entries": [["app", "lib <2"], "lib 2"],
            "message_includes": "app",
            "message_excludes": ["zebra"],
        }
    ),
    refusal({"specs_to_add": "absent"}, exception=NOT_FOUND, entries="absent"),
    constricting(constrictions=[CONSTRICTION]),
]


@pytest.mark.parametrize("solver", BACKENDS)
def test_right_expectations_pass_on_every_backend(write_suite, run, solver):
    write_suite(suite(*({**e, "name": f"c{n}", "id": f"C{n}"} for n, e in enumerate(RIGHT))))

    run(f"--conda-solver={solver}").assert_outcomes(passed=len(RIGHT), warnings=0)


WRONG = {
    "missing": (
        case(given={"specs_to_add": "lib"}, output={"final_state": ["lib-2-0", "app-1-0"]}),
        ["final_state differs:", "  missing        app-1-0"],
    ),
    "unexpected": (
        case(output={"final_state": []}),
        ["  unexpected     inline/linux-64::lib-1-0", "  unexpected     inline/linux-64::app-1-0"],
    ),
    "version": (
        case(output={"final_state": ["lib-2-0", "app-1-0"]}),
        ["  other version  expected lib-2-0, got inline/linux-64::lib-1-0"],
    ),
    "channel": (
        case(output={"final_state": ["low::lib-1-0", "app-1-0"]}),
        ["  other version  expected low::lib-1-0, got inline/linux-64::lib-1-0"],
    ),
    "format": (case(output={"final_state": ["lib-1-0.conda", "app-1-0"]}), ["*got *.tar.bz2"]),
    "order": (
        case(output={"final_state": ["app-1-0", "lib-1-0"]}),
        ["*in another order", "*expected  app, lib", "*got       lib, app", "*ordered: false*"],
    ),
    "includes": (case(output={"includes": "lib 2"}), ['*expected "lib 2", got *lib-1-0']),
    "includes absent": (
        case(given={"specs_to_add": "lib"}, output={"includes": "app"}),
        ['  missing        "app"'],
    ),
    "excludes": (case(output={"excludes": "lib <2"}), ['  unexpected *lib-1-0 matches "lib <2"']),
    "unlink left out": (
        diff(link_precs="lib-2-0"),
        ["unlink_precs differs:", "*unexpected*lib-1*"],
    ),
    "link": (diff(unlink_precs="lib-1-0", link_precs=[]), ["link_precs differs:"]),
    "refused": (
        case(given={"specs_to_add": ["app", "lib 2"]}),
        ["Expected a solution, but the backend refused with *UnsatisfiableError:"],
    ),
    "solved": (
        case(kind="unsatisfiable"),
        ["Expected a refusal, but the backend found a solution:", "  inline/linux-64::lib-1-0"],
    ),
    "exception": (
        conflict(error={"exception": "PackagesNotFoundError"}),
        ["Expected PackagesNotFoundError, but the backend refused with*"],
    ),
    "message_includes": (conflict(error={"message_includes": "zebra"}), ["*lacks 'zebra'"]),
    "message_excludes": (conflict(error={"message_excludes": "app"}), ["*message has 'app'"]),
    "first of a chain": (
        conflict(error={"entries": [["zebra", "lib"]]}),
        ["The error*", "*zebra*"],
    ),
    "part of a name": (conflict(error={"entries": "ap"}), ["*entries*"]),
    "typo later in a chain": (conflict(error={"entries": [["app", "lbi"]]}), ["*entries*"]),
    "missing package": (
        refusal({"specs_to_add": "absent"}, exception=NOT_FOUND, entries="app"),
        ["*entries*"],
    ),
    "constriction unexpected": (constricting(), ["  unexpected     app requires lib*"]),
    "constriction missing": (
        constricting(constrictions=[CONSTRICTION, {**CONSTRICTION, "package": "x"}]),
        ["  missing        x requires lib*"],
    ),
}


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize(("entry", "lines"), WRONG.values(), ids=WRONG)
def test_a_wrong_expectation_fails_and_says_what_differed(write_suite, run, solver, entry, lines):
    write_suite(suite(entry))

    result = run(f"--conda-solver={solver}")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [f'cases.yaml:2: entry "one" (ONE) fails on {solver} [0-9]*', *lines]
    )
    result.stdout.no_fnmatch_line("*.py:*")


def test_structured_chains_are_compared_whole(write_suite, run):
    write_suite(suite(conflict(error={"entries": [["app", "lib <3"], "lib 2"]})))

    result = run("--conda-solver=classic")

    result.stdout.fnmatch_lines(["*missing *app -> lib*<3*", "*unexpected *app -> lib*<2*"])


@pytest.mark.parametrize(("pinned", "outcome"), [("lib 1", "passed"), ("lib 2", "failed")])
def test_the_specs_of_a_pin_conflict_are_compared(write_suite, run, pinned, outcome):
    error = {"exception": "SpecsConfigurationConflictError", "requested_specs": "lib 2"}
    write_suite(suite(refusal(PINNED, **error, pinned_specs=pinned)))

    run().assert_outcomes(**{outcome: 1})


BACKEND = """
import pytest

@pytest.fixture(scope="session")
def solver_backend(solver_backend):
    class Broken(solver_backend):
        def solve_final_state(self, *args, **options):
            records = super().solve_final_state(*args, **options)
            {}
    return Broken
"""


def test_a_crash_is_a_wrong_answer_but_no_refusal(pytester, write_suite, run):
    pytester.makeconftest(BACKEND.format("raise KeyError('boom')"))
    write_suite(suite(case("a", kind="unsatisfiable"), case("b", xfail_solvers="libmamba")))

    result = run()

    result.assert_outcomes(failed=1, xfailed=1)
    result.stdout.fnmatch_lines(["*crashed with KeyError:", "*boom*", "*conftest.py*"])
    result.stdout.no_fnmatch_line("*pytest_conda_solvers/*")


def test_a_wrong_expectation_cannot_hide_an_invalid_answer(pytester, write_suite, run):
    pytester.makeconftest(BACKEND.format("return [r for r in records if r.name != 'lib']"))
    wrong = {"final_state": "app-1-0"}
    write_suite(suite(case("a", output=wrong), case("b", output=wrong, skip_oracle="on purpose")))

    result = run()

    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(
        [
            "The answer is not a valid environment:",
            '  dependency: inline/linux-64::app-1-0 depends on "lib <2", but lib is absent',
            "cases that opted out of the validity check (skip_oracle): 1",
        ]
    )


def test_a_multichannel_of_one_case_does_not_reach_the_next(write_suite, run):
    request = {"specs_to_add": "inline::lib >0.1"}
    grouped = {"multichannels": {"both": ["inline"]}, "channels": "both"}
    write_suite(suite(case("first", given=request | grouped), case("second", given=request)))

    run().assert_outcomes(passed=2)


def test_the_second_solve_of_update_deps_reads_shards_too(write_suite, run):
    given = {"repodata": {"inline": {"served_as": "shards"}}, "update_modifier": "update_deps"}
    write_suite(suite(case(given=given)))

    run().assert_outcomes(passed=1)
