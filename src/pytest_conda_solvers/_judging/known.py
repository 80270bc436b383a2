"""A backend's own list of known failures: a text file in its maintainers' repository.

Each line holds a case, an outcome and a reason. A case of the dataset is named by its id, and
any other by ``FILE::ID``, from the folder of the list. An update edits the lines of cases in
place, and leaves every other line as its author wrote it.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from .._cases.paths import bundled_suite, is_bundled
from .._cases.suite import Entry, load_suite, shown
from .._errors import SolverTestsError, did_you_mean
from .._files import check_writable, relative_path, write_file
from .symptom import KINDS, Symptom

PASS = Symptom("pass")
"""The outcome of a case that passes although it lists the backend under ``xfail_solvers``."""
_HEADER = "# conda-solver-tests expectations, format 1"
_FORMAT = re.compile(r"# conda-solver-tests expectations, format (\d+)")
_BACKEND = re.compile(r"# known failures of the backend (.+)")
_LINE = re.compile(r"""((?:'[^']*'|"[^"]*"|[^\s'"])+)\s+(\S+)\s*(.*)""")


@dataclass(frozen=True)
class Expectation:
    outcome: Symptom
    reason: str
    number: int = 0


@dataclass(frozen=True)
class ExpectationsFile:
    path: Path
    lines: Mapping[str, Expectation] = field(default_factory=dict)
    updating: bool = False
    """The file will be written after the run, so whatever a backend does is expected."""
    rows: Sequence[str] = ()
    """The lines of the file, as text."""
    backend: str = ""
    """The backend that the file names, if it names one."""

    def key(self, entry: Entry) -> str:
        if is_bundled(entry.path):
            return entry.spec.id
        return f"{relative_path(entry.path, self.path.parent)}::{entry.spec.id}"

    def locate(self, key: str) -> str:
        return f"{shown(self.path)}:{self.lines[key].number}"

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

    def write(self, seen: Mapping[str, Expectation | None], backend: str) -> list[str]:
        """Save what a run saw, where None needs no line, and say what changed.

        Reasons are kept, also for a case that moved to another file. A line that goes is quoted.
        """
        gone = self.gone()
        moved = {key.partition("::")[2]: self.lines[key] for key in gone}
        rows: list[str] = list(self.rows)
        added, changed, removed = {}, 0, {}
        for key, line in sorted({**seen, **dict.fromkeys(gone)}.items()):
            old = self.lines.get(key)
            if line and not old:
                added[key] = _row(key, line, moved.get(key.partition("::")[2] or key))
            elif line and old and not line.outcome.is_like(old.outcome):
                rows[old.number - 1], changed = _row(key, line, old), changed + 1
            elif old and not line:
                removed[old.number] = f"  removed: {rows[old.number - 1]}"
        kept = [(n, row) for n, row in enumerate(rows, 1) if n not in removed and row != _HEADER]
        kept += [(self._place_of(key), row) for key, row in added.items()]
        head = [_HEADER] if self.backend else [_HEADER, _owner(backend)]
        body = (row for _, row in sorted(kept, key=lambda each: each[0]))
        write_file(self.path, "".join(f"{row}\n" for row in (*head, *body)))
        counts = f"{len(added)} lines added, {changed} changed, {len(removed)} removed"
        return [f"wrote {shown(self.path)}: {counts}", *removed.values()]

    def _place_of(self, key: str) -> int:
        """Return the line after which a new case goes: in order, but under no one's comment."""
        if earlier := [each for each in self.lines if each < key]:
            return self.lines[max(earlier)].number
        first = min((line.number for line in self.lines.values()), default=len(self.rows) + 1)
        above = self.rows[first - 2] if first > 1 else ""
        return first - 1 if above in ("", _HEADER, _owner(self.backend)) else first


def load_known(path: Path, backend: str, updating: bool = False) -> ExpectationsFile:
    path = path.absolute()
    if updating:
        check_writable(path)
    try:
        text = "" if updating and not path.exists() else path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise SolverTestsError(
            f"{shown(path)} does not exist. pytest --conda-update-expectations writes it."
        ) from None
    except (OSError, UnicodeError) as error:
        raise SolverTestsError(f"{shown(path)} cannot be read as UTF-8 text: {error}") from None
    rows = [row.strip() for row in text.rstrip().split("\n")] if text.strip() else []
    lines: dict[str, Expectation] = {}
    owner = ""
    for number, row in enumerate(rows, 1):
        place = f"{shown(path)}:{number}"
        if _FORMAT.fullmatch(row) and row != _HEADER:
            raise SolverTestsError(
                f"{place}: this release reads format 1. Update pytest-conda-solvers."
            )
        if named := _BACKEND.fullmatch(row):
            owner = named[1]
            if row != _owner(backend):
                raise SolverTestsError(
                    f"{place}: this list is of {owner}, and the run is on {backend}. "
                    f"Choose {owner}, or correct this line."
                )
        elif row and not row.startswith("#"):
            key, line = _parse(row, place)
            if key in lines:
                raise SolverTestsError(
                    f'{place}: "{key}" is on line {lines[key].number} too. Keep one.'
                )
            lines[key] = replace(line, number=number)
    return ExpectationsFile(path, lines, updating, rows, owner)


def _owner(backend: str) -> str:
    """One list serves all the releases of a backend."""
    return f"# known failures of the backend {backend.partition('@')[0]}"


def _row(key: str, line: Expectation, old: Expectation | None) -> str:
    reason = (old and old.reason) or line.reason
    return f"{shlex.quote(key):9} {line.outcome!s:19} {reason}".rstrip()


def _parse(row: str, place: str) -> tuple[str, Expectation]:
    if not (match := _LINE.fullmatch(row)):
        raise SolverTestsError(
            f'{place}: write a case, an outcome and a reason, as in "VER13 other-answer see #12".'
        )
    outcomes, outcome = [PASS.kind, *KINDS], Symptom.parse(match[2])
    if outcome.kind not in outcomes:
        raise SolverTestsError(
            f'{place}: "{match[2]}" is not an outcome.{did_you_mean(outcome.kind, outcomes)} '
            f"Use one of {', '.join(outcomes)}."
        )
    return shlex.split(match[1])[0], Expectation(outcome, match[3])


def _ids_of(path: Path) -> set[str]:
    return {entry.spec.id for entry in (path.is_file() and load_suite(path)) or ()}
