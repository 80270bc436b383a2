"""The page of known faults, from the marks in the dataset. Run this file to rewrite the page."""

import re
from pathlib import Path

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._solving.names import WELL_KNOWN

PAGE = Path(__file__).parents[2] / "docs" / "solvers" / "known-faults.md"
KINDS = {"core": "Breaks a rule or a standard", "conda-policy": "Departs from conda's policy"}


def dataset():
    return [entry for path in sorted(bundled_suite().glob("*.yaml")) for entry in load_suite(path)]


def page(entries):
    """Return the page's own introduction, and below it a section for each backend."""
    introduction = PAGE.read_text(encoding="utf-8").partition("\n## ")[0]
    return "\n".join([introduction, *(line for b in WELL_KNOWN for line in _section(b, entries))])


def _section(backend, entries):
    yield from (f"## {backend}", "")
    for tag, heading in KINDS.items():
        cases = {}
        for entry in entries:
            if tag in entry.spec.tags and (reason := entry.xfail_reason(backend)):
                cases.setdefault(reason, []).append(entry.spec.id)
        if cases:
            yield from (f"| Cases | {heading} |", "| --- | --- |")
            for reason, ids in cases.items():
                text = re.sub(r"([|*_<\[])", r"\\\1", reason)
                yield f"| {', '.join(ids)} | {text} |"
            yield ""


if __name__ == "__main__":
    PAGE.write_text(page(dataset()), encoding="utf-8")
