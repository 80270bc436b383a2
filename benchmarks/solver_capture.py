"""Capture two real conda-forge requests: replay the one that solves, and reduce the other.

This fetches conda-forge's repodata. The cases go to a temporary folder, or to the one that is
given as the argument.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml
from measure import PYTEST, Command, run

TOOL = (sys.executable, "-m", "pytest_conda_solvers")
CREATE = ("create", "-n", "captured", "--override-channels", "-c", "conda-forge")
SOLVER = "--solver=libmamba"
SOLVABLE = ("python=3.12", "scipy", "pandas")
UNSATISFIABLE = ("python=3.12", "scipy=1.10", "pandas")
MOST_RECORDS = 19


def case_in(path: Path) -> Any:
    return yaml.load(path.read_bytes(), Loader=yaml.CSafeLoader)["tests"][0]


def size(path: Path) -> str:
    return f"{len(case_in(path)['input']['packages']):,} records, {path.stat().st_size:,} bytes"


def capture(request: tuple[str, ...], path: Path, expect: str) -> None:
    print(f"conda create {' '.join(request)}", flush=True)
    args = [*TOOL, "capture", *CREATE, SOLVER, *request, "--out", path]
    cost = run(Command(args, path.parent, expect=expect))
    print(f"  capture: {size(path)}; {cost}", flush=True)
    replay(path)


def replay(path: Path) -> None:
    args = [*PYTEST, "--no-bundled-solver-tests", "--conda-solver=libmamba", path]
    print(f"  replay: {run(Command(args, path.parent, expect='1 passed'))}", flush=True)


def answer_of_conda() -> set[str]:
    args = [sys.executable, "-m", "conda", *CREATE, SOLVER, *SOLVABLE, "--dry-run", "--json"]
    plan = json.loads(subprocess.run(args, stdout=subprocess.PIPE, check=True).stdout)
    return {record["dist_name"] for record in plan["actions"]["LINK"]}


def main(folder: Path) -> bool:
    solvable, refused, reduced = (folder / f"{n}.yaml" for n in ("solvable", "refused", "reduced"))
    capture(SOLVABLE, solvable, "found a solution")
    ours = {dist.partition("::")[2] for dist in case_in(solvable)["output"]["final_state"]}
    different = ours ^ answer_of_conda()
    print(f"  {len(ours)} packages; {len(different)} differ from conda's own dry run (target: 0)")

    capture(UNSATISFIABLE, refused, "UnsatisfiableError")
    cost = run(Command([*TOOL, "reduce", refused, SOLVER, "--out", reduced], folder))
    print(f"  reduce: {size(reduced)} (target: at most {MOST_RECORDS} records); {cost}")
    replay(reduced)
    return not different and len(case_in(reduced)["input"]["packages"]) <= MOST_RECORDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()))
