"""Find labelled R chunks in the text of a Python file.

The text is scanned, never imported, because chunks may sit in comments.
Every chunk keeps its starting line so that an R error can point back to it.
"""

import re
import textwrap
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .errors import (
    ChunkLabelMissingError,
    DuplicateChunkLabelError,
    UnclosedChunkError,
)
from .normalize import normalize_newlines

_OPENING = re.compile(r"\s*(?P<comment>#\s*)?```\s*\{\s*[rR](?P<header>[\s,].*)?\}\s*")
_COMMENT = re.compile(r"\s*(?:# ?(.*))?")
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,=()\[\]{{}}]+|\S")
_OPTION_LABEL = re.compile(rf"#\|\s*label\s*[:=]\s*({_QUOTED}|[^\s,]+)")


@dataclass(frozen=True)
class RChunk:
    """One chunk. `start_line` and `end_line` are the lines of its fences, counted from 1."""

    label: str
    code: str
    path: Path
    start_line: int
    end_line: int


def parse_r_chunks(path: Path) -> dict[str, RChunk]:
    """Return the labelled chunks of a Python file, by label."""
    return parse_r_chunks_from_text(_read_source(path), path=path)


def parse_r_chunks_from_text(source: str, *, path: Path) -> dict[str, RChunk]:
    """Return the labelled chunks of a text, by label. `path` names the text in messages.

    A chunk without a label is taken for an illustration, unless there is no other.
    """
    chunks = list(_scan(source, path))
    labelled = _by_label(chunks)
    if chunks and not labelled:
        raise ChunkLabelMissingError(
            f"{path}:{chunks[0].start_line}: this R chunk has no label. "
            "Give it one in its header, as in {r, my_label}."
        )
    return labelled


def _read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def _by_label(chunks: list[RChunk]) -> dict[str, RChunk]:
    found: dict[str, RChunk] = {}
    for chunk in chunks:
        if chunk.label and (first := found.setdefault(chunk.label, chunk)) is not chunk:
            raise DuplicateChunkLabelError(
                f"{chunk.path}:{chunk.start_line}: the label {chunk.label!r} is already used by "
                f"the chunk at line {first.start_line}. Rename one of the two."
            )
    return found


def _scan(source: str, path: Path) -> Iterator[RChunk]:
    """Yield every chunk, with an empty label where it has none."""
    # Not splitlines(): a form feed or U+2028 ends no line for Python or for R.
    lines = enumerate(normalize_newlines(source).split("\n"), start=1)
    for start, line in lines:
        if "```" in line and (opening := _OPENING.fullmatch(line)):
            body = _body(lines, bool(opening["comment"]), path, start)
            label = _header_label(opening["header"] or "") or _option_label(body)
            code = "\n".join(body) if opening["comment"] else textwrap.dedent("\n".join(body))
            yield RChunk(label, code, path, start, start + len(body) + 1)


def _body(lines: Iterator[tuple[int, str]], commented: bool, path: Path, start: int) -> list[str]:
    """Take lines up to the closing fence."""
    body: list[str] = []
    found = "the end of the file"
    for number, line in lines:
        if commented and (comment := _COMMENT.fullmatch(line)):
            line = comment[1] or ""
        elif commented and line.strip() != "```":
            found = f"line {number}, which is not a comment"
            break
        if line.strip() == "```":
            return body
        if "```" in line and (opening := _OPENING.fullmatch(line)) and not opening["comment"]:
            found = f"the next chunk, at line {number}"
            break
        body.append(line)
    raise UnclosedChunkError(
        f"{path}:{start}: this R chunk is still open at {found}. "
        "Close it with three backticks on a line of their own."
    )


def _header_label(header: str) -> str:
    """The value of `label=`, or else the first word that is no part of an option."""
    tokens = _TOKEN.findall(header)
    first_bare = ""
    depth = 0
    in_value = False
    for index, token in enumerate(tokens):
        following = tokens[index + 1 : index + 3]
        if token in "([{" or token in ")]}":
            depth += 1 if token in "([{" else -1
        elif depth:
            continue
        elif token in ",=":
            in_value = token == "="
        elif token == "label" and len(following) == 2 and following[0] == "=":
            return _unquoted(following[1])
        elif not (in_value or first_bare or following[:1] == ["="]):
            first_bare = _unquoted(token)
    return first_bare


def _option_label(body: list[str]) -> str:
    """The label of a Quarto option line, `#| label: name`."""
    for line in map(str.strip, body):
        if label := _OPTION_LABEL.match(line):
            return _unquoted(label[1])
        if line and not line.startswith("#|"):
            break
    return ""


def _unquoted(token: str) -> str:
    return token[1:-1].strip() if token[0] in "'\"" and token[-1] == token[0] else token
