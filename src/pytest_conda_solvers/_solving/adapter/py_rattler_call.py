"""Ask py-rattler one question. It needs nothing else: python solve.py question.json"""

import asyncio
import inspect
import json
import os
import sys
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError

__all__ = ["SolverError", "ask"]

_FIELDS = inspect.signature(rattler.PackageRecord).parameters.keys() & {
    *("name", "version", "build", "build_number", "subdir"),
    *("depends", "constrains", "license", "extra_depends", "flags"),
}


def ask(question: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records of the solution. They have no order."""
    sources = rattler.SourceConfig(
        zstd_enabled=question["zst"], bz2_enabled=False, sharded_enabled=question["shards"]
    )
    cutoff = question["exclude_newer"]
    # Older releases lack this argument, and are never asked for it.
    with_pip = {"add_pip_as_python_dependency": True} if question["add_pip"] else {}
    solving = rattler.solve(
        question["channels"],
        _specs(question["specs"]),
        rattler.Gateway(question["cache"], sources, client=_client()),
        question["subdirs"],
        locked_packages=[_locked(record) for record in question["locked"]],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), build
            )
            for name, version, build in question["virtual"]
        ],
        channel_priority=rattler.ChannelPriority[question["priority"].title()],
        exclude_newer=cutoff and datetime.fromisoformat(cutoff),
        constraints=_specs(question["constraints"]),
        **with_pip,  # type: ignore[arg-type]
    )
    return [
        {"noarch": None, **json.loads(record.to_json()), "subdir": record.subdir}
        for record in asyncio.run(solving)
    ]


def _specs(texts: list[str]) -> list[rattler.MatchSpec]:
    """solve() reads a string strictly, and then refuses common forms such as "lib 2"."""
    return [rattler.MatchSpec(text) for text in texts]


@cache
def _client() -> rattler.Client:
    """A new client reads the system's certificates, which takes longer than a solve."""
    return rattler.Client()


def _locked(fields: dict[str, Any]) -> rattler.RepoDataRecord:
    given = {key: fields[key] for key in _FIELDS if key in fields}
    given |= {key: bytes.fromhex(fields[key]) for key in ("md5", "sha256") if key in fields}
    record = rattler.PackageRecord(**given)
    record.track_features = fields["track_features"]
    channel = fields["channel"].removesuffix(fields["subdir"])
    return rattler.RepoDataRecord(record, fields["fn"], fields["url"], channel)


if __name__ == "__main__":
    status = 0
    try:
        for each in ask(json.loads(Path(sys.argv[1]).read_bytes())):
            print(each["url"], flush=True)
    except SolverError as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # The thread of rattler that delivered the answer may still wait for the GIL. A Python that
    # shuts down ends such a thread, which then frees objects without the lock and crashes.
    os._exit(status)
