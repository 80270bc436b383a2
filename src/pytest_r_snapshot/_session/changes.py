"""Describe, by value, how a new recording differs from the old one."""

import json
from collections.abc import Callable
from typing import Any

from .._values import stored
from .._values.compare import compare
from .._values.differences import RECORDINGS
from .._values.reading import to_container
from .._values.rules import Rules
from .._values.stored import Answer
from .._values.text import compare_bytes, compare_texts
from .request import Change

_EXACT = Rules(rtol=0.0, atol=0.0)


def of_text(normalize: Callable[[str], str] | None, old: str, new: str) -> Change:
    summary = compare_texts(old, new, sides=RECORDINGS) or "Only the final newline differs."
    return Change(summary, compare_texts(old, new, normalize=normalize, sides=RECORDINGS) or "")


def of_bytes(old: str, new: str) -> Change:
    summary = compare_bytes(old.encode("latin-1"), new.encode("latin-1"), RECORDINGS) or ""
    return Change(summary, summary)


def of_value(rules: Rules, old: str, new: str) -> Change:
    change = of_answer(rules, stored.parse(old), stored.parse(new))
    before, now = json.loads(old), json.loads(new)
    if _frame_of(before) == _frame_of(now):
        return change
    summary = change.summary or "No element differs, but a type, an attribute or a message does."
    return Change(summary, change.drift)


def of_answer(rules: Rules, old: Answer, new: Answer) -> Change:
    if old.value is None or new.value is None:
        both = f"R's result was {_outcome(old)}, and is now {_outcome(new)}."
        return Change(both * (old.error != new.error), both * (old.value is not new.value))
    today = to_container(new.value)
    exact = compare(old.value, today, _EXACT, RECORDINGS)
    loose = rules.between_recordings()
    drift = compare(old.value, today, loose, RECORDINGS).report() if exact else ""
    if bool(old.warnings) != bool(new.warnings):
        both = f"R's warnings were {old.warnings}, and are now {new.warnings}."
        return Change(f"{both}\n{exact.report(advise=False)}".strip(), f"{both}\n{drift}".strip())
    return Change(exact.report(advise=False), drift, bool(exact) and exact.is_rounding())


def _outcome(answer: Answer) -> str:
    return "a value" if answer.value else f"the error {answer.error!r}"


def _frame_of(node: Any) -> Any:
    """A document without its numbers."""
    if isinstance(node, dict):
        return {key: _frame_of(part) for key, part in node.items()}
    if isinstance(node, list):
        return [_frame_of(part) for part in node]
    return 0 if type(node) in (int, float) else node
