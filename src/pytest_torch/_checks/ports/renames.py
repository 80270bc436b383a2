"""Guess where the keys of an old checkpoint have moved, as rules that the user can paste."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import partial
from typing import Any

from pytest_torch._running.weight_maps import renamed


def suggested_renames(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """Rules for `rename`, from the keys that only the checkpoint has and only the model has."""
    moves = _moves(old, new)
    rules: dict[str, str] = {}
    for source, target in moves.items():
        if not any(renamed(source, *rule) == target for rule in rules.items()):
            rules |= dict([_widest(source, target, moves, old)])
    return rules


def _moves(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """Pair keys of one shape: those with the most alike names first, and then in their order."""
    shapes = {getattr(value, "shape", None) for value in old.values()}
    moves: dict[str, str] = {}
    for shape in shapes:
        sources, targets = (
            [key for key, value in side.items() if getattr(value, "shape", None) == shape]
            for side in (old, new)
        )
        for source in sources:
            if targets:
                moves[source] = max(targets, key=partial(_likeness, source))
                targets.remove(moves[source])
    return {key: moves[key] for key in old if key in moves}


def _likeness(source: str, target: str) -> tuple[bool, float]:
    """Numbers shift when a layer is inserted, so only the order speaks for them."""
    left, right = ([p for p in key.split(".") if not p.isdigit()] for key in (source, target))
    return left[-1:] == right[-1:], SequenceMatcher(None, left, right).ratio()


def _widest(
    source: str, target: str, moves: Mapping[str, str], old: Mapping[str, Any]
) -> tuple[str, str]:
    """The most general rule that makes this move and contradicts no other."""
    left, right = source.split("."), target.split(".")
    blocks = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()

    def starred(starts: int) -> tuple[str, str]:
        sides: tuple[list[str], list[str]] = ([], [])
        for index, (tag, a, b, c, d) in enumerate(blocks):
            same = tag == "equal" and index >= starts
            sides[0].extend(["*"] if same else left[a:b])
            sides[1].extend(["*"] if same else right[c:d])
        return ".".join(sides[0]), ".".join(sides[1])

    for starts in range(len(blocks)):
        rule = starred(starts)
        if all(renamed(key, *rule) in (None, moves.get(key, key)) for key in old):
            return rule
    return source, target
