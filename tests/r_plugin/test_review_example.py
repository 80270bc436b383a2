"""The life of examples/r_review: each way of going stale, then a check and a review."""

import shutil
import sys
from pathlib import Path

import pytest
from r_projects import AUTO, CHECK, PROPOSE, STRICT

from pytest_r_snapshot._cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "r_review"
FIRST = "__r_snapshots__/test_survival/test_trial[0.9].json"


@pytest.fixture
def example(r_project, monkeypatch):
    # The outer run may have imported the example itself, which would hide this copy.
    for name in ("test_survival", "survival"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(EXAMPLE, r_project.path, ignore=ignore, dirs_exist_ok=True)
    r_project.pytester.syspathinsert()
    return r_project


def edit(project, name, old, new):
    text = (project.path / name).read_text()
    assert old in text
    project.write(text.replace(old, new), name=name)


def test_it_replays_strictly_without_r(example):
    assert example.run(STRICT, "--r-snapshot-rscript=no-such-r", passed=2).ret == 0


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("R/survival.R", "time >= t", "time > t", "*R/survival.R, which R read, has changed"),
        ("patients.csv", "22,1", "22,0", "*patients.csv, which R read, has changed"),
        ("test_survival.py", "$died == 1", "$died > 0", "its R code has changed"),
        ("test_survival.py", '"level": level', '"level": level / 2', "its inputs have changed"),
        ("test_survival.py", '.R")', '.R"); options(digits = 3)', "its R set-up has changed"),
        ("pytest.ini", "]", "]\nr_snapshot_env = TZ=Asia/Tokyo", "a setting has changed*env TZ"),
    ],
)
def test_each_edit_makes_it_stale(example, name, old, new, why):
    edit(example, name, old, new)
    example.run(failed=2).stdout.fnmatch_lines([f"E *is stale: {why}*"])


@pytest.mark.parametrize(
    ("lost", "why"),
    [(f"{FIRST}.r-meta", "its .r-meta file is missing"), ("R/survival.R", "*R read, is missing")],
)
def test_a_lost_file_makes_it_stale(example, lost, why):
    (example.path / lost).unlink()
    example.run("-k", "not 0.95", failed=1).stdout.fnmatch_lines([f"E *is stale: {why}*"])


@pytest.mark.real_r
def test_a_new_r_is_caught_by_check_and_goes_through_review(example, monkeypatch, capsys):
    # Stands in for a release of R whose qnorm() differs: nothing in the project shows it.
    edit(example, "test_survival.py", '.R")', '.R"); eval(str2lang(Sys.getenv("NEW_R", "0")))')
    example.run(AUTO, passed=2)
    example.run(CHECK, passed=2).stdout.fnmatch_lines(["2 snapshots confirmed by today's R"])
    before = example.files()

    monkeypatch.setenv("NEW_R", "qnorm <- function(p) round(stats::qnorm(p), 2)")
    example.run(passed=2)
    example.run(CHECK, failed=2).stdout.fnmatch_lines(
        ["E *Today's R differs*", "E *5 of 36 values differ*", "E *Largest error at *'lower'*"]
    )
    assert example.files() == before

    edit(
        example,
        "survival.py",
        "stats.norm.ppf((1 + level) / 2)",
        "stats.norm.ppf((1 + level) / 2).round(2)",
    )
    sys.modules.pop("survival", None)
    example.run(PROPOSE, passed=2).stdout.fnmatch_lines(["2 snapshots with a pending change*"])
    assert before.items() < example.files().items()
    example.run(failed=2)

    answers = iter("ar")
    monkeypatch.setattr("builtins.input", lambda _: next(answers))
    capsys.readouterr()
    assert main(["review"]) == 0
    shown = capsys.readouterr().out
    assert "5 of 36 values differ" in shown
    assert "1 accepted, 1 rejected, 0 pending." in shown
    assert example.files().keys() == before.keys()
    example.run(passed=1, failed=1)
