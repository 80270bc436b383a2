"""micromamba and mamba, asked for a dry run on the command line."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..models import listed
from .backend import Replay, Stage, Stateless
from .capabilities import LINK_ORDER, TRANSACTION, gained_by
from .outcome import Outcome, Solved, refused, reported
from .program import Call, failure_of, overrides, private_variables

_CAPABILITIES = frozenset(
    {
        *("installed", "pins", "specs-to-remove", "force-remove", "update-all"),
        *("freeze-installed", "no-deps", "only-deps", "force-reinstall", "add-pip"),
        *("strict-priority", "flexible-priority", "disabled-priority", "multichannels"),
        *("channel-in-request", "channel-in-depends", "name-globs", "any-spec-field"),
        *("system-versions", "repodata-zst", "removed", "channel-labels", LINK_ORDER, TRANSACTION),
    }
)
_GAINS = {"2.0": ["windows-version", "archspec", "base-url"], "2.6": ["repodata-shards"]}


@dataclass(frozen=True)
class Mamba(Stateless):
    name: str
    family: str
    version: str
    program: Path
    claims: frozenset[str]
    """What a build under test can do beyond the release."""
    is_adapted = True

    @property
    def capabilities(self) -> frozenset[str]:
        # micromamba adds pip to a request for python, whatever its settings say.
        own = {"python-without-pip"} if self.family == "mamba" else set()
        return _CAPABILITIES | gained_by(self.version, _GAINS) | own | self.claims

    def solve(self, world: Stage) -> Outcome:
        call = self._call(world, "--json")
        start = time.perf_counter()
        done = call.run()
        seconds = time.perf_counter() - start
        try:
            report = json.loads(done.stdout)
        except ValueError:
            report = {}
        if problems := report.get("solver_problems"):
            outcome: Outcome = refused("\n".join([*problems, *_log(report), done.stderr]))
        elif done.returncode or not report.get("success"):
            said = _log(report) if report else [done.stdout]
            outcome = failure_of(done, "\n".join([*said, done.stderr]).strip())
        else:
            outcome = _solved(world, report.get("actions", {}))
        return replace(outcome, seconds=seconds)

    def replay(self, world: Stage) -> Replay:
        return Replay(str(self._call(world)))

    def _call(self, stage: Stage, *flags: str) -> Call:
        settings = stage.home / "mambarc.yaml"
        settings.write_text(json.dumps(_settings(stage), indent=2), encoding="utf-8")
        if any(stage.prefix.glob("conda-meta/pip-*.json")):
            _write_python(stage.prefix)
        command, specs = _command(stage)
        places = ["--rc-file", str(settings), "-r", str(stage.home), "-p", str(stage.prefix)]
        arguments = [str(self.program), *command, "--dry-run", "--yes", *flags, *places, *specs]
        return Call(arguments, private_variables(stage) | overrides(stage))


def _write_python(prefix: Path) -> None:
    """mamba asks a prefix that has pip what pip installed, whatever its settings say."""
    python = prefix / "bin" / "python"
    python.parent.mkdir(exist_ok=True)
    python.write_text("""#!/bin/sh\necho '{"installed": []}'\n""", encoding="utf-8")
    python.chmod(0o755)


def _settings(stage: Stage) -> dict[str, Any]:
    given = stage.input
    return {
        "channel_alias": stage.url,
        # Given as a name, one such as "café" loses its accent.
        "channels": [n if n.isascii() else stage.channel_url(n) for n in stage.channels],
        "default_channels": [],
        "custom_multichannels": given.multichannels,
        "platform": stage.platform,
        "channel_priority": given.channel_priority or "flexible",
        "pinned_packages": [] if given.ignore_pinned else listed(given.pinned_packages),
        "add_pip_as_python_dependency": given.add_pip,
        "pkgs_dirs": [str(stage.cache)],
        "local_repodata_ttl": 7 * 86_400,
        "remote_max_retries": 0,
        "repodata_use_zst": "zst" in stage.encodings,
        "use_sharded_repodata": "shards" in stage.encodings,
    }


def _command(stage: Stage) -> tuple[list[str], tuple[str, ...]]:
    given = stage.input
    if stage.remove:
        return ["remove", "--force"] if given.force_remove else ["remove"], stage.remove
    switches = {
        "--all": given.update_modifier == "update_all",
        "--freeze-installed": given.update_modifier == "freeze_installed",
        "--no-deps": given.deps_modifier == "no_deps",
        "--only-deps": given.deps_modifier == "only_deps",
        "--force-reinstall": given.force_reinstall,
        "--no-pin": given.ignore_pinned,
    }
    verb = "update" if given.command == "update" or switches["--all"] else "install"
    return [verb, *(flag for flag, on in switches.items() if on)], stage.add


def _solved(stage: Stage, actions: dict[str, Any]) -> Solved:
    unlink, link = (tuple(map(stage.dist, actions.get(key, ()))) for key in ("UNLINK", "LINK"))
    gone = {dist.name for dist in unlink}
    kept = [dist for dist in map(stage.dist, stage.installed()) if dist.name not in gone]
    fields = reported(actions.get("LINK", ()))
    return Solved(final_state=(*kept, *link), unlink=unlink, link=link, fields=fields)


def _log(report: dict[str, Any]) -> list[str]:
    return [entry["message"] for entry in report.get("log_history", ())]
