"""A unified diff whose cost is linear in the length of the texts.

difflib is quadratic, and only the start of a diff is shown. So equal lines are passed over here,
difflib sees one window at each difference, and the rest is only counted.
"""

import difflib
from collections import Counter
from collections.abc import Iterator

from .differences import Sides

_SHOWN = 200
_WINDOW = 300
_CONTEXT = 3


def unified_diff(old: list[str], new: list[str], sides: Sides) -> list[str]:
    lines = [f"--- expected ({sides.expected})", f"+++ actual ({sides.actual})"]
    printed = 0
    for start, end, new_start, new_end in _changes(old, new):
        if len(lines) > 2:
            lines += [f" {line}" for line in old[printed : min(printed + _CONTEXT, start)]]
            printed = min(printed + _CONTEXT, start)
        lead = min(start - printed, _CONTEXT)
        if len(lines) == 2 or start - lead > printed:
            lines.append(f"@@ -{start - lead + 1} +{new_start - lead + 1} @@")
        lines += [f" {line}" for line in old[start - lead : start]]
        # Both sides get their share of the room, or a long change would show R's lines alone.
        room = max(_SHOWN - len(lines), 2) // 2
        removed, added = old[start:end][:room], new[new_start:new_end][:room]
        lines += [f"-{line}" for line in removed] + [f"+{line}" for line in added]
        printed = end
        if len(lines) >= _SHOWN or max(end - start, new_end - new_start) > room:
            return lines + _rest(old[start + len(removed) :], new[new_start + len(added) :])
    return lines + [f" {line}" for line in old[printed : printed + _CONTEXT]]


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Each stretch of `old` that is replaced, with the stretch of `new` that replaces it."""
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
            continue
        windows = old[i : i + _WINDOW], new[j : j + _WINDOW]
        steps = difflib.SequenceMatcher(None, *windows).get_opcodes()
        # What follows the last match may match beyond the window.
        if len(steps) > 1 and steps[-1][0] != "equal":
            steps.pop()
        for tag, start, end, new_start, new_end in steps:
            if tag != "equal":
                yield i + start, i + end, j + new_start, j + new_end
        i, j = i + steps[-1][2], j + steps[-1][4]


def _rest(old: list[str], new: list[str]) -> list[str]:
    if old == new:
        return []
    surplus = Counter(old)
    surplus.subtract(new)
    count = sum(map(abs, surplus.values()))
    return [
        f"and {count} more lines of differences" if count else "and more lines in another order"
    ]
