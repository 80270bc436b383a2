"""py-rattler, called in the child process."""

import json
import os
import shlex
import sys
import time
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .._specs import spec_of
from . import declared
from .backend import Replay, Stage, Stateless
from .capabilities import gained_by
from .outcome import Outcome, Raised, is_control_flow, refused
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
_CALL = f"{__package__}.py_rattler_call"


@dataclass(frozen=True)
class PyRattler(Stateless):
    name: str
    version: str
    family = "py-rattler"
    is_adapted = True

    @property
    def capabilities(self) -> frozenset[str]:
        return gained_by(self.version, _GAINS)

    def prepare(self) -> None:
        import_module(_CALL)

    def solve(self, world: Stage) -> Outcome:
        call, question = import_module(_CALL), _question(world, self.capabilities)
        with patch.dict(os.environ, private_variables(world), clear=True):
            start = time.perf_counter()
            try:
                outcome: Outcome = world.solved(call.ask(question), ordered=False)
            except call.SolverError as error:
                outcome = refused(str(error))
            except BaseException as error:
                if is_control_flow(error):
                    raise
                classes = tuple(cls.__name__ for cls in type(error).__mro__)
                outcome = Raised(classes=classes, message=str(error), refusal=False)
            return replace(outcome, seconds=time.perf_counter() - start)

    def replay(self, world: Stage) -> Replay:
        script, question = world.home / "solve.py", world.home / "question.json"
        script.write_bytes(Path(__file__).with_name("py_rattler_call.py").read_bytes())
        question.write_text(
            json.dumps(_question(world, self.capabilities), indent=2), encoding="utf-8"
        )
        return Replay(shlex.join(["env", "-i", sys.executable, str(script), str(question)]))


def _question(stage: Stage, able: frozenset[str]) -> dict[str, Any]:
    priority = stage.input.channel_priority or "flexible"
    return {
        "channels": [stage.channel_url(name) for name in stage.searched],
        "subdirs": list(dict.fromkeys([*stage.subdirs, "noarch"])),
        "specs": [_with_url(stage, text) for text in declared.requirements(stage)],
        "constraints": [_with_url(stage, text) for text in stage.pins],
        "locked": [declared.as_rattler_has_it(record) for record in declared.locked(stage)],
        "virtual": stage.virtual,
        # A world in which the priority matters is not put to a release that lacks it.
        "priority": priority if f"{priority}-priority" in able else "strict",
        "add_pip": stage.input.add_pip,
        "exclude_newer": stage.exclude_newer and stage.exclude_newer.isoformat(),
        "zst": "zst" in stage.encodings,
        "shards": "shards" in stage.encodings,
        "cache": str(stage.cache),
    }


def _with_url(stage: Stage, text: str) -> str:
    """py-rattler takes a channel's bare name for one on the internet."""
    spec = spec_of(text)
    return f"{stage.url}/{spec.canonical}" if spec.channel else text
