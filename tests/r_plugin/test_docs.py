import inspect
import re
from pathlib import Path

import pytest
from r_projects import AUTO

from pytest_r_snapshot import RSnapshot, errors
from pytest_r_snapshot._values.rules import RuleKeywords

DOCS = Path(__file__).parents[2] / "docs" / "r"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


@pytest.mark.real_r
def test_first_steps(r_project, doc_example):
    [test] = doc_example("docs/r/first-steps.md")
    source = test.read_text()
    wrong_port, stale = re.findall(r"```text\n(.*?)```", page("first-steps.md"), re.DOTALL)
    r_project.run(AUTO, passed=1)
    r_project.run(passed=1)
    assert r_project.files().keys() == {"test_spread.json", "test_spread.json.r-meta"}
    for old, new, shown in [("stdev", "pstdev", wrong_port), ("7.0", "8.0", stale)]:
        r_project.write(source.replace(old, new), name=test)
        output = r_project.run(failed=1).stdout.str()
        assert [line for line in shown.splitlines() if line not in output] == []


@pytest.mark.real_r
def test_recipes(r_project, doc_example):
    (r_project.path / "pytest.ini").unlink()
    doc_example("docs/r/recipes.md")
    r_project.run(AUTO, passed=10)
    r_project.run(passed=10)
    assert "sum.json" in r_project.files("snapshots")
    r_project.write("trimmed <- mean", name="reference.R")
    r_project.run(passed=9, failed=1).stdout.fnmatch_lines(["E *trimmed.json is stale*"])


@pytest.mark.real_r
def test_the_search_page(r_project, doc_example):
    doc_example("docs/r/search.md")
    [shown] = re.findall(r"```text\n(.*?)```", page("search.md"), re.DOTALL)
    output = r_project.run(AUTO, failed=1).stdout.str()
    assert [line for line in shown.splitlines() if line not in output] == []


@pytest.mark.real_r
def test_the_sample_file_is_what_r_writes(recorder, doc_example):
    [sample] = doc_example("docs/r/files.md")
    recorder.read_value("a", code=re.search(r"`(rbind.*)`", page("files.md"))[1])
    assert recorder.path_for("a", ext="json").read_text() == sample.read_text()


def test_the_reference_has_every_method_option_and_error(project):
    flags = "--r-snapshot-(?:strict|prune|record|auto)"
    expected = re.findall(rf"{flags}|r_snapshot_\w+", project.run("--help").stdout.str())
    expected += [name for name in vars(errors) if name[0].isupper()]
    for name, method in vars(RSnapshot).items():
        if name[0] != "_":
            signature = inspect.signature(method)
            bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
            expected.append(name + str(inspect.Signature(bare[1:])))
    assert len(expected) > 30
    assert [each for each in expected if each not in page("reference.md")] == []


def test_the_page_of_values_has_every_keyword():
    assert [key for key in RuleKeywords.__annotations__ if f"`{key}" not in page("values.md")] == []


@pytest.mark.real_r
def test_the_readme_example(r_project, doc_example):
    doc_example("README.md")
    r_project.run(AUTO, "test_port.py", passed=1)
    r_project.run("test_port.py", passed=1)
