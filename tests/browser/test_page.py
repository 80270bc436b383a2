"""The HTML report in Firefox. The task test-browser first has pages.py write the pages."""

import shlex
from pathlib import Path

import firefox
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

PAGES = Path(__file__).parents[2] / "dist" / "pages"
ODD = "it's #1 & 100%"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, address="small.html"):
        self.browser.get("about:blank")
        self.browser.get(address if "://" in address else f"{PAGES.as_uri()}/{address}")

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def listed(self):
        return sorted(self.texts(".case .title small"))

    def choose(self, **choices):
        for name, value in choices.items():
            Select(self.one(f"[name={name}]")).select_by_value(value)

    def until(self, condition):
        return WebDriverWait(self.browser, 30, 0.02).until(lambda _: condition())

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def open_case(self, words):
        self.one("[name=q]").send_keys(words)
        self.one(".case summary").click()
        self.until(lambda: self.texts(".body"))


@pytest.fixture(scope="session")
def browser():
    with firefox.start() as started:
        started.set_window_size(1300, 900)
        yield started


@pytest.fixture
def page(browser):
    page = Page(browser)
    page.open()
    return page


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, ["CLASH", "MOVED", "ONLY", "PLAIN", ODD]),
        ({"outcome": "fail"}, ["CLASH", "MOVED"]),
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
    assert page.texts(".node.conflict .name") == ["✕ app", "✕ lib"]
    assert any("lib <2" in sentence for sentence in page.texts(".why li"))
    expected, classic, libmamba = page.texts(".card")
    assert expected.startswith("ExpectedA refusal")
    assert classic.startswith("pass classic")
    assert libmamba.startswith("fail libmamba")
    assert "the message lacks" in libmamba
    command = "conda-solver-tests compare cases.yaml::CLASH --solver=libmamba"
    assert page.one(".command").text == command


def test_no_text_in_a_graph_with_cycles_covers_another(page):
    page.open_case("CLASH")

    boxes = [text.rect for text in page.browser.find_elements("css selector", ".graph text")]

    assert len(page.texts(".graph .node")) == 4
    assert len(page.texts(".graph .edge")) == 7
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
    assert page.texts("#columns span") == ["Case", "libmamba"]
    assert shlex.split(page.one(".command").text)[2] == f"cases.yaml::{ODD}"


def test_an_address_for_another_page_says_what_is_missing(page):
    page.open("small.html#backend=pixi&case=gone")

    assert page.one("#count").text == (
        '0 of 5 cases. This page has no backend "pixi". This page has no case "gone".'
    )


def test_a_score_leads_to_its_cases_and_back(page):
    cell = page.one("a[href^='#tag=installing&backend=libmamba']")
    assert cell.get_property("textContent").split() == [
        *("1/3", "passed", "1", "other", "failure", "1", "skipped")
    ]

    cell.click()
    page.until(lambda: page.listed() == ["MOVED", "ONLY", "PLAIN"])
    page.browser.back()
    page.until(lambda: len(page.listed()) == 5)


def test_a_regression_leads_to_its_case(page):
    page.one(".regression a").click()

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

    page.press(Keys.TAB, "conflict", *[Keys.TAB] * 6, Keys.ENTER)

    assert page.until(lambda: page.texts(".case[open] .title small")) == ["CLASH"]


def test_each_grade_has_a_sign_besides_its_colour(page):
    signs = page.browser.execute_script(
        "return [...document.querySelectorAll('.legend .mark, .case .pass')]"
        ".map((mark) => getComputedStyle(mark).getPropertyValue('--sign'))"
    )

    assert len(set(signs) - {""}) == 6


def test_a_phone_needs_no_sideways_scrolling(page, tmp_path):
    """A window cannot be made this narrow, but a frame can."""
    frame = tmp_path / "phone.html"
    frame.write_text(
        f'<iframe width="340" src="{PAGES.as_uri()}/small.html#case=cases.yaml::CLASH">'
    )
    page.open(frame.as_uri())
    page.browser.switch_to.frame(0)

    root = page.one("html")

    assert page.texts(".graph")
    assert root.get_property("scrollWidth") == root.get_property("clientWidth") <= 340
    assert page.one(".case .who").rect["width"] > 20


def test_a_large_page_draws_few_rows_and_finds_any(page):
    page.open("large.html")
    assert len(page.listed()) == 50

    page.one("#more").click()
    assert len(page.listed()) == 100

    page.open("large.html#case=cases.yaml::COPY5999")
    assert page.texts(".case[open] .title small") == ["COPY5999"]

    page.one("[name=q]").send_keys("copy599")
    assert page.one("#count").text == "10 of 6000 cases."
