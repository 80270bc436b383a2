"""Capture real conda-forge requests: replay, explain and reduce them.

This fetches conda-forge's repodata. The cases go to a temporary folder, or to the one that is
given as the argument.
"""

import json
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml
from measure import PYTEST, Command, run

TOOL = (sys.executable, "-m", "pytest_conda_solvers")
CREATE = ("create", "-n", "captured", "--override-channels", "-c", "conda-forge")
SOLVER = "--solver=libmamba"
SOLVABLE = ("python=3.12", "scipy", "pandas")
UNSATISFIABLE = ("python=3.12", "scipy=1.10", "pandas")
HELD_BACK = ("python=3.10", "scipy=1.10", "pandas")
MOST_RECORDS = 19
MOST_LINES = 10
MOST_REPLAYS = {"why": 2, "reduce": 10}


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


def expecting(source: Path, spec: str, path: Path) -> Path:
    """Write the captured case with the wish of a user who wanted another version."""
    case = {**case_in(source), "output": {"includes": [spec]}}
    path.write_text(yaml.dump({"tests": [case]}, Dumper=yaml.CSafeDumper), encoding="utf-8")
    return path


def within_budget(case: Path, *commands: tuple[str | Path, ...]) -> bool:
    """Run each command right after a replay of its case, and compare their CPU times."""
    met = True
    replay_args = [*PYTEST, "--no-bundled-solver-tests", "--conda-solver=libmamba", case]
    for name, *args in commands:
        replayed = run(Command(replay_args, case.parent, expect="1 passed"))
        cost = run(Command([*TOOL, name, *args], case.parent))
        ratio, most = cost.cpu / replayed.cpu, MOST_REPLAYS[str(name)]
        words = " ".join(arg.name if isinstance(arg, Path) else arg for arg in args)
        print(f"  {name} {words}: {cost}; {ratio:.2f} replays (target: at most {most})")
        if name == "why":
            text = subprocess.check_output([*TOOL, name, *args], text=True)
            met &= len(text.splitlines()) <= MOST_LINES
        else:
            text = f"{size(Path(args[-1]))}: {case_in(Path(args[-1]))['description']}"
            met &= len(case_in(Path(args[-1]))["input"]["packages"]) <= MOST_RECORDS
        print(textwrap.indent(text.rstrip(), "    "), flush=True)
        met &= ratio <= most
    return met


def explain_and_reduce(refused: Path, held: Path) -> bool:
    barred = expecting(held, "numpy>=2", held.with_stem("barred"))
    costly = expecting(held, "libblas>=3.10", held.with_stem("costly"))

    def reducing(path: Path) -> tuple[str | Path, ...]:
        return "reduce", path, "--out", path.with_stem(f"{path.stem}-reduced")

    return within_budget(refused, ("why", refused), reducing(refused)) & within_budget(
        held,
        ("why", held, "--not", "numpy>=2"),
        ("why", held, "--not", "libblas>=3.10"),
        ("why", held, "--has", "libblas"),
        reducing(barred),
        reducing(costly),
    )


def main(folder: Path) -> bool:
    solvable, refused, held = (folder / f"{n}.yaml" for n in ("solvable", "refused", "held"))
    capture(SOLVABLE, solvable, "found a solution")
    ours = {dist.partition("::")[2] for dist in case_in(solvable)["output"]["final_state"]}
    different = ours ^ answer_of_conda()
    print(f"  {len(ours)} packages; {len(different)} differ from conda's own dry run (target: 0)")
    capture(UNSATISFIABLE, refused, "UnsatisfiableError")
    capture(HELD_BACK, held, "found a solution")
    return explain_and_reduce(refused, held) and not different


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()))
