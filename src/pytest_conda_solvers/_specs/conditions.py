"""The value of ``when`` (CEP 43): match specs joined by "and", "or" and parentheses."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from .expressions import Expression, parse_expression
from .syntax import masked

T = TypeVar("T")

_BRACKETS = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]")
_SYMBOL = re.compile(r"[()]|(?<![^\s()\]])(?:and|or)(?![^\s()])")


def parse_condition(text: str, parse_spec: Callable[[str], T]) -> Expression[T]:
    outside = _BRACKETS.sub(lambda match: "]" * len(match[0]), masked(text))
    cuts = [0, *(at for match in _SYMBOL.finditer(outside) for at in match.span()), len(text)]
    tokens = (text[start:end].strip() for start, end in pairwise(cuts))
    return parse_expression([token for token in tokens if token], parse_spec, "and", "or")
