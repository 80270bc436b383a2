"""conda-solver-tests compare, on real backends."""

import json
from pathlib import Path

import pytest
from cases import case, conflict, suite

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
        ("FINE", "pass", "pass"),
        ("SKIPPED", "pass", "skip"),
        ("STALE", "xpass", "pass"),
    ]
    assert table["cases"][0]["results"]["libmamba"]["seconds"] > 0
    assert err.index("[1/6] FINE on classic") < err.index("disagree (2)") < err.index("agree (3)")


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
