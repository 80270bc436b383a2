"""Decide for each snapshot whether to read it, record it or refuse it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .. import errors
from .._running.job import Job
from .._store import files as _store
from .._store.files import Kind, Metadata, UnreadableError, sha256
from .._store.ledger import Ledger
from .._values import serialize as _serialize
from .._values import stored as _values
from ..errors import (
    ChunkNotFoundError,
    ChunkParseError,
    RSnapshotError,
    SnapshotClashError,
    SnapshotNotFoundError,
    StaleSnapshotError,
)
from ..runner import RRunner, _execute
from ..settings import RSnapshotSettings, SnapshotMode
from .source import Source, Sources, from_argument, pass_on

__tracebackhide__ = True

_RECORD_AGAIN = "Record it again with --r-snapshot=auto, or all with --r-snapshot=record."


@dataclass(slots=True)
class Request:
    """One call of a test for one snapshot."""

    action: Literal["assert", "read", "record", "record again"]
    kind: Kind
    name: str
    path: str
    test_path: Path
    nodeid: str
    code: str | None
    inputs: bytes | None


@dataclass(slots=True)
class Stored:
    """What is on disk. `problem` says why it can serve no code at all."""

    text: str | None = None
    metadata: Metadata | None = None
    problem: str | None = None
    has_bom: bool = False

    @property
    def is_bare(self) -> bool:
        return self.text is not None and self.metadata is None and self.problem is None


class Session:
    """The state that the `r_snapshot` fixtures of one process share."""

    def __init__(self, settings: RSnapshotSettings, runner: RRunner, ledger: Ledger) -> None:
        self.settings = settings
        self.runner = runner
        self.ledger = ledger
        self.sources = Sources()
        self._folders: dict[Path, str] = {}

    def folder(self, test_path: Path) -> str:
        """The folder of a test file's snapshots, with a separator at its end."""
        if (folder := self._folders.get(test_path)) is None:
            root = self.settings.snapshot_dir or test_path.parent / _store.DEFAULT_FOLDER
            folder = self._folders[test_path] = os.path.normpath(root / test_path.stem) + os.sep
        return folder

    def obtain(self, request: Request) -> Stored:
        """Return a snapshot that is fit to use, or raise the reason why there is none."""
        self.ledger.note("used", request.path)
        mode = SnapshotMode.RECORD if request.action.startswith("record") else self.settings.mode
        if mode is SnapshotMode.REPLAY:
            return self._obtain(request, mode)
        with self.ledger.turn(request.path):
            return self._obtain(request, mode)

    def _obtain(self, request: Request, mode: SnapshotMode) -> Stored:
        stored = self._load(request)
        source = self._source(request, mode, stored)
        if source is None:
            return self._without_code(request, stored)
        code_hash = source.digest()
        inputs_hash = None
        if request.inputs is None:
            if request.action == "read" and stored.metadata and stored.metadata.inputs_sha256:
                return self._without_inputs(request, stored, code_hash)
        elif request.inputs != _serialize.NO_INPUTS:
            inputs_hash = sha256(request.inputs)
        self._claim(request, source, f"{request.kind} {code_hash} {inputs_hash}")
        problem = stored.problem or _staleness(stored.metadata, code_hash, inputs_hash)
        if problem:
            self._refuse_if_owned_elsewhere(request, stored, code_hash, inputs_hash)
        is_unusable = problem or stored.text is None
        if mode is SnapshotMode.RECORD or (mode is SnapshotMode.AUTO and is_unusable):
            return self._record_once(request, source, stored, code_hash, inputs_hash)
        self._require_usable(request, stored, problem)
        self.ledger.note("checked" if stored.metadata else "no metadata", request.path)
        return stored

    def _encoding(self, request: Request) -> str:
        return self.settings.encoding if request.kind == "text" else "utf-8"

    def _load(self, request: Request) -> Stored:
        stored = Stored()
        try:
            metadata = stored.metadata = _store.read_metadata(request.path)
            text = _store.read(request.path, self._encoding(request))
        except UnreadableError as error:
            stored.problem = str(error)
            return stored
        if text is None:
            return stored
        stored.has_bom = text.startswith(_store.BOM)
        text = stored.text = text.removeprefix(_store.BOM)
        if metadata is None:
            return stored
        if metadata.kind != request.kind:
            stored.problem = f"it was recorded as {metadata.kind}, and is read as {request.kind}"
        elif (recorded := metadata.as_recorded(text)) is None:
            stored.problem = "the file is no longer what R wrote" + _damage(metadata.kind, text)
        else:
            stored.text = recorded
        return stored

    def _source(self, request: Request, mode: SnapshotMode, stored: Stored) -> Source | None:
        if request.code is not None:
            return from_argument(request.code, request.name)
        will_record = mode is SnapshotMode.RECORD or (
            mode is SnapshotMode.AUTO and stored.text is None
        )
        if will_record and request.action != "read":
            return self.sources.require(request.test_path, request.name)
        try:
            return self.sources.chunk(request.test_path, request.name)
        except ChunkParseError:
            # A snapshot without metadata has no hash to check, so it needs no chunk to replay.
            if stored.is_bare and not will_record:
                return None
            raise

    def _without_code(self, request: Request, stored: Stored) -> Stored:
        if stored.metadata and stored.text is not None:
            self._refuse_if_owned_elsewhere(request, stored, None, None)
            if stored.metadata.origin == "chunk":
                raise ChunkNotFoundError(
                    f"{request.test_path}: the chunk {request.name!r} is gone, so nothing vouches "
                    f"for {request.path}. Put it back, or remove this check and its snapshot."
                )
        self._require_usable(request, stored, stored.problem)
        self.ledger.note("no code" if stored.metadata else "no chunk", request.path)
        return stored

    def _without_inputs(self, request: Request, stored: Stored, code_hash: str) -> Stored:
        """Read a snapshot whose inputs another call supplies. Only its code can be checked."""
        assert stored.metadata
        inputs_hash = stored.metadata.inputs_sha256
        if problem := stored.problem or _staleness(stored.metadata, code_hash, inputs_hash):
            self._refuse_if_owned_elsewhere(request, stored, code_hash, inputs_hash)
            problem += (
                ". It had inputs, so to record it from this call pass them, "
                "or inputs={} if it needs none now"
            )
        self._require_usable(request, stored, problem)
        self.ledger.note("no code", request.path)
        return stored

    def _require_usable(self, request: Request, stored: Stored, problem: str | None) -> None:
        if stored.text is None and stored.problem is None:
            raise SnapshotNotFoundError(
                f"The snapshot {request.name!r} is missing: there is no {request.path}. Record it "
                "from its chunk or code= with --r-snapshot=auto or --r-snapshot=record (needs R)."
            )
        if problem:
            raise StaleSnapshotError(
                f"The snapshot {request.path} is stale: {problem}. {_RECORD_AGAIN}"
            )

    def _claim(self, request: Request, source: Source, fingerprint: str) -> None:
        who = f"{request.nodeid} ({source.origin} at {source.path}:{source.line})"
        first = self.ledger.settle(f"claim {request.path}", [fingerprint, who])
        if first[0] != fingerprint:
            raise _clash(request, first[1], who)

    def _refuse_if_owned_elsewhere(
        self, request: Request, stored: Stored, code_hash: str | None, inputs_hash: str | None
    ) -> None:
        """Catch a clash with a test file of the same stem, though it is not part of this run."""
        metadata = stored.metadata
        if metadata is None or not (owner := self._other_owner(request, metadata)):
            return
        their_hash = metadata.code_sha256
        if metadata.origin == "chunk":
            if not (theirs := self.sources.chunk(owner, request.name)):
                return
            their_hash = theirs.digest()
        if (their_hash, metadata.inputs_sha256) != (code_hash, inputs_hash):
            them = f"{owner} (which recorded it; if it has no more use for it, delete the snapshot)"
            raise _clash(request, them, request.nodeid)

    def _other_owner(self, request: Request, metadata: Metadata) -> Path | None:
        owner = metadata.owner(request.path)
        shares_folder = self.settings.snapshot_dir and owner.stem == request.test_path.stem
        is_other = shares_folder and owner.is_file() and not owner.samefile(request.test_path)
        return owner if is_other else None

    def _record_once(
        self, request: Request, source: Source, old: Stored, code_hash: str, inputs_hash: str | None
    ) -> Stored:
        key = f"outcome {request.path}"
        outcome = None if request.action == "record again" else self.ledger.fact(key)
        if outcome:
            raise getattr(errors, outcome[0])(outcome[1])
        if outcome is not None and old.metadata and old.text is not None and not old.problem:
            return old
        job = Job(source.code, request.inputs or _serialize.NO_INPUTS, request.kind == "value")
        result = _execute(self.runner, job)
        try:
            pass_on(result, source, request.name)
        except RSnapshotError as error:
            self.ledger.settle(key, [type(error).__name__, str(error)])
            raise
        text = result.value if job.wants_value else result.text
        metadata = Metadata(
            name=request.name,
            kind=request.kind,
            test_file=Path(
                os.path.relpath(request.test_path, Path(request.path).parent)
            ).as_posix(),
            origin=source.origin,
            code_sha256=code_hash,
            inputs_sha256=inputs_hash,
            r_version=result.r_version,
            packages=result.packages,
            content_sha256=sha256(text),
            json_sha256=_store.json_hash(text) if job.wants_value else None,
            trailing_space={} if job.wants_value else _store.trailing_space(text),
        )
        existed = os.path.exists(request.path)
        _store.write(request.path, text, self._encoding(request), metadata)
        self.ledger.settle(key, [])
        self.ledger.note("checked", request.path)
        is_same = old.text is not None and metadata.as_recorded(old.text) is not None
        change: Literal["same", "changed"] = "same" if is_same else "changed"
        self.ledger.note(change if existed else "recorded", request.path)
        return Stored(text, metadata)


def _damage(kind: Kind, text: str) -> str:
    try:
        if kind == "value":
            _values.parse(text)
    except ValueError as error:
        return f" ({error})"
    return ""


def _staleness(metadata: Metadata | None, code_hash: str, inputs_hash: str | None) -> str | None:
    if metadata and metadata.code_sha256 != code_hash:
        return "its R code has changed since it was recorded"
    if metadata and metadata.inputs_sha256 != inputs_hash:
        return "its inputs have changed since it was recorded"
    return None


def _clash(request: Request, first: str, second: str) -> SnapshotClashError:
    return SnapshotClashError(
        f"Snapshot clash: {request.path} cannot serve different code or inputs for both\n"
        f"  {first}\n  {second}\n"
        f'Give each its own name, as in name=f"{request.name}-{{case}}". To keep one chunk for '
        f"several names, pass it as code=. Test files with one stem share a folder under "
        "r_snapshot_dir, so there you can also rename a file."
    )
