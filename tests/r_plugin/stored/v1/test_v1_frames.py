"""numpy and pandas inputs must keep the hash that format version 1 gave them."""

import numpy as np
import pandas as pd


def test_inputs(r_snapshot):
    frame = pd.DataFrame(
        {
            "x": [0.5, np.nan],
            "n": pd.array([1, None], dtype="Int64"),
            "s": ["é", None],
            "f": pd.Categorical(["b", "a"], ordered=True),
            "t": pd.to_datetime(["2024-01-01 12:00", None]).tz_localize("Europe/Paris"),
        },
        index=["r", "s"],
    )
    inputs = {"frame": frame, "m": np.arange(6.0).reshape(2, 3)}
    r_snapshot.assert_match_value(inputs, name="a", code="mget(c('frame', 'm'))", inputs=inputs)
