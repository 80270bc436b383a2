"""Tell a solver suite from other YAML, such as a build recipe with its own ``tests:`` list.

The first look is at the bytes, so that a project's unrelated YAML costs no parser.
"""

import re
from pathlib import Path

SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 64 * 2**20

_LINE_START = rb"(?:\A(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?|[\r\n])"
_TESTS_KEY = re.compile(rb"[\"']?tests[\"']?[ \t]*:")
_TESTS_LINE = re.compile(_LINE_START + _TESTS_KEY.pattern)
_RECIPE_LINE = re.compile(_LINE_START + rb"(?:package|recipe|outputs):")
_OUR_KIND = re.compile(rb"kind[\"']?\s*:\s*[\"']?(?:solve|unsatisfiable|determine_constricting)")


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_head(path: Path) -> bytes:
    """Return the file's bytes, up to one past the size limit."""
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def may_be_suite(data: bytes) -> bool:
    return bool(_TESTS_LINE.search(_narrow(data))) or names_a_kind(data)


def claims_to_be_suite(data: bytes) -> bool:
    """Whether a file that cannot be parsed is ours to complain about."""
    text = _narrow(data)
    if names_a_kind(data):
        return bool(_TESTS_KEY.search(text))
    return bool(_TESTS_LINE.search(text)) and not _RECIPE_LINE.search(text)


def names_a_kind(data: bytes) -> bool:
    return bool(_OUR_KIND.search(_narrow(data)))


def _narrow(data: bytes) -> bytes:
    """YAML may be UTF-16, whose ASCII letters are the same bytes with zeros between them."""
    return data.replace(b"\0", b"")
