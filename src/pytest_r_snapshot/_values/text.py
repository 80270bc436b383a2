"""Compare text or bytes with a snapshot, and show the difference."""

import contextlib
from collections.abc import Callable

from ..normalize import normalize_newlines
from .differences import PORT, Sides
from .line_diff import unified_diff


def compare_texts(
    expected: str,
    actual: str,
    *,
    exact_end: bool = True,
    normalize: Callable[[str], str] | None = None,
    sides: Sides = PORT,
) -> str | None:
    """Describe how the two differ, or return None if they match.

    A snapshot lacks one final newline of what R printed, so `actual` may have it or not. Unless
    `exact_end`, the snapshot's last newline may also be an editor's.
    """
    if normalize is None and actual == expected:
        return None
    readings = [expected, expected + "\n"]
    if not exact_end and expected.endswith("\n"):
        readings.append(expected[:-1])
    clean = normalize or str
    actual = clean(normalize_newlines(actual))
    if any(clean(reading) == actual for reading in readings):
        return None
    expected = clean(readings[1] if actual.endswith("\n") and expected[-1:] != "\n" else expected)
    r_lines, python_lines = str(expected).split("\n"), str(actual).split("\n")
    lines = unified_diff(r_lines, python_lines, sides)
    if str(expected).split() == str(actual).split():
        lines.append("Only white space differs. " + _first_difference(r_lines, python_lines, sides))
    return "\n".join(lines)


def compare_bytes(expected: bytes, actual: bytes, sides: Sides = PORT) -> str | None:
    """Give the first byte that differs, and a diff if both sides are text."""
    if expected == actual:
        return None
    pairs = enumerate(zip(expected, actual, strict=False))
    at = next((n for n, (a, b) in pairs if a != b), min(len(expected), len(actual)))
    lines = [f"The first difference is at byte {at}:"]
    for side, data in ((sides.expected, expected), (sides.actual, actual)):
        lines.append(f"  {side}: {data[at : at + 16].hex(' ') or 'the end'} ({len(data)} bytes)")
    with contextlib.suppress(UnicodeDecodeError):
        r_text, python_text = expected.decode(), actual.decode()
        if normalize_newlines(r_text) == normalize_newlines(python_text):
            lines.append("Only the line ends differ.")
        elif "\0" not in r_text + python_text:
            lines += unified_diff(r_text.split("\n"), python_text.split("\n"), sides)
    return "\n".join(lines)


def _first_difference(r_lines: list[str], python_lines: list[str], sides: Sides) -> str:
    for number, (r, python) in enumerate(zip(r_lines, python_lines, strict=False), start=1):
        if r != python:
            return f"Line {number} is {r!r} in {sides.expected} and {python!r} in {sides.actual}."
    return f"{sides.expected} has {len(r_lines)} lines and {sides.actual} has {len(python_lines)}."
