"""Which clauses of the standards the cases cite, and how each backend does on those cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from .._cases.clauses import Clause
from .._cases.suite import Entry
from .._errors import did_you_mean
from ..models import listed
from .scores import scoreboard, standards_of
from .table import Table


def coverage_lines(clauses: Sequence[Clause], entries: Sequence[Entry]) -> Iterator[str]:
    """Yield each clause with the IDs of its cases, and then the totals."""
    cited: dict[str, list[str]] = {clause.id: [] for clause in clauses}
    for entry in entries:
        for name in cited.keys() & listed(entry.spec.cites):
            cited[name].append(entry.spec.id)
    for standard, group in groupby(clauses, lambda clause: clause.standard):
        yield standard
        for clause in group:
            yield f"  {clause.id} ({clause.level}, lines {clause.lines}): {clause.text}"
            lack = f"not testable: {clause.why_not}" if clause.why_not else "NO CASE"
            yield f"    {' '.join(cited[clause.id]) or lack}"
    covered = sum(map(bool, cited.values()))
    untestable = sum(bool(clause.why_not) and not cited[clause.id] for clause in clauses)
    yield (
        f"clauses: {len(clauses)}, with a case: {covered}, not testable: {untestable}, "
        f"without a case: {len(clauses) - covered - untestable}"
    )


def unknown_citations(clauses: Sequence[Clause], entries: Sequence[Entry]) -> Iterator[str]:
    """Yield a message for each citation that counts for no clause."""
    known = [clause.id for clause in clauses]
    for entry in entries:
        for index, name in enumerate(listed(entry.spec.cites)):
            if name not in known:
                yield (
                    f'{entry.locate("cites", index)}: there is no clause "{name}".'
                    f"{did_you_mean(name, known)} Cite one of those above, or move it to rule."
                )


def standards_table(table: Table) -> Iterator[str]:
    """Yield Markdown with a row for each standard and a column for each backend."""
    yield _row("Standard", "Cases", *table.backends)
    yield _row(*["---"] * (2 + len(table.backends)))
    for line in scoreboard(table, standards_of):
        yield _row(line.name, str(line.cases), *map(_score, line.grades.values()))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _score(grades: Counter[str]) -> str:
    """Return the passes out of the cases that ran, and how many did not."""
    ran = grades.total() - grades["skip"]
    skipped = f" ({grades['skip']} skipped)" if grades["skip"] else ""
    return f"{grades['pass']}/{ran}{skipped}" if ran else "skipped"
