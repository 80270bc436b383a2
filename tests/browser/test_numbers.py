"""Every number on the page is a link to exactly that many cases."""

import pytest

PAGES = ["small.html", "states.html", "lost.html", "worse.html", "releases.html"]
FOLLOW = """
const [start, end] = arguments, more = document.getElementById("more");
const links = [...document.querySelectorAll("a.count")].slice(start, end);
return links.map((link) => [link.hash, Number(link.textContent)]).flatMap(([hash, number]) => {
  history.replaceState(null, "", hash);
  dispatchEvent(new HashChangeEvent("hashchange"));
  while (!more.hidden) more.click();
  const listed = document.querySelectorAll(".case").length;
  const complaint = document.getElementById("count").textContent.includes("has no");
  return listed === number && !complaint ? [] : [`${hash} says ${number} and lists ${listed}`];
});
"""
# Names and versions, times, and the choices of a filter have digits that count nothing.
UNLINKED = """
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
while (walker.nextNode()) {
  const { data, parentElement } = walker.currentNode;
  const exempt = "a.count, .name, .title, .spoken, option, #times, script";
  if (/\\d/.test(data) && !parentElement.closest(exempt)) found.push(data);
}
return found;
"""
AT_ONCE = 50


@pytest.mark.parametrize("name", PAGES)
def test_each_link_lists_as_many_cases_as_it_says(page, name):
    page.open(name)
    if name == "releases.html":  # two of the 14 columns are enough
        page.run("document.querySelectorAll('td:nth-child(n + 4)').forEach((e) => e.remove())")
    links = len(page.texts("a.count"))

    wrong = [m for at in range(0, links, AT_ONCE) for m in page.run(FOLLOW, at, at + AT_ONCE)]

    assert links > 10
    assert wrong == []


@pytest.mark.parametrize("name", PAGES)
def test_no_count_is_left_without_a_link(page, name):
    page.open(name)

    assert page.run(UNLINKED) == []


def test_both_checks_can_fail(page):
    page.run("document.querySelector('a.count').textContent = '4'")
    page.run("document.querySelector('h1').append(' of 7 cases')")

    assert page.run(FOLLOW, 0, 1) == ["#q= says 4 and lists 5"]
    assert page.run(UNLINKED) == [" of 7 cases"]
