"""Put conda into the state in which the user's own command would solve. For a child process."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

from conda import CondaError
from conda.base.context import context, reset_context
from conda.core.prefix_data import PrefixData
from conda.models.match_spec import MatchSpec

from .._errors import SolverTestsError, did_you_mean
from .._solving.adapter import conda_state
from .._solving.registry import load_plugins
from .._world.virtual import virtual_records
from ..models import TestInput
from ._files import FileRequest, read_request
from ._stand_in import cache_outside, copy_prefix


@dataclass(frozen=True)
class Command:
    """A conda command line."""

    verb: Literal["create", "install", "update", "remove"]
    specs: list[str]
    files: list[Path] = field(default_factory=list)
    flags: Mapping[str, Any] = field(default_factory=dict)
    """The options that were given, under the names that conda's own parser stores them."""
    plugins: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """What the command hands to the backend."""

    prefix: Path
    is_base: bool
    add: list[str]
    remove: list[str]
    assumed: dict[str, str]
    """The versions that stand in for those of a system that is not this machine's."""


@contextmanager
def as_user(command: Command) -> Iterator[Job]:
    """Load the user's settings, and yield the request with a stand-in for the prefix."""
    load_plugins(command.plugins)
    own_prefix = sys.prefix
    try:
        with tempfile.TemporaryDirectory(prefix="capture-") as scratch:
            prefix = Path(scratch, "env")
            try:
                requests = [read_request(path) for path in command.files]
                is_base = _configure(command, requests, prefix)
                specs = _specs(command, requests, prefix)
                add, remove = ([], specs) if command.verb == "remove" else (specs, [])
                assumed = _assumed_versions()
                overrides = {_override_of(name): version for name, version in assumed.items()}
                with patch.dict(os.environ, overrides):
                    yield Job(prefix, is_base, add, remove, assumed)
            finally:
                conda_state.forget_prefix(prefix)
    except CondaError as error:
        raise SolverTestsError(f"conda says: {_text_of(error)}") from None
    finally:
        sys.prefix = own_prefix


def _assumed_versions() -> dict[str, str]:
    """conda gives a foreign system the version 0, on which no real machine would solve."""
    if context.subdir.partition("-")[0] == context.platform:
        return {}
    return {
        record.name: record.version
        for record in virtual_records(TestInput(), context.subdir)
        if record.name in ("__glibc", "__linux", "__osx", "__win")
        and _override_of(record.name) not in os.environ
        and record.name[2:] not in context.override_virtual_packages
    }


def _override_of(name: str) -> str:
    return f"CONDA_OVERRIDE_{name[2:].upper()}"


def _text_of(error: CondaError) -> str:
    try:
        text = str(error)
    except (TypeError, ValueError):  # conda takes the %20 of a URL for a placeholder
        text = str(error.message)
    return text.strip()


def _configure(command: Command, requests: list[FileRequest], stand_in: Path) -> bool:
    """Configure conda, fill the stand-in, and return whether it stands for the base environment."""
    # This plugin seldom lives in the base environment. The conda of the user's shell does, and
    # its place decides which condarc is read and where named environments are.
    if (executable := os.environ.get("CONDA_EXE")) and Path(executable).is_file():
        sys.prefix = os.environ["CONDA_ROOT"] = str(Path(executable).parent.parent)
    flags = {**command.flags, "quiet": True, "notify_outdated_conda": False}
    if not flags.get("override_channels"):
        listed = [channel for request in reversed(requests) for channel in request.channels]
        flags["channel"] = [*flags.get("channel", ()), *(c for c in listed if c != "nodefaults")]
        flags["override_channels"] = "nodefaults" in listed
    if command.verb == "create":
        flags.update(name=None, prefix=str(stand_in))
    elif flags.get("name"):
        # Only the condarc files can tell where an environment of that name is.
        reset_context()
        flags.update(name=None, prefix=str(PrefixData.from_name(flags["name"]).prefix_path))
    reset_context(argparse_args=Namespace(**flags))
    context.validate_configuration()
    if command.verb == "create":
        return False

    real = Path(context.target_prefix)
    if not (real / "conda-meta").is_dir():
        raise SolverTestsError(
            f"{real} is not a conda environment: it has no conda-meta folder. Name one with -p or "
            '-n, or use "capture create" for a new one.'
        )
    copy_prefix(real, stand_in)
    is_base = real.resolve() == Path(context.root_prefix).resolve()
    flags["pkgs_dirs"] = [cache_outside(real, Path(folder)) for folder in context.pkgs_dirs]
    if is_base:
        flags.update(prefix=str(real), root_prefix=str(stand_in))
        sys.prefix = str(stand_in)
    reset_context(argparse_args=Namespace(**flags))
    return is_base


def _specs(command: Command, requests: list[FileRequest], prefix: Path) -> list[str]:
    """Return the request, after the checks that conda makes before it solves."""
    texts = [*command.specs, *(text for request in requests for text in request.specs)]
    if not texts and "update_all" not in command.flags.values():
        raise SolverTestsError(f'the request is empty. Name packages after "{command.verb}".')
    data = PrefixData(prefix)
    installed = [record.name for record in data.iter_records()]
    for text in texts:
        spec = MatchSpec(text)
        if spec.get("url"):
            raise SolverTestsError(
                f'conda installs the file "{text}" without a solve. Ask for the package by name.'
            )
        if command.verb == "update" and not spec.is_name_only_spec:
            raise SolverTestsError(f'update takes names only. For "{text}", use install.')
        if command.verb in ("update", "remove") and not any(data.query(spec)):
            raise SolverTestsError(
                f'"{text}" is not installed, so conda would stop before it solves.'
                f"{did_you_mean(spec.name, installed)} Name an installed package."
            )
    if command.verb == "create" and not command.flags.get("no_default_packages"):
        named = {MatchSpec(text).name for text in texts}
        texts += [t for t in context.create_default_packages if MatchSpec(t).name not in named]
    return texts
