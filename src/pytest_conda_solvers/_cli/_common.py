"""What the subcommands share: finding cases, showing progress and writing files."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._cases.detect import is_yaml
from .._cases.suite import Entry, load_suite
from .._errors import SolverTestsError, SuiteError, did_you_mean


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--plugin``. Pass its value to ``_backends.load_plugins``."""
    parser.add_argument(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="import a conda plugin that is not installed, for its backends (repeatable)",
    )


def suite_files(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each YAML file once, and whether the user named it rather than its folder."""
    seen = set()
    for path in paths:
        if not path.exists():
            raise SolverTestsError(f"{path} does not exist.")
        files = [path]
        if path.is_dir():
            files = [
                file
                for file in sorted(filter(is_yaml, path.rglob("*")))
                if file.is_file()
                and not any(p.startswith(".") for p in file.relative_to(path).parts)
            ]
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file, file is path


def entries_of(path: Path, named: bool = True) -> list[Entry]:
    entries = load_suite(path)
    if entries is None and named:
        raise SuiteError(
            f'{path}:1: not a solver suite. It needs a top-level "tests:" list of cases.'
        )
    return entries or []


def find_case(reference: str) -> Entry:
    """Return the case that ``FILE``, ``FILE::NAME`` or ``FILE::ID`` names. Test IDs work too."""
    path, _, rest = reference.partition("::")
    wanted = rest.partition("::")[0]
    entries = entries_of(Path(path))
    if not wanted and len(entries) == 1:
        return entries[0]
    for entry in entries:
        if wanted in (entry.spec.id, entry.spec.name, entry.class_name):
            return entry
    names = [name for entry in entries for name in (entry.spec.id, entry.class_name)]
    problem = f'has no case "{wanted}".{did_you_mean(wanted, names)}'
    raise SolverTestsError(
        f"{path} {problem if wanted else 'has several cases.'} "
        f"Name one by its id or name, as in {path}::{entries[0].spec.id}"
    )


def write_file(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


class Progress:
    """A status line on standard error: rewritten on a terminal, repeated now and then in a log."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._terminal = self._stream.isatty()
        self._next = 0.0

    def show(self, text: str) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + (0.1 if self._terminal else 5.0)
        if self._terminal:
            text = f"\r\033[K{text[: shutil.get_terminal_size().columns - 1]}"
        print(text, end="" if self._terminal else "\n", file=self._stream, flush=True)

    def clear(self) -> None:
        if self._terminal:
            print("\r\033[K", end="", file=self._stream, flush=True)


@contextmanager
def progress() -> Iterator[Progress]:
    line = Progress()
    try:
        yield line
    finally:
        line.clear()
