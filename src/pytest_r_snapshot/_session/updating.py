"""What the modes do with today's result of R: store it, propose it, or only compare it."""

import os
from collections.abc import Callable
from dataclasses import replace

from .. import errors
from .._store import counterexamples, pending
from .._store import files as _files
from .._store.files import Stored
from .._store.ledger import Event, Ledger
from .._store.metadata import Kind, Metadata, content_fields
from ..errors import RSnapshotError, SnapshotClashError, SnapshotDriftError
from ..settings import RSnapshotSettings
from .request import Change, Request
from .versions import versions_since

__tracebackhide__ = True

Make = Callable[[], tuple[str, Metadata]]


class Updater:
    """Each method returns the snapshot that the port is then compared with."""

    def __init__(self, settings: RSnapshotSettings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._unstored: dict[str, tuple[str, Metadata]] = {}

    def record(self, request: Request, old: Stored, problem: str | None, make: Make) -> Stored:
        path = request.path
        is_done = request.action != "record again" and self._ledger.fact(f"outcome {path}") == []
        if is_done and old.metadata and old.text is not None and not old.problem:
            return old
        text, metadata, change = self._weigh(request, old, *self._make(request, make))
        existed = old.text is not None or os.path.exists(path)
        if (text, metadata) != (old.text, old.metadata) or old.problem:
            _files.write(path, self._encoded(request, text), metadata)
        pending.discard(path)
        self._ledger.settle(f"outcome {path}", [])
        self._ledger.note(Event.CHECKED, path)
        if not existed:
            self._ledger.note(Event.RECORDED, path)
        elif change:
            self._ledger.note(Event.CHANGED, path, _account(change, problem, old, metadata))
        else:
            self._ledger.note(Event.SAME, path)
        return Stored(text, metadata)

    def propose(self, request: Request, old: Stored, problem: str | None, make: Make) -> Stored:
        path = request.path
        text, metadata, change = self._weigh(request, old, *self._today(request, make))
        self._ledger.note(Event.CHECKED, path)
        if old.text is None:
            summary = f"A new snapshot.\n{_preview(text)}"
        elif change:
            summary = _account(change, problem, old, metadata)
        elif problem or not old.metadata or _knows_more(metadata, old.metadata):
            summary = f"The same result, but {problem or 'with fuller metadata'}."
        else:
            pending.discard(path)
            return old
        content = self._encoded(request, text)
        pending.Pending(path, summary, pending.state_of(path), content, metadata).write()
        self._ledger.note(Event.PENDING, path, summary if change else "")
        return Stored(text, metadata)

    def check(self, request: Request, old: Stored, make: Make) -> Stored:
        text, metadata = self._today(request, make)
        if change := _change(request, old, text, metadata):
            if change.drift:
                raise SnapshotDriftError(
                    f"Today's R differs from the snapshot {request.name!r} ({request.path}).\n"
                    f"{change.drift}\n{versions_since(old.metadata, metadata)}\n"
                    "If today's result is right, run with --r-snapshot=propose and accept it."
                )
            self._ledger.note(Event.MOVED, request.path, _account(change, None, old, metadata))
        self._ledger.note(Event.CONFIRMED, request.path)
        # A search may have found what the stored corpus lacks.
        return Stored(text, metadata) if request.producer else old

    def _today(self, request: Request, make: Make) -> tuple[str, Metadata]:
        if request.path not in self._unstored:
            self._unstored[request.path] = self._make(request, make)
        return self._unstored[request.path]

    def _make(self, request: Request, make: Make) -> tuple[str, Metadata]:
        """A chunk that failed is not run again for the next test."""
        key = f"outcome {request.path}"
        if request.action != "record again" and (failure := self._ledger.fact(key)):
            raise getattr(errors, failure[0])(failure[1])
        try:
            return make()
        except RSnapshotError as error:
            self._ledger.settle(key, [type(error).__name__, str(error)])
            raise

    def _weigh(
        self, request: Request, old: Stored, text: str, metadata: Metadata
    ) -> tuple[str, Metadata, Change | None]:
        """What to store, and how it differs from what is there."""
        was_search = old.metadata and old.metadata.kind is Kind.CORPUS and not request.producer
        if was_search and counterexamples.keys_in(request.path):
            raise SnapshotClashError(
                f"{request.path} holds the counterexamples of a search, and R cannot give them "
                "again. Rename it and its metadata after the search that they now belong to, or "
                "delete both, or give this check another name=."
            )
        change = _change(request, old, text, metadata)
        is_negligible = change and change.is_rounding and not change.drift and not old.problem
        if is_negligible and self._settings.keep_rounding and old.text is not None:
            self._ledger.note(Event.KEPT, request.path)
            return old.text, replace(metadata, **content_fields(request.kind, old.text)), None
        return text, metadata, change

    def _encoded(self, request: Request, text: str) -> bytes:
        return _files.encoded(request.path, text, request.kind.encoding(self._settings.encoding))


def _change(request: Request, old: Stored, text: str, metadata: Metadata) -> Change | None:
    # Without metadata, there is no telling R's trailing white space from an editor's.
    if old.text == text or (old.is_bare and metadata.as_recorded(old.text or "") is not None):
        return None
    if old.text is None or (old.metadata and old.metadata.kind is not request.kind):
        return Change("The old file holds something else.", "all")
    try:
        change = request.change(old.text, text)
    except ValueError as error:
        if not old.problem:
            raise
        return Change(f"The old file cannot be read: {error}.", "all")
    return change if change.summary else None


def _knows_more(new: Metadata, old: Metadata) -> bool:
    more_files = len(new.files) > len(old.files)
    return old.settings is None or more_files or not new.variables.keys() <= old.variables.keys()


def _account(change: Change, problem: str | None, old: Stored, new: Metadata) -> str:
    cause = f"It was stale: {problem}." if problem else versions_since(old.metadata, new)
    rounding = ["That is only rounding."] * change.is_rounding
    return "\n".join([change.summary, *rounding, cause])


def _preview(text: str) -> str:
    lines = [line[:120] if line.isprintable() else ascii(line[:60]) for line in text.split("\n")]
    return "\n".join(lines[:20] + [f"and {len(lines) - 20} more lines"] * (len(lines) > 20))
