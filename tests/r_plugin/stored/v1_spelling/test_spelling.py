"""Inputs that version 1 passed to R otherwise than later ones do. Their old hashes must hold."""

from datetime import datetime, timedelta, timezone


def test_fixed_offset(r_snapshot):
    noon = datetime(2024, 3, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    r_snapshot.assert_match_value(1, name="offset", code="length(t)", inputs={"t": noon})


def test_round_key(r_snapshot):
    r_snapshot.assert_match_value(1, name="key", code="length(x)", inputs={"x": {1e5: 0}})
