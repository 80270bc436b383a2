"""The releases that broke or mended cases."""

from collections.abc import Mapping
from itertools import pairwise

from .._judging.symptom import Symptom
from .table import VALID, Cell, Change, Kind, Table

VERBS: Mapping[Kind, str] = {
    "regression": "broke",
    "fix": "mended",
    "other failure": "changed the failure of",
    "other answer": "changed its valid answer to",
}
_SIGNS = {"pass": ".", "differs": "d", "fail": "X", "skip": " ", "error": "E"}


def kind_of_turn(before: Cell, now: Cell) -> Kind | None:
    if (before.outcome in VALID) != (now.outcome in VALID):
        return "fix" if now.outcome in VALID else "regression"
    if before.outcome in VALID:
        return None if before.outcome == now.outcome else "other answer"
    return (
        None
        if Symptom.parse(before.symptom).is_like(Symptom.parse(now.symptom))
        else "other failure"
    )


def outcome_of(cell: Cell) -> str:
    return f"fail ({cell.symptom})" if cell.outcome == "fail" else cell.outcome


def turns_of(table: Table) -> list[Change]:
    """A release that skips a case says nothing of it, so the one before it is compared."""
    turns = []
    for row in table.cases:
        asked = [each for each in row.results.items() if each[1].outcome not in ("skip", "error")]
        for (earlier, before), (release, now) in pairwise(asked):
            if kind := kind_of_turn(before, now):
                version = earlier.partition("@")[2]
                turn = Change(
                    kind=kind,
                    file=row.file,
                    id=row.id,
                    name=row.name,
                    backend=release,
                    before=before.outcome,
                    now=now.outcome,
                    why=f"{outcome_of(now)}, after {outcome_of(before)} on {version}",
                )
                turns.append(turn)
    return turns


def turn_groups(table: Table) -> list[tuple[str, Kind, list[Change]]]:
    """Return a title for each release and kind of turn, with those turns, the newest first."""
    return [
        (f"{table.backends[release]} {verb}", kind, turns)
        for release in reversed(table.backends)
        for kind, verb in VERBS.items()
        if (turns := [t for t in table.turns or () if (t.backend, t.kind) == (release, kind)])
    ]


def history_verdict(table: Table) -> str:
    first, *_, last = table.backends.values()
    changed = len({(turn.file, turn.id) for turn in table.turns or ()})
    return (
        f"Cases whose outcome changed in the {len(table.backends)} releases from {first} to "
        f"{last}: {changed} of {len(table.cases)}."
    )


def history_as_text(table: Table) -> str:
    """Each case has a sign for each release, the oldest first."""
    rows = {row.key: row for row in table.cases}
    width = max(len(row.id) for row in table.cases)
    lines = []
    for title, _, turns in turn_groups(table):
        lines.append(f"{title}:")
        for turn in turns:
            signs = "".join(_SIGNS[c.outcome] for c in rows[turn.file, turn.id].results.values())
            lines.append(f"  {turn.id:{width}} |{signs}| {' '.join(turn.name.split())}: {turn.why}")
    if lines:
        lines.append(
            'Between the bars, a sign a release: "." pass, "X" fail, "d" differs, " " skip'
        )
    lines += dict.fromkeys(c.detail for _, _, c in table.unexpected() if c.outcome == "error")
    for name in table.unasked:
        lines.append(f"Every case was skipped on {name}: {table.cases[0].results[name].reason}")
    return "\n".join([*lines, history_verdict(table)]) + "\n"
