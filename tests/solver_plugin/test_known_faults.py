"""A known fault holds for one symptom and some releases, and a missing feature is none."""

import pytest
from cases import case, suite

from pytest_conda_solvers._solving.registry import Registry

WRONG, RIGHT = {"includes": "lib 2"}, {"includes": "lib 1"}


@pytest.mark.parametrize(
    ("marks", "output", "outcome", "told"),
    [
        ({"libmamba": "other-answer"}, WRONG, "xfailed", "*"),
        (
            {"libmamba": "crash:KeyError"},
            WRONG,
            "failed",
            '*expects "crash:KeyError", and this is "other-answer"*',
        ),
        ({"libmamba": "other-anser"}, WRONG, "failed", '*no symptom. Did you mean "other-answer"*'),
        ({"libmamba >=20": "other-answer"}, WRONG, "xfailed", "*"),
        ({"libmamba >=20": "other-answer"}, RIGHT, "failed", "*passes. Take libmamba out*"),
        ({"libmamba <20": "other-answer"}, WRONG, "failed", "includes is not met:"),
        ({"libmamba <20": "refused", "libmamba >=20": "other-answer"}, WRONG, "xfailed", "*"),
        (["libmamba <20"], RIGHT, "passed", "*"),
        (["libmamba <"], RIGHT, "errors", "*Write a solver and its versions*"),
    ],
)
def test_a_mark_excuses_only_what_it_names(write_suite, run, marks, output, outcome, told):
    write_suite(suite(case(output=output, xfail_solvers=marks)))

    result = run()

    result.assert_outcomes(**{outcome: 1})
    result.stdout.fnmatch_lines([told])


def test_compare_counts_distinct_faults_beside_cases(write_suite, cli):
    marks = {"output": WRONG, "xfail_solvers": "classic"}
    reasons = {"a": "one", "b": "one", "c": "two"}
    path = write_suite(suite(*(case(n, xfail_reason=r, **marks) for n, r in reasons.items())))

    assert "3 xfail (2 distinct)" in cli("compare", path, "--solver", "classic")[1]


@pytest.mark.parametrize("feature", ["when-request", "extras", "flags", "repodata-v3"])
def test_backends_without_a_standard_lack_it_alike(feature):
    names = ("classic", "libmamba", "micromamba", "rattler")

    assert [feature in Registry().get(name).capabilities for name in names] == [False] * 3 + [True]


@pytest.mark.parametrize(("claims", "outcome"), [([], "skipped"), (["extras"], "failed")])
def test_a_solver_class_can_claim_a_standard(pytester, write_suite, run, claims, outcome):
    pytester.makeconftest(
        f"""
        import pytest
        from conda_libmamba_solver.solver import LibMambaSolver

        @pytest.fixture(scope="session")
        def solver_backend():
            return type("Mine", (LibMambaSolver,), dict(solver_tests_capabilities={claims}))
        """
    )
    packages = [
        {"name": "app", "version": "1", "extra_depends": {"gui": "lib"}},
        {"name": "lib", "version": "1"},
    ]
    write_suite(suite(case(given={"packages": packages, "specs_to_add": "app[extras=gui]"})))

    run().assert_outcomes(**{outcome: 1})
