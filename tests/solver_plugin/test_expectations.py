"""A backend's own list of known failures."""

import shlex
import sys
from pathlib import Path

import pytest
from cases import case, suite

from pytest_conda_solvers._judging.known import load_known

LIST = "--conda-expectations=known.txt"
UPDATE = "--conda-update-expectations"
CHOSEN = "--conda-solver=libmamba"
REFUSER = """
import json, sys
print(json.dumps({"protocol": 1, "version": "0", "capabilities": []}), flush=True)
for line in sys.stdin:
    reply = {"id": json.loads(line)["id"], "result": "refusal", "message": "no"}
    print(json.dumps(reply), flush=True)
"""
WRONG = {"output": {"includes": "lib 2"}}


def write_list(*lines):
    Path("known.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def rows():
    return [" ".join(row.split()) for row in Path("known.txt").read_text().splitlines()[2:]]


def test_update_writes_a_sorted_list_that_makes_the_run_green(write_suite, run):
    write_suite(suite(case("zed", **WRONG), case("fine"), case("a b", kind="unsatisfiable")))

    assert run(LIST, UPDATE).ret == 0

    assert [shlex.split(row)[:2] for row in rows()] == [
        ["cases.yaml::A B", "solved"],
        ["cases.yaml::ZED", "other-answer"],
    ]
    result = run(LIST, "-rx")
    result.assert_outcomes(passed=1, xfailed=2)
    result.stdout.fnmatch_lines(["XFAIL*includes is not met*"])
    assert result.ret == 0


def test_update_keeps_reasons_comments_and_the_cases_that_did_not_run(write_suite, run):
    write_suite(suite(case("a", **WRONG), case("fixed"), case("unrun")))
    write_list(
        "cases.yaml::UNRUN timeout slow",
        "",
        "# ask upstream",
        "cases.yaml::A refused see #12",
        "cases.yaml::FIXED refused once",
        "cases.yaml::GONE refused once",
        "# the end",
    )

    result = run(LIST, UPDATE, CHOSEN, "-k", "not unrun")

    result.stdout.fnmatch_lines(
        ["wrote known.txt: 0 lines added, 1 changed, 2 removed", "*removed: *FIXED refused once"]
    )
    assert rows() == [
        "cases.yaml::UNRUN timeout slow",
        "",
        "# ask upstream",
        "cases.yaml::A other-answer see #12",
        "# the end",
    ]


def test_a_comment_outlives_the_case_under_it_and_gets_no_new_one(write_suite, run):
    write_suite(suite(case("a", **WRONG), case("b"), case("c", **WRONG), case("d", **WRONG)))
    write_list("# ask first", "cases.yaml::B refused b", "# of d", "cases.yaml::D other-answer d")

    run(LIST, UPDATE, CHOSEN)

    assert [row.split()[0][-1] for row in rows()] == ["#", "A", "C", "#", "D"]


def test_a_reason_follows_its_case_to_another_file(write_suite, run):
    write_suite(suite(case(**WRONG), case("fine")))
    write_list("renamed.yaml::ONE other-answer see #12")

    run(LIST, UPDATE, CHOSEN)

    assert rows() == ["cases.yaml::ONE other-answer see #12"]


@pytest.mark.parametrize(
    "args",
    [["missing.yaml"], [], ["--continue-on-collection-errors"], ["cases.yaml", "-k", "nothing"]],
)
def test_a_run_that_broke_off_leaves_the_list_alone(pytester, write_suite, run, args):
    write_suite(suite(case()))
    pytester.makepyfile(test_broken="import missing")
    write_list(line := "cases.yaml::GONE refused see #12")

    result = run(LIST, UPDATE, CHOSEN, *args)

    assert result.ret != 0
    assert Path("known.txt").read_text() == f"{line}\n"


def test_a_list_serves_only_its_own_backend(write_suite, run, cli):
    write_suite(suite(case(**WRONG), case("fine")))
    run(LIST, UPDATE, "--conda-solver=classic")
    before = Path("known.txt").read_text()

    for args in ([], [UPDATE]):
        run(LIST, *args).stderr.fnmatch_lines(["*:2: this list is of classic, and the run is on*"])
    assert "list is of classic" in cli("compare", ".", "--solver=libmamba", LIST)[2]
    assert Path("known.txt").read_text() == before
    assert load_known(Path("known.txt"), "classic@24.1").lines


def test_a_list_without_a_backend_is_not_updated_from_the_default_one(write_suite, run):
    write_suite(suite(case()))
    write_list("cases.yaml::ONE refused see #12")

    run(LIST, UPDATE).stderr.fnmatch_lines(["*Choose that with --conda-solver."])


def test_a_solver_that_solves_nothing_gets_no_green_list(write_suite, run):
    write_suite(suite(case()))
    Path("no.py").write_text(REFUSER)
    args = (LIST, f"--conda-solver-command=no={shlex.quote(sys.executable)} no.py")

    assert run(*args, UPDATE).ret != 0
    assert run(*args).ret != 0


def test_a_run_of_nothing_but_faults_is_listed(write_suite, run):
    write_suite(suite(case(**WRONG)))

    assert [run(LIST, UPDATE).ret, run(LIST).ret] == [0, 0]


@pytest.mark.parametrize(
    ("fields", "now"),
    [({}, "passes"), (WRONG, 'fails as "other-answer"'), ({"solvers": "classic"}, "is skipped")],
)
def test_a_line_that_is_no_longer_true_fails(write_suite, run, fields, now):
    write_suite(suite(case(**fields)))
    write_list("cases.yaml::ONE refused because")

    result = run(LIST)

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [f'known.txt:1: cases.yaml::ONE is listed as "refused", but it {now}*']
    )


