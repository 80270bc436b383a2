"""The search finds each slip, and passes each repaired port.

To search again from nothing, delete __r_snapshots__ and run
`pytest --r-snapshot=record --r-snapshot-seed=N`.
"""

import everyday
import pytest

from pytest_r_snapshot.strategies import numbers, vectors

COMPLETE = vectors(na=False)
TWO_OR_MORE = vectors(na=False, min_size=2)
CASES = {
    "sd": ("sd(x)", {"x": TWO_OR_MORE}, everyday.sd_slip, everyday.sd),
    "round": ("round(x)", {"x": numbers()}, everyday.round_slip, everyday.round_),
    "rank": ("rank(x)", {"x": COMPLETE}, everyday.rank_slip, everyday.rank),
    "quantile": (
        "quantile(x, p, names = FALSE)",
        {"x": COMPLETE, "p": numbers(0, 1)},
        everyday.quantile_slip,
        everyday.quantile,
    ),
    "var": ("var(x)", {"x": TWO_OR_MORE}, everyday.var_slip, everyday.var),
    "median": ("median(x)", {"x": vectors()}, everyday.median_slip, everyday.median),
    "p_adjust": (
        "p.adjust(p, 'bonferroni')",
        {"p": vectors(numbers(0, 1))},
        everyday.p_adjust_slip,
        everyday.p_adjust,
    ),
    "cut": (
        "cut(x, breaks, labels = FALSE)",
        {"x": COMPLETE, "breaks": [-2.5, 1.0, 4.0]},
        everyday.cut_slip,
        everyday.cut,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_slip_is_found(r_snapshot, case):
    code, inputs, slip, _ = CASES[case]
    with pytest.raises(AssertionError, match="The port and R disagree"):
        r_snapshot.assert_equivalent(slip, code=code, inputs=inputs)


@pytest.mark.parametrize("case", CASES)
def test_repair_passes(r_snapshot, case):
    code, inputs, _, repaired = CASES[case]
    r_snapshot.assert_equivalent(repaired, code=code, inputs=inputs)
