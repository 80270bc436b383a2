"""Measure ``audit`` on a real channel and on generated ones, and check it against two solvers.

Usage: solver_audit.py [CHANNEL] [PART ...], with the parts whole, all, patch and growth.
The part speed is whole without micromamba, which takes most of its time.
Times are CPU times of one process. The solvers are asked a sample of names, with repodata loaded.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

from pytest_conda_solvers._cases.paths import index_file
from pytest_conda_solvers._channels.audit import Auditor, Scope
from pytest_conda_solvers._channels.large import InstallSetup, channel_of
from pytest_conda_solvers._channels.sources import ChannelFinder
from pytest_conda_solvers._world.channels import FolderChannel
from pytest_conda_solvers._world.repodata import read_index
from pytest_conda_solvers._world.server import ChannelServer

SAMPLE = 1000
CAPPED, FROM, CAP = "transformers", "4.40", "huggingface_hub <0.20"
MEASURED = """
import json, sys, time, psutil, threading
from pytest_conda_solvers._cli import main
peak = [0]
def watch():
    while not time.sleep(0.1):
        peak[0] = max(peak[0], psutil.Process().memory_info().rss)
threading.Thread(target=watch, daemon=True).start()
main(sys.argv[1:])
print(json.dumps([time.process_time(), peak[0] / 2**20]))
"""


def audit(title: str, folder: Path, *options: str) -> tuple[float, dict]:
    command = [sys.executable, "-c", MEASURED, "audit", f"-c{folder}", "--json=-", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    *report, cost = done.stdout.splitlines()
    (part,), (seconds, peak) = json.loads("".join(report))["platforms"], json.loads(cost)
    kinds = dict(Counter(each["kind"] for each in part["findings"]))
    print(f"{title}: {part['asked']:,} records in {seconds:.1f} s and {peak:.0f} MiB, {kinds}")
    return seconds, part


def whole(setup: InstallSetup, scratch: Path, with_micromamba: bool = True) -> bool:
    (source,) = setup.channels
    seconds, part = audit("newest versions", source.folder)
    names = sorted({n for d in (setup.platform, "noarch") for n in channel_of(source).index(d)})
    auditor = Auditor(Scope(setup, source, names), lambda text: None)
    failing = {(each["name"], each["version"], each["build"]) for each in part["findings"]}
    verdicts = {
        f"{name} =={records[0].version}": any(
            (name, r.version, r.build) not in failing for r in records
        )
        for name in random.Random(0).sample(names, min(SAMPLE, len(names)))
        if (records := auditor.asked(name))
    }
    for subdir in (setup.platform, "noarch"):  # the solvers read no compressed index from a folder
        (scratch / "plain" / subdir).mkdir(parents=True)
        data, _ = read_index(index_file(source.folder / subdir))
        (scratch / "plain" / subdir / "repodata.json").write_bytes(data)
    start = time.process_time()
    answers = {"py-rattler": asyncio.run(by_rattler(setup, list(verdicts), scratch))}
    each = (time.process_time() - start) / len(verdicts)
    ratio = each * len(names) / seconds
    print(
        f"  py-rattler: {each * 1000:.0f} ms a name, {each * len(names):.0f} s for {len(names):,}"
    )
    print(f"  audit is {ratio:.1f} times as fast (target: 20)", flush=True)
    if with_micromamba:
        # It parses a folder's index for each request, and a server's only once.
        with closing(ChannelServer({"plain": FolderChannel("plain", scratch / "plain")})) as server:
            url = server.get_channel_url("plain")
            answers["micromamba"] = [by_micromamba(setup, spec, url, scratch) for spec in verdicts]
    agreed = True
    for solver, solved in answers.items():
        differing = [
            spec for spec, ok in zip(verdicts, solved, strict=True) if ok != verdicts[spec]
        ]
        print(
            f"  {solver} solves {sum(map(bool, solved))} of {len(solved)}; differs on {differing}"
        )
        agreed &= not differing
    return agreed and ratio >= 20


async def by_rattler(setup: InstallSetup, specs: list[str], scratch: Path) -> list[bool]:
    gateway, channel = rattler.Gateway(scratch / "rattler"), (scratch / "plain").as_uri()
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(r.name), rattler.Version(r.version), r.build
        )
        for r in setup.world().virtual
    ]
    solved = []
    for spec in specs:
        try:
            await rattler.solve(
                [channel], [spec], gateway, [setup.platform, "noarch"], virtual_packages=virtual
            )
            solved.append(True)
        except SolverError:
            solved.append(False)
    return solved


def by_micromamba(setup: InstallSetup, spec: str, url: str, scratch: Path) -> bool:
    system = {f"CONDA_OVERRIDE_{r.name[2:].upper()}": r.version for r in setup.world().virtual}
    system |= {"CONDA_OVERRIDE_ARCHSPEC": "x86_64", "CONDA_OVERRIDE_CUDA": ""}
    options = ["--no-rc", "--dry-run", "--json", "--override-channels", f"-r{scratch}", "-nbench"]
    done = subprocess.run(
        ["micromamba", "create", *options, "--repodata-ttl=86400", "-c", url, spec],
        env={"PATH": os.environ["PATH"], "HOME": str(scratch), **system},
        capture_output=True,
    )
    return bool(json.loads(done.stdout)["success"])


def patch(setup: InstallSetup, scratch: Path) -> bool:
    (source,) = setup.channels
    records = setup.world([f"{CAPPED} >={FROM}"])
    capped = {
        record.fn: {"depends": [*record.depends, CAP]}
        for record in records.available(CAPPED)
        if records.matches(records.add[0], record)
    }
    (scratch / "patch.json").write_text(json.dumps({"packages": capped}))
    seconds, part = audit(f"a cap in {CAPPED}", source.folder, f"--patch={scratch / 'patch.json'}")
    print(" ", *(each["reasons"][-1] for each in part["findings"] if each["name"] == CAPPED))
    return seconds < 20


def generated(folder: Path, size: int) -> Path:
    """Packages of four versions that need older ones, within bounds that sometimes conflict."""
    rng, packages = random.Random(0), {}
    for number in range(size):
        needed = {int(number * rng.random() ** 4) for _ in range(4)} - {number}
        for version in range(1, 5):
            bounds = ["", f" >={version - 1}", f" <{version + 2}"] * 60 + [" 1", " 9"]
            depends = [f"p{other}{rng.choice(bounds) if number > 50 else ''}" for other in needed]
            fields = {"name": f"p{number}", "version": str(version), "build": "0"}
            packages[f"p{number}-{version}-0.tar.bz2"] = fields | {"depends": depends}
    (folder / "noarch").mkdir(parents=True)
    (folder / "noarch" / "repodata.json").write_text(json.dumps({"packages": packages}))
    return folder


def growth(setup: InstallSetup, scratch: Path) -> bool:
    small, large = (
        audit(f"{n:,} generated names", generated(scratch / str(n), n))[0] for n in (2000, 20000)
    )
    print(f"  ten times the size takes {large / small:.1f} times as long (target: at most 15)")
    return large / small <= 15


def every_version(setup: InstallSetup, scratch: Path) -> bool:
    return audit("all versions", setup.channels[0].folder, "--all-versions")[0] < 600


if __name__ == "__main__":
    parts = {"whole": whole, "all": every_version, "patch": patch, "growth": growth}
    default, parts["speed"] = list(parts), partial(whole, with_micromamba=False)
    channel, *chosen = sys.argv[1:] or ["conda-forge"]
    with tempfile.TemporaryDirectory() as name:
        (copies := Path(name, "channels")).mkdir()
        sources = ChannelFinder(copies)
        setup = InstallSetup(sources.searched(sources.named(channel), "linux-64"), "linux-64")
        sys.exit(not all([parts[part](setup, Path(name)) for part in chosen or default]))  # noqa: C419
