"""Measure pytest-r-snapshot. Name some of the benchmarks at the end to run only those."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import PYTEST, ROOT, Command, compare, peer_env, run

SEARCHES = ROOT / "examples" / "r_search"
WORKLOAD = Path(__file__).with_name("r_workload")
RECORD = "--r-snapshot=record"
FENCE = "`" * 3
# Hypothesis's own plugin imports it in every run, which would hide our cost.
ALONE = {"PYTEST_ADDOPTS": "-p no:hypothesispytest"}

TEXT_TEST = """
def test_{n}(r_snapshot):
    # {fence}{{r, c{n}}}
    # x <- c({n}, {n} + 2)
    # print(mean(x))
    # {fence}
    r_snapshot.assert_match_text("[1] {mean}", name="c{n}")
"""
VALUE_TEST = """
def test_{n}(r_snapshot):
    # {fence}{{r, c{n}}}
    # mean(c({n}, {n} + 2))
    # {fence}
    r_snapshot.assert_match_value({mean}, name="c{n}")
"""
EMPTY_TEST = """
def test_{n}():
    pass
"""
SIZE_TEST = """
import pytest
from pytest_r_snapshot.strategies import vectors

@pytest.mark.parametrize("limit", [50, 200, 450])
def test_found(r_snapshot, limit):
    inputs = {"x": vectors(max_size=500)}
    with pytest.raises(AssertionError, match=f"Python gives {limit}\\nR gives {limit + 1}\\n"):
        r_snapshot.assert_equivalent(lambda x: min(len(x), limit), code="length(x)", inputs=inputs)
"""
FRAME_TEST = """
import numpy as np
import pandas as pd

def test_frame(r_snapshot):
    n = np.arange({rows})
    frame = pd.DataFrame({{
        "id": n,
        "x": np.random.default_rng(0).normal(size=len(n)),
        "text": [f"row {{i}}" for i in n],
        "group": pd.Categorical(n % 7),
        "time": pd.to_datetime(n, unit="m"),
    }})
    code = "transform(df, y = 2 * x)"
    r_snapshot.assert_match_value(
        frame.assign(y=2 * frame.x), name="frame", code=code, inputs={{"df": frame}}
    )
"""


def project(folder: Path, source: str) -> Path:
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "test_bench.py").write_text(source)
    return folder


def tests(template: str, count: int) -> str:
    return "".join(template.format(n=n, mean=n + 1, fence=FENCE) for n in range(count))


def recording(scratch: Path) -> None:
    print("Recording 200 small chunks")
    ours = project(scratch / "ours", tests(TEXT_TEST, 200))
    theirs = Path(shutil.copytree(ours, scratch / "peer"))
    peer = peer_env("pytest-r-snapshot", "0.1.3")
    runs = []
    for _ in range(4):
        shutil.rmtree(ours / "__r_snapshots__", ignore_errors=True)
        runs.append(run(Command([*PYTEST, RECORD], ours, ALONE, expect="200 passed")))
    cost = sorted(runs[1:], key=lambda each: each.wall)[1]
    print(f"  ours: {cost}")
    # Once only: 200 starts of R take most of this benchmark's time, and average themselves.
    peer_cost = run(Command([*PYTEST, RECORD], theirs, peer | ALONE, expect="200 passed"))
    print(f"  peer: {peer_cost}")
    if texts(ours) != texts(theirs):
        raise SystemExit("The two plugins recorded different bytes.")
    print(f"  {peer_cost.wall / cost.wall:.1f} times as fast as the peer (target 20)")


def texts(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.rglob("*.txt")}


def replay(scratch: Path) -> None:
    print("Replaying 2,000 snapshots")
    commands = {}
    for name, template in {"empty": EMPTY_TEST, "text": TEXT_TEST, "value": VALUE_TEST}.items():
        folder = project(scratch / name, tests(template, 2000))
        run(Command([*PYTEST, RECORD], folder, expect="2000 passed"))
        commands[name] = Command(PYTEST, folder, ALONE, expect="2000 passed")
    # An override of a session fixture turns off the short cut of overrides.py.
    folder = Path(shutil.copytree(scratch / "value", scratch / "override"))
    (folder / "conftest.py").write_text("from pytest_r_snapshot.plugin import r_snapshot_settings")
    commands["override"] = Command(PYTEST, folder, ALONE, expect="2000 passed")
    costs = compare(commands, repeats=5)
    gain = 1 - costs["value"].cpu / costs["override"].cpu
    print(f"  asking for the session once a module saves {gain:.0%} of the CPU (target 5%)")
    for name in ("text", "value"):
        wall, cpu = costs[name].wall / costs["empty"].wall, costs[name].cpu / costs["empty"].cpu
        print(f"  {name}: {wall:.2f} times the empty tests, {cpu:.2f} in CPU (target 1.3)")


def scale(scratch: Path) -> None:
    folders = {
        rows: project(scratch / str(rows), FRAME_TEST.format(rows=rows))
        for rows in (10, 10_000, 100_000)
    }
    for mode in ("record", "replay"):
        print(f"A data frame of five columns in and six out, {mode}")
        args = [*PYTEST, f"--r-snapshot={mode}"]
        commands = {
            f"{n:,} rows": Command(args, f, ALONE, expect="1 passed") for n, f in folders.items()
        }
        base, small, large = compare(commands, repeats=5).values()
        print(
            f"  ten times the rows: {large.wall / small.wall:.1f} times the time and "
            f"{large.peak_mib / small.peak_mib:.1f} times the memory; beyond the cost of 10 rows, "
            f"{(large.cpu - base.cpu) / (small.cpu - base.cpu):.1f} times the CPU and "
            f"{(large.peak_mib - base.peak_mib) / (small.peak_mib - base.peak_mib):.1f} "
            "times the memory (linear is 10)"
        )


def timed_within(scratch: Path, name: str) -> None:
    """Run a file of r_workload, which times its own steps, as pytest's start would drown them."""
    folder = project(scratch / name, (WORKLOAD / f"{name}.py").read_text())
    subprocess.run([*PYTEST, "-s", "--no-summary", RECORD], cwd=folder, check=True)


def long_text(scratch: Path) -> None:
    timed_within(scratch, "long_text")


def search(scratch: Path) -> None:
    timed_within(scratch, "search")


def seeds(scratch: Path) -> None:
    print("Eight slips found and eight repairs passed, each searched from nothing")
    for seed in range(5):
        folder = project(scratch / str(seed), (SEARCHES / "test_everyday.py").read_text())
        shutil.copy(SEARCHES / "everyday.py", folder)
        args = [*PYTEST, RECORD, f"--r-snapshot-seed={seed}"]
        print(f"  seed {seed}: {run(Command(args, folder, expect='16 passed'))}", flush=True)


def sizes(scratch: Path) -> None:
    print("A port that is wrong only above 50, 200 or 450 of at most 500 values")
    for seed in range(5):
        folder = project(scratch / str(seed), SIZE_TEST)
        args = [*PYTEST, RECORD, f"--r-snapshot-seed={seed}"]
        print(f"  seed {seed}: {run(Command(args, folder, expect='3 passed'))}", flush=True)


if __name__ == "__main__":
    for benchmark in (recording, replay, scale, long_text, search, seeds, sizes):
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
