"""Finding a case on the HTML report, and getting around it."""

import shlex
from itertools import pairwise

import pytest
from selenium.webdriver import Keys

ODD = "it's #1 & 100%"


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, ["CLASH", "MOVED", "ONLY", "PLAIN", ODD]),
        ({"outcome": "fail"}, ["CLASH", "MOVED"]),
        ({"outcome": "pass", "backend": "libmamba"}, ["PLAIN", ODD]),
        ({"change": "regression"}, ["MOVED"]),
        ({"outcome": "fail", "backend": "classic"}, ["MOVED"]),
        ({"tag": "core"}, ["CLASH", "ONLY", "PLAIN"]),
        ({"tag": "CEP 29"}, ["PLAIN"]),
        ({"tag": "refusing", "outcome": "skip"}, []),
    ],
)
def test_filters_choose_cases(page, choices, expected):
    page.choose(**choices)

    assert page.listed() == expected
    assert page.one("#count").text == f"{len(expected)} of 5 cases."


@pytest.mark.parametrize(("name", "expected"), [("disagree", ["CLASH"]), ("changed", ["MOVED"])])
def test_tick_boxes_choose_cases(page, name, expected):
    page.one(f"[name={name}]").click()

    assert page.listed() == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [("Install ORDINARY", ["PLAIN"]), ("holds", ["CLASH"]), ("lacks", ["CLASH"]), (".*", [])],
)
def test_search_looks_at_names_yaml_and_messages(page, words, expected):
    page.one("[name=q]").send_keys(words, Keys.ENTER)

    assert page.listed() == expected


def test_a_case_opens_to_all_that_is_known_of_it(page):
    page.open_case("CLASH")

    assert "The application holds the library back." in page.one(".body").text
    assert page.one(".body a").get_attribute("href") == "https://example.org/report"
    assert "id: CLASH" in page.one(".yaml").text
    assert page.texts(".conflict-view .node.conflict .name") == ["✕\xa0lib"]
    assert any("lib <2" in sentence for sentence in page.texts(".why li"))
    expected, classic, libmamba = page.texts(".card")
    assert expected.startswith("ExpectedA refusal")
    assert classic.startswith("pass classic")
    assert libmamba.startswith("fail libmamba")
    assert "the message lacks" in libmamba
    command = "conda-solver-tests compare cases.yaml::CLASH --solver=libmamba"
    assert page.one(".command code").text == command


def test_no_text_in_a_graph_with_cycles_covers_another(page):
    page.open_case("CLASH")

    page.one(".whole summary").click()

    boxes = [text.rect for text in page.all(".whole text")]

    assert len(page.texts(".whole .node")) == 4
    assert len(page.texts(".whole .edge")) == 7
    for number, a in enumerate(boxes):
        for b in boxes[:number]:
            apart_x = a["x"] + a["width"] <= b["x"] or b["x"] + b["width"] <= a["x"]
            assert apart_x or abs(a["y"] - b["y"]) >= 12


def test_a_shared_address_brings_back_the_view(page):
    page.choose(backend="libmamba", outcome="xpass")
    page.open_case("#1 &")
    address = page.browser.current_url

    page.open(address)

    assert page.texts(".case[open] .title small") == page.listed() == [ODD]
    assert page.one("[name=q]").get_property("value") == "#1 &"
    assert page.one("[name=outcome]").get_property("value") == "xpass"
    assert shlex.split(page.one(".command code").text)[2] == f"cases.yaml::{ODD}"


def test_an_address_for_another_page_says_what_is_missing(page):
    page.open("small.html#backend=pixi&case=gone")

    assert page.one("#count").text == (
        '0 of 5 cases. This page has no backend "pixi". This page has no case "gone".'
    )


def test_a_score_leads_to_its_cases_and_back(page):
    page.one("a[href='#tag=installing&backend=libmamba&outcome=wrong']").click()
    page.until(lambda: page.listed() == ["MOVED"])

    page.browser.back()

    assert page.until(lambda: len(page.listed()) == 5)


def test_fail_takes_known_faults_too_and_both_views_give_one_sign(page):
    page.open("releases.html")
    link = "a[href='#tag=core&backend=micromamba%401.5.3&outcome=core']"
    number, (sign,) = page.one(link).text, page.signs(link)

    page.one(link).click()
    page.until(lambda: page.one("#count a").text == number)
    page.choose(outcome="fail")

    assert len(page.listed()) == int(number)
    assert set(page.texts(".case .chosen .word")) == {"fail", "known"}
    assert set(page.signs(".case .chosen")) == {sign}


