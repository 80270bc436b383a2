"""Decide for each snapshot whether to read it, record it or refuse it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._store import counterexamples
from .._store import files as _files
from .._store.files import DEFAULT_FOLDER, Stored
from .._store.ledger import Event, Ledger
from .._store.metadata import sha256
from .._store.spellings import Spellings
from ..errors import (
    ChunkNotFoundError,
    ChunkParseError,
    SnapshotNotFoundError,
    StaleSnapshotError,
)
from ..runner import RRunner
from ..settings import RSnapshotSettings, SnapshotMode
from . import clashes
from .recipe import Project, Recipe, inputs_hash
from .recording import Recording
from .request import Request
from .source import Source, Sources, from_file
from .updating import Updater
from .versions import Installed

__tracebackhide__ = True

_RECORD_AGAIN = "Record it again with --r-snapshot=auto, or review it with --r-snapshot=propose."
_REPLAY, _RECORD, _AUTO, _CHECK, _PROPOSE = SnapshotMode


class Session:
    """The state that the `r_snapshot` fixtures of one process share."""

    def __init__(
        self,
        settings: RSnapshotSettings,
        runner: RRunner,
        ledger: Ledger,
        root: Path,
        shell: Mapping[str, str] | None = None,
    ) -> None:
        """`shell` is the environment before the tests set any variable."""
        self.settings = settings
        self.runner = runner
        self.ledger = ledger
        self.sources = Sources()
        self._project = Project(settings, root, dict(os.environ) if shell is None else shell)
        self._installed = Installed(runner)
        self.spellings = Spellings(ledger)
        self._updater = Updater(settings, ledger)
        self._setup = tuple(map(from_file, settings.setup))
        self._folders: dict[Path, str] = {}

    def folder(self, test_path: Path) -> str:
        """The folder of a test file's snapshots, with a separator at its end."""
        if (folder := self._folders.get(test_path)) is None:
            root = self.settings.snapshot_dir or test_path.parent / DEFAULT_FOLDER
            folder = self._folders[test_path] = os.path.normpath(root / test_path.stem) + os.sep
        return folder

    def obtain(self, request: Request) -> Stored:
        """Return a snapshot that is fit to use, or raise the reason why there is none."""
        self.ledger.note(Event.USED, request.path)
        mode = self.settings.mode
        if request.action.startswith("record") and mode in (_REPLAY, _AUTO):
            mode = _RECORD
        if mode is _REPLAY:
            return self._obtain(request, mode)
        with self.ledger.turn(request.path):
            return self._obtain(request, mode)

    def counterexamples_elsewhere(self, request: Request, old: Stored) -> list[dict[str, Any]]:
        """Those of a search that lie in its pending change, or under its name before a rename."""
        found = counterexamples.proposed(request.path)
        if old.text is None and request.source:
            used = self.ledger.events[Event.USED]
            found += counterexamples.of_renamed_tests(request.path, request.source.digest(), used)
        return found

    def _obtain(self, request: Request, mode: SnapshotMode) -> Stored:
        stored = _files.load(
            request.path, request.kind, self.settings.encoding, request.given_inputs
        )
        metadata = stored.metadata
        source = request.source = request.source or self._chunk(request, mode, stored)
        setup = self._setup + request.setup
        recipe = Recipe(
            source.digest() if source else None,
            inputs_hash(request.inputs),
            sha256(" ".join(part.digest() for part in setup)) if setup else None,
        )
        may_borrow = request.given_inputs is None and (source is None or request.action == "read")
        if may_borrow and metadata and metadata.inputs_sha256:
            recipe.inputs = metadata.inputs_sha256
            return self._in_part(request, stored, recipe)
        if source is None:
            return self._in_part(request, stored, recipe)
        clashes.claim(self.ledger, request, source, recipe)
        problem = self._problem(request, stored, recipe)
        producer = request.producer
        is_outdated = bool(
            producer and stored.text and not problem and producer.is_outdated(stored.text)
        )
        is_due = problem or stored.text is None or is_outdated
        if mode is _AUTO and metadata and not is_due:
            is_due = self._installed.differs_from(metadata, setup)
        if mode is _REPLAY or (mode is _AUTO and not is_due):
            _require_usable(request, stored, problem)
            self._note_checked(request, stored, is_outdated)
            return stored
        recording = Recording(request, (*setup, source), self.runner, self.settings, self._project)
        if mode is _CHECK:
            _require_usable(request, stored, problem)
            self._note_checked(request, stored, is_outdated)
            return self._updater.check(request, stored, lambda: recording.make(recipe, stored))
        update = self._updater.propose if mode is _PROPOSE else self._updater.record
        return update(request, stored, problem, lambda: recording.make(recipe, stored))

    def _chunk(self, request: Request, mode: SnapshotMode, stored: Stored) -> Source | None:
        will_record = mode in (_RECORD, _PROPOSE) or (mode is _AUTO and stored.text is None)
        if will_record and request.action != "read":
            return self.sources.require(request.test_path, request.name)
        try:
            return self.sources.chunk(request.test_path, request.name)
        except ChunkParseError:
            # A snapshot without metadata has no hash to check, so it needs no chunk to replay.
            if stored.is_bare and not will_record and mode is not _CHECK:
                return None
            raise

    def _problem(self, request: Request, stored: Stored, recipe: Recipe) -> str | None:
        if (metadata := stored.metadata) is None:
            return stored.problem
        problem = stored.problem or self._project.staleness(request, metadata, recipe)
        if self.settings.snapshot_dir and (problem or recipe.code is None):
            clashes.refuse_if_owned_elsewhere(self.sources, request, metadata, recipe)
        return problem

    def _in_part(self, request: Request, stored: Stored, recipe: Recipe) -> Stored:
        """Read a snapshot whose code or inputs another call supplies. R cannot be run for it."""
        metadata = stored.metadata
        problem = self._problem(request, stored, recipe)
        if (
            recipe.code is None
            and metadata
            and metadata.origin == "chunk"
            and stored.text is not None
        ):
            raise ChunkNotFoundError(
                f"{request.test_path}: the chunk {request.name!r} is gone, so nothing vouches "
                f"for {request.path}. Put it back, or remove this check and its snapshot."
            )
        if problem and recipe.code:
            problem += (
                ". It had inputs, so to record it from this call pass them, "
                "or inputs={} if it needs none now"
            )
        elif problem:
            problem += ". This call has no chunk and no code=, so give it one"
        _require_usable(request, stored, problem)
        self.ledger.note(Event.NO_CODE if metadata else Event.NO_CHUNK, request.path)
        return stored

    def _note_checked(self, request: Request, stored: Stored, is_outdated: bool) -> None:
        if stored.metadata is None:
            event = Event.NO_METADATA
        elif stored.metadata.settings is None:
            event = Event.NO_SETTINGS
        else:
            event = Event.OUTDATED if is_outdated else Event.CHECKED
        self.ledger.note(event, request.path)


def _require_usable(request: Request, stored: Stored, problem: str | None) -> None:
    if stored.text is None and stored.problem is None:
        raise SnapshotNotFoundError(
            f"The snapshot {request.name!r} is missing: there is no {request.path}. Record it "
            "from its chunk or code= with --r-snapshot=auto or --r-snapshot=record (needs R)."
        )
    if problem:
        raise StaleSnapshotError(
            f"The snapshot {request.path} is stale: {problem}. {_RECORD_AGAIN}"
        )
