"""Write the pages that the browser opens. This runs in the environment that has the solvers.

small.html is a real comparison against a baseline. large.html repeats its cases 6,000 times over.
"""

import contextlib
import os
import sys
from pathlib import Path

import msgspec
import yaml

from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._cli import main
from pytest_conda_solvers._reports.page import as_html
from pytest_conda_solvers._reports.page.dossier import dossier_of
from pytest_conda_solvers._reports.stored import load_table

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>&amp;"
PACKAGES = [
    {"name": "app", "version": "1", "depends": ["lib <2", "fonts"]},
    {"name": "fonts", "version": "1", "depends": ["app", "fonts"], "constrains": ["lib <3"]},
    {"name": "lib", "version": "1"},
    {"name": "lib", "version": "2"},
]


def case(id, name, request="app", **fields):
    expectation = (
        {"kind": "unsatisfiable"} if "error" in fields else {"kind": "solve", "output": {}}
    )
    given = {"packages": PACKAGES, "specs_to_add": request}
    return {"name": name, "id": id, "input": given, **expectation, **fields}


def cases(wanted):
    return [
        case("PLAIN", "an ordinary install", tags=["core", "installing"], cites="CEP29-or"),
        case("ONLY", "for classic alone", solvers="classic", tags=["core", "installing"]),
        case("MOVED", "what the baseline passed", output={"includes": wanted}, tags="installing"),
        case(
            "CLASH",
            "two requests in conflict",
            ["app", "lib 2"],
            tags=["core", "refusing"],
            description="The application holds the library back.",
            provenance={"url": "https://example.org/report"},
            error={"message_includes": "The following specifications"},
        ),
        case(
            "it's #1 & 100%",
            MARKUP,
            description=MARKUP,
            provenance={"url": "javascript:document.title='run'"},
            xfail_solvers="libmamba",
            xfail_reason=MARKUP,
        ),
    ]


def compare(wanted, *options):
    Path("cases.yaml").write_text(yaml.safe_dump({"tests": cases(wanted)}), encoding="utf-8")
    with open(os.devnull, "w") as table, contextlib.redirect_stdout(table):
        status = main(["compare", "cases.yaml", "--solver=classic", "--solver=libmamba", *options])
    assert status == 1


def multiplied(table, dossiers, size):
    """Return the page of a comparison whose cases are repeated under new IDs."""
    rows = [table.cases[number % len(table.cases)] for number in range(size)]
    copies = [msgspec.structs.replace(row, id=f"COPY{n:04}") for n, row in enumerate(rows)]
    by_copy = {copy.key: dossiers[row.key] for copy, row in zip(copies, rows, strict=True)}
    return as_html(msgspec.structs.replace(table, cases=copies, changes=None), by_copy)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    compare("lib 1", "--json=old.json")
    compare("lib 2", "--json=new.json", "--baseline=old.json", "--html=small.html")
    entries = load_suite(Path("cases.yaml"))
    found = {("cases.yaml", entry.spec.id): dossier_of(entry, {}) for entry in entries}
    Path("large.html").write_text(multiplied(load_table(Path("new.json")), found, 6000), "utf-8")
    Path("cases.yaml").unlink()  # or a pytest run at the top would collect it