def test_choosing_a_backend_leaves_the_others_in_sight(page):
    page.choose(backend="libmamba", outcome="fail")

    assert page.texts(".case .word") == ["pass", "fail", "fail", "fail"]
    assert page.texts("#columns .chosen")[0].startswith("libmamba")


@pytest.mark.parametrize("table", [".board:nth-of-type(2)", "#cases"])
def test_the_names_of_the_backends_stay_above_a_long_table(page, table):
    page.open("releases.html")
    page.run("arguments[0].scrollIntoView(); scrollBy(0, 700)", page.one(table))

    boxes = [page.box(name) for name in page.all(f"{table} .head > :not(:first-child)")]

    assert len(boxes) == 14
    assert all(0 <= box["top"] < 60 and box["right"] <= 1280 for box in boxes)
    assert all(a["right"] <= b["left"] + 1 for a, b in pairwise(boxes))


@pytest.mark.parametrize("words", ["CEP 43", "cep43", "CEP-0043", "conditional dependencies"])
def test_search_finds_a_standard_by_its_number_or_its_title(page, words):
    page.open("releases.html#tag=CEP+43")
    citing = page.listed()
    page.open("releases.html")

    page.one("[name=q]").send_keys(words)

    assert page.listed() == citing != []


def test_the_address_holds_every_open_case(page):
    page.open("small.html#case=PLAIN")
    clash = next(row for row in page.all(".case > summary") if "CLASH" in row.text)

    clash.click()
    page.until(lambda: "CLASH" in page.browser.current_url)
    both = page.browser.current_url
    clash.click()

    assert page.until(lambda: page.browser.current_url.endswith("#case=PLAIN"))
    page.open(both)
    assert page.opened() == ["CLASH", "PLAIN"]


def test_a_filter_closes_only_the_cases_that_no_longer_match(page):
    page.open("small.html#case=PLAIN&case=MOVED")

    page.choose(tag="core")

    assert page.opened() == ["PLAIN"]
    assert page.listed() == ["CLASH", "ONLY", "PLAIN"]


def test_a_regression_leads_to_its_case(page):
    page.one(".regression li a").click()

    assert page.until(lambda: page.texts(".case[open] .title small")) == ["MOVED"]


def test_markup_in_a_case_stays_text(page):
    markup = "</script><img src=x onerror=\"document.title='run'\"><b>&amp;"

    page.open_case("onerror")

    assert page.texts(".case .title .name") == [markup]
    assert page.texts(".body > p")[0] == markup
    assert page.texts(".card .code")[0].startswith(markup)
    assert page.texts("img, .body a") == []
    assert page.browser.title == "Solver comparison"
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_keyboard_is_enough(page):
    page.press(Keys.TAB, Keys.ENTER)
    page.until(lambda: page.browser.switch_to.active_element.text == "Cases")

    page.press(Keys.TAB, "conflict", *[Keys.TAB] * 9, Keys.ENTER)

    assert page.until(lambda: page.texts(".case[open] .title small")) == ["CLASH"]


def test_each_grade_has_a_sign_besides_its_colour(page):
    assert len(set(page.signs(".legend .mark")) - {""}) == 6


@pytest.mark.parametrize("address", ["small.html#case=CLASH", "releases.html#case=PY16"])
def test_a_phone_needs_no_sideways_scrolling(page, address, tmp_path):
    page.on_a_phone(address, tmp_path)

    root = page.one("html")
    cells = [page.box(cell) for cell in page.all(".case[open] > summary .mark")]

    assert root.get_property("scrollWidth") == root.get_property("clientWidth") <= 360
    assert min(cell["width"] for cell in cells) > 20


def test_a_large_page_draws_few_rows_and_finds_any(page):
    page.open("large.html")
    assert len(page.listed()) == 50

    page.one("#more").click()
    assert len(page.listed()) == 100

    page.open("large.html#case=cases.yaml::COPY5999")
    assert page.texts(".case[open] .title small") == ["COPY5999"]

    page.one("[name=q]").send_keys("copy599")
    assert page.one("#count").text == "10 of 6000 cases."