@pytest.mark.parametrize("key", ["cases.yaml::TWO", "other.yaml::ONE", "NOSUCH99"])
def test_a_line_for_a_case_that_is_gone_fails_the_run(write_suite, run, key):
    write_suite(suite(case()))
    write_list("VER13 refused it exists, although this run leaves it out", f"{key} refused why")

    result = run(LIST)

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines([f'known.txt:2: there is no case "{key}"*'])
    result.stdout.no_fnmatch_line("known.txt:1*")


def test_a_fix_for_a_fault_that_the_case_lists_is_recorded_as_a_pass(write_suite, run):
    write_suite(suite(case(xfail_solvers="libmamba"), case("b", xfail_solvers="libmamba", **WRONG)))
    write_list()
    run(LIST).assert_outcomes(failed=1, xfailed=1)

    run(LIST, UPDATE)

    assert [row.split()[:2] for row in rows()] == [["cases.yaml::ONE", "pass"]]
    run(LIST).assert_outcomes(passed=1, xfailed=1)


def test_a_mistake_in_a_case_is_never_an_expected_failure(write_suite, run):
    write_suite(suite(case(given={"prefix": "ghost-1-0"}), case("fine")))
    write_list("cases.yaml::ONE refused why")

    run(LIST).assert_outcomes(failed=1, passed=1)
    run(LIST, UPDATE, CHOSEN).assert_outcomes(failed=1, passed=1)
    assert rows() == ["cases.yaml::ONE refused why"]


def test_the_list_is_written_and_held_under_xdist(pytester, write_suite):
    write_suite(suite(*(case(f"c{n}", **WRONG) for n in range(4)), case("fine")))
    write_list("cases.yaml::GONE refused why")
    args = ("--no-bundled-solver-tests", "--conda-solver=py-rattler", "-n2", LIST)

    assert pytester.runpytest_subprocess(*args, UPDATE).ret == 0

    assert [row.split()[0] for row in rows()] == [f"cases.yaml::C{n}" for n in range(4)]
    write_list(*rows(), "cases.yaml::GONE refused why")
    result = pytester.runpytest_subprocess(*args)
    result.assert_outcomes(xfailed=4, passed=1)
    assert result.ret == pytest.ExitCode.TESTS_FAILED


def test_a_list_from_a_windows_editor_reads_the_same(write_suite, run):
    write_suite(suite(case(**WRONG)))
    Path("known.txt").write_bytes("cases.yaml::ONE\tother-answer\tdéjà vu\r\n".encode("utf-8-sig"))

    run(LIST, "-rx").stdout.fnmatch_lines(["XFAIL*déjà vu"])


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["VER13"], "*known.txt:1: write a case, an outcome and a reason*"),
        (["VER13 time-out why"], '*known.txt:1: "time-out" is not an outcome. Did you mean*'),
        (["VER13 crash a", "VER13 crash b"], '*known.txt:2: "VER13" is on line 1 too*'),
        (["# conda-solver-tests expectations, format 2"], "*Update pytest-conda-solvers."),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_and_left_alone(run, lines, said):
    write_list(*lines)

    result = run(LIST, UPDATE)

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([said])
    assert Path("known.txt").read_text().splitlines() == lines


def test_the_list_must_exist_and_be_named(run):
    run(LIST).stderr.fnmatch_lines(["*known.txt does not exist*"])
    run(UPDATE).stderr.fnmatch_lines(["*needs --conda-expectations=FILE*"])


def test_the_stored_sample_opens():
    known = load_known(Path(__file__).parent / "stored" / "v1" / "expectations.txt", "any")

    assert {key: (str(line.outcome), line.reason) for key, line in known.lines.items()} == {
        "VER13": ("other-answer", "an underscore sorts wrongly"),
        "my cases.yaml::it's": ("invalid:dependency", 'see #12, "quoted"'),
        "cases.yaml::ONE": ("pass", ""),
    }
