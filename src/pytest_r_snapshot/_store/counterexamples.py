"""Find the counterexamples in a corpus. R cannot give them again, so they outlive their file."""

import glob
import json
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from .._text import decode
from ..errors import NewerFormatError
from . import files as _files
from .files import METADATA_SUFFIX, PENDING_SUFFIX, UnreadableError
from .metadata import Kind, Metadata
from .pending import Pending

Fields = dict[str, Any]

_CONFLICT = re.compile(
    r"^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}.*?)?^={7}\n(?P<theirs>.*?)^>{7}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_EXAMPLE = re.compile(r'\{\s*"inputs"\s*:')


def in_text(text: str) -> list[Fields]:
    """Those of both sides, where git left a conflict. Raises ValueError if any may be missed."""
    if _CONFLICT.search(text):
        sides = (_CONFLICT.sub(rf"\g<{side}>", text) for side in ("ours", "theirs"))
        return [example for side in sides for example in _scanned(side)]
    corpus = json.loads(text)
    return [*corpus.get("counterexamples", ()), *corpus.get("set_aside", ())]


def _scanned(text: str) -> list[Fields]:
    """One side of a merge need not be JSON: the lines that git took by itself shift the commas."""
    found, end = [], 0
    while start := _EXAMPLE.search(text, end):
        example, end = json.JSONDecoder().raw_decode(text, start.start())
        found += [example] if "inputs_in_r" in example else []
    if len(found) != text.count('"inputs_in_r"'):
        raise ValueError("a conflict cuts through a counterexample")
    return found


def keys_in(snapshot: str) -> set[str]:
    """The inputs of a file's counterexamples. A file that cannot be read may hold any."""
    try:
        examples = in_text(decode(_files.read_bytes(snapshot) or b"{}"))
        return {json.dumps(example["inputs"], sort_keys=True) for example in examples}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {f"those of {snapshot}"}


def proposed(snapshot: str) -> list[Fields]:
    """Those of a pending change, which the next recording replaces."""
    if not os.path.exists(snapshot + PENDING_SUFFIX):
        return []
    pending = Pending.read(snapshot)
    return in_text(decode(pending.content)) if pending.metadata.kind is Kind.CORPUS else []


def of_renamed_tests(snapshot: str, code: str, used: Container[str]) -> Iterator[Fields]:
    """Those that a search for the same R code and case found, under a name that is gone."""
    folders = glob.escape(os.path.dirname(os.path.dirname(snapshot)))
    for path in sorted(glob.glob(os.path.join(folders, "*", f"*.json{METADATA_SUFFIX}"))):
        other = path.removesuffix(METADATA_SUFFIX)
        if other in used or _case(other) != _case(snapshot):
            continue
        try:
            metadata = _files.read_metadata(other)
        except (UnreadableError, NewerFormatError):
            continue
        is_alike = metadata and (metadata.kind, metadata.code_sha256) == (Kind.CORPUS, code)
        if metadata and is_alike and _is_gone(metadata, metadata.owner(other)):
            yield from in_text(_files.load(other, Kind.CORPUS, "utf-8").text or "{}")


def _case(snapshot: str) -> list[str]:
    return re.findall(r"\[.*\]", os.path.basename(snapshot))


def _is_gone(metadata: Metadata, test_file: Path) -> bool:
    source = decode(_files.read_bytes(str(test_file)) or b"", errors="replace")
    test = re.split(r"[\[~]|-\d+$", metadata.name)[0]
    return not set(re.findall(r"\w+", test)) <= set(re.findall(r"\w+", source))
