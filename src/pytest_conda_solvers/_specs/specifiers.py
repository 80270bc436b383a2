"""Version specifiers (CEP 29), such as ``>=1.2,<2|3.*``.

A clause has one test for each reading, the usual one first. It has several only where conda and
rattler agree against the text, or differ on a spelling that the text forbids or leaves open.
"""

import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import count, pairwise
from typing import Any

from .expressions import parse_expression
from .strings import Reading, SpecError, Test, folded, is_regex, string_test
from .version import Version, version_of

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_FEW = 8
_TOKEN = re.compile(r"\^.*?\$(?=[,|)]|$)|[(),|]|[^(),|]+")
_CLAUSE = re.compile(r"(==|!=|<=|>=|~=|[<>=]|)(.*)")


@dataclass(frozen=True)
class _Clause:
    text: str
    """In one spelling: an exact version is bare, and a fuzzy one ends in ``.*``."""
    tests: tuple[Test, ...]
    pivot: str = ""
    """A version on either side of which each test changes its answer at most once, if any."""

    def takes(self, version: str, reading: Reading) -> bool:
        if reading is Reading.USUAL or len(self.tests) == 1:
            return self.tests[0](version)
        return (any if reading is Reading.ANY else all)(test(version) for test in self.tests)

    def select(self, versions: Sequence[Version], reading: Reading) -> int:
        tests = self.tests[:1] if reading is Reading.USUAL else self.tests
        masks = (_select(test, versions, self.pivot) for test in tests)
        return reduce(operator.or_ if reading is Reading.ANY else operator.and_, masks)


def _select(test: Test, versions: Sequence[Version], pivot: str) -> int:
    """Return a bit for each sorted version that passes, by bisection if there is a pivot."""
    if not pivot or len(versions) < _FEW:
        passing = set(filter(test, {version.text for version in versions}))
        return sum(1 << place for place, version in enumerate(versions) if version.text in passing)
    key, mask = version_of(pivot).key, 0
    equal = (
        bisect(versions, key, key=operator.attrgetter("key"))
        for bisect in (bisect_left, bisect_right)
    )
    for start, end in pairwise((0, *equal, len(versions))):
        if start < end:
            first, last = test(versions[start].text), test(versions[end - 1].text)
            turn = start
            if first != last:
                turn = bisect_left(versions, True, start, end, key=lambda v: test(v.text) == last)
            mask |= (1 << end) - (1 << turn) if last else (1 << turn) - (1 << start)
    return mask


class Specifier:
    def __init__(self, text: str, also_fuzzy: bool = False) -> None:
        """With ``also_fuzzy``, an exact version has a second reading as a fuzzy one."""
        tokens = _TOKEN.findall("".join(text.split()))
        places = count()
        self._expression = parse_expression(
            tokens, lambda token: _clause(token, also_fuzzy, next(places) > 0), ",", "|"
        )
        self.canonical = self._expression.spelt(lambda clause: clause.text, ",", "|")
        self._known: dict[tuple[str, Reading], bool] = {}

    def matches(self, version: str, reading: Reading) -> bool:
        if (known := self._known.get((version, reading))) is None:
            known = self._expression.holds(lambda clause: clause.takes(version, reading))
            self._known[version, reading] = known
        return known

    def select(self, versions: Sequence[Version], reading: Reading) -> int:
        """Return an integer whose bit ``i`` says whether version ``i`` matches. They are sorted."""
        return self._expression.bits(lambda clause: clause.select(versions, reading))


specifier_of = lru_cache(maxsize=20_000)(Specifier)


def _clause(text: str, also_fuzzy: bool, later: bool) -> _Clause:
    if is_regex(text):
        return _Clause(text, (string_test(text),))
    match = _CLAUSE.fullmatch(text.lower())
    assert match
    sign, literal = match.groups()
    if not literal:
        raise SpecError(f'a version is missing after "{sign}"')
    stem = re.sub(r"\.?\*$", "", literal)
    starred = stem != literal
    if sign in ("", "=", "=="):
        if literal == "*":
            return _Clause("*", (lambda version: True,), "0")
        if "*" in stem or "@" in stem:  # conda takes "1.0@mkl" as text, which no version equals
            version_of(literal.replace("@", "_a"))
            glob = f"{literal}*" if sign == "=" and not starred else literal
            return _Clause(folded(glob), (string_test(glob),))
        if starred and sign == "==" and later:  # solvers drop the glob, but in the first clause
            return _Clause(sign + literal, (_compare("==", stem), *_fuzzy(stem)), stem)
        if starred or sign == "=":
            return _Clause(f"{stem}.*", _fuzzy(stem), stem)
        return _Clause(stem, (_compare("==", stem), *(_fuzzy(stem) if also_fuzzy else ())), stem)
    if sign == "!=":
        return _exclusion(literal, stem)
    if sign == "~=":
        return _compatible(stem)
    if not starred:
        return _Clause(sign + literal, (_compare(sign, literal),), literal)
    # The text forbids a glob here. conda drops ".*", and sorts a bare "*" before any letter.
    usual = _compare(sign, stem if stem and literal.endswith(".*") else literal)
    other = _compare(">=" if sign == ">" else sign, stem) if stem else lambda version: True
    return _Clause(sign + literal, (usual, other))


def _exclusion(literal: str, stem: str) -> _Clause:
    """The text negates a fuzzy match. Solvers do so only after ".*", and else negate equality."""
    if "*" in stem or not stem:
        excluded: tuple[Test, ...] = (_compare("==", literal), string_test(literal))
    elif literal.endswith(".*"):
        excluded = _fuzzy(stem)
    else:
        excluded = (_compare("==", literal), *_fuzzy(stem))
    return _Clause(f"!={literal}", tuple(map(_negated, excluded)))


def _compatible(literal: str) -> _Clause:
    """The text leaves open what a local version does here. Most solvers demand it of a match."""
    floor = version_of(literal)
    tests = [_both(_compare(">=", literal), test) for test in _fuzzy(literal, drop=1)]
    if floor.local:
        tests.append(_both(tests[0], lambda version: version_of(version).local == floor.local))
    return _Clause(f"~={literal}", tuple(tests))


def _fuzzy(literal: str, drop: int = 0) -> tuple[Test, Test]:
    """Solvers let 1.1.* take 1.1w and 1.1rc1. The text wants the whole segment equal."""
    prefix = version_of(literal)
    return (
        lambda version: version_of(version).starts_with(prefix, whole=False, drop=drop),
        lambda version: version_of(version).starts_with(prefix, whole=True, drop=drop),
    )


def _compare(sign: str, literal: str) -> Test:
    compare, bound = COMPARISONS[sign], version_of(literal).key
    return lambda version: compare(version_of(version).key, bound)


def _negated(test: Test) -> Test:
    return lambda version: not test(version)


def _both(first: Test, second: Test) -> Test:
    return lambda version: first(version) and second(version)
