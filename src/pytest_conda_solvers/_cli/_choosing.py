"""Choose the cases of a command by path, ID, tag and keyword, as pytest would."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._cases.paths import bundled_suite
from .._cases.selection import check_choices, is_chosen
from .._cases.suite import Entry
from .._errors import SolverTestsError
from .._reports.rows import portable
from .._solving.registry import Registry
from ..models import listed
from ._common import entries_of, find_case, suite_files

Test = Callable[[Entry], bool]


@dataclass(frozen=True)
class Choice:
    entries: list[Entry]
    paths: list[Path]
    """The files and folders that were read."""
    deselected: dict[str, list[str]]
    """The IDs of their other cases, by file."""


def choose(
    references: Sequence[str], tags: Sequence[str], keywords: str | None, registry: Registry
) -> Choice:
    whole = [Path(each) for each in references if Path(each).exists()]
    single = [find_case(each, registry) for each in references if not Path(each).exists()]
    if not references:
        whole = [bundled_suite()]
    paths = list(dict.fromkeys([*whole, *(entry.path for entry in single)]))
    found = [e for path, named in suite_files(paths) for e in entries_of(path, named, registry)]
    if not found:
        raise SolverTestsError("no solver case was found. Name a suite, or a folder of suites.")
    files = {path for path, _ in suite_files(whole)}
    named = {(entry.path.resolve(), entry.spec.id) for entry in single}
    check_choices(tags, (tag for entry in found for tag in listed(entry.spec.tags)))
    has_keywords = _keyword_test(keywords or "")

    choice = Choice([], paths, {})
    for entry in found:
        asked = entry.path in files or (entry.path.resolve(), entry.spec.id) in named
        if asked and (not tags or is_chosen(listed(entry.spec.tags), tags)) and has_keywords(entry):
            choice.entries.append(entry)
        else:
            choice.deselected.setdefault(portable(entry.path), []).append(entry.spec.id)
    if not choice.entries:
        raise SolverTestsError(f"-k and --conda-tag leave none of {len(found)} cases. Widen them.")
    return choice


def _keyword_test(expression: str) -> Test:
    """Read words joined by "and", "or", "not" and brackets. pytest's own parser is private."""
    tokens = re.findall(r"[()]|[^\s()]+", expression)[::-1]

    def accept(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def joined(word: str, combine: Callable[..., bool], part: Callable[[], Test]) -> Test:
        parts = [part()]
        while accept(word):
            parts.append(part())
        return lambda entry: combine(each(entry) for each in parts)

    def alternatives() -> Test:
        return joined("or", any, lambda: joined("and", all, term))

    def term() -> Test:
        if accept("not"):
            negated = term()
            return lambda entry: not negated(entry)
        if accept("("):
            inner = alternatives()
            if accept(")"):
                return inner
        elif tokens and tokens[-1] not in ("and", "or", ")"):
            word = tokens.pop().lower()
            return lambda e: any(word in n.lower() for n in (e.path.name, e.class_name, e.spec.id))
        raise malformed

    malformed = SolverTestsError(
        f'-k "{expression}" is malformed. Write one such as "pin and not py".'
    )
    test = alternatives() if tokens else lambda entry: True
    if tokens:
        raise malformed
    return test
