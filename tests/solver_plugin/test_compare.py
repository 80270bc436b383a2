"""conda-solver-tests compare, on real backends."""

import json
from argparse import ArgumentParser
from pathlib import Path

import pytest
from cases import case, conflict, suite
from commands import UNRULY, finished
from tables import regressions_in

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cli import compare
from pytest_conda_solvers._cli._choosing import choose
from pytest_conda_solvers._solving.registry import Registry

PLUGIN = """
from conda.plugins import hookimpl
from conda.plugins.types import CondaSolver
from faulty_backends import {backend}

@hookimpl
def conda_solvers():
    yield CondaSolver(name="mine", backend={backend})
"""
BOTH = ("--solver", "classic", "--solver", "libmamba")
HOSTILE = "<script>alert(1)</script> | *b*"
# Only classic says "UnsatisfiableError: The following specifications".
CLASSIC_ONLY = {"message_includes": "The following specifications"}


@pytest.fixture
def mixed(write_suite):
    return write_suite(
        suite(
            case("fine"),
            case("skipped", solvers="classic"),
            conflict(HOSTILE, id="H", error=CLASSIC_ONLY),
            conflict("known", error=CLASSIC_ONLY, xfail_solvers="libmamba"),
            case("stale", xfail_solvers="classic"),
            case("broken", given={"prefix": "lib-9-0"}),
        )
    )


def test_compare_puts_disagreements_first(cli, mixed):
    status, out, err = cli("compare", mixed, *BOTH, "--json", "-")

    table = json.loads(out)
    rows = [(r["id"], *(c["outcome"] for c in r["results"].values())) for r in table["cases"]]
    assert status == 1
    assert rows == [
        ("H", "pass", "fail"),
        ("KNOWN", "pass", "xfail"),
        ("BROKEN", "error", "error"),
        ("SKIPPED", "pass", "skip"),
        ("FINE", "pass", "pass"),
        ("STALE", "xpass", "pass"),
    ]
    assert table["cases"][0]["results"]["libmamba"]["seconds"] > 0
    assert err.index("[1/6] FINE") < err.index("disagree (2)") < err.index("s agree (2)")


def test_a_backend_that_was_named_and_never_asked_fails_the_run(write_suite, cli):
    write_suite(suite(case(solvers="classic")))

    status, out, _ = cli("compare", ".", *BOTH, "--markdown=out.md")

    assert status == 1
    assert "agree" not in out
    assert Path("out.md").read_text().startswith("**Failed.** Every case was skipped on libmamba")
    assert cli("compare", ".")[0] == 0


WRONG = {"includes": "lib 2"}
CHANGES = {
    "same": ([case("a"), case("b", output=WRONG)], None),
    "fixed": ([case("a"), case("b")], None),
    "now failing": ([case("a", output=WRONG), case("b")], "A on libmamba: pass -> fail"),
    "now xfail": ([case("a", output=WRONG, xfail_solvers="libmamba")], "pass -> xfail"),
    "now skipped": ([case("a", solvers="classic")], "pass -> skip"),
    "gone": ([case("b")], "A on libmamba: pass -> gone"),
    "new and failing": ([case("a"), case("c", output=WRONG)], "C on libmamba: new -> fail"),
}


@pytest.mark.parametrize(("entries", "regression"), CHANGES.values(), ids=CHANGES)
def test_a_baseline_fails_on_regressions_only(write_suite, cli, entries, regression):
    path = write_suite(suite(*CHANGES["same"][0]))
    cli("compare", path, "--solver=libmamba", "--json=old.json")
    write_suite(suite(*entries))

    status, out, _ = cli("compare", path, "--solver=libmamba", "--baseline=old.json")

    assert status == bool(regression)
    assert (regression or "Regressions against the baseline: 0") in out


def test_a_baseline_that_compares_nothing_is_an_error(write_suite, cli):
    path = write_suite(suite(case()))
    cli("compare", path, "--solver=classic", "--json=old.json")
    Path("bad.json").write_text("{}")

    for baseline, message in (("old.json", "nothing was compared"), ("bad.json", "not a compar")):
        status, _, err = cli("compare", path, "--solver=libmamba", "--baseline", baseline)
        assert status == 2
        assert message in err


@pytest.mark.parametrize(("option", "verb"), [("--json", "overwrite"), ("--baseline", "read")])
def test_a_comparison_of_a_newer_format_is_left_alone(write_suite, cli, option, verb):
    newer = '\ufeff{"format_version": 2, "runs": []}'
    Path("new.json").write_text(newer, encoding="utf-8")

    status, _, err = cli("compare", write_suite(suite(case())), option, "new.json")

    assert status == 2
    assert f"will not {verb} the file. Upgrade pytest-conda-solvers." in err
    assert "[1/1]" not in err
    assert Path("new.json").read_text(encoding="utf-8") == newer


