"""What heads the page. It counts cases, never results, so that each number can list its own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..scores import topics_of
from ..table import UNEXPECTED, Change, Kind, Row, Status, Table

KINDS: Mapping[Kind, tuple[str, str]] = {
    "regression": ("got worse", "core"),
    "fix": ("fixed", "pass"),
    "other failure": ("failing in another way", "wrong"),
    "other answer": ("with another valid answer", "policy"),
    "status": ("with another outcome", "skip"),
    "added": ("added", "added"),
    "gone": ("gone", "gone"),
}
"""What is said of the cases with each kind of change, and the grade whose sign it takes."""


@dataclass(frozen=True)
class ChangeGroup:
    """The cases that have one kind of change on some backend."""

    kind: Kind
    cases: list[tuple[Row, list[list[Change]]]]
    """Each with its changes. Those that differ only in their backend stand together."""

    @property
    def topics(self) -> list[tuple[str, int]]:
        topics = (topic for row, _ in self.cases for topic in dict.fromkeys(topics_of(row)))
        return Counter(topics).most_common()


def change_groups(table: Table, baseline: Table | None) -> list[ChangeGroup]:
    if not (table.changes and baseline):
        return []
    rows = {row.key: row for row in (*baseline.cases, *table.cases)}
    groups = []
    for kind in KINDS:
        cases: dict[tuple[str, str], dict[tuple[str, ...], list[Change]]] = {}
        for change in table.changes.of(kind):
            effect = (change.before, change.now, change.why, *change.differences)
            cases.setdefault((change.file, change.id), {}).setdefault(effect, []).append(change)
        if cases:
            groups.append(ChangeGroup(kind, [(rows[k], [*v.values()]) for k, v in cases.items()]))
    return groups


def totals(table: Table) -> dict[Status, int]:
    """Return how many cases have each unexpected outcome on some backend."""
    counts = Counter(s for row in table.cases for s in {c.outcome for c in row.results.values()})
    return {status: counts[status] for status in UNEXPECTED if counts[status]}


class Heads(NamedTuple):
    columns: list[tuple[str, str]]
    """A name and its small print."""
    shared: str = ""


def heads_of(table: Table) -> Heads:
    """If all columns are releases of one tool, as in "pixi@0.59", its name stands only once."""
    parts = [name.partition("@") for name in table.backends]
    if len({tool for tool, _, _ in parts}) == 1 and all(version for _, _, version in parts):
        return Heads([(version, "") for _, _, version in parts], parts[0][0])
    described = zip(parts, table.backends.values(), strict=True)
    return Heads(
        [(tool, version or text.removeprefix(tool)) for (tool, _, version), text in described]
    )
