"""Find what got worse since an earlier comparison."""

from codecs import BOM_UTF8
from pathlib import Path

import msgspec

from .._errors import SolverTestsError
from .table import RIGHT, Status, Table


def load_baseline(path: Path) -> Table:
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(BOM_UTF8), type=Table)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SolverTestsError(
            f"{path} is not a comparison ({error}). Write one with compare --json {path}."
        ) from None


def regressions(old: Table, new: Table) -> list[str]:
    """Return a line for each result that is worse, and for each passing case that has gone."""
    before = {(r.file, r.id, name): c.outcome for r in old.cases for name, c in r.results.items()}
    now = {(r.file, r.id, name): c.outcome for r in new.cases for name, c in r.results.items()}
    if not before.keys() & now.keys():
        raise SolverTestsError(
            "the baseline shares no case and backend with this run, so nothing was compared. "
            "Run from the same folder, with the same paths and backends, or write a new baseline."
        )
    lines = [
        f"{file}::{case} on {solver}: {before.get((file, case, solver), 'new')} -> {status}"
        for (file, case, solver), status in now.items()
        if _is_worse(before.get((file, case, solver)), status)
    ]
    files = {row.file for row in new.cases}
    return lines + [
        f"{file}::{case} on {solver}: {status} -> gone"
        for (file, case, solver), status in before.items()
        if status in RIGHT
        and file in files
        and solver in new.backends
        and (file, case, solver) not in now
    ]


def not_compared(old: Table, new: Table) -> list[str]:
    """Return the files and backends of the baseline that this run left out."""
    files = {row.file for row in old.cases} - {row.file for row in new.cases}
    return [*sorted(files), *(name for name in old.backends if name not in new.backends)]


def _is_worse(before: Status | None, now: Status) -> bool:
    if before in RIGHT:
        return now not in RIGHT
    if now == "error":
        return before != "error"
    return now == "fail" and before not in ("fail", "xfail", "error")
