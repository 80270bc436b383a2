"""Find the R code behind a snapshot, and lead its line numbers back to the Python file."""

import difflib
import inspect
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import chunks
from .._running.job import Result
from .._store.metadata import Origin, sha256
from .._text import decode, plain
from ..errors import (
    ChunkLabelMissingError,
    ChunkNotFoundError,
    RExecutionError,
    RSnapshotError,
    RWarning,
    UnsupportedValueError,
)

_MAX_OUTPUT = 4000
# Comments and %operators% are matched so that a quote in them opens no string.
_TEXT_OR_MARGIN = re.compile(
    r"""(?P<text> [rR](?P<quote>["'])(?P<dashes>-*)
                  (?: \(.*?\)(?P=dashes)(?P=quote) | \[.*?\](?P=dashes)(?P=quote)
                    | \{.*?\}(?P=dashes)(?P=quote) )
                | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `(?:\\.|[^`\\])*`
                | %[^%\n]*% | \#(?:[^\n]*\S)? )
        | [ \t]*\n[ \t]*""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True)
class Source:
    code: str
    origin: Origin
    path: Path
    line: int
    """The line of the opening fence, or of the call that passed `code=`."""

    def as_the_tests(self) -> "Source":
        """For a snapshot that does not bear the chunk's label."""
        return replace(self, origin="test")

    def digest(self) -> str:
        """A hash that is blind to indentation and trailing spaces, except within R's strings."""
        code = self.code.strip()
        if " \n" in code or "\n " in code or "\t" in code:
            code = _TEXT_OR_MARGIN.sub(lambda found: found["text"] or "\n", code)
        return sha256(code)

    def place(self, code_line: int | None) -> tuple[int, str]:
        """The line in `path` for a line of the code, and a remark if that is only the call's."""
        if code_line is None:
            return self.line, ""
        lines = self.code.split("\n")
        code_line = min(code_line, len(self.code.rstrip().split("\n")))
        if self.origin != "code=":
            return self.line + code_line, ""
        if (start := self._start_of_literal(lines)) is not None:
            return start + code_line, ""
        return self.line, f" (line {code_line} of code=)"

    def _start_of_literal(self, lines: list[str]) -> int | None:
        """Where the file spells out the code line for line, nearest to the call."""
        source = chunks._read_source(self.path).split("\n") if self.path.is_file() else []
        starts = [
            start
            for start in range(len(source) - len(lines) + 1)
            if all(line.strip() in source[start + i] for i, line in enumerate(lines))
        ]
        return min(starts, key=lambda start: abs(start - self.line), default=None)


class Sources:
    """The chunks of test files, each file scanned once."""

    def __init__(self) -> None:
        self._scanned: dict[Path, tuple[dict[str, chunks.RChunk], list[chunks.RChunk]]] = {}

    def chunk(self, path: Path, name: str) -> Source | None:
        if path not in self._scanned:
            found = list(chunks._scan(chunks._read_source(path), path))
            self._scanned[path] = chunks._by_label(found), found
        chunk = self._scanned[path][0].get(name)
        return Source(chunk.code, "chunk", path, chunk.start_line) if chunk else None

    def last_between(self, file: str, first: int, last: int) -> Source | None:
        """The last chunk, labelled or not, that starts within these lines."""
        self.chunk(path := Path(file), "")
        found = [chunk for chunk in self._scanned[path][1] if first <= chunk.start_line <= last]
        return Source(found[-1].code, "test", path, found[-1].start_line) if found else None

    def require(self, path: Path, name: str) -> Source:
        if source := self.chunk(path, name):
            return source
        raise _not_found(str(path), name, self._scanned[path][1])


def from_file(path: Path) -> Source:
    try:
        return Source(decode(path.read_bytes()), "chunk", path, 0)
    except (OSError, UnicodeError) as error:
        raise RSnapshotError(
            f"The R set-up {path} cannot be read: {error}. Name a UTF-8 file in r_snapshot_setup."
        ) from None


def from_argument(code: str, name: str | None) -> Source:
    """The source for `code=`: bare R, or text that holds a chunk with this name, or just one."""
    if not isinstance(code, str):
        raise RSnapshotError(f"code= is a {type(code).__name__}. Pass the R code as a string.")
    path, line = _caller()
    code = plain(code)
    if "```" in code and (found := list(chunks._scan(code, Path("code=")))):
        if name is None and len(found) == 1:
            return Source(found[0].code, "code=", path, line)
        if name is None or name not in (labelled := chunks._by_label(found)):
            raise _not_found(f"{path}:{line}: the text of code=", name or "", found)
        code = labelled[name].code
    return Source(code, "code=", path, line)


def _caller() -> tuple[Path, int]:
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals["__name__"].startswith("pytest_r_snapshot."):
        frame = frame.f_back
    assert frame
    return Path(frame.f_code.co_filename), frame.f_lineno


def _not_found(where: str, name: str, found: list[chunks.RChunk]) -> RSnapshotError:
    labels = [chunk.label for chunk in found if chunk.label]
    message = f"{where} has no R chunk labelled {name!r}."
    if close := difflib.get_close_matches(name, labels, n=1):
        message += f" Did you mean {close[0]!r}?"
    if bare := [chunk.start_line for chunk in found if not chunk.label]:
        message += f" The chunk at line {bare[0]} has no label."
    message += f" Add a chunk with the header {{r, {name}}}, or pass code=."
    return (ChunkLabelMissingError if found and not labels else ChunkNotFoundError)(message)


def pass_on(result: Result, sources: Sequence[Source], name: str) -> None:
    """Give the user R's messages and warnings, or raise R's error, at the line that caused it."""
    __tracebackhide__ = True
    if result.failure is None:
        sys.stderr.write(result.stderr)
        for note in result.warnings:
            source = sources[note.part]
            line, remark = source.place(next(iter(note.lines), None))
            message = f"R warned in {name!r}{remark}: {note.message}"
            warnings.warn_explicit(message, RWarning, os.fspath(source.path), line)
        return
    source = sources[result.failure.part]
    what = repr(name) if source is sources[-1] else f"the set-up of {name!r}"
    (line, remark), *callers = list(map(source.place, result.failure.lines)) or [source.place(None)]
    parts = [f"{source.path}:{line}: R failed in {what}{remark}.", result.failure.message]
    parts += [f"Called from {source.path}:{line}{remark}." for line, remark in callers]
    before = {
        "Output before the failure": result.text,
        "Messages": result.stderr,
        "Warnings": "\n".join(note.message for note in result.warnings),
    }
    for title, text in before.items():
        if text.strip():
            end = text if len(text) <= _MAX_OUTPUT else "[...]" + text[-_MAX_OUTPUT:]
            parts.append(f"{title}:\n{textwrap.indent(end.rstrip(), '  ')}")
    error = UnsupportedValueError if result.failure.kind == "unstorable" else RExecutionError
    raise error("\n".join(parts))
