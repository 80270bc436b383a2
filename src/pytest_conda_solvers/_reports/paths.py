"""Keep the paths of this machine out of a report, which is made to be sent to others."""

import re
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from .._cases.paths import bundled_suite
from .._files import relative_path
from .table import Cell, Table

_ELSEWHERE = "/some/folder/"
_PART = r"""[^\s/\\"'`:,;()<>\[\]{}|*?^$]+"""
_START = r"(?:\bfile://|(?<![\w/\\:.~>*^$\])}-]))"
_ABSOLUTE = re.compile(rf"{_START}(?:/|[A-Za-z]:[/\\])(?:{_PART}[/\\])+{_PART}")


def shareable(table: Table) -> Table:
    """A path in a message keeps its telling end. One in an option still leads to its file."""
    shortened = partial(without_paths, known=_known_folders())

    def cleaned(cell: Cell) -> Cell:
        return replace(cell, detail=shortened(cell.detail), reason=shortened(cell.reason))

    return replace(
        table,
        backends={name: shortened(described) for name, described in table.backends.items()},
        options=list(map(_relative, table.options)),
        cases=[
            replace(row, results={name: cleaned(cell) for name, cell in row.results.items()})
            for row in table.cases
        ],
    )


def without_paths(text: str, known: re.Pattern[str] | None = None) -> str:
    return _ABSOLUTE.sub(_end, (known or _known_folders()).sub(_stand_in, text))


def _known_folders() -> re.Pattern[str]:
    """These are matched as they are spelt, because no pattern can tell where a space ends one."""
    here = (bundled_suite().parent, Path.cwd())
    folders = {*here, Path(sys.prefix), Path(tempfile.gettempdir()), Path.home()}
    longest_first = sorted((f for f in folders if f.name), key=lambda f: -len(str(f)))
    groups = (f"({re.escape(str(f))})" if f in here else re.escape(str(f)) for f in longest_first)
    return re.compile(rf"{_START}(?:{'|'.join(groups)})[/\\]")


def _stand_in(folder: re.Match[str]) -> str:
    """Files of the dataset and of the current folder are named as the commands take them."""
    return "" if folder.lastindex else _ELSEWHERE


def _end(path: re.Match[str]) -> str:
    parts = re.split(r"[/\\]", path[0].replace(_ELSEWHERE, "/"))
    if "site-packages" in parts:
        return "/".join(parts[parts.index("site-packages") + 1 :])
    return "/".join(["...", *filter(None, parts[1:][-2:])])


def _relative(option: str) -> str:
    def relative(word: str) -> str:
        return relative_path(word) if Path(word).is_absolute() else word

    if command := re.fullmatch(r"(--conda-solver-command=[^=]*=)(.*)", option):
        return command[1] + shlex.join(map(relative, shlex.split(command[2])))
    if path := re.fullmatch(r"(--conda-channels=|--conda-solver-build=[^=]*=[^:]*:)(.*)", option):
        return path[1] + relative(path[2])
    return option
