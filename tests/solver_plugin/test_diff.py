"""conda-solver-tests diff, and the formats, on made-up results."""

import json
import os
import re
from pathlib import Path

import pytest
from tables import page_data, raised, regressions_in, row, solved, table

from pytest_conda_solvers._reports.changes import changes_between
from pytest_conda_solvers._reports.markdown import as_markdown
from pytest_conda_solvers._reports.scores import scoreboard, standards_of, topics_of
from pytest_conda_solvers._reports.stored import as_json, load_table
from pytest_conda_solvers._reports.table import Cell

PASS, SKIP, ERROR = solved("pass", "a-1"), Cell(outcome="skip"), Cell(outcome="error")
FAIL, CRASH = solved("fail", "a-2"), raised("fail", "crashed with KeyError")
STEADY = row("STEADY", PASS)
FORMATS = ("--json=d.json", "--markdown=d.md", "--html=d.html")


@pytest.fixture
def diff(cli):
    def call(old, new, *options):
        Path("old.json").write_text(as_json(old), encoding="utf-8")
        Path("new.json").write_text(as_json(new), encoding="utf-8")
        return cli("diff", "old.json", "new.json", *options)

    return call


@pytest.mark.parametrize(
    ("before", "now", "kind"),
    [
        (PASS, PASS, None),
        (FAIL, FAIL, None),
        (SKIP, SKIP, None),
        (solved("pass", "a-1", seconds=1), solved("pass", "a-1", seconds=4), None),
        (solved("pass", "a-1", seconds=0.004), solved("pass", "a-1", seconds=1), None),
        (solved("pass", "a-1", seconds=0.004), solved("pass", "a-1", seconds=8), "regression"),
        (solved("pass", "a-10", "b-1"), solved("pass", "a-9", "b-1", "c-1"), "regression"),
        (solved("pass", "a-2", "b-1"), solved("pass", "a-1", "b-2"), "other answer"),
        (solved("differs", "a-2"), PASS, "other answer"),
        (raised("fail", detail="port 1"), raised("fail", detail="port 2"), None),
        (PASS, FAIL, "regression"),
        (PASS, solved("xfail", "a-2"), "regression"),
        (PASS, SKIP, "regression"),
        (PASS, None, "regression"),
        (None, FAIL, "regression"),
        (SKIP, FAIL, "regression"),
        (FAIL, ERROR, "regression"),
        (solved("differs", "a-1"), FAIL, "regression"),
        (solved("differs", "a-1"), SKIP, "regression"),
        (FAIL, PASS, "fix"),
        (raised("xfail"), solved("xpass", "a-1"), "fix"),
        (ERROR, PASS, "fix"),
        (FAIL, CRASH, "other failure"),
        (raised("fail"), CRASH, "other failure"),
        (FAIL, solved("fail", "a-3"), "other failure"),
        (solved("fail", symptom="pin"), solved("fail", symptom="order"), "other failure"),
        (PASS, solved("pass", "a-2"), "other answer"),
        (PASS, solved("differs", "a-1"), "other answer"),
        (raised("pass"), raised("pass", "refused with ValueError"), "other answer"),
        (FAIL, SKIP, "status"),
        (FAIL, solved("xfail", "a-2"), "status"),
        (SKIP, PASS, "status"),
        (None, PASS, "added"),
        (FAIL, None, "gone"),
    ],
    ids=lambda value: getattr(value, "outcome", None),
)
def test_each_change_has_its_kind(before, now, kind):
    old, new = (table(STEADY, row("A", c)) if c else table(STEADY) for c in (before, now))

    new.changes = changes_between(old, new)

    assert [change.kind for change in new.changes.results] == [kind] * bool(kind)
    assert new.failed == (kind == "regression")


@pytest.mark.parametrize(("digest", "status"), [("same", 1), ("edited", 0)])
def test_what_the_case_asks_for_may_not_fall_for_the_sake_of_a_dependency(diff, digest, status):
    old = table(row("A", solved("pass", "app-2", "lib-1"), digest="same"))
    new = table(row("A", solved("pass", "app-1", "lib-2"), digest=digest, requested=["app"]))

    found, out, _ = diff(old, new)

    assert found == status
    assert ("pass -> pass, older: app 2 -> 1" in out) == bool(status)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (table(STEADY, row("A", PASS), row("B", PASS)), ""),
        (table(STEADY, row("A", FAIL)), "as this run failed"),
        (table(STEADY, deselected={"cases.yaml": ["A"]}), "results that this run lacks"),
    ],
)
def test_a_run_replaces_its_baseline_only_if_nothing_is_lost(diff, new, said):
    old = table(STEADY, row("A", PASS))

    _, out, _ = diff(old, new, "--json=old.json")

    assert said in out
    assert load_table(Path("old.json")).cases == (old if said else new).cases


