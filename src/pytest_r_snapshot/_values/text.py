"""Compare text with a text snapshot, and show the difference."""

import difflib
from collections.abc import Callable

from ..normalize import normalize_newlines

_MAX_DIFF_LINES = 200


def compare_texts(
    expected: str, actual: str, *, exact_end: bool, normalize: Callable[[str], str] | None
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
    diff = list(difflib.unified_diff(r_lines, python_lines, "expected (R)", "actual (Python)"))
    lines = [line.removesuffix("\n") for line in diff[:_MAX_DIFF_LINES]]
    if len(diff) > len(lines):
        lines.append(f"and {len(diff) - len(lines)} more lines of differences")
    if str(expected).split() == str(actual).split():
        lines.append("Only white space differs. " + _first_difference(r_lines, python_lines))
    return "\n".join(lines)


def _first_difference(r_lines: list[str], python_lines: list[str]) -> str:
    for number, (r, python) in enumerate(zip(r_lines, python_lines, strict=False), start=1):
        if r != python:
            return f"Line {number} is {r!r} in R and {python!r} in Python."
    return f"R has {len(r_lines)} lines and Python has {len(python_lines)}."
