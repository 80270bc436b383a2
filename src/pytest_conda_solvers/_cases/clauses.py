"""The clauses of conda's standards that a case can cite, as the dataset lists them."""

import csv
from dataclasses import dataclass

from .paths import bundled_suite


@dataclass(frozen=True, slots=True)
class Clause:
    id: str
    """The standard and a word, as in ``CEP29-glob``."""
    lines: str
    """Where it stands in the standard's text, at the commit that the dataset's cases link to."""
    level: str
    text: str
    why_not: str
    """Why no case can test it, or empty."""

    @property
    def standard(self) -> str:
        return self.id.partition("-")[0].replace("CEP", "CEP ")


def load_clauses() -> list[Clause]:
    with (bundled_suite() / "clauses.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Clause(**{k: "" if v == "-" else v for k, v in row.items()}) for row in rows]
