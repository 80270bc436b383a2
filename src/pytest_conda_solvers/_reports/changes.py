"""Find what changed between two comparisons, and sum it up."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath

from .._errors import SolverTestsError
from .._specs import SpecError, Version, version_of
from .._timing.statistics import slowdown
from .history import history_verdict
from .table import (
    RIGHT,
    STATUSES,
    UNEXPECTED,
    VALID,
    WRONG,
    Cell,
    Change,
    Changes,
    Kind,
    Row,
    Table,
)

KINDS: Mapping[Kind, tuple[str, str]] = {
    "regression": ("regression", "regressions"),
    "fix": ("fix", "fixes"),
    "other failure": ("other failure than before", "other failures than before"),
    "other answer": ("other valid answer", "other valid answers"),
    "status": ("other change of outcome", "other changes of outcome"),
    "added": ("result added", "results added"),
    "gone": ("result gone", "results gone"),
}
"""The name of each kind for one and for several, the most important kind first."""
SLOWER_TIMES, SLOWER_SECONDS = 5, 2
"""A solve has regressed if it lost both. Another machine, or a busy one, costs less."""
NOT_SELECTED = "In the baseline, but not selected"


def changes_between(old: Table, new: Table) -> Changes:
    before = {row.key: row for row in old.cases}
    shared = [name for name in new.backends if name in old.backends]
    compared = len(shared) * sum(row.key in before for row in new.cases)
    if not compared:
        raise SolverTestsError(
            "the baseline shares no case and backend with this run, so nothing was compared. "
            "Run from the same folder, with the same paths and backends, or write a new baseline."
        )
    gone, left_out = _missing(old, new)
    pairs = [(before.get(row.key), row, name) for row in new.cases for name in new.backends]
    changes = [
        *(_change(was, row, name, _pace(old, new)) for was, row, name in pairs),
        *(_change(row, None, name, 1) for row in gone for name in shared),
    ]
    results = sorted(filter(None, changes), key=lambda c: (list(KINDS).index(c.kind), c.file, c.id))
    return Changes(compared=compared, notes=list(_notes(old, new, left_out)), results=results)


def sections(changes: Changes) -> list[tuple[str, list[Change]]]:
    """Return the changes of each kind that has any, under a title."""
    groups = ((several, changes.of(kind)) for kind, (_, several) in KINDS.items())
    return [(f"{title.capitalize()} ({len(each)})", each) for title, each in groups if each]


def verdict_of(table: Table) -> str:
    """Return the one line that a reader needs."""
    if not table.unasked:
        return _verdict(table)
    return f"Every case was skipped on {', '.join(table.unasked)}. {_verdict(table)}"


def _verdict(table: Table) -> str:
    if table.turns is not None:
        return history_verdict(table)
    if changes := table.changes:
        counts = ((len(changes.of(kind)), names) for kind, names in KINDS.items())
        parts = [counted(count, *names) for count, names in counts if count]
        if not changes.of("regression"):
            parts.insert(0, "No regressions" if parts else "No changes")
        return f"{', '.join(parts)}; {counted(changes.compared, 'result')} compared."
    totals = {s: sum(table.counts(name)[s] for name in table.backends) for s in STATUSES}
    bad = ", ".join(f"{totals[status]} {status}" for status in UNEXPECTED if totals[status])
    rest = ", ".join(f"{n} {s}" for s, n in totals.items() if n and s not in UNEXPECTED)
    scope = f"{counted(len(table.cases), 'case')} on {counted(len(table.backends), 'backend')}"
    return f"{bad or 'Nothing unexpected'} in {scope}{f' ({rest})' if rest else ''}."


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def _missing(old: Table, new: Table) -> tuple[list[Row], list[Row]]:
    """Return the baseline's cases that no longer exist, and those that were not asked for."""
    present = {row.key for row in new.cases}
    deselected = {(file, each) for file, ids in new.deselected.items() for each in ids}
    files = {file for file, _ in (*present, *deselected)}
    gone: list[Row] = []
    left_out: list[Row] = []
    for row in old.cases:
        if row.key not in present:
            # A file that was deleted still belongs to the nearest folder that was asked for.
            above = filter(PurePath(row.file).is_relative_to, old.paths)
            read = row.file in files or max(above, key=len, default=None) in new.paths
            (gone if read and row.key not in deselected else left_out).append(row)
    return gone, left_out


