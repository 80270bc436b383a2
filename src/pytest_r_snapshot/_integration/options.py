"""The flags and ini keys, and the settings that they make."""

from typing import Any, Literal, NamedTuple

import pytest

from ..errors import RSnapshotError
from ..settings import RSnapshotSettings, _from_options, _layered


class _Option(NamedTuple):
    field: str
    metavar: str
    help: str
    form: Literal["one", "many", "switch"] = "one"

    @property
    def key(self) -> str:
        return f"r_snapshot_{self.field.removeprefix('snapshot_')}"

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-').removesuffix('-mode')}"


_SETTINGS = (
    _Option(
        "mode",
        "MODE",
        "replay (default) never runs R; record runs it for every snapshot; auto for those that "
        "are missing or stale; check compares with today's R, and writes nothing; propose leaves "
        "changes for r-snapshot review",
    ),
    _Option("snapshot_dir", "DIR", "One folder for all snapshots (default: beside each test file)"),
    _Option("rscript", "PATH", "The Rscript to record with"),
    _Option("cwd", "DIR", "R's working directory (default: rootdir)"),
    _Option("env", "KEY=VALUE", "Environment variables for R", "many"),
    _Option("timeout", "SECONDS", "Time limit of a chunk"),
    _Option("encoding", "NAME", "Encoding of text snapshots (default: utf-8)"),
    _Option(
        "runner", "RUNNER", "fork (default) starts R once; subprocess starts it for each chunk"
    ),
    _Option("setup", "FILE", "R files to run before every chunk", "many"),
    _Option("files", "PATTERN", "Further files that every snapshot depends on", "many"),
    _Option("profile", "BOOL", "true: R reads .Rprofile and so uses renv. false: --vanilla"),
    _Option("keep_rounding", "", "Keep a snapshot that moved only by rounding", "switch"),
    _Option("examples", "N", "How many inputs each search tries"),
    _Option("seed", "N", "The seed of each search (default: 0)"),
)
_FLAG_FORMS: dict[str, dict[str, Any]] = {"one": {}, "many": {"action": "append"}}


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("r-snapshot", "checking Python against R")
    for option in _SETTINGS:
        form: dict[str, Any] = {"action": "store_true", "default": None}
        if option.form != "switch":
            form = {"metavar": option.metavar, **_FLAG_FORMS[option.form]}
        group.addoption(option.flag, dest=option.key, help=option.help, **form)
        if option.form == "switch" or option.metavar == "BOOL":
            parser.addini(option.key, option.help, type="bool", default=None)
        else:
            parser.addini(
                option.key, option.help, "linelist" if option.form == "many" else "string"
            )
    for mode in ("record", "auto"):
        text = f"The same as --r-snapshot={mode}"
        group.addoption(
            f"--r-snapshot-{mode}",
            dest="r_snapshot_mode",
            action="store_const",
            const=mode,
            help=text,
        )
    text = "Delete unused snapshots, if the run is whole and passes"
    group.addoption("--r-snapshot-prune", action="store_true", help=text)
    text = "Fail the run if a snapshot is unused, pending or cannot be fully checked"
    group.addoption("--r-snapshot-strict", action="store_true", help=text)


def from_ini(config: pytest.Config) -> RSnapshotSettings:
    try:
        return _from_options({option.field: config.getini(option.key) for option in _SETTINGS})
    except TypeError as error:
        raise RSnapshotError(f"{error}. Put the value in quotes.") from None
    except ValueError as error:
        raise RSnapshotError(f"An ini setting has an {error}. Choose true or false.") from None


def in_force(config: pytest.Config, from_fixture: RSnapshotSettings) -> RSnapshotSettings:
    if not isinstance(from_fixture, RSnapshotSettings):
        raise RSnapshotError(
            f"The r_snapshot_settings fixture returned {type(from_fixture).__name__}. "
            "Return an RSnapshotSettings."
        )
    flags = _from_options({option.field: config.getoption(option.key) for option in _SETTINGS})
    return _layered(config.rootpath, from_ini(config), from_fixture, flags)
