"""What ``compare`` and ``diff`` share: the formats, and where each one goes."""

import argparse
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from .._cases.paths import find_channels
from .._cases.suite import Entry
from .._errors import SolverTestsError
from .._files import write_file
from .._reports.markdown import as_markdown
from .._reports.rows import portable
from .._reports.stored import as_json, refuse_to_overwrite_newer
from .._reports.table import Table
from .._world.channels import FolderChannel

_FORMATS = ("json", "markdown", "html")
_STDOUT = Path("-")


def add_format_options(parser: argparse.ArgumentParser) -> None:
    for name in _FORMATS:
        text = f"write {name} to FILE, or - for stdout"
        parser.add_argument(f"--{name}", metavar="FILE", type=Path, help=text)


class Outputs:
    """Made before any work, so that a wrong target costs no run."""

    def __init__(self, args: argparse.Namespace, inputs: Iterable[Path]) -> None:
        """``inputs`` are stored comparisons, which only another comparison may replace."""
        self._channels = args.conda_channels
        self._targets: Mapping[str, Path] = {
            name: path for name in _FORMATS if (path := getattr(args, name))
        }
        if len({path.resolve() for path in self._targets.values()}) < len(self._targets):
            raise SolverTestsError(
                "two formats would go to one place. Give each a file of its own."
            )
        read = {path.resolve() for path in inputs}
        for name, path in self._targets.items():
            if path != _STDOUT and path.is_file():
                refuse_to_overwrite_newer(path)
            if name != "json" and path.resolve() in read:
                raise SolverTestsError(f"--{name} would overwrite {path}. Name another file.")

    def write(self, table: Table, text: str, entries: Callable[[], Iterable[Entry]]) -> None:
        """Write each format, and print ``text`` where it does not mix with one."""
        formats: Mapping[str, Callable[[Table], str]] = {
            "json": as_json,
            "markdown": as_markdown,
            "html": lambda table: self._page(table, entries()),
        }
        for name, path in self._targets.items():
            if path == _STDOUT:
                print(formats[name](table), end="")
            else:
                write_file(path, formats[name](table))
        print(text, end="", file=sys.stderr if _STDOUT in self._targets.values() else sys.stdout)

    def _page(self, table: Table, entries: Iterable[Entry]) -> str:
        from .._reports.page import as_html
        from .._reports.page.dossier import dossier_of

        folders = {n: FolderChannel(n, path) for n, path in find_channels(self._channels).items()}
        dossiers = {(portable(e.path), e.spec.id): dossier_of(e, folders) for e in entries}
        return as_html(table, dossiers)