def test_a_backend_that_goes_wrong_shows_the_same_regressions_in_every_format(cli):
    """Two builds of one plugin: the second has lost the pins."""
    for module, backend in (("before", "Control"), ("after", "IgnoresPins")):
        Path(f"{module}.py").write_text(PLUGIN.format(backend=backend))
    args = ("compare", bundled_suite() / "pins.yaml", "-k", "PIN01 or PIN02 or PIN03 or PIN04")
    assert finished(*args, "--solver=mine", "--plugin=before", "--json=old.json")[0] == 0

    formats = ("--json=new.json", "--markdown=new.md", "--html=new.html")
    status, out, _ = finished(
        *args, "--solver=mine", "--plugin=after", "--baseline=old.json", *formats
    )

    files = [Path(f"new.{ending}").read_text("utf-8") for ending in ("md", "html", "json")]
    text, *others = regressions_in(out, *files)
    assert status == 1
    assert "conda-solver-tests/pins.yaml::PIN01 on mine: pass -> fail" in text
    assert others == [text] * 3
    again = cli("diff", "old.json", "new.json", "--html=diff.html")
    assert again[0] == 1
    assert out.startswith(again[1])
    assert Path("diff.html").read_text("utf-8") == files[1]


def test_without_timings_the_json_is_the_same_on_any_number_of_workers(cli, mixed):
    solvers = ("--solver=classic", "--solver=micromamba")

    first, second = (
        cli("compare", mixed, *solvers, "--no-timings", "--json=-", f"--jobs={jobs}")[1]
        for jobs in (1, 2)
    )

    assert first == second
    assert len(json.loads(first)["cases"]) == 6
    assert "seconds" not in first


def test_workers_change_nothing_in_a_result(write_suite, cli):
    write_suite(suite(case()))

    here, there = (
        json.loads(cli("compare", ".", "--solver=py-rattler", "--json=-", f"--jobs={jobs}")[1])
        for jobs in (1, 2)
    )

    for table in (here, there):
        del table["cases"][0]["results"]["py-rattler"]["seconds"]
    assert here == there


def test_a_backend_that_dies_in_a_worker_fails_its_case(write_suite):
    write_suite(suite(case(given={"specs_to_add": ["app", "lib"]})))

    status, out, _ = finished("compare", "cases.yaml", "--solver=dying", "--jobs=2", *UNRULY)

    assert status == 1
    assert "the backend ended its process with signal SIGABRT" in out


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        (["cases.yaml::B"], ["B"]),
        (["cases.yaml::pin_one::test_solve[pin one]", "cases.yaml::C"], ["A", "C"]),
        (["cases.yaml::B", "."], ["A", "B", "C"]),
        ([".", "--conda-tag=core"], ["A", "B"]),
        ([".", "--conda-tag=core,!pins"], ["B"]),
        ([".", "-k", "PIN"], ["A", "C"]),
        ([".", "-k", "not (pin and not two) and cases.yaml"], ["B", "C"]),
        ([".", "-k", "plain or one and two"], ["B"]),
    ],
)
def test_cases_are_selected_as_in_pytest(write_suite, run, options, chosen):
    tagged = (("pin one", "A", ["core", "pins"]), ("plain", "B", "core"), ("pin two", "C", "pins"))
    write_suite(suite(*(case(name, id=id, tags=tags) for name, id, tags in tagged)))

    entries = choose_by(options)

    assert [entry.spec.id for entry in entries] == chosen
    if "::" not in options[0]:
        listed = run("--collect-only", "-q", *options).stdout.str()
        assert [id for name, id, _ in tagged if f"::{name.replace(' ', '_')}::" in listed] == chosen


def choose_by(options):
    parser = ArgumentParser()
    compare.add_arguments(parser)
    args = parser.parse_args(options)
    return choose(args.paths, args.conda_tag, args.k, Registry()).entries


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("-kzebra", "leave none of 1 cases"),
        ("-k(one", "is malformed"),
        ("-kone two", "is malformed"),
        ("-kone and", "is malformed"),
        ("--conda-tag=cor", '"cor"'),
        ("--conda-expectations=known.txt", "as NAME=FILE"),
    ],
)
def test_a_selection_that_cannot_be_meant_is_an_error(write_suite, cli, option, message):
    status, _, err = cli("compare", write_suite(suite(case(tags="core"))), *BOTH, option)

    assert status == 2
    assert message in err


def test_a_case_that_is_not_selected_is_no_regression(write_suite, cli):
    write_suite(suite(case("a"), case("b")))
    cli("compare", ".", "--solver=libmamba", "--json=old.json")

    status, out, _ = cli("compare", "cases.yaml::A", "--solver=libmamba", "--baseline=old.json")

    assert status == 0
    assert out.startswith("No changes; 1 result compared.\nIn the baseline, but not selected: 1")


def test_expectations_count_for_their_backend_alone(write_suite, cli):
    write_suite(suite(case(output=WRONG)))
    Path("known.txt").write_text("cases.yaml::ONE other-answer on purpose")

    _, out, _ = cli("compare", ".", *BOTH, "--conda-expectations=classic=known.txt", "--json=-")

    results = json.loads(out)["cases"][0]["results"]
    assert [cell["outcome"] for cell in results.values()] == ["xfail", "fail"]
    assert results["classic"]["reason"] == "on purpose"


def test_a_backend_does_not_gain_from_the_one_before_it(write_suite, cli, monkeypatch):
    """Only for rattler does conda parse extras."""
    monkeypatch.setattr(
        "conda.core.solve.Solver.solver_tests_capabilities", "extras", raising=False
    )
    write_suite(suite(case(given={"specs_to_add": "lib[extras=[unparsed]]"})))

    _, out, _ = cli("compare", ".", "--solver=rattler", "--solver=classic", "--json=-")

    results = json.loads(out)["cases"][0]["results"]
    assert results["rattler"]["outcome"] == "pass"
    assert results["classic"]["answer"] == "crashed with InvalidMatchSpec"
