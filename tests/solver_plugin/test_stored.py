"""Files that users stored with a released version keep their meaning.

The suite is saved as .txt so that a run of this folder does not collect it.
"""

import shutil
from pathlib import Path

import pytest

from pytest_conda_solvers._cases.suite import dump_suite, load_suite
from pytest_conda_solvers._reports.stored import as_json, load_table

V1 = Path(__file__).parent / "stored" / "v1"


@pytest.fixture
def suite(pytester):
    return shutil.copy(V1 / "suite.yaml.txt", pytester.path / "suite.yaml")


def test_a_format_1_suite_runs(suite, run):
    run().assert_outcomes(passed=5, xfailed=1)


def test_a_format_1_suite_is_written_back_whole(suite):
    specs = [entry.spec for entry in load_suite(suite)]

    suite.write_text(dump_suite(specs), encoding="utf-8")

    assert [entry.spec for entry in load_suite(suite)] == specs
    assert specs[0].input.packages[0].version == "1.10"


def test_a_format_1_suite_with_the_keys_of_the_standards_keeps_its_meaning(pytester, run):
    suite = shutil.copy(V1 / "standards.yaml.txt", pytester.path / "suite.yaml")
    specs = [entry.spec for entry in load_suite(suite)]

    run("--conda-solver=py-rattler").assert_outcomes(passed=2)
    suite.write_text(dump_suite(specs), encoding="utf-8")
    assert [entry.spec for entry in load_suite(suite)] == specs


def test_a_format_1_comparison_serves_as_a_baseline(suite, cli):
    suite.write_bytes(suite.read_bytes().replace(b"includes: lib 1", b"includes: lib 2"))

    status, out, _ = cli("compare", suite, "--solver=libmamba", f"--baseline={V1}/comparison.json")

    assert status == 1
    assert out.endswith("baseline: 1\n  suite.yaml::S1 on libmamba: pass -> fail\n")


def test_a_comparison_with_changes_opens_whole():
    path = V1 / "comparison-with-changes.json"

    table = load_table(path)

    assert as_json(table) == path.read_text(encoding="utf-8")
    assert [change.kind for change in table.changes.results] == ["regression"] * 2
