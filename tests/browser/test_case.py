"""What the page says of a change, and what a case opens to."""

import os
import shlex
import shutil
import subprocess

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select


def test_all_that_got_worse_is_on_the_first_screen_with_its_topics(page):
    page.open("worse.html")

    lines = page.all(".regression li")

    assert page.run("return [innerWidth, innerHeight]") == [1280, 800]
    assert len(lines) == 19
    assert all(line.is_displayed() and page.box(line)["bottom"] <= 800 for line in lines)
    assert page.box(page.one(".regression ul"))["bottom"] >= page.box(lines[-1])["bottom"]
    assert sum(map(int, page.texts(".regression .topics a"))) >= 19


def test_what_went_and_what_came_have_colours_and_a_legend(page):
    page.open("worse.html")

    def colours(where):
        marks = (page.one(f"{where} {tag}") for tag in ("del", "ins"))
        return [mark.value_of_css_property("background-color") for mark in marks]

    assert colours(".regression li") == colours(".topics")
    assert len({*colours(".topics"), "rgba(0, 0, 0, 0)"}) == 3
    assert "only in the baseline" in page.one(".topics del").text


def test_a_regression_has_the_earlier_answer_beside_the_new_one(page):
    page.open("worse.html")

    page.one(".regression li a").click()

    before, now = page.until(lambda: page.all(".pair .card"))
    assert before.text.split("\n") == [
        "pass in the baseline",
        "\N{MINUS SIGN} inline/noarch::lib-1-0",
    ]
    assert now.text.split("\n") == ["fail in this run", "+ inline/noarch::lib-2-0"]
    assert page.box(before)["top"] == page.box(now)["top"]


def test_a_fixed_fault_has_the_sign_of_a_pass(page):
    page.open("states.html#q=MENDED")

    assert page.texts(".case .word") == ["fixed", "pass"]
    assert page.signs(".case .mark") == ["✓", "✓"]
    assert "known → fixed" in page.texts(".fix li")[0]


@pytest.mark.parametrize(
    ("view", "id", "words", "said"),
    [
        ("outcome=error", "TYPO", ["error", "error"], '"lob"'),
        ("change=added", "NEW", ["pass", "skip"], "Not in the baseline"),
        ("change=gone", "OLD", ["gone", "gone"], "Not in this run"),
        ("change=not+run", "UNASKED", ["not run"] * 2, "in the baseline, and not in this run"),
    ],
)
def test_a_mistake_and_a_case_of_one_run_alone_are_shown_as_such(page, view, id, words, said):
    page.open(f"states.html#{view}&case={id}")

    assert page.listed() == [id]
    assert page.texts(".case .word") == words
    assert said in page.one(".body").text


def test_a_case_that_is_no_longer_on_disk_keeps_its_answers(page):
    page.open("lost.html#case=MOVED")

    assert "was not found as it was" in page.one(".body").text
    assert "lib-1-0" in page.one(".pair").text
    assert page.all(".command, .graph, .yaml") == []


def test_a_question_about_constrictions_shows_its_records_and_no_conflict(page):
    page.open("releases.html#case=HELD05")

    assert page.all(".why, .graph .conflict") == []
    assert page.texts(".graph .name") == ["(request)", "lib", "app"]
    assert "no record" not in page.one(".graph").text


@pytest.mark.parametrize(
    ("id", "reason"),
    [
        ("SELF05", "The running conda is not downgraded"),
        ("CUR04", "is not in current_repodata.json"),
        ("RM06", "The request removes tool, which is not installed"),
        ("STEP05", "Why step 2 is refused"),
    ],
)
def test_a_refusal_has_its_reason(page, id, reason):
    page.open(f"releases.html#case={id}")

    assert reason in page.one(".body").text


@pytest.mark.parametrize("graph", [".conflict-view", ".whole"])
def test_only_the_requirements_that_conflict_are_red(page, graph):
    page.open("releases.html#case=ERR09")

    assert sorted(page.texts(f"{graph} .edge.conflict")) == ["<2", ">=2"]


@pytest.mark.parametrize("phone", [False, True])
def test_a_real_conflict_leads_and_fits_the_screen(page, phone, tmp_path):
    address = "releases.html#case=PY16"
    page.on_a_phone(address, tmp_path) if phone else page.open(address)
    width, height = page.run("return [innerWidth, innerHeight]")

    assert page.texts(".conflict-view .name") == ["(request)", "numba", "✕\xa0python"]
    for element in page.all(".why li, .conflict-view .node"):
        assert page.box(element)["right"] <= width
        assert page.box(element)["bottom"] <= height
    page.one(".whole summary").click()
    assert page.box(page.one(".whole .graph"))["right"] <= width
    page.one(".whole .zoom").click()
    assert page.box(page.one(".whole .graph"))["right"] > width


def test_a_clause_says_what_it_demands_and_leads_to_its_lines(page):
    page.open("releases.html#case=WHEN17")

    assert page.opened() == ["WHEN17"]
    assert "(must): A spec in a condition has brackets" in page.one(".clauses").text
    assert "CEP 43, Conditional dependencies" in page.one(".clauses").text
    assert "/cep-0043.md?plain=1#L" in page.one(".clauses a").get_attribute("href")


def test_the_sign_for_a_record_that_others_lack_is_explained_where_it_is_used(page):
    page.open("releases.html#case=WHEN17")
    assert "≠ inline/noarch::lib-" in page.one(".answers").text
    assert "≠ marks a record" in page.one(".body").text

    page.open("small.html#case=PLAIN")
    assert "≠" not in page.one(".body").text


@pytest.mark.parametrize(
    ("backend", "status", "tally"),
    [("classic", 0, ["1 pass"]), ("libmamba", 1, ["1 fail"]), ("", 1, ["1 pass", "1 fail"])],
)
def test_a_copied_command_runs_the_case_again(page, backend, status, tally, tmp_path):
    page.open("small.html#case=CLASH")
    assert page.box(page.one(".command"))["bottom"] < 400
    Select(page.one(".command select")).select_by_value(backend)

    page.one(".command button").click()
    page.one("[name=q]").send_keys(Keys.CONTROL, "v")

    program, *arguments = shlex.split(page.one("[name=q]").get_property("value"))
    path = (page.folder / "path.txt").read_text("utf-8")
    shutil.copy(page.folder / "cases.txt", tmp_path / "cases.yaml")
    done = subprocess.run(
        [shutil.which(program, path=path), *arguments],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    totals = done.stdout.splitlines()[-len(tally) :]
    assert [line.rpartition(": ")[2].partition(" in ")[0] for line in totals] == tally
