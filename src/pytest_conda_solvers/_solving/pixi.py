"""pixi, asked to lock a workspace that is written for the solve."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from .._errors import InexpressibleError
from .._specs import spec_of
from . import declared
from .backend import Replay, Stage, Stateless
from .capabilities import gained_by, is_since
from .outcome import Fields, Outcome, refused
from .program import Call, failure_of, private_variables

_GAINS = {
    "0": [
        *("installed", "update-all", "update-all-and-add", "python-without-pip"),
        *("strict-priority", "disabled-priority", "channel-in-request", "system-versions"),
        *("repodata-zst", "repodata-shards", "base-url", "removed", "channel-labels"),
    ],
    "0.47": ["exclude-newer"],
    "0.66": ["pins"],
    "0.69": ["when-dependency", "repodata-v3"],
}
_SYSTEM = {"__cuda": "cuda", "__glibc": "libc", "__linux": "linux", "__osx": "macos"}
_KEYS = {"build_number": "build-number", "fn": "file-name"}
_LOCKED = (
    *("name", "version", "build", "build_number", "subdir", "depends", "constrains", "noarch"),
    *("md5", "sha256", "track_features", "timestamp", "license", "extra_depends", "flags"),
)
# pixi has one exit status for every failure, and these words only for an unsatisfiable request.
_REFUSAL = "Cannot solve the request because of"


@dataclass(frozen=True)
class Pixi(Stateless):
    name: str
    family: str
    version: str
    program: Path
    claims: frozenset[str]
    """What a build under test can do beyond the release."""
    is_adapted = True

    @property
    def capabilities(self) -> frozenset[str]:
        return gained_by(self.version, _GAINS) | self.claims

    def solve(self, world: Stage) -> Outcome:
        call = self._call(world)
        start = time.perf_counter()
        done = call.run()
        seconds = time.perf_counter() - start
        if done.returncode == 0:
            outcome: Outcome = world.solved(_read_lock(world), ordered=False)
        elif _REFUSAL in " ".join(done.stderr.split()):
            outcome = refused(done.stderr)
        else:
            outcome = failure_of(done, done.stderr)
        return replace(outcome, seconds=seconds)

    def replay(self, world: Stage) -> Replay:
        return Replay(str(self._call(world)))

    def _call(self, stage: Stage) -> Call:
        specs = map(spec_of, (*declared.requirements(stage), *stage.pins))
        if any("license" in spec.fields for spec in specs) and not is_since("0.59", self.version):
            raise InexpressibleError(self.name, ["any-spec-field"])  # its manifest has no such key
        manifest = stage.home / "pixi.toml"
        manifest.write_text(_toml(_manifest(stage)), encoding="utf-8")
        (stage.home / "config.toml").write_text(_toml(_settings(stage)), encoding="utf-8")
        if records := declared.locked(stage):
            (stage.home / "pixi.lock").write_text(
                json.dumps(_lock(stage, records)), encoding="utf-8"
            )
        variables = private_variables(stage) | {
            "PIXI_HOME": str(stage.home),
            "PIXI_CACHE_DIR": str(stage.cache),
            "NO_GRAPHICS": "1",  # or an error is wrapped in the middle of a name
        }
        arguments = [str(self.program), "lock", "--manifest-path", str(manifest)]
        return Call(arguments, variables)


def _manifest(stage: Stage) -> dict[str, Any]:
    """A table names a package once, so each spec is a feature of its own."""
    features = [
        {table: _entry(stage, text)}
        for table, texts in (
            ("dependencies", declared.requirements(stage)),
            ("constraints", stage.pins),
        )
        for text in texts
    ]
    named = {f"spec{number}": feature for number, feature in enumerate(features)}
    workspace = {
        "name": "case",
        "channels": [stage.channel_url(name) for name in stage.searched],
        "platforms": [stage.platform],
        "channel-priority": "disabled" if stage.input.channel_priority == "disabled" else "strict",
    }
    if stage.exclude_newer:
        workspace["exclude-newer"] = stage.exclude_newer.isoformat()
    return {
        "workspace": workspace,
        "system-requirements": {_SYSTEM[n]: v for n, v, _ in stage.virtual if n in _SYSTEM},
        "feature": named,
        "environments": {"default": list(named)},
    }


def _entry(stage: Stage, text: str) -> dict[str, Any]:
    spec = spec_of(text)
    fields = {_KEYS.get(key, key): value for key, value in spec.fields.items()}
    if spec.channel:
        fields["channel"] = stage.channel_url(spec.channel)
    return {spec.name: {"version": "*", **fields}}


def _settings(stage: Stage) -> dict[str, Any]:
    switches = {
        "disable-bzip2": True,
        "disable-zstd": "zst" not in stage.encodings,
        "disable-sharded": "shards" not in stage.encodings,
    }
    return {"repodata-config": switches}


def _lock(stage: Stage, records: list[Fields]) -> dict[str, Any]:
    environment = {
        "channels": [{"url": f"{stage.channel_url(name)}/"} for name in stage.searched],
        "packages": {stage.platform: [{"conda": record["url"]} for record in records]},
    }
    packages = [
        {"conda": record["url"], **{key: record[key] for key in _LOCKED if record.get(key)}}
        for record in map(declared.as_rattler_has_it, records)
    ]
    return {"version": 6, "environments": {"default": environment}, "packages": packages}


def _read_lock(stage: Stage) -> list[Fields]:
    lock = yaml.load((stage.home / "pixi.lock").read_bytes(), yaml.CBaseLoader)
    records: list[Fields] = []
    installed = {record["url"]: record for record in stage.installed()}
    for package in lock["packages"]:
        # Under a base_url, the URL that we locked does not tell the channel.
        if package["conda"] in installed and "channel" not in package:
            records.append(installed[package["conda"]])
            continue
        # The lock leaves out every field that follows from the URL.
        channel, subdir, fn = package["conda"].rsplit("/", 2)
        name, version, build = fn.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
        implied = {"channel": channel, "subdir": subdir, "fn": fn, "url": package["conda"]}
        if "build_number" in package:
            package["build_number"] = int(package["build_number"])
        records.append({**implied, "name": name, "version": version, "build": build, **package})
    return records


def _toml(tables: dict[str, Any]) -> str:
    return "".join(
        f"[{title}]\n" + "".join(f"{key} = {_inline(value)}\n" for key, value in table.items())
        for title, table in tables.items()
    )


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)} = {_inline(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
