"""The plain ``conda`` command that repeats a staged case by hand."""

import json
from pathlib import Path

from ..models import listed
from .backend import Replay, Stage
from .conda_settings import settings_of
from .program import OVERRIDABLE, Call, overrides, proxies

_MODIFIER_FLAGS = {
    "specs_satisfied_skip_solve": "--satisfied-skip-solve",
    "not_set": None,
}
# A thread of rattler can crash a Python that shuts down; py_rattler_call.py has the cause.
_WITHOUT_SHUTDOWN = "import os; from conda.cli import main; os._exit(main() or 0)"


def replay_of(stage: Stage, solver: str, python: Path) -> Replay:
    """Write the settings into the stage's home as a condarc, and return the command."""
    condarc = stage.home / ".condarc"
    condarc.write_text(json.dumps(settings_of(stage, solver), indent=2), encoding="utf-8")
    # An empty environment and home keep the user's own variables, proxies and condarc out.
    variables = {"HOME": str(stage.home), "CONDARC": str(condarc), **overrides(stage)}
    variables |= proxies(stage)
    conda = python.with_name("conda")
    program = [str(conda)] if conda.exists() else [str(python), "-m", "conda"]
    if solver == "rattler":
        program = [str(python), "-uc", _WITHOUT_SHUTDOWN]
    return Replay(str(Call(program + _arguments(stage, solver), variables)), _caveats(stage))


def _arguments(stage: Stage, solver: str) -> list[str]:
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
    if channels := [word for name in stage.channels for word in ("-c", name)]:
        flags += ["--override-channels", *channels]
    return [
        command,
        "--dry-run",
        f"--solver={solver}",
        "-p",
        str(stage.prefix),
        *flags,
        "--",
        *specs,
    ]


def _caveats(stage: Stage) -> tuple[str, ...]:
    given = stage.input
    lost = [key for key in ("prune", "set_sys_prefix") if getattr(given, key)]
    if given.specs_to_add and given.specs_to_remove:
        lost.append("specs_to_add together with specs_to_remove")
    if not (given.specs_to_add or given.specs_to_remove or given.update_modifier == "update_all"):
        lost.append("an empty request")
    chosen = {f"__{name.lower().removeprefix('__')}" for name in given.virtual_packages}
    lost += [f"the virtual package {name}" for name in sorted(chosen - set(OVERRIDABLE))]
    return tuple(
        f"conda's command line cannot express {each}, so the answer may differ." for each in lost
    )
