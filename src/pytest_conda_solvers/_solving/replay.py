"""The plain ``conda`` command that repeats a staged case by hand."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from ..models import listed
from .conda_backend import Stage

_MODIFIER_FLAGS = {
    "specs_satisfied_skip_solve": "--satisfied-skip-solve",
    "not_set": None,
}
_OVERRIDABLE = ("__cuda", "__glibc", "__linux", "__osx", "__win", "__archspec")


@dataclass(frozen=True)
class Replay:
    command: str
    caveats: list[str]
    """The parts of the case that conda's command line cannot express."""


def replay_of(stage: Stage, home: Path) -> Replay:
    """Write the settings into ``home`` as a condarc, and return the command that uses them."""
    condarc = home / ".condarc"
    condarc.write_text(json.dumps(stage.settings, indent=2), encoding="utf-8")
    # An empty environment and home keep the user's own variables, proxies and condarc out.
    variables = {"HOME": str(home), "CONDARC": str(condarc), **_overrides(stage)}
    conda = Path(sys.executable).with_name("conda")
    program = [str(conda)] if conda.exists() else [sys.executable, "-m", "conda"]
    lines = (
        ["env", "-i", *(f"{k}={v}" for k, v in variables.items())],
        program + _arguments(stage),
    )
    return Replay(" ".join(map(shlex.join, lines)), _caveats(stage))


def _overrides(stage: Stage) -> dict[str, str]:
    values = {name: build if name == "__archspec" else v for name, v, build in stage.virtual}
    return {f"CONDA_OVERRIDE_{name[2:].upper()}": values.get(name, "") for name in _OVERRIDABLE}


def _arguments(stage: Stage) -> list[str]:
    given = stage.input
    if given.specs_to_remove:
        command, specs = "remove", listed(given.specs_to_remove)
        flags = ["--force-remove"] if given.force_remove else []
    else:
        command = "update" if given.command == "update" else "install"
        specs = listed(given.specs_to_add)
        # Without a modifier, the command would try a frozen solve first.
        modifiers = (given.update_modifier or "update_specs", given.deps_modifier or "not_set")
        named = (_MODIFIER_FLAGS.get(name, f"--{name.replace('_', '-')}") for name in modifiers)
        flags = [*filter(None, named), *(["--force-reinstall"] if given.force_reinstall else [])]
    if given.ignore_pinned:
        flags.append("--no-pin")
    if channels := [word for name in stage.settings["channels"] for word in ("-c", name)]:
        flags += ["--override-channels", *channels]
    solver = f"--solver={stage.settings['solver']}"
    return [command, "--dry-run", solver, "-p", str(stage.prefix), *flags, "--", *specs]


def _caveats(stage: Stage) -> list[str]:
    given = stage.input
    lost = [key for key in ("prune", "set_sys_prefix") if getattr(given, key)]
    if given.specs_to_add and given.specs_to_remove:
        lost.append("specs_to_add together with specs_to_remove")
    if not (given.specs_to_add or given.specs_to_remove or given.update_modifier == "update_all"):
        lost.append("an empty request")
    chosen = {f"__{name.lower().removeprefix('__')}" for name in given.virtual_packages}
    lost += [f"the virtual package {name}" for name in sorted(chosen - set(_OVERRIDABLE))]
    return [
        f"conda's command line cannot express {each}, so the answer may differ." for each in lost
    ]
