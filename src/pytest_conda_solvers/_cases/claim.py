"""Tell a solver suite from other YAML, such as a CI file with its own ``tests:`` list.

An entry is ours if it has a key that no other format has, or one of our kinds with an input like
ours. Either is enough, so no single typo hides a suite.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from ..models import TestInput
from .decode import KINDS
from .detect import OWN_KEYS

_ENTRY_KEYS = frozenset({"name", "id", "kind", "input", "output", "error"})


def cases_in(node: Any, depth: int) -> Iterator[dict[str, Any]]:
    """Yield what is recognisably a case, at most ``depth`` levels below a node."""
    if isinstance(node, dict) and _is_case(node):
        yield node
    elif depth and isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from cases_in(child, depth - 1)


def _is_case(written: dict[str, Any]) -> bool:
    entry = {_meant(key, _ENTRY_KEYS): value for key, value in written.items()}
    shape = len(entry.keys() & _ENTRY_KEYS)
    parts = [written, *(value for value in written.values() if isinstance(value, dict))]
    keys = {key for part in parts for key in part}
    if isinstance(entry.get("input"), str):  # as it is if its only key has lost the colon
        keys.update(re.findall(r"\w+", entry["input"])[:1])
    if shape >= 2 and keys & OWN_KEYS:
        return True
    kind = entry.get("kind")
    if shape < 3 or not isinstance(kind, str) or not _meant(kind, KINDS):
        return False
    has_input = any(_meant(key, TestInput.__struct_fields__) for key in keys)
    return has_input or (shape > 3 and not entry.get("input"))


def _meant(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that a word is, but for a slip of the keyboard."""
    word = word.lower().replace('"', "")
    alike = [choice for choice in choices if abs(len(choice) - len(word)) <= 1]
    return next(iter(get_close_matches(word, alike, n=1, cutoff=0.75)), None)
