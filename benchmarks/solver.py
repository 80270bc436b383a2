"""Measure pytest-conda-solvers: a suite and collection against the peer, and its own overhead.

The peer runs the suite that it ships. We run the same cases and channels: from the folders given
as arguments, or else from the peer's own data files.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from measure import PYTEST, Command, compare, peer_env, run

PEER_NEEDS = ("fastapi-cache2", "pendulum", "python-dateutil", "six", "tzdata")
OWN_ONLY = "--no-bundled-solver-tests"
LOAD_CONDA = "import conda.core.solve, conda_libmamba_solver.solver"

INLINE_CASE = """
  - name: case {n}
    id: C{n}
    kind: solve
    input:
      packages:
        - {{name: app, version: "{n}", depends: ["lib <2"]}}
        - {{name: lib, version: "1"}}
        - {{name: lib, version: "2"}}
      specs_to_add: app
    output:
      final_state: [lib-1-0, app-{n}-0]
"""
PEER_CASE = """
  - name: case {n}
    id: C{n}
    kind: solve
    provenance: {{node_id: none, commit: none, url: none}}
    input:
      channels: channel-1
      specs_to_add: app
    output:
      final_state: [lib-1-0, app-{n}-0]
"""


def project(folder: Path, template: str = "", cases: int = 0) -> Path:
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    if cases:
        entries = "".join(template.format(n=n) for n in range(cases))
        (folder / "cases.yaml").write_text(f"tests:{entries}")
    return folder


def peer_data(peer: dict[str, str]) -> tuple[Path, Path]:
    """Return the peer's suite and its channels."""
    package = Path(peer["PYTHONPATH"], "pytest_conda_solvers")
    return package / "conda-solver-tests", package / "data"


def suite_against_peer(root: Path, peer: dict[str, str], suite: Path, channels: Path) -> None:
    print("The peer's suite on libmamba")
    empty = project(root / "suite")
    solve = (*PYTEST, "--conda-solver=libmamba")
    ours = (*solve, OWN_ONLY, f"--conda-channels={channels}", suite)
    costs = compare(
        {
            "peer": Command(solve, empty, peer, expect="72 passed"),
            "ours": Command((*ours, "--junitxml=report.xml"), empty, expect="72 passed"),
            "loading conda and libmamba": Command((sys.executable, "-c", LOAD_CONDA), empty),
        },
        repeats=5,
    )
    theirs, own, loading = (cost.wall for cost in costs.values())
    inside = sum(solver_seconds(empty))
    print(f"  {theirs / own:.2f} times as fast")
    print(
        f"  loading and {inside:.2f} s in the solver alone: {theirs / (loading + inside):.2f} times"
    )


def solver_seconds(folder: Path) -> list[float]:
    properties = ElementTree.parse(folder / "report.xml").iterfind(".//property")
    return [float(p.get("value")) for p in properties if p.get("name") == "solver_seconds"]


def collection(root: Path, peer: dict[str, str]) -> None:
    print("Collection")

    def collect(name: str, template: str, cases: int, env: dict[str, str]) -> Command:
        folder = project(root / name, template, cases)
        return Command((*PYTEST, OWN_ONLY, "--collect-only"), folder, env, f"{cases}/{4 * cases}")

    peers, small, large = compare(
        {
            "peer, 1,000 cases": collect("peer", PEER_CASE, 1000, peer),
            "ours, 1,000 cases": collect("small", INLINE_CASE, 1000, {}),
            "ours, 10,000 cases": collect("large", INLINE_CASE, 10_000, {}),
        }
    ).values()
    print(f"  1,000 cases take {small.wall / peers.wall:.2f} of the peer's time")
    print(
        f"  10,000 take {large.wall / small.wall:.1f} times the time and "
        f"{large.peak_mib / small.peak_mib:.1f} times the memory of 1,000"
    )


def idle(root: Path) -> None:
    print("A run of one empty test")
    folder = project(root / "idle")
    (folder / "test_nothing.py").write_text("def test_nothing(): pass\n")
    without, loaded = compare(
        {
            "without the plugin": Command((*PYTEST, "-p", "no:conda-solvers"), folder),
            "with it": Command((*PYTEST, OWN_ONLY), folder),
        },
        repeats=20,
    ).values()
    print(f"  the plugin adds {loaded.wall / without.wall - 1:.1%}")


def dataset(root: Path, solver: str, repeats: int) -> None:
    print(f"The bundled dataset on {solver}")
    solve = (*PYTEST, f"--conda-solver={solver}")
    one, empty = project(root / f"one-{solver}", INLINE_CASE, 1), project(root / solver)
    rounds = []
    for _ in range(repeats):
        start_up = run(Command((*solve, OWN_ONLY), one, expect="1 passed")).wall
        cost = run(Command((*solve, "--junitxml=report.xml"), empty))
        times = solver_seconds(empty)
        rounds.append(((cost.wall - start_up) / sum(times), cost.wall, start_up, sum(times)))
    ratio, wall, start_up, inside = sorted(rounds)[repeats // 2]
    print(f"  {len(times)} cases: {wall:.2f} s, {inside:.2f} s of it inside the solver")
    print(f"  start-up, as a run of one case: {start_up:.2f} s")
    print(f"  after start-up, {ratio:.2f} times the time in the solver")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, nargs="?", help="the peer's 80 cases")
    parser.add_argument("channels", type=Path, nargs="?", help="their channels, one folder each")
    args = parser.parse_args()
    if args.suite and not args.channels:
        parser.error("give the folder of the channels too")
    peer = peer_env("pytest-conda-solvers", "0.1.0", *PEER_NEEDS)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        folders = (args.suite, args.channels) if args.suite else peer_data(peer)
        suite_against_peer(root, peer, *(folder.resolve() for folder in folders))
        collection(root, peer)
        idle(root)
        for solver in ("libmamba", "micromamba"):
            dataset(root, solver, repeats=3)


if __name__ == "__main__":
    main()
