"""The page of known faults, from the marks in the dataset. Run this file to rewrite the page."""

import re
from pathlib import Path

from pytest_conda_solvers._cases.faults import known_faults
from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._solving.names import WELL_KNOWN

PAGE = Path(__file__).parents[2] / "docs" / "solvers" / "known-faults.md"
KINDS = {"core": "Breaks a rule or a standard", "conda-policy": "Departs from conda's policy"}


def dataset():
    return [entry for path in sorted(bundled_suite().glob("*.yaml")) for entry in load_suite(path)]


def page(entries):
    """Return the page's own introduction, the counts, and a section for each backend."""
    introduction = PAGE.read_text(encoding="utf-8").partition("\n| ")[0]
    counts = [
        "| Backend | Core faults | Their cases | Policy faults | Their cases |",
        "| --- " * 5 + "|",
    ]
    sections = []
    for backend in WELL_KNOWN:
        by_kind = {tag: _faults(backend, tag, entries) for tag in KINDS}
        numbers = [
            n for each in by_kind.values() for n in (len(each), sum(map(len, each.values())))
        ]
        counts.append(f"| {backend} | {' | '.join(map(str, numbers))} |")
        sections += [f"## {backend}", ""]
        for tag, faults in by_kind.items():
            sections += _table(KINDS[tag], faults) if faults else []
    return "\n".join([introduction, *counts, "", *sections])


def _faults(backend, tag, entries):
    """Cases with one reason show one fault."""
    found = {}
    for spec in (entry.spec for entry in entries if tag in entry.spec.tags):
        for fault in known_faults(spec):
            if fault.solver == backend:
                found.setdefault(fault.reason, []).append((spec.id, fault))
    return found


def _table(heading, faults):
    yield from (f"| Cases | Symptom | {heading} |", "| --- | --- | --- |")
    for reason, cases in faults.items():
        ids = ", ".join(
            name + (f" (`{fault.versions.fields['version']}`)" if fault.versions else "")
            for name, fault in cases
        )
        symptoms = ", ".join(dict.fromkeys(fault.symptom for _, fault in cases))
        text = re.sub(r"([|*_<\[])", r"\\\1", reason)
        yield f"| {ids} | {symptoms} | {text} |"
    yield ""


if __name__ == "__main__":
    PAGE.write_text(page(dataset()), encoding="utf-8")
