"""Write the pages that the browser opens. This runs in the environment that has the solvers.

small.html and states.html are real comparisons against a baseline. lost.html is the first without
its suite, and large.html repeats its cases. releases.html and worse.html have the cases of the
dataset, with made-up results.
"""

import contextlib
import os
import random
import sys
from pathlib import Path

import msgspec
import yaml

from pytest_conda_solvers._cases.paths import bundled_suite, find_channels
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._cli import main
from pytest_conda_solvers._reports.changes import changes_between
from pytest_conda_solvers._reports.page import as_html
from pytest_conda_solvers._reports.page.dossier import dossier_of
from pytest_conda_solvers._reports.rows import portable, row_of
from pytest_conda_solvers._reports.stored import load_table
from pytest_conda_solvers._reports.table import STATUSES, Cell, Table
from pytest_conda_solvers._world.channels import FolderChannel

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


def changing_cases(old):
    """Cases that the new run fixes, breaks, adds, loses and leaves out."""
    wrong, right = {"includes": "lib 2"}, {"includes": "lib 1"}
    return [
        case("MENDED", "a listed fault", output=wrong if old else right, xfail_solvers="classic"),
        case("TYPO", "a mistake", output=right if old else {"includes": "lob"}),
        case("OLD" if old else "NEW", "in one run only", solvers="classic"),
        case("UNASKED", "left out of the new run"),
    ]


def compare(suite, *options):
    Path("cases.yaml").write_text(yaml.safe_dump({"tests": suite}), encoding="utf-8")
    run("compare", "cases.yaml", "--solver=classic", "--solver=libmamba", *options)


def run(*arguments):
    with open(os.devnull, "w") as table, contextlib.redirect_stdout(table):
        assert main(arguments) == 1


def dossiers_of(entries):
    folders = {name: FolderChannel(name, path) for name, path in find_channels([]).items()}
    return {(portable(e.path), e.spec.id): dossier_of(e, folders) for e in entries}


def made_up(entries, backends, outcome):
    """Return a table in which ``outcome`` gives the results for the number of each case."""

    def cell(status):
        state = [f"inline/noarch::lib-{1 if status in ('pass', 'xpass') else 2}-0"]
        return Cell(outcome=status, final_state=state, seconds=0.01)

    rows = [row_of(e, {b: cell(outcome(n)) for b in backends}) for n, e in enumerate(entries)]
    return Table(format_version=1, backends={b: b for b in backends}, cases=rows)


def write_dataset_pages():
    entries = [e for path in sorted(bundled_suite().glob("*.yaml")) for e in load_suite(path)]
    dossiers, rng = dossiers_of(entries), random.Random(0)
    releases = [f"micromamba@1.5.{patch}" for patch in range(14)]
    table = made_up(entries, releases, lambda _: rng.choice([*STATUSES, *["pass"] * 20]))
    Path("releases.html").write_text(as_html(table, dossiers), "utf-8")
    worse = rng.sample(range(len(entries)), 19)
    old = made_up(entries, ["micromamba"], lambda _: "pass")
    new = made_up(entries, ["micromamba"], lambda number: "fail" if number in worse else "pass")
    new.changes = changes_between(old, new)
    Path("worse.html").write_text(as_html(new, dossiers, old), "utf-8")


def multiplied(table, dossiers, size):
    """Return the page of a comparison whose cases are repeated under new IDs."""
    rows = [table.cases[number % len(table.cases)] for number in range(size)]
    copies = [msgspec.structs.replace(row, id=f"COPY{n:04}") for n, row in enumerate(rows)]
    by_copy = {copy.key: dossiers[row.key] for copy, row in zip(copies, rows, strict=True)}
    return as_html(msgspec.structs.replace(table, cases=copies, changes=None), by_copy)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    compare(cases("lib 1"), "--json=old.json")
    compare(cases("lib 2"), "--json=new.json", "--baseline=old.json", "--html=small.html")
    found = dossiers_of(load_suite(Path("cases.yaml")))
    Path("large.html").write_text(multiplied(load_table(Path("new.json")), found, 6000), "utf-8")
    Path("cases.yaml").replace("cases.txt")  # or a pytest run at the top would collect it
    run("diff", "old.json", "new.json", "--html=lost.html")
    compare(changing_cases(old=True), "--json=old.json")
    compare(
        changing_cases(old=False), "-k=not UNASKED", "--baseline=old.json", "--html=states.html"
    )
    Path("cases.yaml").unlink()
    write_dataset_pages()
    Path("path.txt").write_text(os.environ["PATH"], "utf-8")  # where a copied command is found
