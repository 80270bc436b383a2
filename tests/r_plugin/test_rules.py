"""Tolerances by path, subsets of fields, rows in any order, and how a mismatch is told."""

import random
import types

import pandas as pd
import pytest
from r_projects import plant, snapshot_in

from pytest_r_snapshot.errors import RSnapshotError


def doubles(*values, **more):
    return {"type": "double", "values": list(values), **more}


def frame(**columns):
    values = [doubles(*column) for column in columns.values()]
    rows = len(values[0]["values"])
    return {"type": "data.frame", "names": list(columns), "rows": rows, "values": values}


FIT = {
    "type": "list",
    "names": ["coef", "p.value"],
    "values": [doubles(1, 2, names=["a", "b"]), doubles(0.5)],
}
ROUGH = {"coef": {"a": 1.0, "b": 2.01}, "p.value": 0.5}


@pytest.fixture
def compare(tmp_path):
    snapshot = snapshot_in(tmp_path, types.SimpleNamespace(), "replay")
    snapshot.path_for("a").parent.mkdir(parents=True)

    def compare(node, actual, **rules):
        plant(snapshot, node)
        try:
            snapshot.assert_match_value(actual, name="a", **rules)
        except AssertionError as failure:
            return str(failure)

    return compare


@pytest.mark.parametrize(
    ("rules", "passes"),
    [
        ({"rtol": {"coef": 0.1}}, True),
        ({"atol": {("coef", "b"): 0.1}}, True),
        ({"rtol": {(..., "b"): 0.1}}, True),
        ({"rtol": {(): 0.1, "p.value": 0}}, True),
        ({"rtol": {"p.value": 0.1}}, False),
        ({"rtol": {"coef": 0.1, ("coef", "b"): 1e-6}}, False),
        ({"fields": ["p.value", ("coef", "a")]}, True),
        ({"fields": ["coef"]}, False),
    ],
)
def test_a_path_holds_what_lies_under_it(compare, rules, passes):
    assert (compare(FIT, ROUGH, **rules) is None) == passes


def test_other_fields_may_be_absent_or_extra_but_a_chosen_one_may_not(compare):
    assert compare(FIT, {"p.value": 0.5, "mine": object()}, fields=["p.value"]) is None
    assert "only R has ['coef']" in compare(FIT, {"p.value": 0.5}, fields=["p.value", "coef"])


@pytest.mark.parametrize(
    "rules", [{"fields": ["pvalue"]}, {"rtol": {("coef", "c"): 1}}, {"fields": []}, {"fields": "a"}]
)
def test_a_path_to_nothing_is_an_error(compare, rules):
    with pytest.raises(RSnapshotError, match=r"does not have|Give a list"):
        compare(FIT, ROUGH, **rules)


@pytest.mark.parametrize("seed", range(20))
def test_rows_match_in_any_order_but_not_with_cells_swapped(compare, seed):
    rng = random.Random(seed)
    rows = [(rng.choice([1, 2]), rng.randrange(3), n % 7) for n in range(25)]
    r = frame(**dict(zip("xyz", zip(*rows, strict=True), strict=True)))
    noisy = [[cell + rng.uniform(-0.1, 0.1) for cell in row] for row in rng.sample(rows, len(rows))]
    python = pd.DataFrame(noisy, columns=list("xyz"))
    assert compare(r, python, atol=0.1, check_row_order=False) is None
    assert compare(r, python.to_dict("records"), atol=0.1, check_row_order=False) is None
    assert compare(r, python, atol=0.1)
    assert compare(r, python.assign(z=python.z.to_numpy()[::-1]), atol=0.1, check_row_order=False)


def test_a_row_is_moved_aside_for_one_that_fits_nowhere_else(compare):
    r, python = frame(x=[1, 2], y=[0, 0]), {"x": [1.0, 0.0], "y": [0, 0]}
    assert compare(r, python, atol=1, check_row_order=False) is None
    assert compare(frame(x=[1, 1, 2]), {"x": [1, 2, 2]}, check_row_order=False)


def test_every_column_is_told_with_its_worst_cell(compare):
    names = [f"c{n}" for n in range(15)]
    found = compare(frame(**dict.fromkeys(names, (0, 1, 2))), dict.fromkeys(names, (0.5, 9, 2)))
    line = "value['{0}']: 2 of 3, the worst at value['{0}'][1]: Python 9, R 1.0"
    assert [name for name in names if line.format(name) not in found] == []


@pytest.mark.parametrize(
    ("r", "python", "advice"),
    [
        ([0, 5], [3e-16, 5], "atol=1e-15"),
        ([1e-20], [1e-15], None),
        ([1e-20, 2e-20], [0.0, 0.0], None),
        ([0, 5], [3e-16, 5.1], None),
    ],
)
def test_a_tolerance_is_suggested_only_for_rounding(compare, r, python, advice):
    found = compare(doubles(*r), python)
    assert advice in found if advice else "pass atol" not in found
