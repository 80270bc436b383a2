"""A stage in the terms of py-rattler."""

import json
import shlex
from pathlib import Path

from .._specs import spec_of
from . import declared
from .adapter import Data
from .backend import Replay, Stage
from .capabilities import gained_by
from .program import private_variables

_GAINS = {
    "0": [
        *("installed", "pins", "update-all", "update-all-and-add", "empty-request"),
        *("python-without-pip", "strict-priority", "disabled-priority", "no-channels"),
        *("channel-in-request", "any-spec-field", "subdirs", "system-versions"),
        *("windows-version", "archspec", "cuda-arch", "any-virtual-packages"),
        *("repodata-zst", "repodata-shards", "base-url", "removed", "channel-labels"),
        "exclude-newer",
    ],
    "0.25": ["when-dependency", "when-request", "extras", "flags", "repodata-v3"],
    "0.26": ["add-pip", "flexible-priority", "channel-relations"],
}


def capabilities_of(version: str) -> frozenset[str]:
    return gained_by(version, _GAINS)


def replay_of(stage: Stage, able: frozenset[str], python: Path) -> Replay:
    script, question = stage.home / "solve.py", stage.home / "question.json"
    script.write_bytes((Path(__file__).parent / "adapter" / "py_rattler_call.py").read_bytes())
    question.write_text(json.dumps(_question(stage, able), indent=2), encoding="utf-8")
    return Replay(shlex.join(["env", "-i", str(python), str(script), str(question)]))


def call_of(stage: Stage, able: frozenset[str]) -> Data:
    return _question(stage, able) | {"variables": private_variables(stage)}


def _question(stage: Stage, able: frozenset[str]) -> Data:
    priority = stage.input.channel_priority or "flexible"
    return {
        "channels": [stage.channel_url(name) for name in stage.searched],
        "subdirs": list(dict.fromkeys([*stage.subdirs, "noarch"])),
        "specs": [_with_url(stage, text) for text in declared.requirements(stage)],
        "constraints": [_with_url(stage, text) for text in stage.pins],
        "locked": [declared.as_rattler_has_it(record) for record in declared.locked(stage)],
        "virtual": stage.virtual,
        # A world in which one of these two matters is not put to a release that lacks it.
        "priority": priority if f"{priority}-priority" in able else "strict",
        "add_pip": stage.input.add_pip and "add-pip" in able,
        "exclude_newer": stage.exclude_newer and stage.exclude_newer.isoformat(),
        "zst": "zst" in stage.encodings,
        "shards": "shards" in stage.encodings,
        "cache": str(stage.cache),
    }


def _with_url(stage: Stage, text: str) -> str:
    """py-rattler takes a channel's bare name for one on the internet."""
    spec = spec_of(text)
    return f"{stage.url}/{spec.canonical}" if spec.channel else text
