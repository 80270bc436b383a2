"""Read and write a comparison as JSON, in a layout that suits version control."""

import re
from codecs import BOM_UTF8
from pathlib import Path

import msgspec
from msgspec.structs import replace

from .._errors import SolverTestsError
from .table import FORMAT_VERSION, Cell, Table

_ANSWER_IN_DETAIL = re.compile(r"backend ((?:refused|crashed) with \w+):$", re.MULTILINE)


class _Versioned(msgspec.Struct):
    format_version: int


def as_json(report: msgspec.Struct) -> str:
    """Give each case, change or finding a line of its own."""
    fields = msgspec.to_builtins(report)

    def entry(item: dict[str, object], indent: str) -> str:
        return laid_out(item, indent) if "findings" in item else _line(item)

    def laid_out(value: object, indent: str) -> str:
        inner = f"{indent}  "
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(inner + entry(item, inner) for item in value) + f"\n{indent}]"
        if isinstance(value, dict) and value:
            pairs = (f"{inner}{_line(key)}: {laid_out(each, inner)}" for key, each in value.items())
            return "{\n" + ",\n".join(pairs) + f"\n{indent}}}"
        return _line(value)

    return laid_out(fields, "") + "\n"


def _line(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def without_timings(table: Table) -> Table:
    """Leave out what varies between runs: times, and reports that quote a backend's own words."""

    def steady(cell: Cell) -> Cell:
        return replace(cell, seconds=None, detail="" if cell.answer else cell.detail)

    cases = [
        replace(row, results={name: steady(cell) for name, cell in row.results.items()})
        for row in table.cases
    ]
    return replace(table, cases=cases)


def load_table(path: Path) -> Table:
    content = _content(path)  # once, because it may be a pipe
    _refuse_newer(path, content, "read")
    try:
        table = msgspec.json.decode(content, type=Table)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _not_a_comparison(path, str(error)) from None
    seen = set()
    for row in table.cases:
        if row.key in seen:
            raise _not_a_comparison(path, f"it has {row.file}::{row.id} twice")
        if row.results.keys() != table.backends.keys():
            raise _not_a_comparison(path, f"{row.file}::{row.id} lacks one result for each backend")
        seen.add(row.key)
        row.results = {name: row.results[name] for name in table.backends}
        for cell in row.results.values():
            # Release 0.1.0 named the exception only in the report.
            if not cell.answer and (match := _ANSWER_IN_DETAIL.search(cell.detail)):
                cell.answer = match[1]
    return table


def refuse_to_overwrite_newer(path: Path) -> None:
    _refuse_newer(path, _content(path), "overwrite")


def _refuse_newer(path: Path, content: bytes, verb: str) -> None:
    """Raise if a later release wrote the file. Any other content is for the caller to judge."""
    try:
        version = msgspec.json.decode(content, type=_Versioned).format_version
    except (msgspec.DecodeError, UnicodeDecodeError):
        return
    if version > FORMAT_VERSION:
        raise SolverTestsError(
            f"{path} has format_version {version}, and this release knows only {FORMAT_VERSION}, "
            f"so it will not {verb} the file. Upgrade pytest-conda-solvers."
        )


def _content(path: Path) -> bytes:
    return path.read_bytes().removeprefix(BOM_UTF8)


def _not_a_comparison(path: Path, problem: str) -> SolverTestsError:
    return SolverTestsError(
        f"{path} is not a comparison ({problem}). Write one with compare --json {path}."
    )
