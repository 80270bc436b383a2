"""A first look at the bytes of a YAML file, so that a project's unrelated YAML costs no parser.

``claim.py`` decides about a file that parses. One that does not is judged here.
"""

import re
from pathlib import Path

SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 64 * 2**20

OWN_KEYS = frozenset(
    {"specs_to_add", "specs_to_remove", "history_specs", "solution_records", "update_modifier"}
    | {"link_precs", "unlink_precs", "xfail_solvers"}
)
"""The keys that an entry of no other format has."""

_OUR_KIND = re.compile(
    rb"\b(?:solve(?:_for_diff)?|unsatisfiable|determine_constricting_specs|get_constrained_packages)"
    rb"""["']?[ \t]*[,}\r\n]"""
)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_head(path: Path) -> bytes:
    """Return the file's bytes, up to one past the size limit."""
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def may_be_suite(data: bytes) -> bool:
    text = _narrow(data)
    return _has(text, *OWN_KEYS) or _shape(text) >= 3


def claims_to_be_suite(data: bytes) -> bool:
    """Whether a file that cannot be parsed is ours to complain about."""
    text = re.sub(rb"(?:^|(?<=\s))#[^\r\n]*", b"", _narrow(data))
    if _has(text, *OWN_KEYS):
        return _has(text, "input", "kind")
    # A case without a request has none of those, and one slip can hide any of these marks.
    kind = bool(_OUR_KIND.search(text))
    return 2 * kind + _has(text, "prefix") + _shape(text) >= 6


def _shape(text: bytes) -> int:
    """Return how many of the five keys that every entry has are there."""
    return sum(_has(text, key) for key in ("name", "id", "kind", "input", "output|error"))


def _has(text: bytes, *keys: str) -> bool:
    """Whether one of the words stands before a colon."""
    return bool(re.search(rf"""\b(?:{"|".join(keys)})["']?[ \t]*:""".encode(), text))


def _narrow(data: bytes) -> bytes:
    """YAML may be UTF-16, whose ASCII letters are the same bytes with zeros between them."""
    return data.replace(b"\0", b"")
