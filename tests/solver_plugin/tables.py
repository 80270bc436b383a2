"""Made-up comparisons, and readers for the formats."""

import html
import json
import re

from pytest_conda_solvers._reports.table import Cell, Row, Table, agreement_of


def solved(outcome, *records, **fields):
    return Cell(outcome=outcome, final_state=[f"c/noarch::{r}-0" for r in records], **fields)


def raised(outcome, answer="refused with UnsatisfiableError", **fields):
    return Cell(outcome=outcome, answer=answer, **fields)


def row(id, *cells, name="a case", file="cases.yaml", **fields):
    results = {f"b{number}": cell for number, cell in enumerate(cells, 1)}
    agreement = agreement_of(cells)
    return Row(file=file, id=id, name=name, agreement=agreement, results=results, **fields)


def table(*rows, **fields):
    backends = {name: f"{name} 1.0" for name in rows[0].results}
    return Table(format_version=1, backends=backends, cases=list(rows), **fields)


def page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])


def regressions_in(text, markdown, page, stored):
    """Return what each format lists as regressions."""
    text = re.search(r"^Regressions \(\d+\)\n(.*?)(\n\n|\Z)", text, re.DOTALL | re.MULTILINE)[1]
    markdown = re.search(r"<summary>Regressions(.*?)</details>", markdown, re.DOTALL)[1]
    page = re.search(r'<details class="regression"(.*?)</details>', page, re.DOTALL)[1]
    return (
        re.findall(r"^  (\S.*)", text, re.MULTILINE),
        [html.unescape(m).replace("\\", "") for m in re.findall(r"\*\*(.*)\*\*<br>", markdown)],
        [html.unescape(m) for m in re.findall(r'data-change="(.*?)"', page)],
        [
            "{file}::{id} on {backend}: {before} -> {now}".format(**change)
            for change in json.loads(stored)["changes"]["results"]
            if change["kind"] == "regression"
        ],
    )
