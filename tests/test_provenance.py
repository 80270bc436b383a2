"""The invariants of the bundled dataset: unique names and IDs, and a true source for each case."""

import os
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace
from provenance import GITHUB, flaw_behind, flaw_in

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers.models import Provenance

COMMIT = "0123456789" * 4
FILE_URL = f"{GITHUB}/org/repo/blob/{COMMIT}/test_it.py"
TEST = Provenance(node_id="test_it.py::Suite::test_b", commit=COMMIT, url=f"{FILE_URL}#L5-L7")
REPORT = Provenance(url=f"{GITHUB}/org/repo/issues/7")
TEST_FILE = """\
class Suite:
    def test_a(self):
        pass

    @slow
    def test_b(self):
        pass
"""


@pytest.fixture(scope="module")
def entries():
    suites = {path.name: load_suite(path) for path in sorted(bundled_suite().rglob("*.y*ml"))}
    assert suites
    assert [name for name, suite in suites.items() if not suite] == [], "files without a case"
    return [entry for suite in suites.values() for entry in suite]


@pytest.fixture
def local_github(tmp_path, monkeypatch):
    """Serve TEST and REPORT on loopback, under GitHub's paths."""
    for name, text in {f"raw/{COMMIT}/test_it.py": TEST_FILE, "issues/7": "A report"}.items():
        path = tmp_path / "org/repo" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    monkeypatch.setenv("no_proxy", "*")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("key", ["name", "id"])
def test_no_two_cases_share_a(key, entries):
    uses = Counter(getattr(entry.spec, key) for entry in entries)

    assert [entry.locate(key) for entry in entries if uses[getattr(entry.spec, key)] > 1] == []


def test_every_case_names_its_source(entries):
    flaws = {entry.locate("provenance"): flaw_in(entry.spec.provenance) for entry in entries}

    assert {place: flaw for place, flaw in flaws.items() if flaw} == {}


@pytest.mark.skipif(
    os.environ.get("RESOLVE_PROVENANCE_LINKS") != "1",
    reason="asks GitHub: set RESOLVE_PROVENANCE_LINKS=1 to run it",
)
def test_every_link_resolves(entries):
    sources = {entry.spec.provenance for entry in entries}
    flaws = {source.url: flaw_behind(source) for source in sources if source.url}

    assert {url: flaw for url, flaw in flaws.items() if flaw} == {}


@pytest.mark.parametrize("source", [TEST, REPORT, Provenance(origin="fuzz", backend="classic")])
def test_each_kind_of_source_is_accepted(source):
    assert flaw_in(source) is None


@pytest.mark.parametrize(
    ("source", "flaw"),
    [
        (None, "no provenance"),
        (Provenance(), "needs a url"),
        (Provenance(origin="fuzz"), "backend at fault"),
        (replace(REPORT, observed=True), "a solver's own answer"),
        (Provenance(url=TEST.url), "that of a report"),
        (replace(TEST, url=None), "full commit"),
        (replace(TEST, url=TEST.url.replace(COMMIT, "main")), "full commit"),
        (replace(TEST, commit="f" * 40), "the url is at commit"),
        (replace(TEST, node_id="other.py::test_b"), "not of other.py"),
        (replace(TEST, url=f"{FILE_URL}#L7-L5"), "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_source_that_contradicts_itself_is_refused(source, flaw):
    assert flaw in flaw_in(source)


@pytest.mark.parametrize("source", [TEST, replace(TEST, node_id="test_it.py"), REPORT])
def test_a_true_link_resolves(source, local_github):
    assert flaw_behind(source, local_github) is None


@pytest.mark.parametrize(
    ("source", "flaw"),
    [
        (Provenance(url=f"{GITHUB}/org/repo/issues/8"), "404"),
        (replace(TEST, url=TEST.url.replace(COMMIT, "f" * 40)), "404"),
        (replace(TEST, node_id="test_it.py::Suite::test_c"), "does not define test_c"),
        (replace(TEST, url=f"{FILE_URL}#L2-L3"), "is on lines 5 to 7"),
        (replace(TEST, node_id="test_it.py", url=f"{FILE_URL}#L5-L8"), "is on lines 1 to 7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_link_that_misses_its_target_is_refused(source, flaw, local_github):
    assert flaw in flaw_behind(source, local_github)
