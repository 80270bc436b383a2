"""Spell Python's keys, index entries and categories as R spells names."""

import math
import numbers
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from . import terms
from .data import Missing, Names, scalar


def names_of(keys: Iterable[Any], *, incidental: bool = False, depth: int = 1) -> Names:
    keys = [scalar(key) for key in keys]
    return Names([label(key) for key in keys], incidental, keys, depth)


def label(key: Any) -> str | None:
    if key is None or isinstance(key, Missing) or key != key:
        return None
    if isinstance(key, bool):
        return str(key).upper()
    if isinstance(key, float):
        return _double(key)
    if isinstance(key, datetime):
        return key.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return key.value if isinstance(key, str) and isinstance(key, Enum) else str(key)


def _double(number: float) -> str:
    """15 digits, in scientific notation where that is shorter, as as.character() has it."""
    if math.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    mantissa, exponent = f"{number + 0.0:.14e}".split("e")
    scientific = f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
    fixed = f"{Decimal(scientific):f}"
    return fixed if len(fixed) <= len(scientific) else scientific


def respelled(python: Names, r_labels: Sequence[str | None], rename: Mapping[str, str]) -> Names:
    """Give each of Python's names the spelling that R's side has for the same thing.

    R spells the integer 100000 in full and the double as 1e+05, and a port need not know which
    of the two R had. Nor can it choose how pandas spells an interval, or patsy a term.
    """
    if python.labels == r_labels and not rename:
        return python
    in_r = set(r_labels)
    r_terms = terms.in_r(python.labels, r_labels)
    labels = []
    for key, text in zip(python.keys or python.labels, python.labels, strict=True):
        if text is not None and text in rename:
            text = rename[text]
        elif text not in in_r:
            text = next((s for s in _spellings(key) if s in in_r), r_terms.get(text, text))
        labels.append(text)
    return replace(python, labels=labels)


def _spellings(key: Any) -> Sequence[str]:
    if (pandas := sys.modules.get("pandas")) and isinstance(key, pandas.Interval):
        if not isinstance(key.left, numbers.Real):
            return ()
        # cut() takes three digits, and more where those do not tell its breaks apart.
        opening, closing = "(["[key.closed_left], ")]"[key.closed_right]
        ends = (f"{key.left:.{n}g},{key.right:.{n}g}".replace("inf", "Inf") for n in range(3, 13))
        return [f"{opening}{text}{closing}" for each in ends for text in (each, _padded(each))]
    if isinstance(key, bool) or not isinstance(key, int | float) or not abs(key) < 1e15:
        return ()
    return _double(float(key)), f"{key:.15g}", f"{Decimal(f'{key:.15g}'):f}"


def _padded(ends: str) -> str:
    """formatC() gives Inf the width of -Inf."""
    return ends.replace(",Inf", ", Inf")
