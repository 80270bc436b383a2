"""Make the input of a case smaller for as long as a test accepts it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

import msgspec

from ..models import TestInput
from .edits import Edit

_FEW = 6
"""With no more items than this, halving costs more tests than it saves."""


class Shrinker:
    """Applies edits to chunks of their items: all at once, then halves, down to single items.

    Invariants: ``best`` has been accepted by the test (or is the start), so it can be used at
    any moment. Every edit takes something away, so the search ends. When ``run`` returns, no
    edit of any single item of ``best`` is accepted. The test never sees an input twice.
    """

    def __init__(
        self, start: TestInput, accepts: Callable[[TestInput], bool], edits: Sequence[Edit]
    ) -> None:
        self.best = start
        self._accepts = accepts
        self._edits = edits
        self._tried = {_digest(start)}

    def run(self) -> TestInput:
        for _ in self.steps():
            pass
        return self.best

    def steps(self) -> Iterator[TestInput]:
        """Yield each new ``best``."""
        before = None
        while before is not self.best:
            # Chunks pay in the first round. After it, nearly every item is one that must stay.
            chunked, before = before is None, self.best
            for edit in self._edits:
                yield from self._apply(edit, chunked)

    def _apply(self, edit: Edit, chunked: bool) -> Iterator[TestInput]:
        items = edit.items(self.best)
        size = len(items) if chunked or len(items) > _FEW else 1
        while items:
            end = len(items)
            while end > 0:
                start = max(0, end - size)
                if self._try(edit.apply(self.best, set(items[start:end]))):
                    yield self.best
                    items = edit.items(self.best)
                end = min(start, len(items))
            if size == 1:
                return
            size = 1 if len(items) <= _FEW else (min(size, len(items)) + 1) // 2

    def _try(self, candidate: TestInput) -> bool:
        digest = _digest(candidate)
        if digest in self._tried:
            return False
        self._tried.add(digest)
        if not self._accepts(candidate):
            return False
        self.best = candidate
        return True


def _digest(given: TestInput) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(given), digest_size=16).digest()
