"""What the commands that report share: the formats, and where each one goes."""

import argparse
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from .._cases.paths import find_channels
from .._cases.suite import Entry
from .._errors import SolverTestsError
from .._files import check_writable, write_file
from .._reports.markdown import as_markdown
from .._reports.paths import shareable
from .._reports.rows import portable
from .._reports.stored import as_json, load_table, refuse_to_overwrite_newer
from .._reports.table import Table
from .._world.channels import folder_channels

_FORMATS = ("json", "markdown", "html")
_MARKDOWN = rb"\*\*(?:Passed|Failed)\.\*\* "
COMPARISON = {
    "json": rb'\{(?=.*"format_version":)(?=.*"backends":)(?=.*"cases":)',
    "markdown": _MARKDOWN,
    "html": rb"<!doctype html>.*<title>Solver comparison</title>",
}
"""How such a report begins in each format. No other file is replaced."""
AUDIT = {
    "json": rb'\{(?=.*"format_version":)(?=.*"platforms":)(?=.*"findings":)',
    "markdown": _MARKDOWN,
    "html": rb"<!doctype html>.*<title>Channel audit</title>",
}
_STDOUT = Path("-")


def add_format_options(parser: argparse.ArgumentParser) -> None:
    for name in _FORMATS:
        text = f"write {name} to FILE, or - for stdout"
        parser.add_argument(f"--{name}", metavar="FILE", type=Path, help=text)


class Outputs:
    """Made before any work, so that a wrong target costs no run."""

    def __init__(
        self,
        args: argparse.Namespace,
        baseline: Path | None = None,
        beginnings: Mapping[str, bytes] = COMPARISON,
    ) -> None:
        self._args = args
        self._baseline = baseline
        self._targets: Mapping[str, Path] = {
            name: path for name in _FORMATS if (path := getattr(args, name))
        }
        if len({path.resolve() for path in self._targets.values()}) < len(self._targets):
            raise SolverTestsError(
                "two formats would go to one place. Give each a file of its own."
            )
        for name, path in self._targets.items():
            if path != _STDOUT:
                check_writable(path)
                _check_kind(name, path, beginnings[name])

    def write(
        self,
        table: Table,
        as_text: Callable[[Table], str],
        entries: Callable[[], Iterable[Entry]],
        baseline: Table | None = None,
    ) -> None:
        table = shareable(table)
        formats = {
            "json": lambda: as_json(table),
            "markdown": lambda: as_markdown(table),
            "html": lambda: self._page(table, entries(), baseline and shareable(baseline)),
        }
        self.emit(as_text(table), formats, lambda path: self._loss(path, table))

    def emit(
        self,
        text: str,
        formats: Mapping[str, Callable[[], str]],
        loss_in: Callable[[Path], str] = lambda path: "",
    ) -> None:
        """Write each format, and print the text where it does not mix with one."""
        for name, path in self._targets.items():
            if path == _STDOUT:
                print(formats[name](), end="")
            elif loss := loss_in(path):
                text += f"The baseline {path} was not replaced, as {loss}.\n"
            else:
                write_file(path, formats[name]())
        print(text, end="", file=sys.stderr if _STDOUT in self._targets.values() else sys.stdout)

    def _loss(self, path: Path, table: Table) -> str:
        """A run replaces its own baseline only if a retry would find all that this run found."""
        if not (self._baseline and table.changes and path.is_file()):
            return ""
        if not path.samefile(self._baseline):
            return ""
        if table.failed:
            return "this run failed. To accept its results, write it without a baseline"
        old = load_table(path)
        held = table.changes.compared + len(table.changes.of("gone"))
        return (
            "it has results that this run lacks"
            if held < len(old.cases) * len(old.backends)
            else ""
        )

    def _page(self, table: Table, entries: Iterable[Entry], baseline: Table | None) -> str:
        from .._reports.page import as_html
        from .._reports.page.dossier import dossier_of

        folders = folder_channels(find_channels(self._args.conda_channels))
        dossiers = {(portable(e.path), e.spec.id): dossier_of(e, folders) for e in entries}
        return as_html(table, dossiers, baseline)


def _check_kind(name: str, path: Path, beginning: bytes) -> None:
    if not path.is_file() or not (content := path.read_bytes().removeprefix(BOM_UTF8).strip()):
        return
    refuse_to_overwrite_newer(path)
    if not re.match(beginning, content, re.DOTALL):
        raise SolverTestsError(
            f"--{name} would overwrite {path}, which is no {name} report. "
            f"Give --{name} another file, or delete this one."
        )
