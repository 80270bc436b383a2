"""What is sent to R and what comes back, whichever runner carries it."""

import base64
import functools
import json
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal

from .._values import xdr
from .._values.serialize import NO_INPUTS
from ..normalize import normalize_newlines

# A pipe on Windows is in text mode, where R's LF arrives as CRLF.
_START_MARK = re.compile(rb"<<pytest-r-snapshot: start>>(\r?\n)")
_END_MARK = b"<<pytest-r-snapshot: end>>"
# R reads a script from standard input in lines of at most 4,096 bytes.
_LINE = 2000
# Keeps strings, and drops the spaces beside punctuation, but for those of `a < -1`.
_SPACE = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<=[-,={)&|+]) | (?=[<={(&|+])""")
_OUR_CALL = re.compile(r"Error in eval\(program, globalenv\(\)\) :\s+")
FAILED_START = "R ended as it started. Check that Rscript can run a script."
_SYNTAX_LINE = re.compile(r"(?:<text>:|<input>:|line )(\d+)")


class Wants(StrEnum):
    """What is taken from a chunk. evaluate.R knows these by their values."""

    TEXT = "text"
    VALUE = "value"
    OUTCOME = "outcome"
    """The value and the warnings, or else the error."""
    BYTES = "bytes"
    FILE = "file"
    ANSWERS = "answers"
    """An outcome for each of a list of inputs, printed as soon as it is known."""


@dataclass(frozen=True)
class Job:
    code: str
    inputs: bytes = NO_INPUTS
    """The inputs as a named list in R's serialization format."""
    wants: Wants = Wants.TEXT
    setup: tuple[str, ...] = ()
    ext: str = ""
    """Of the file that the chunk is to write."""
    default_timeout: float | None = None
    """For a runner that has no limit of its own."""

    def serialized(self) -> bytes:
        fields = {
            "code": xdr.strings([*self.setup, self.code], "the code"),
            "inputs": self.inputs,
            "wants": xdr.strings([self.wants]),
            "ext": xdr.strings([self.ext]),
        }
        return xdr.HEADER + xdr.named_list(fields)


@dataclass(frozen=True)
class Note:
    """A warning or a failure. `lines` count within its part, from the innermost call outwards."""

    kind: Literal["warning", "error", "syntax", "unstorable", "cut short"]
    message: str
    lines: list[int] = field(default_factory=list)
    part: int = -1
    """Which piece of set-up it came from. The chunk counts as the last."""


@dataclass(frozen=True)
class Observed:
    """What watch.R saw the code do. Paths are absolute."""

    read: Sequence[str] = ()
    written: Sequence[str] = ()
    probed: Sequence[str] = ()
    """Files of which it asked only whether they are there, and which it left as they were."""
    listed: Sequence[str] = ()
    variables: Sequence[str] = ()
    own: Sequence[str] = ()
    """The folders of R, its packages and its temporary files."""
    sorted: Sequence[str] = ()
    """Two strings that were sorted otherwise than a dictionary has them, if there were any."""


@dataclass(frozen=True)
class Result:
    text: str
    """What the chunk printed, as a text snapshot stores it."""
    stderr: str = ""
    value: str = ""
    """JSON, or bytes in hexadecimal."""
    warnings: list[Note] = field(default_factory=list)
    failure: Note | None = None
    r_version: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    collation: str | None = None
    observed: Observed | None = None
    """None from a user's own runner."""


@functools.cache
def _r_code(*names: str) -> str:
    """Files of the folder r, without comments and indentation."""
    folder = Path(__file__).with_name("r")
    lines = (line for name in names for line in (folder / name).read_text("ascii").splitlines())
    return "".join(f"{line}\n" for line in map(str.strip, lines) if line and line[0] != "#")


def _program(body: str) -> str:
    """Leaves no name behind for a chunk to see."""
    return f"invisible(local(envir = new.env(parent = baseenv()), {{\n{body}\n}}))\n"


def write_program(folder: Path, entry: str) -> Path:
    """Write a program that calls one function of process.R with the folder, and return its path.

    Our code is in a second file, as R parses an expression of a script anew after each line.
    """
    library = _r_code("encode.R", "evaluate.R", "answers.R", "watch.R", "process.R")
    (folder / "library.R").write_text(library, encoding="ascii")
    path = f"rawToChar(as.raw(c({', '.join(map(str, os.fsencode(folder)))})))"
    body = f'folder <- {path}\neval(parse(file.path(folder, "library.R")))\n{entry}(folder)'
    (main := folder / "main.R").write_text(_program(body), encoding="ascii")
    return main


def embedded(job: Job) -> str:
    """A program that needs no files, for a runner that can only run code and return its output.

    It is packed because `Rscript -e` takes only 10,000 bytes, and spoils some characters.
    """
    more = ["answers.R"] if job.wants is Wants.ANSWERS else []
    library = _SPACE.sub(r"\1", _r_code("encode.R", "evaluate.R", *more)).encode()
    packed = base64.b64encode(zlib.compress(library + b"\0" + job.serialized(), 9)).decode()
    lines = (f"'{packed[start : start + _LINE]}'" for start in range(0, len(packed), _LINE))
    return _program(_r_code("embedded.R") + "run_embedded(c(\n" + ",\n".join(lines) + "\n))")


def embedded_result(output: str) -> Result:
    """Read what the program of `embedded` printed."""
    stdout = output.encode(errors="replace")
    _, mark, rest = stdout.rpartition(_END_MARK)
    if not (mark and (digits := re.match(rb"\s*([0-9a-f]+)", rest))):
        problem = (
            "The runner returned no report from R. Its run() must return all that R prints, and "
            "pass long code in a file or on standard input: Rscript -e takes only 10,000 bytes."
        )
        return cut_short(stdout, b"", problem)
    return result(stdout, b"", bytes.fromhex(digits[1].decode()))


def cut_short(stdout: bytes, stderr: bytes, problem: str) -> Result:
    """The result of a chunk that never came to its end."""
    printed = _between_marks(stdout).decode(errors="replace")
    return Result(printed, stderr.decode(errors="replace"), failure=Note("cut short", problem))


def _between_marks(stdout: bytes) -> bytes:
    if start := _START_MARK.search(stdout):
        stdout = stdout[start.end() :].replace(start[1], b"\n")
    return stdout.rsplit(_END_MARK, 1)[0]


def result(stdout: bytes, stderr: bytes, report: bytes | None) -> Result:
    """Read the streams of an R process and the report that it left."""
    if not report:
        return cut_short(
            stdout,
            stderr,
            "R ended before the chunk did. Remove any call of quit(); if there is none, R crashed."
            if _START_MARK.search(stdout)
            else FAILED_START,
        )
    head, _, value = report.decode().partition("\n")
    fields = json.loads(head)
    notes = [Note(**note) for note in fields["notes"]]
    failure = next((note for note in notes if note.kind != "warning"), None)
    messages = stderr.decode(errors="replace")
    if failure:
        messages = messages.replace(failure.message, "")
        failure = _tidied(failure)
    if not (failure or (_START_MARK.search(stdout) and _END_MARK in stdout)):
        problem = "Part of R's output never arrived. Check that Rscript's output is not redirected."
        return cut_short(stdout, stderr, problem)
    printed = _between_marks(stdout).removesuffix(b"\n")
    try:
        text = printed.decode(errors="replace" if failure or value else "strict")
    except UnicodeDecodeError as error:
        problem = f"The output is not UTF-8 at byte {error.start}. Convert it with iconv()."
        return cut_short(stdout, stderr, problem)
    return Result(
        text=normalize_newlines(text),
        stderr=messages,
        value=value,
        warnings=[note for note in notes if note.kind == "warning"],
        failure=failure,
        r_version=fields["r"],
        packages=dict(sorted(fields["packages"].items())),
        collation=fields["collation"],
        observed=Observed(**fields["observed"]) if "observed" in fields else None,
    )


def _tidied(failure: Note) -> Note:
    lines = failure.lines
    if failure.kind == "syntax" and (line := _SYNTAX_LINE.search(failure.message)):
        lines = [int(line[1])]
    return replace(failure, message=_OUR_CALL.sub("Error: ", failure.message).strip(), lines=lines)
