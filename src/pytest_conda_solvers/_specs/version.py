"""Version literals and their order (CEP 33).

Beyond the text, a literal may hold an asterisk and a number of any size, as it may in conda.
"""

import re
from collections.abc import Iterable
from functools import lru_cache, total_ordering
from itertools import zip_longest
from typing import Any

from .strings import SpecError

Segment = tuple[int | str, ...]
_Key = tuple[Any, ...]

_LITERAL = re.compile(r"(?:([0-9]+)!)?([a-z0-9*._-]+)(?:\+([a-z0-9*._-]+))?")
_RUN = re.compile(r"[0-9]+|\*+|[a-z_]+")
_ZERO = (0,)
_SPECIAL = {"*": (-3,), "dev": (-2,), "post": (2,)}


@total_ordering
class Version:
    """Versions that differ only in spelling, such as 1.1 and 1.1.0, are equal."""

    __slots__ = ("epoch", "key", "local", "main", "text")

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        match = _LITERAL.fullmatch(self.text.lower())
        if not match:
            raise SpecError(
                f'"{text}" is no version: it takes letters, digits, "." and "_", after at most '
                'one epoch such as "1!", and before at most one "+"'
            )
        self.epoch = int(match[1] or 0)
        self.main = _segments(match[2], text)
        self.local = _segments(match[3], text) if match[3] else ()
        self.key: _Key = (self.epoch, _key(self.main), _key(self.local))
        """Sorts as the version does."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Version({self.text!r})"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self.key == other.key if isinstance(other, Version) else NotImplemented

    def __lt__(self, other: "Version") -> bool:
        return self.key < other.key

    def starts_with(self, prefix: "Version", *, whole: bool, drop: int = 0) -> bool:
        """Whether the segments of ``prefix``, less the last ``drop``, are the first ones here.

        Unless ``whole``, the last of them need only begin its counterpart, as 1 begins 1w.
        """
        if self.epoch != prefix.epoch:
            return False
        ours, theirs = self.main, prefix.main
        if prefix.local and not drop:
            if self.key[1] != prefix.key[1]:
                return False
            ours, theirs = self.local, prefix.local
        count = len(theirs) - drop
        if whole or not count:
            return _key(ours[:count]) == _key(theirs[:count])
        last = ours[count - 1] if count <= len(ours) else ()
        same = _key(ours[: count - 1]) == _key(theirs[: count - 1])
        return same and _begins(last, theirs[count - 1])


@lru_cache(maxsize=100_000)
def version_of(text: str) -> Version:
    return Version(text)


def _segments(part: str, text: str) -> tuple[Segment, ...]:
    part = part.replace("-", "_")
    trailing = "_" if part.endswith("_") else ""
    pieces = re.split("[._]", part.removesuffix("_"))
    pieces[-1] += trailing
    if not all(pieces):
        raise SpecError(f'"{text}" is no version: it has an empty segment')
    return tuple(
        (
            *(() if piece[0].isdigit() else (0,)),
            *(int(run) if run.isdigit() else run for run in _RUN.findall(piece)),
        )
        for piece in pieces
    )


def _begins(segment: Segment, start: Segment) -> bool:
    *first, (found, wanted) = zip_longest(segment[: len(start)], start, fillvalue=0)
    if any(ours != theirs for ours, theirs in first):
        return False
    if isinstance(found, str) and isinstance(wanted, str) and not {found, wanted} & set(_SPECIAL):
        return found.startswith(wanted)
    return found == wanted


def _key(segments: Iterable[Segment]) -> _Key:
    keys = (_padded((key[0], key) for key in map(_rank, segment)) for segment in segments)
    return _padded((key[0][0], key) for key in keys)


def _rank(component: int | str) -> _Key:
    """The first item is below, at or above 0 as the component is."""
    if isinstance(component, int):
        return (1, component) if component else _ZERO
    return _SPECIAL.get(component, (-1, component))


def _padded(items: Iterable[tuple[int, _Key]]) -> _Key:
    """Return a tuple that sorts as the items would if endless zeros followed them.

    Each item comes with its sign. Zeros are left out and the others carry their place: an early
    item above zero beats a later one, and an early item below zero loses to a later one.
    """
    placed = (
        (1, -place, key) if sign > 0 else (-1, place, key)
        for place, (sign, key) in enumerate(items)
        if sign
    )
    return (*placed, _ZERO)
