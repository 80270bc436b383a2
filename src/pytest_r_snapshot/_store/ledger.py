"""Remember what one run did with each snapshot, across all of its xdist workers."""

import contextlib
import json
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from .files import sha256

Event = Literal[
    "used", "checked", "recorded", "changed", "same", "no metadata", "no code", "no chunk"
]


class Ledger:
    """Facts that are settled once a run, and events that are added up at its end.

    Facts are shared between workers through files in `shared`.
    """

    def __init__(self, shared: Path | None = None) -> None:
        self.events: defaultdict[Event, set[str]] = defaultdict(set)
        self._facts: dict[str, list[str]] = {}
        self._shared = shared
        if shared:
            shared.mkdir(parents=True, exist_ok=True)

    def note(self, event: Event, snapshot: str) -> None:
        self.events[event].add(snapshot)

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
        if self._shared is None or sys.platform == "win32":
            yield
            return
        import fcntl

        with open(self._shared / sha256(f"lock {snapshot}"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
