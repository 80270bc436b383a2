"""The page for users of pytest-torch 1.1.1 from PyPI says what is so.

The stored file holds that version's public names and parameters, from `inspect.signature`.
"""

import inspect
import re
from pathlib import Path

import pytest

import pytest_torch

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/torch/switching.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("| Area |")[2].partition("\n\n")[0].splitlines()[2:]
ROWS = {
    area.strip(): [re.findall(r"`(.+?)`", cell) for cell in cells[:2]]
    for area, *cells in (line.split("|")[1:] for line in TABLE)
}
OF_PYTEST = {
    "Fixtures": ("--fixtures", r"^(\w+) -- .*pytest_torch"),
    "Markers": ("--markers", r"^@pytest\.mark\.(torch_\w+)"),
    "Flags": ("--help", r"^  (--torch-[\w-]+)"),
}
OFFERED, ABSENT = (
    [name for area, cells in ROWS.items() if area not in OF_PYTEST for name in cells[side]]
    for side in (0, 1)
)
PEER = dict(re.findall(r"(\w+)\((.*)\)", (HERE / "stored/peer-1.1.1.txt").read_text()))
DROPPED_FIELDS = {"amp_problems"}


def test_each_name_stands_once_and_in_the_right_column():
    assert sorted(OFFERED + ABSENT) == sorted(PEER)
    assert set(OFFERED) == PEER.keys() & set(pytest_torch.__all__)


@pytest.mark.parametrize("name", OFFERED)
def test_an_offered_name_takes_the_same_arguments(name):
    theirs = [each for each in PEER[name].split(", ") if each and each not in DROPPED_FIELDS]
    ours = inspect.signature(getattr(pytest_torch, name)).parameters
    by_position = next((at for at, each in enumerate(theirs) if "*" in each), len(theirs))

    assert list(ours)[:by_position] == theirs[:by_position]
    assert {each.lstrip("*") for each in theirs if each != "*"} <= ours.keys()


@pytest.mark.parametrize("area", OF_PYTEST)
def test_fixtures_markers_and_flags(area, run):
    flag, pattern = OF_PYTEST[area]
    offered, absent = ({name.lstrip("@") for name in cell} for cell in ROWS[area])

    ours = set(re.findall(pattern, run(flag).stdout.str(), re.MULTILINE))

    assert offered <= ours
    assert not absent & ours
