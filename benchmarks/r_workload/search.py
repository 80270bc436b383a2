"""A search against Hypothesis alone on the same inputs, with R warm. r_snapshot.py runs this."""

import statistics
import time

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from pytest_r_snapshot.strategies import vectors

STRATEGIES = {
    "vectors()": vectors(na=False),
    "lists(floats())": st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=12),
}


def port(x):
    return max(x) - min(x)


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def alone(strategy):
    @seed(0)
    @settings(
        max_examples=500, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.fixed_dictionaries({"x": strategy}))
    def run(drawn):
        port(**drawn)

    run()


def test_cost(r_snapshot):
    def search(name, strategy):
        r_snapshot.assert_equivalent(port, name=name, code="diff(range(x))", inputs={"x": strategy})

    for number, (title, strategy) in enumerate(STRATEGIES.items()):
        names = [f"{number}-{n}" for n in range(6)]
        rounds = [(seconds(alone, strategy), seconds(search, n, strategy)) for n in names][1:]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        size = r_snapshot.path_for(names[0], ext="json").stat().st_size
        print(f"500 inputs from {title}: Hypothesis alone {theirs:.2f} s, the search {ours:.2f} s")
        print(f"  {ours / theirs:.2f} times the time (target 2)")
        print(f"  the corpus of 200 takes {size / 1000:.0f} kB (target 100)")