def _notes(old: Table, new: Table, left_out: list[Row]) -> Iterator[str]:
    files = {row.file for row in left_out} - new.deselected.keys()
    if absent := [*sorted(files), *(name for name in old.backends if name not in new.backends)]:
        yield f"In the baseline, but not in this run: {', '.join(absent)}"
    if count := sum(row.file not in files for row in left_out):
        yield f"{NOT_SELECTED}: {counted(count, 'case')}"
    if old.timed != new.timed:
        yield "Only one of the runs has times, so slower solves were not looked for"
    if (pace := _pace(old, new)) != 1:
        yield f"The machine took {pace:.2f} times as long for a fixed task, which is allowed for"
    if old.yardstick:
        digests = {row.key: row.digest for row in old.cases}
        if edited := [
            row.id for row in new.cases if digests.get(row.key, row.digest) != row.digest
        ]:
            yield f"Captured otherwise, so their times were not compared: {', '.join(edited)}"
    if old.oracle != new.oracle:
        yield f"The oracle was {old.oracle}, and is now {new.oracle}"
    for name, described in new.backends.items():
        if old.backends.get(name, described) != described:
            yield f"{old.backends[name]} is now {described}"


def _change(old: Row | None, new: Row | None, backend: str, pace: float) -> Change | None:
    before, now = (row.results.get(backend) if row else None for row in (old, new))
    differences = _differences(before, now) if before and now else []
    row, kind = new or old, _kind(before, now, bool(differences))
    edited = bool(old and new and old.digest and new.digest and old.digest != new.digest)
    why = ""
    if row and before and now and not edited and {before.outcome, now.outcome} <= {*VALID}:
        why = _older(before, now, row.requested) or _slower(before, now, pace)
    if row is None or (kind := "regression" if why else kind) is None:
        return None
    return Change(
        kind=kind,
        file=row.file,
        id=row.id,
        name=row.name,
        backend=backend,
        before=before.outcome if before else "new",
        now=now.outcome if now else "gone",
        differences=differences,
        why=why,
        edited=edited,
    )


def _older(before: Cell, now: Cell, requested: list[str]) -> str:
    """Say what fell to an older version with nothing gained for it.

    What the case asks for counts first. An answer that has become the expected one lost nothing.
    """
    if before.outcome not in RIGHT and now.outcome in RIGHT:
        return ""
    old, new = _versions(before), _versions(now)
    moved = [name for name in old if name in new and old[name][0] != new[name][0]]
    moved = [name for name in moved if name in requested] or moved
    if not moved or any(new[name][0] > old[name][0] for name in moved):
        return ""
    more = f" and {len(moved) - 1} more" if moved[1:] else ""
    return f"older: {moved[0]} {old[moved[0]][1]} -> {new[moved[0]][1]}{more}"


def _versions(cell: Cell) -> dict[str, tuple[Version, str]]:
    versions = {}
    for record in cell.final_state or ():
        # With skip_oracle, a passing answer may hold anything.
        with suppress(SpecError, ValueError):
            name, version, _ = record.partition("::")[2].rsplit("-", 2)
            versions[name] = version_of(version), version
    return versions


def _pace(old: Table, new: Table) -> float:
    """Return how many times as long the machine took for the same work."""
    return new.yardstick / old.yardstick if old.yardstick and new.yardstick else 1


def _slower(before: Cell, now: Cell, pace: float) -> str:
    if before.samples and now.samples:
        factor = slowdown([each * pace for each in before.samples], now.samples)
        return f"slower by {factor - 1:.0%}" if factor else ""
    old, new = before.seconds, now.seconds
    if old is None or new is None or new < max(old * SLOWER_TIMES, old + SLOWER_SECONDS):
        return ""
    return f"slower: {old:.3g} s -> {new:.3g} s"


def _kind(before: Cell | None, now: Cell | None, differs: bool) -> Kind | None:
    old, new = (cell.outcome if cell else None for cell in (before, now))
    if old in VALID and new not in VALID:
        return "regression"
    if (new == "error" and old != "error") or (new == "fail" and old not in WRONG):
        return "regression"
    if old is None or new is None:
        return "added" if new else "gone"
    if old in WRONG and new in VALID:
        return "fix"
    if old in WRONG and new in WRONG and differs:
        return "other failure"
    if old in VALID and new in VALID and (differs or (old in RIGHT) != (new in RIGHT)):
        return "other answer"
    return "status" if old != new else None


def _differences(before: Cell, now: Cell) -> list[str]:
    if "skip" in (before.outcome, now.outcome):
        return [f"+ skipped: {now.reason}"] if before.outcome != "skip" and now.reason else []
    # An earlier release stored no symptom, and no answer for a refusal that was right.
    if not (before.answer or before.final_state is not None or now.final_state is not None):
        return []
    old, new = _answer(before), _answer(now)
    if old == new and before.symptom and now.symptom:
        old, new = [f"symptom: {before.symptom}"], [f"symptom: {now.symptom}"]
    lines = [
        *(f"- {line}" for line in old if line not in new),
        *(f"+ {line}" for line in new if line not in old),
    ]
    # The two versions of a package go side by side.
    both_solved = before.final_state and now.final_state
    return sorted(lines, key=_package) if both_solved else lines


def _answer(cell: Cell) -> list[str]:
    if cell.final_state is not None:
        return cell.final_state or ["an empty environment"]
    return [cell.answer or "no solution"]


def _package(line: str) -> str:
    return line.partition("::")[2].rsplit("-", 2)[0]
