"""Spell Python's keys, index entries and categories as R spells names."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any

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


def version_1_labels(names: Names) -> list[str | None]:
    """The spelling that the hashes in metadata of version 1 were taken over."""
    return [
        f"{key:.15g}".replace("inf", "Inf") if isinstance(key, float) and text else text
        for key, text in zip(names.keys or names.labels, names.labels, strict=True)
    ]


def respelled(python: Names, r_labels: Sequence[str | None]) -> Names:
    """Give each key that is a number the spelling that R's side has for that number.

    R spells the integer 100000 in full and the double as 1e+05, and a port need not know which
    of the two R had.
    """
    if not python.keys or python.labels == r_labels:
        return python
    in_r = set(r_labels)
    labels = [
        text if text in in_r else next((s for s in _spellings(key) if s in in_r), text)
        for key, text in zip(python.keys, python.labels, strict=True)
    ]
    return replace(python, labels=labels)


def _spellings(key: Any) -> tuple[str, ...]:
    if isinstance(key, bool) or not isinstance(key, int | float) or not abs(key) < 1e15:
        return ()
    return _double(float(key)), f"{key:.15g}", f"{Decimal(f'{key:.15g}'):f}"
