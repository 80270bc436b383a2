"""Time whole commands for the benchmarks, and install the peers that they are compared with.

Commands are interleaved and the median is reported, so that a slow minute of the machine
falls on both sides of a ratio.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")


@dataclass(frozen=True)
class Command:
    args: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    expect: str = ""
    """Text that the output must hold, such as "72 passed": a run that did less is no result."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU, {self.peak_mib:.0f} MiB"


def peer_env(name: str, version: str, *needs: str) -> dict[str, str]:
    """Install a peer from PyPI, and return the variables that make it shadow our plugin.

    ``needs`` are the peer's dependencies that this environment lacks.
    """
    target = Path(sys.prefix, "var", "peers", f"{name}-{version}")
    if not target.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*pip, target, f"{name}=={version}", *needs], check=True)
    return {"PYTHONPATH": str(target)}


def run(command: Command) -> Cost:
    """Run a command once. Stop the benchmark if it fails."""
    env = {**os.environ, **command.env}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command.args, cwd=command.cwd, env=env, stdout=output, stderr=subprocess.STDOUT
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode or command.expect not in text:
        sys.exit(f"{text[-4000:]}\n{command.args} should exit 0 and print {command.expect!r}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(commands: Mapping[str, Command], repeats: int = 3) -> dict[str, Cost]:
    """Print and return each command's median cost, after one run that warms the caches."""
    rounds = [{name: run(each) for name, each in commands.items()} for _ in range(repeats + 1)][1:]
    medians = {}
    for name in commands:
        medians[name] = Cost(
            statistics.median(costs[name].wall for costs in rounds),
            statistics.median(costs[name].cpu for costs in rounds),
            statistics.median(costs[name].peak_mib for costs in rounds),
        )
        print(f"  {name}: {medians[name]}", flush=True)
    return medians
