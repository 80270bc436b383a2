"""What ``history`` and ``bisect`` share: results on releases, each computed once."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from .._cases.paths import cache_folder, index_files
from .._cases.suite import Entry
from .._errors import AdapterError
from .._files import write_file
from .._judging.harness import Harness
from .._judging.pool import WorkerPool
from .._judging.settings import RunSettings
from .._reports.table import Cell
from ._common import progress
from ._results import cell_on


class ReleaseResults:
    """A result is kept for as long as its case, the settings and our own code are the same."""

    def __init__(self, settings: RunSettings, entries: Sequence[Entry], jobs: int = 1) -> None:
        self._settings, self._jobs = settings, jobs
        self._entries = [entry.without_known_faults() for entry in entries]
        files = sorted(Path(__file__).parents[1].rglob("*.py"))
        for folder in settings.channels.values():
            files += index_files(folder)
        shared = (_digest(map(Path.read_bytes, files)), list(settings.channels), settings.limits)
        self._keys = [
            _digest([msgspec.json.encode((shared, settings.oracle, each.locate(), each.spec))])
            for each in self._entries
        ]

    def on(self, release: str) -> list[Cell]:
        """A release that cannot be installed, or cannot solve the plainest case, skips them all."""
        paths = [cache_folder() / "results" / release / f"{key}.json" for key in self._keys]
        cells = dict(zip(paths, map(_stored, paths), strict=True))
        wanted = {path: e for path, e in zip(paths, self._entries, strict=True) if not cells[path]}
        if wanted:
            settings, entries = replace(self._settings, solvers=[release]), list(wanted.values())
            try:
                with WorkerPool(settings, self._jobs) as pool, progress(f"{release} ") as line:
                    pool.harness.backend(release)
                    new = pool.map(_run, list(wanted.items()), partial(line.count, entries))
            except AdapterError as error:
                new = [Cell(outcome="skip", reason=str(error))] * len(wanted)
            cells.update(zip(wanted, new, strict=True))
        return [cell for cell in cells.values() if cell]


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:24]


def _stored(path: Path) -> Cell | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Cell)
    return None


def _run(harness: Harness, job: tuple[Path, Entry]) -> Cell:
    path, entry = job
    cell = cell_on(harness, entry, harness.settings.solvers[0])
    if cell.outcome != "error":
        write_file(path, msgspec.json.encode(cell).decode())
    return cell