@pytest.mark.parametrize("option", FORMATS)
@pytest.mark.parametrize("mine", ["tests: []", '{"cases": []}', "# Notes", "<!doctype html><p>"])
def test_a_report_replaces_only_a_report(diff, option, mine):
    path = Path(option.partition("=")[2])
    path.touch()
    assert [diff(table(STEADY), table(STEADY), option)[0] for _ in range(2)] == [0, 0]
    path.write_text(mine)

    status, _, err = diff(table(STEADY), table(STEADY), option)

    assert (status, path.read_text()) == (2, mine)
    assert f"would overwrite {path}" in err


def test_the_changes_show_the_records_that_differ(diff):
    old = table(
        row("A", solved("pass", "app-1", "lib-2", "zip-1"), digest="1"),
        row("B", FAIL, name="wrong, then worse"),
    )
    new = table(
        row("A", solved("fail", "app-1", "extra-1", "lib-1", "zip-2"), digest="2"),
        row("B", CRASH, name="wrong, then worse"),
    )

    status, out, _ = diff(old, new)

    assert status == 1
    assert out.splitlines() == [
        "1 regression, 1 other failure than before; 2 results compared.",
        "",
        "Regressions (1)",
        "  cases.yaml::A on b1: pass -> fail",
        "    a case (the case itself was edited)",
        "    + c/noarch::extra-1-0",
        "    - c/noarch::lib-2-0",
        "    + c/noarch::lib-1-0",
        "    - c/noarch::zip-1-0",
        "    + c/noarch::zip-2-0",
        "",
        "Other failures than before (1)",
        "  cases.yaml::B on b1: fail -> fail",
        "    wrong, then worse",
        "    - c/noarch::a-2-0",
        "    + crashed with KeyError",
    ]


def test_every_format_opens_with_the_changes(diff):
    old = table(row("A<", PASS, PASS), row("B", FAIL, PASS), row("C_", PASS, PASS))
    new = table(row("A<", FAIL, PASS), row("B", PASS, SKIP))

    _, out, err = diff(old, new, *FORMATS)

    markdown, page, stored = (Path(f"d.{x}").read_text("utf-8") for x in ("md", "html", "json"))
    text, *others = regressions_in(out, markdown, page, stored)
    assert len(text) == 4
    assert others == [text] * 3
    assert markdown.startswith("**Failed.** 4 regressions, 1 fix; 4 results compared.\n\n<details>")
    assert list(json.loads(stored))[:2] == ["format_version", "changes"]
    assert page.index('id="changes"') < page.index('id="scores"')
    assert "lacks the YAML and graph of 2 cases" in err


def test_what_was_not_asked_for_is_not_gone_but_is_named():
    rows = [row("A", PASS, PASS), row("B", PASS, PASS), row("C", PASS, PASS, file="x/other.yaml")]
    old = table(*rows, paths=["cases.yaml", "x"])
    new = table(row("A", PASS), paths=["."], deselected={"cases.yaml": ["B"]}, oracle="best")

    changes = changes_between(old, new)

    assert changes.results == []
    assert changes.notes == [
        "In the baseline, but not in this run: x/other.yaml, b2",
        "In the baseline, but not selected: 1 case",
        "The oracle was valid, and is now best",
    ]


def test_a_file_deleted_from_a_folder_is_gone():
    old = table(STEADY, row("A", PASS, file="x/deleted.yaml"), paths=["."])

    (change,) = changes_between(old, table(STEADY, paths=["."])).results

    assert (change.kind, str(change)) == ("regression", "x/deleted.yaml::A on b1: pass -> gone")


