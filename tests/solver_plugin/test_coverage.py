"""Every testable clause of the standards has a case, and the commands that say so are right."""

import json
from pathlib import Path

import pytest
from known_faults import dataset

from pytest_conda_solvers._cases.clauses import load_clauses
from pytest_conda_solvers._judging.harness import Harness, needs_of
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._reports.coverage import unknown_citations
from pytest_conda_solvers._solving.names import WELL_KNOWN
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import listed

PAGE = Path(__file__).parents[2] / "docs" / "solvers" / "standards.md"
SUITE = """
    tests:
      - name: a glob
        id: OWN1
        kind: solve
        cites: [{}]
        input: {{packages: [{{name: lib, version: "1"}}], specs_to_add: "lib * *"}}
        output: {{}}
    """


@pytest.fixture
def standards(cli, pytester):
    """Run the command on rows of tags, citations and each backend's outcome."""

    def call(*rows):
        cases = [
            {
                "file": "a.yaml",
                "id": f"A{n}",
                "name": f"a {n}",
                "agreement": "agree",
                "tags": tags,
                "cites": cites,
                "results": {name: {"outcome": each} for name, each in outcomes.items()},
            }
            for n, (tags, cites, outcomes) in enumerate(rows)
        ]
        backends = {name: name for name in rows[0][2]}
        path = pytester.path / "results.json"
        path.write_text(json.dumps({"format_version": 1, "backends": backends, "cases": cases}))
        return cli("standards", path)

    return call


def test_each_clause_has_a_case_or_a_reason_and_not_both():
    entries, clauses = dataset(), load_clauses()
    cited = {name for entry in entries for name in listed(entry.spec.cites)}

    assert [c.id for c in clauses if (c.id in cited) == bool(c.why_not)] == []
    assert len({clause.id for clause in clauses}) == len(clauses)
    assert list(unknown_citations(clauses, entries)) == []


def test_coverage_lists_the_cases_of_a_clause_and_the_clauses_without_one(write_suite, cli):
    status, out, _ = cli("check", "--coverage", write_suite(SUITE.format("CEP29-glob")))

    below = dict(zip(out.splitlines(), out.splitlines()[1:], strict=False))
    cases = {line.split()[0]: following.strip() for line, following in below.items()}
    assert status == 0
    assert (cases["CEP29-glob"], cases["CEP29-regex"]) == ("OWN1", "NO CASE")
    assert cases["CEP30-detection"].startswith("not testable: A case fixes")
    assert "with a case: 1," in out


def test_a_misspelt_clause_fails_coverage_at_its_line(write_suite, cli):
    status, out, _ = cli("check", "--coverage", write_suite(SUITE.format("CEP29-golb")))

    assert status == 1
    assert 'cases.yaml:5: entry "a glob": there is no clause "CEP29-golb".' in out
    assert 'Did you mean "CEP29-glob"?' in out


def test_only_a_pass_of_a_core_case_counts_for_a_standard(standards):
    status, out, _ = standards(
        (["core"], ["CEP29-or", "CEP29-and"], {"one": "pass", "two": "xfail"}),
        (["core"], ["CEP29-or", "CEP44-union"], {"one": "fail", "two": "skip"}),
        (["conda-policy"], ["CEP29-or"], {"one": "pass", "two": "differs"}),
    )

    assert status == 0
    assert out.splitlines() == [
        "| Standard | Cases | one | two |",
        "| --- | --- | --- | --- |",
        "| CEP 29 | 2 | 1/2 | 0/1 (1 skipped) |",
        "| CEP 44 | 1 | 0/1 | skipped |",
    ]


def test_results_without_a_standard_are_refused(standards):
    status, _, err = standards((["core"], [], {"one": "pass"}))

    assert status == 2
    assert "has no case that is tagged core and cites a standard" in err


def test_the_table_on_the_page_is_what_a_green_run_gives(standards):
    backends = {name: Registry().get(name) for name in WELL_KNOWN}

    def outcome(entry, name):
        if (
            needs_of(entry.spec, World(entry.spec.input, harness.folders))
            - backends[name].capabilities
        ):
            return "skip"
        return "xfail" if entry.known_fault(name, backends[name].version) else "pass"

    with Harness(RunSettings()) as harness:
        rows = [
            (entry.spec.tags, entry.spec.cites, {name: outcome(entry, name) for name in backends})
            for entry in dataset()
            if entry.spec.cites
        ]
    table = standards(*rows)[1]

    assert table in PAGE.read_text(encoding="utf-8"), f"Put this into {PAGE.name}:\n{table}"
