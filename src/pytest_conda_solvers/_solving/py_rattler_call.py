"""Ask py-rattler one question. It needs nothing else: python solve.py question.json"""

import asyncio
import json
import sys
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError

__all__ = ["SolverError", "ask"]

_FIELDS = (
    *("name", "version", "build", "build_number", "subdir"),
    *("depends", "constrains", "license", "extra_depends", "flags"),
)


def ask(question: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records of the solution, in the order of linking."""
    sources = rattler.SourceConfig(question["zst"], False, question["shards"])
    cutoff = question["exclude_newer"]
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
        add_pip_as_python_dependency=question["add_pip"],
    )
    records = asyncio.run(solving)
    answer = {
        record.name.normalized: {
            "channel": record.channel,
            "subdir": record.subdir,
            "name": record.name.normalized,
            "version": str(record.version),
            "build": record.build,
            "fn": record.file_name,
            "url": record.url,
        }
        for record in records
    }
    ordered = rattler.PackageRecord.sort_topologically(list(records))
    return [answer[record.name.normalized] for record in ordered]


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
    for each in ask(json.loads(Path(sys.argv[1]).read_bytes())):
        print(each["url"])
