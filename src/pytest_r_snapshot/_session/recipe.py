"""All that decides what R gives for a request, and whether a snapshot still stands for it."""

import glob
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from .._store import dependencies
from .._store.metadata import Metadata, sha256
from .._values.serialize import NO_INPUTS
from ..errors import RSnapshotError
from ..settings import RSnapshotSettings
from .request import Request
from .variables import PLACES, Variables


@dataclass(slots=True)
class Recipe:
    code: str | None
    """None if the call has no code, and can check the rest alone."""
    inputs: str | None
    setup: str | None


def inputs_hash(serialized: bytes) -> str | None:
    return None if serialized == NO_INPUTS else sha256(serialized)


class Project:
    """The part of every recipe that comes from the settings and from files."""

    def __init__(self, settings: RSnapshotSettings, root: Path, shell: Mapping[str, str]) -> None:
        self.root = root
        self.cwd = settings.cwd or root
        self.hashes = dependencies.Hashes()
        self.variables = Variables(shell, settings.env, self.hashes)
        self._files = settings.files
        chosen = {f"env {key}": value for key, value in settings.env.items() if key not in PLACES}
        if (cwd := dependencies.relative(self.cwd, str(root))) != ".":
            chosen["cwd"] = cwd
        if settings.profile:
            chosen["profile"] = "true"
        self.settings = {key: sha256(value) for key, value in sorted(chosen.items())}

    def patterns(self, request: Request, folder: str) -> list[str]:
        """The patterns that the user declared, named from the snapshot's folder."""
        patterns = []
        for given in (*self._files, *request.declared):
            if os.path.isabs(given):
                given = dependencies.relative(given, str(self.cwd))
            given = given.replace(os.sep, "/")
            start = glob.escape(dependencies.relative(self.cwd, folder))
            if (self.cwd / given).exists():
                given = glob.escape(given) + "/**" * (self.cwd / given).is_dir()
            pattern = posixpath.normpath(f"{start}/{given}")
            if not dependencies.matches(pattern, folder):
                raise RSnapshotError(
                    f"r_snapshot_files names {given!r}, which matches no file under {self.cwd}. "
                    "Give a path or a glob pattern from R's working directory."
                )
            patterns.append(pattern)
        return patterns

    def staleness(self, request: Request, metadata: Metadata, recipe: Recipe) -> str | None:
        if recipe.code not in (metadata.code_sha256, None):
            return "its R code has changed since it was recorded"
        if recipe.inputs != metadata.inputs_sha256:
            has_file = any(isinstance(v, PurePath) for v in (request.given_inputs or {}).values())
            aside = " (a file counts byte for byte, with its line ends)" if has_file else ""
            return f"its inputs have changed since it was recorded{aside}"
        if recipe.setup != metadata.setup_sha256:
            return "its R set-up has changed since it was recorded"
        if metadata.settings is None:
            return None
        if self.settings != metadata.settings:
            changed = {key for key, _ in self.settings.items() ^ metadata.settings.items()}
            return f"a setting has changed since it was recorded ({', '.join(sorted(changed))})"
        if metadata.files or metadata.patterns or self._files or request.declared:
            folder = dependencies.base(metadata, os.path.dirname(request.path), self.cwd)
            if change := self.hashes.change(metadata, folder, self.patterns(request, folder)):
                return change
        return self.variables.change(metadata.variables)
