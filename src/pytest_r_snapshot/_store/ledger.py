"""Remember what one run did with each snapshot, across all of its xdist workers."""

import contextlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum, auto
from pathlib import Path

from .metadata import sha256

_A_WEEK = 7 * 86400


class Event(StrEnum):
    USED = auto()
    CHECKED = auto()
    """Found to stand for all that it came from."""
    RECORDED = auto()
    CHANGED = auto()
    SAME = auto()
    KEPT = auto()
    PENDING = auto()
    CONFIRMED = auto()
    MOVED = auto()
    SEARCHED = auto()
    LEFT_OUT = auto()
    UNCOMPARED = auto()
    NO_METADATA = auto()
    NO_CODE = auto()
    NO_CHUNK = auto()
    NO_SETTINGS = auto()
    OUTDATED = auto()
    BY_PATH = auto()


class Ledger:
    """Facts that are settled once a run, and events that are added up at its end.

    Facts are shared between workers through files in `shared`.
    """

    def __init__(self, shared: Path | None = None) -> None:
        self.events: defaultdict[Event, dict[str, str]] = defaultdict(dict)
        """The snapshots of each event, with any details."""
        self._facts: dict[str, list[str]] = {}
        self._shared = shared
        if shared:
            shared.mkdir(parents=True, exist_ok=True)

    def note(self, event: Event, snapshot: str, details: str = "") -> None:
        self.events[event][snapshot] = details

    def fact(self, key: str) -> list[str] | None:
        if key not in self._facts and self._shared:
            with contextlib.suppress(FileNotFoundError):
                self._facts[key] = json.loads((self._shared / sha256(key)).read_bytes())
        return self._facts.get(key)

    def settle(self, key: str, fact: list[str]) -> list[str]:
        """Keep a fact unless the key has one, and return the one that stands."""
        if key not in self._facts and self._shared:
            # A link is made whole or not at all, and only by the first to ask.
            draft = self._shared / uuid.uuid4().hex
            draft.write_text(json.dumps(fact), encoding="ascii")
            try:
                os.link(draft, self._shared / sha256(key))
            except FileExistsError:
                self.fact(key)
        return self._facts.setdefault(key, fact)

    @contextlib.contextmanager
    def turn(self, snapshot: str) -> Iterator[None]:
        """Keep other workers away from a snapshot. The lock ends with its holder's process."""
        if self._shared is None:
            yield
            return
        # SQLite's lock is the only one in the standard library that every system has.
        import sqlite3

        path = self._shared / sha256(f"lock {snapshot}")
        with contextlib.closing(sqlite3.connect(path, timeout=_A_WEEK)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield
