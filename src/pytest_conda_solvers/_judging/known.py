"""A backend's own list of known failures: a text file in its maintainers' repository.

Each line holds a case, an outcome and a reason. A case of the dataset is named by its id, and
any other by ``FILE::ID``, from the folder of the list.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from .._cases.paths import bundled_suite
from .._cases.suite import Entry, load_suite, shown
from .._errors import SolverTestsError, did_you_mean
from .._files import write_file
from .verdict import SYMPTOMS

PASS = "pass"
"""The outcome of a case that passes although it lists the backend under ``xfail_solvers``."""
_HEADER = "# conda-solver-tests expectations, format 1"
_FORMAT = re.compile(r"# conda-solver-tests expectations, format (\d+)")
_LINE = re.compile(r"""((?:'[^']*'|"[^"]*"|[^\s'"])+)\s+(\S+)\s*(.*)""")


@dataclass(frozen=True)
class Line:
    outcome: str
    reason: str
    number: int = 0
    comments: tuple[str, ...] = ()
    """The comment lines above it, which move with it."""


@dataclass(frozen=True)
class Known:
    path: Path
    lines: Mapping[str, Line] = field(default_factory=dict)
    updating: bool = False
    """The file will be written after the run, so whatever a backend does is expected."""
    last_comments: tuple[str, ...] = ()

    def key(self, entry: Entry) -> str:
        if is_bundled(entry.path):
            return entry.spec.id
        return f"{Path(os.path.relpath(entry.path, self.path.parent)).as_posix()}::{entry.spec.id}"

    def locate(self, key: str) -> str:
        return f"{shown(self.path)}:{self.lines[key].number}"

    def symptoms(self) -> set[str]:
        """Return the kinds of fault that the list knows of."""
        return {line.outcome for line in self.lines.values()} - {PASS}

    def gone(self) -> list[str]:
        """Return the listed cases that no longer exist, whichever cases a run selects."""
        ids = cache(_ids_of)

        def exists(key: str) -> bool:
            file, colons, name = key.partition("::")
            if colons:
                return name in ids(self.path.parent / file)
            return any(key in ids(path) for path in bundled_suite().glob("*.yaml"))

        return [key for key in self.lines if not exists(key)]

    def complaints(self) -> list[str]:
        return [
            f'{self.locate(key)}: there is no case "{key}". Delete the line, or correct the name.'
            for key in self.gone()
        ]

    def write(self, seen: Mapping[str, Line | None]) -> str:
        """Save what a run saw, where None needs no line, and say what changed.

        Reasons are kept, and so are the lines of the cases that did not run.
        """
        lines = dict(self.lines)
        for key, line in {**seen, **dict.fromkeys(self.gone())}.items():
            if line is None:
                lines.pop(key, None)
            else:
                old = lines.get(key, line)
                lines[key] = replace(old, outcome=line.outcome, reason=old.reason or line.reason)
        rows = [_HEADER]
        for key, line in sorted(lines.items()):
            rows += [
                *line.comments,
                f"{shlex.quote(key):9} {line.outcome:19} {line.reason}".rstrip(),
            ]
        write_file(self.path, "".join(f"{row}\n" for row in (*rows, *self.last_comments)))
        kept = lines.keys() & self.lines.keys()
        changed = sum(lines[key].outcome != self.lines[key].outcome for key in kept)
        return (
            f"wrote {shown(self.path)}: {len(lines) - len(kept)} lines added, {changed} changed, "
            f"{len(self.lines) - len(kept)} removed"
        )


def load_known(path: Path, updating: bool = False) -> Known:
    path = path.absolute()
    try:
        text = "" if updating and not path.exists() else path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise SolverTestsError(
            f"{shown(path)} does not exist. pytest --conda-update-expectations writes it."
        ) from None
    except (OSError, UnicodeError) as error:
        raise SolverTestsError(f"{shown(path)} cannot be read as UTF-8 text: {error}") from None
    lines: dict[str, Line] = {}
    comments: list[str] = []
    for number, row in _rows(path, text):
        if row.startswith("#"):
            comments.append(row)
            continue
        key, line = _parse(row, f"{shown(path)}:{number}")
        if key in lines:
            raise SolverTestsError(
                f'{shown(path)}:{number}: "{key}" is on line {lines[key].number} too. Keep one.'
            )
        lines[key], comments = replace(line, number=number, comments=tuple(comments)), []
    return Known(path, lines, updating, tuple(comments))


@cache
def is_bundled(path: Path) -> bool:
    return path.resolve().is_relative_to(bundled_suite())


def _rows(path: Path, text: str) -> Iterator[tuple[int, str]]:
    for number, row in enumerate(map(str.strip, text.split("\n")), 1):
        if _FORMAT.fullmatch(row) and row != _HEADER:
            raise SolverTestsError(
                f"{shown(path)}:{number}: this release reads format 1. Update pytest-conda-solvers."
            )
        if row and row != _HEADER:
            yield number, row


def _parse(row: str, place: str) -> tuple[str, Line]:
    if not (match := _LINE.fullmatch(row)):
        raise SolverTestsError(
            f'{place}: write a case, an outcome and a reason, as in "VER13 other-answer see #12".'
        )
    outcomes = [PASS, *SYMPTOMS]
    if (kind := match[2].partition(":")[0]) not in outcomes:
        raise SolverTestsError(
            f'{place}: "{match[2]}" is not an outcome.{did_you_mean(kind, outcomes)} '
            f"Use one of {', '.join(outcomes)}."
        )
    return shlex.split(match[1])[0], Line(match[2], match[3])


def _ids_of(path: Path) -> set[str]:
    return {entry.spec.id for entry in (path.is_file() and load_suite(path)) or ()}
