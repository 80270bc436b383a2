"""The bundled dataset is as large as promised, and its coverage table and its page are true."""

import csv
import re
from pathlib import Path

import known_faults
import pytest

from pytest_conda_solvers._cases.clauses import load_clauses
from pytest_conda_solvers._cases.faults import known_faults as faults_of
from pytest_conda_solvers._cases.paths import bundled_suite, find_channels
from pytest_conda_solvers._judging.harness import needs_of
from pytest_conda_solvers._solving.names import CONDA_PLUGINS, WELL_KNOWN
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._world.channels import folder_channels
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.base_tests import solve
from pytest_conda_solvers.models import listed

ROOT = Path(__file__).parents[2]
PAGE = "docs/solvers/dataset.md"
CONDA_TEST_FILES = ("tests/", "conda/testing/")
MIXED_FILES = ("reported-faults", "fuzz-findings", "spec-readings")


@pytest.fixture(scope="module")
def entries():
    return known_faults.dataset()


@pytest.fixture(scope="module")
def coverage():
    with (bundled_suite() / "coverage.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [{key: "" if cell == "-" else cell for key, cell in row.items()} for row in rows]


def table_under(heading):
    """Return the body of the first table after a heading of the page, as lists of cells."""
    section = (ROOT / PAGE).read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines]


def test_every_expectation_is_possible_and_no_name_is_misspelt(cli):
    status, out, _ = cli("check", "--strict", bundled_suite())

    assert status == 0, out


def test_each_known_fault_pins_its_symptom_and_can_be_met(entries):
    backends = {name: Registry().get(name) for name in WELL_KNOWN}
    folders = folder_channels(find_channels())
    loose = [
        (entry.spec.id, fault.solver)
        for entry in entries
        for fault in faults_of(entry.spec)
        if not fault.symptom
        or needs_of(entry.spec, World(entry.spec.input, folders))
        - backends[fault.solver].capabilities
    ]

    assert loose == []


def test_a_core_case_that_no_backend_passes_rests_on_a_rule_or_a_must(entries):
    backends = [Registry().get(name) for name in WELL_KNOWN]
    folders = folder_channels(find_channels())
    musts = {clause.id for clause in load_clauses() if clause.level == "must"}
    unfair = []
    for entry in (each for each in entries if "core" in each.spec.tags and each.spec.xfail_solvers):
        spec = entry.spec
        needed = needs_of(spec, World(spec.input, folders))
        asked = [backend for backend in backends if needed <= backend.capabilities]
        none_passes = all(entry.known_fault(each.family, each.version) for each in asked)
        if none_passes and (asked == backends or not (spec.rule or musts & {*listed(spec.cites)})):
            unfair.append(spec.id)

    assert unfair == []


def test_every_case_explains_itself_and_its_xfails(entries):
    silent = [
        entry.spec.id
        for entry in entries
        if not entry.spec.description
        or bool(entry.spec.xfail_solvers) != bool(entry.spec.xfail_reason)
        or (
            isinstance(entry.spec.xfail_reason, dict)
            and entry.spec.xfail_reason.keys() != {fault.solver for fault in faults_of(entry.spec)}
        )
    ]

    assert silent == []


def test_no_case_skips_a_backend_by_name(entries):
    assert [entry.spec.id for entry in entries if entry.spec.solvers] == []


def test_no_case_repeats_another(entries):
    first_use = {}
    for entry in entries:
        spec = entry.spec
        content = repr((spec.input, spec.steps, entry.source["kind"], entry.source.get("error")))

        assert first_use.setdefault(content, entry.spec.id) == entry.spec.id


def test_coverage_lists_the_cases_that_cite_each_test(entries, coverage):
    cited = {}
    for spec in (entry.spec for entry in entries):
        if (spec.provenance.node_id or "").startswith(CONDA_TEST_FILES):
            source = spec.provenance
            key = (source.node_id, source.commit, source.url.partition("#")[2])
            cited.setdefault(key, set()).add(spec.id)

    assert cited == {
        (row["node_id"], row["commit"], row["lines"]): set(row["cases"].split())
        for row in coverage
        if row["cases"]
    }


def test_coverage_lists_every_white_box_test(coverage):
    defined = {name for name in vars(solve.TestSolveRegressions) if name.startswith("test_")}

    assert {row["white_box_test"] for row in coverage} - {""} == defined


def test_each_test_of_conda_is_covered_or_has_a_reason(coverage):
    unclear = [
        row["node_id"]
        for row in coverage
        if bool(row["cases"] or row["white_box_test"]) == bool(row["why_not"])
    ]

    assert unclear == []
    # conda has 111 solver tests at that commit, and two classes that bind them to a backend.
    assert len({row["node_id"] for row in coverage}) == len(coverage) == 113


def test_the_page_lists_every_topic_with_its_ids(entries):
    by_topic = [entry for entry in entries if entry.path.stem not in MIXED_FILES]
    files = {(entry.path.stem, re.match("[A-Z]+", entry.spec.id)[0]) for entry in by_topic}

    assert {(name, prefix) for name, prefix, _ in table_under("Topics")} == files
    assert [entry.spec.id for entry in by_topic if entry.path.stem not in entry.spec.tags] == []


def test_the_page_lists_what_is_not_covered(coverage):
    left_out = {row["node_id"].rpartition("::")[2] for row in coverage if row["why_not"]}

    assert {name for name, _ in table_under("Coverage of conda's own tests")} == left_out


def test_the_page_of_known_faults_is_current(entries):
    written = known_faults.PAGE.read_text(encoding="utf-8")

    assert written == known_faults.page(entries), "Run ./pixiw run known-faults."


@pytest.mark.parametrize("solver", CONDA_PLUGINS)
def test_the_example_on_the_page_passes(solver, doc_example, run):
    doc_example(PAGE)

    run(f"--conda-solver={solver}").assert_outcomes(passed=1)


def test_a_seed_fixes_a_shuffled_order(pytester):
    pytester.makeconftest((ROOT / "tests" / "conftest.py").read_text(encoding="utf-8"))
    pytester.makepyfile("\n".join(f"def test_{number}(): pass" for number in range(20)))

    def order(*options):
        result = pytester.runpytest("--no-bundled-solver-tests", "--collect-only", "-q", *options)
        return [line for line in result.outlines if "::" in line]

    assert order("--shuffle=1") == order("--shuffle=1") != order("--shuffle=2") != order()
    assert sorted(order("--shuffle=1")) == sorted(order())
