"""How often bench raises a false alarm, and how often it finds a slowdown of 30%.

Each run is a command of its own, with the last plain run as its stored baseline. The backend is
the example adapter behind this script, which then holds each answer back by a share of its time.
"""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import ROOT

COMPARISONS = 20


def relay(share: float) -> None:
    example = [sys.executable, ROOT / "examples" / "solver_adapter" / "adapter.py"]
    adapter = subprocess.Popen(example, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert adapter.stdin
    assert adapter.stdout
    print(adapter.stdout.readline(), end="", flush=True)
    for question in sys.stdin:
        start = time.perf_counter()
        print(question, end="", file=adapter.stdin, flush=True)
        answer = adapter.stdout.readline()
        time.sleep(share * (time.perf_counter() - start))
        print(answer, end="", flush=True)


def slower(share: float, result: Path, baseline: Path | None) -> list[str]:
    """Return the requests that bench takes for slower."""
    backend = shlex.join([sys.executable, __file__, str(share)])
    command = ["conda-solver-tests", "bench", "git", "--solver=one", f"--json={result}"]
    command += [f"--conda-solver-command=one={backend}"]
    command += [f"--baseline={baseline}"] if baseline else []
    subprocess.run(command, capture_output=True, check=False)
    table = json.loads(result.read_bytes())
    assert all(row["results"]["one"]["samples"] for row in table["cases"])
    return [each["id"] for each in table["changes"]["results"] if "why" in each] if baseline else []


def main() -> None:
    alarms = found = 0
    with tempfile.TemporaryDirectory() as folder:
        slower(0, baseline := Path(folder, "first.json"), None)
        for number in range(COMPARISONS):
            found += "git" in slower(0.3, Path(folder, f"slow-{number}.json"), baseline)
            alarms += bool(slower(0, plain := Path(folder, f"{number}.json"), baseline))
            baseline = plain
    print(f"Of {COMPARISONS} comparisons each: {alarms} false alarms, {found} slowdowns found")


if __name__ == "__main__":
    relay(float(sys.argv[1])) if sys.argv[1:] else main()