@pytest.mark.parametrize("name", ["short", "é𝄞&" * 2000])
def test_markdown_fits_a_comment_and_counts_what_it_cuts(name):
    wide = solved("fail", *(f"{name}{n}-1" for n in range(40)), detail=f"{name}\n" * 40)
    size = 3000 if name == "short" else 60
    old = table(*(row(f"C{n}", PASS, FAIL, FAIL, name=name) for n in range(size)))
    new = table(*(row(f"C{n}", wide, PASS, CRASH, name=name) for n in range(size)))
    new.changes = changes_between(old, new)

    text = as_markdown(new)

    assert 20_000 < len(text.encode()) < 60_000
    folds = re.findall(r"<summary>(.*?)</summary>(.*?)</details>", text, re.DOTALL)
    assert [title.partition(" (")[0] for title, _ in folds] == [
        *("Regressions", "Fixes", "Other failures than before"),
        *("Totals", "Unexpected results", "The backends disagree"),
    ]
    cut = int(re.search(r"([\d,]+) more did not fit", folds[0][1])[1].replace(",", ""))
    assert 0 < folds[0][1].count("pass -&gt; fail") == size - cut


def test_text_stays_text_in_markdown():
    name = "</details><script> | *b* @someone #1"
    text = as_markdown(table(row("H", raised("fail", detail="```\n</details>"), name=name)))

    assert r"| &lt;/details&gt;&lt;script&gt; \| \*b\* <code>@someone</code> \#1 |" in text
    assert "````text\n```\n</details>\n````\n" in text


def test_text_stays_text_in_the_page(diff):
    name = '</script><img src="x"><!--'
    diff(table(row(name, PASS)), table(row(name, FAIL, name=name, tags=[name])), "--html=d.html")

    page = Path("d.html").read_text(encoding="utf-8")

    assert "<img" not in page
    assert "<!--" not in page
    assert page_data(page)["cases"][0]["name"] == name


def test_only_a_pass_raises_a_score():
    differs, known = solved("differs", "a-2"), solved("xfail", "a-2")
    results = table(
        row("A", PASS, PASS, tags=["core", "pins"], cites=["CEP29-glob", "CEP29-case"]),
        row("B", known, SKIP, tags=["core", "pins"], cites=["CEP33-epoch"]),
        row("C", FAIL, differs, tags=["conda-policy", "pins"]),
        row("D", ERROR, PASS, file="x/removal.yaml"),
    )

    pins, removal = scoreboard(results, topics_of)

    assert (pins.name, pins.cases, removal.name) == ("pins", 3, "removal")
    assert pins.grades == {
        "b1": {"pass": 1, "core": 1, "wrong": 1},
        "b2": {"pass": 1, "skip": 1, "policy": 1},
    }
    standards = scoreboard(results, standards_of)
    assert [(line.name, line.cases) for line in standards] == [("CEP 29", 1), ("CEP 33", 1)]


def test_a_case_takes_one_line_of_json_and_comes_back_whole(tmp_path):
    one, two = table(STEADY), table(STEADY, row("É", FAIL, name="two\nlines", tags=["core"]))
    path = tmp_path / "saved on Windows.json"
    path.write_text(as_json(two), encoding="utf-8-sig", newline="\r\n")

    assert as_json(two).count("\n") == as_json(one).count("\n") + 1
    assert load_table(path) == two


def test_a_baseline_may_be_a_pipe():
    read, write = os.pipe()
    with open(read), open(write, "w") as writer:
        writer.write(as_json(table(STEADY)))
        writer.close()
        assert load_table(Path(f"/dev/fd/{read}")) == table(STEADY)


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (table(STEADY, STEADY), [], "has cases.yaml::STEADY twice"),
        (table(row("A", PASS, PASS), STEADY), [], "lacks one result for each backend"),
        (table(row("A", PASS)), [], "nothing was compared"),
        (table(STEADY), ["--html=./old.json"], "would overwrite old.json"),
        (table(STEADY), ["--html=."], "it is a folder"),
        (table(STEADY), ["--html=old.json/a/b"], "old.json is not a folder"),
        (table(STEADY), ["--html=a", "--json=x/../a"], "two formats would go to one place"),
    ],
)
def test_a_mistake_in_the_call_is_named(diff, new, options, message):
    status, _, err = diff(table(STEADY), new, *options)

    assert status == 2
    assert message in err
    assert load_table(Path("old.json")) == table(STEADY)
