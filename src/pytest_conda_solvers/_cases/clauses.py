"""The clauses of conda's standards that a case can cite, as the dataset lists them."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass

from .paths import bundled_suite

_CEPS = "https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d"
"""The commit whose lines the clauses give."""

TITLES: Mapping[str, str] = {
    "CEP 15": "Hosting repodata and packages separately",
    "CEP 16": "Sharded repodata",
    "CEP 26": "Identifying packages and channels",
    "CEP 29": "The MatchSpec query language",
    "CEP 30": "Virtual packages",
    "CEP 33": "Version literals and their ordering",
    "CEP 34": "Contents of conda packages",
    "CEP 36": "Package metadata files served by channels",
    "CEP 42": "Channel relations in repodata",
    "CEP 43": "Conditional dependencies",
    "CEP 44": "Optional dependency groups",
    "CEP 45": "Simplified variant selection",
    "CEP 46": "The __cuda_arch virtual package",
    "CEP 47": "Index timestamp in package record metadata",
    "CEP 48": "An update strategy for repodata v3",
}


@dataclass(frozen=True, slots=True)
class Clause:
    id: str
    """The standard and a word, as in ``CEP29-glob``."""
    lines: str
    """The first and the last line of the standard's text that state it, as in ``45-46``."""
    level: str
    text: str
    why_not: str
    """Why no case can test it, or empty."""

    @property
    def standard(self) -> str:
        return standard_of(self.id)

    @property
    def url(self) -> str:
        number, (first, last) = int(self.standard.removeprefix("CEP")), self.lines.split("-")
        return f"{_CEPS}/cep-{number:04}.md?plain=1#L{first}-L{last}"


def standard_of(citation: str) -> str:
    """The clause "CEP44-union" belongs to the standard "CEP 44"."""
    return re.sub(r"^CEP\W?(\d+).*", r"CEP \1", citation).partition("-")[0]


def load_clauses() -> list[Clause]:
    with (bundled_suite() / "clauses.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Clause(**{k: "" if v == "-" else v for k, v in row.items()}) for row in rows]
