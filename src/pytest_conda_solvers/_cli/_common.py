"""What the subcommands share: finding cases, showing progress and writing files."""

import argparse
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._cases.detect import is_yaml
from .._cases.paths import bundled_suite
from .._cases.suite import Entry, load_suite, shown
from .._errors import SolverTestsError, did_you_mean
from .._judging.settings import RunSettings
from .._options import declaration, positive, settings_of
from .._solving.registry import Registry
from .._specs import Spec, SpecError, spec_of

BACKENDS = ("solver_command", "solver_build", "plugin")
"""The options that make new backends known."""
LIMITS = ("time_limit", "memory_limit")


def add_options(parser: argparse.ArgumentParser, *names: str, **changed: dict[str, Any]) -> None:
    """Add those of ``OPTIONS``, as they are or with some keywords changed, and ``--plugin``."""
    for name in (*changed, *names):
        if name == "plugin":
            text = "import a conda plugin that is not installed, for its backends (repeatable)"
            parser.add_argument(
                "--plugin", metavar="MODULE", action="append", default=[], help=text
            )
            continue
        flag, keywords = declaration(name, **changed.get(name, {}))
        flags = ["--solver", flag] if name == "solver" else [flag]
        parser.add_argument(*flags, dest=f"conda_{name}", **keywords)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    text = "worker processes (default: 1)"
    parser.add_argument("--jobs", type=positive(int), metavar="N", default=1, help=text)


def add_case_argument(parser: argparse.ArgumentParser) -> None:
    text = "a test ID, FILE::ID, a file of one case, or a bundled id"
    parser.add_argument("case", metavar="CASE", help=text)


def wanted_spec(text: str) -> Spec:
    try:
        spec = spec_of(text)
    except SpecError as error:
        raise argparse.ArgumentTypeError(f'"{text}" is not a match spec ({error})') from None
    if spec.when or spec.ignored:
        raise argparse.ArgumentTypeError(f'"{text}" has a part that selects no record. Remove it')
    return spec


def run_settings(args: argparse.Namespace, every_solver: bool = False) -> RunSettings:
    """A command refuses a stale expectations file at once, where pytest runs first."""
    settings = settings_of(args, every_solver=every_solver)
    if complaints := [line for each in settings.known.values() for line in each.complaints()]:
        raise SolverTestsError("\n".join(complaints))
    return settings


def backend_options(registry: Registry) -> list[str]:
    """Return the options that named new backends, for a command that the user will repeat."""
    from .._solving.command import shown_command

    commands = [(name, shown_command(command)) for name, command in registry.commands]
    kinds = {"command": commands, "build": registry.builds}
    return [f"--conda-solver-{kind}={n}={v}" for kind, pairs in kinds.items() for n, v in pairs]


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


def entries_of(path: Path, named: bool = True, registry: Registry | None = None) -> list[Entry]:
    return load_suite(path, (registry or Registry()).name_problem, named=named) or []


def find_case(reference: str, registry: Registry | None = None) -> Entry:
    """Return the case that a test ID, ``FILE``, ``FILE::NAME`` or ``FILE::ID`` names.

    An id or a name on its own is one of the dataset.
    """
    path, colons, wanted = reference.partition("::")
    if colons or Path(path).exists() or is_yaml(Path(path)):
        # pytest prints no file for the dataset if that is outside of the project.
        entries = (
            entries_of(Path(path), True, registry) if Path(path).is_file() else _dataset(Path(path))
        )
    else:
        entries, path, wanted = _dataset(Path()), "The dataset", reference
    if not wanted and len(entries) == 1:
        return entries[0]
    for entry in entries:
        if wanted in (entry.spec.id, entry.spec.name):
            return entry
    for entry in entries:
        if wanted.partition("::")[0] in (entry.class_name, entry.spec.id, entry.spec.name):
            return entry
    names = [name for entry in entries for name in (entry.spec.id, entry.class_name)]
    problem = f'has no case "{wanted}".{did_you_mean(wanted, names)}'
    example = (
        f"{shown(entries[0].path)}::{entries[0].spec.id}" if colons or not wanted else names[0]
    )
    raise SolverTestsError(
        f"{path or 'The dataset'} {problem if wanted else 'has several cases.'} "
        f"Name one by its id or name, as in {example}"
    )


def _dataset(file: Path) -> list[Entry]:
    """Return the cases of the dataset's file of that name, or with no name all of them."""
    files = [path for path, _ in suite_files([bundled_suite()]) if file.name in ("", path.name)]
    if not files:
        raise SolverTestsError(f"{file} does not exist, or is no file.")
    return [entry for path in files for entry in entries_of(path, named=False)]


class Progress:
    """A status line on standard error: rewritten on a terminal, repeated now and then in a log."""

    def __init__(self, title: str) -> None:
        self._title = title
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

    def count(self, cases: Sequence[Entry], done: int) -> None:
        if done < len(cases):
            self.show(f"{self._title}[{done + 1}/{len(cases)}] {cases[done].spec.id}")

    def clear(self) -> None:
        if self._terminal:
            print("\r\033[K", end="", file=self._stream, flush=True)


@contextmanager
def progress(title: str = "") -> Iterator[Progress]:
    line = Progress(title)
    try:
        yield line
    finally:
        line.clear()
