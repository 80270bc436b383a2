"""A comparison: cases by backends. These records are also its JSON format.

A new field has a default, so that what an earlier release stored still opens.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal

from msgspec import Struct

FORMAT_VERSION = 1

Status = Literal["pass", "fail", "xfail", "xpass", "differs", "skip", "error"]
Agreement = Literal["disagree", "all wrong", "other answers", "not all asked", "agree"]
Kind = Literal["regression", "fix", "other failure", "other answer", "status", "added", "gone"]

STATUSES: tuple[Status, ...] = ("pass", "differs", "xfail", "fail", "xpass", "error", "skip")
RIGHT: tuple[Status, ...] = ("pass", "xpass")
VALID: tuple[Status, ...] = (*RIGHT, "differs")
WRONG: tuple[Status, ...] = ("fail", "xfail", "error")
UNEXPECTED: tuple[Status, ...] = ("fail", "xpass", "error")
AGREEMENTS: Mapping[Agreement, str] = {
    "disagree": "The backends disagree",
    "all wrong": "No backend passes",
    "other answers": "Right on each backend that was asked, with different answers",
    "not all asked": "Not put to every backend",
    "agree": "The backends agree",
}


class Cell(Struct, kw_only=True, omit_defaults=True):
    outcome: Status
    seconds: float | None = None
    reason: str = ""
    """Why the case is skipped, or is expected to fail."""
    symptom: str = ""
    answer: str = ""
    """What the backend did if it gave no state, such as "crashed with KeyError"."""
    detail: str = ""
    final_state: list[str] | None = None
    samples: list[float] = []
    """The seconds of each timed run of ``bench``. ``seconds`` is then their median."""
    peak_mib: int | None = None


class Row(Struct, kw_only=True, omit_defaults=True):
    file: str
    id: str
    name: str
    tags: list[str] = []
    cites: list[str] = []
    requested: list[str] = []
    """The names of the packages that the case asks for."""
    digest: str = ""
    """Changes when the input or the expectation of the case does."""
    agreement: Agreement
    results: dict[str, Cell]

    @property
    def key(self) -> tuple[str, str]:
        return self.file, self.id


class Change(Struct, kw_only=True, omit_defaults=True):
    """How one backend's result on one case differs from the baseline."""

    kind: Kind
    file: str
    id: str
    name: str
    backend: str
    before: Status | Literal["new"]
    now: Status | Literal["gone"]
    differences: list[str] = []
    """Lines for what only the baseline has ("- ") and what only this run has ("+ ")."""
    why: str = ""
    """What makes a regression of two valid answers: an older version, or a slower solve."""
    edited: bool = False
    """Whether the case itself is another than in the baseline."""

    def __str__(self) -> str:
        why = f", {self.why}" if self.why else ""
        return f"{self.file}::{self.id} on {self.backend}: {self.before} -> {self.now}{why}"


class Changes(Struct, kw_only=True):
    compared: int
    """How many results both runs have."""
    notes: list[str]
    """What was not compared, and how the runs were set up differently."""
    results: list[Change]

    def of(self, kind: Kind) -> list[Change]:
        return [change for change in self.results if change.kind == kind]


class Table(Struct, kw_only=True, omit_defaults=True):
    format_version: Literal[1]
    changes: Changes | None = None
    backends: dict[str, str]
    """Each backend's name, and its name with its version."""
    oracle: Literal["valid", "best"] = "valid"
    options: list[str] = []
    """The options of ``compare`` under which a case runs as it did here."""
    paths: list[str] = []
    """The files and folders that were asked for."""
    deselected: dict[str, list[str]] = {}
    """By file, the IDs of the cases that exist but were not selected."""
    unasked: list[str] = []
    """The backends that were to be tested, and skipped every case."""
    turns: list[Change] | None = None
    """Of ``history``: each result that is not as on the last release that was asked."""
    yardstick: float | None = None
    """Of ``bench``: the seconds of a fixed task, which tell how fast the machine was."""
    cases: list[Row]

    def sort_by_agreement(self) -> None:
        self.cases.sort(key=lambda row: list(AGREEMENTS).index(row.agreement))

    @property
    def timed(self) -> bool:
        return any(cell.seconds is not None for r in self.cases for cell in r.results.values())

    def counts(self, solver: str) -> Counter[Status]:
        return Counter(row.results[solver].outcome for row in self.cases)

    def seconds(self, solver: str) -> float:
        return sum(row.results[solver].seconds or 0 for row in self.cases)

    def groups(self) -> list[tuple[str, list[Row]]]:
        """Return the rows under the title of their agreement, the disagreements first."""
        titles = dict(AGREEMENTS)
        if len(self.backends) == 1:
            titles["agree"] = "The backend passes"
        rows: dict[Agreement, list[Row]] = {key: [] for key in titles}
        for row in self.cases:
            rows[agreement_of(row.results.values())].append(row)
        return [(f"{titles[key]} ({len(each)})", each) for key, each in rows.items() if each]

    def unexpected(self) -> list[tuple[Row, str, Cell]]:
        cells = ((row, name, cell) for row in self.cases for name, cell in row.results.items())
        return [each for each in cells if each[2].outcome in UNEXPECTED]

    @property
    def failed(self) -> bool:
        """With a baseline, a wrong result is a failure only if it is a regression."""
        wrong = self.changes.of("regression") if self.changes else self.unexpected()
        if self.turns is not None:  # a history is made of failures, so only mistakes count
            wrong = [each for each in self.unexpected() if each[2].outcome == "error"]
        return bool(wrong or self.unasked)


def agreement_of(cells: Collection[Cell]) -> Agreement:
    ran = [cell for cell in cells if cell.outcome != "skip"]
    valid = {cell.outcome in VALID for cell in ran}
    if False in valid:
        return "disagree" if True in valid else "all wrong"
    states = {None if cell.final_state is None else tuple(cell.final_state) for cell in ran}
    differs = any(cell.outcome == "differs" for cell in ran)
    if differs or len(states) > 1:
        return "other answers"
    return "agree" if len(ran) == len(cells) else "not all asked"
