"""What the HTML report holds, as far as that needs no browser."""

import re
import sys
from pathlib import Path

import pytest
from tables import raised, row, table

from pytest_conda_solvers._cases.clauses import TITLES, load_clauses
from pytest_conda_solvers._cases.paths import bundled_suite, find_channels
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._cli import main
from pytest_conda_solvers._reports.page.dossier import dossier_of
from pytest_conda_solvers._reports.paths import shareable, without_paths
from pytest_conda_solvers._world.channels import FolderChannel


def test_each_clause_links_to_its_lines_and_each_standard_has_a_title():
    form = (
        r"https://github\.com/conda/ceps/blob/[0-9a-f]{40}/cep-00(\d\d)\.md\?plain=1#L(\d+)-L(\d+)"
    )
    clauses = load_clauses()

    for clause in clauses:
        number, first, last = re.fullmatch(form, clause.url).groups()
        assert (f"CEP {number}", f"{first}-{last}") == (clause.standard, clause.lines)
        assert 0 < int(first) <= int(last)
    assert {clause.standard for clause in clauses} == TITLES.keys()


def test_a_case_of_the_dataset_shows_a_reason_if_and_only_if_it_expects_a_refusal():
    folders = {name: FolderChannel(name, path) for name, path in find_channels([]).items()}
    entries = [entry for path in bundled_suite().glob("*.yaml") for entry in load_suite(path)]

    dossiers = {entry.spec.id: dossier_of(entry, folders) for entry in entries}

    refusals = {id for id, dossier in dossiers.items() if "A refusal" in dossier.expected}
    assert len(refusals) > 90
    assert {id for id, dossier in dossiers.items() if dossier.why} == refusals
    assert [id for id in refusals if "A valid state exists" in dossiers[id].why[0]] == []
    assert [id for id, dossier in dossiers.items() if dossier.problem] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/opt/env/lib/site-packages/conda/a.py", line 3', 'File "conda/a.py", line 3'),
        ("in /home/ann/src/mamba/solver.cpp:12", "in .../mamba/solver.cpp:12"),
        (r"at C:\Users\ann\env\pixi.exe", "at .../env/pixi.exe"),
        ("file:///srv/ann/channel/noarch is empty", ".../channel/noarch is empty"),
        (f"{sys.prefix}/bin/pixi", ".../bin/pixi"),
        (f"{bundled_suite()}/pins.yaml:3", "conda-solver-tests/pins.yaml:3"),
        ("http://127.0.0.1:80/a/b and c/noarch::a-1-0, and/or a[build='*/x/y']", None),
    ],
)
def test_a_path_in_a_message_keeps_only_its_end(text, expected):
    assert without_paths(text) == (expected or text)


def test_a_folder_with_a_space_is_left_out_whole(tmp_path, monkeypatch):
    (work := tmp_path / "Ann Lée" / "my work").mkdir(parents=True)
    monkeypatch.chdir(work)
    given = table(
        row("A", raised("fail", detail=f"{work}/cases.yaml:3")),
        options=[f"--conda-channels={work}/my channels", f"--conda-channels={work.parent}/other"],
    )

    shared = shareable(given)

    assert shared.cases[0].results["b1"].detail == "cases.yaml:3"
    assert shared.options == ["--conda-channels=my channels", "--conda-channels=../other"]


def test_no_report_holds_a_path_of_this_machine(tmp_path, monkeypatch, capsys):
    """FZ011 is a known fault, with a place in the dataset and a traceback."""
    monkeypatch.chdir(tmp_path)
    channels = bundled_suite() / "channels"
    formats = ["--json=r.json", "--markdown=r.md", "--html=r.html"]

    main(["compare", "FZ011", "--solver=libmamba", f"--conda-channels={channels}", *formats])

    reports = [path.read_text("utf-8") for path in Path().glob("r.*")]
    assert len(reports) == 3
    assert "conda-solver-tests/fuzz-findings.yaml:" in Path("r.json").read_text("utf-8")
    for report in (*reports, capsys.readouterr().out):
        for folder in (bundled_suite().parent, sys.prefix, tmp_path):
            assert not re.search(rf"(?<!\.\.){re.escape(str(folder))}", report)
