"""String matching (CEP 29), and the terms that the other modules share."""

import re
from collections.abc import Callable
from enum import IntEnum

Test = Callable[[str], bool]


class SpecError(ValueError):
    """A text is no version or no match spec. The message says which part is at fault."""


class Reading(IntEnum):
    """How to take a disputed clause: one that the solvers read against the text, or that it omits.

    Everywhere else the three are the same.
    """

    USUAL = 0
    """As conda's users meet it."""
    ANY = 1
    """A record matches if some reading takes it."""
    EVERY = 2
    """A record matches only if all readings take it."""

    @property
    def opposite(self) -> "Reading":
        """The reading for a spec whose match counts against a state, as a removal's does."""
        return self if self is Reading.USUAL else Reading(3 - self)


def is_regex(expression: str) -> bool:
    return expression.startswith("^") and expression.endswith("$")


def is_pattern(expression: str) -> bool:
    return "*" in expression or is_regex(expression)


def folded(expression: str) -> str:
    """Return the expression in lower case, unless that changes it, as it would ``^\\D$``."""
    return expression if is_regex(expression) else expression.lower()


def string_test(expression: str) -> Test:
    """Return the test for a regex, a glob or a plain string. Letter case never counts."""
    if not is_pattern(expression):
        wanted = expression.lower()
        return lambda text: text.lower() == wanted
    glob = "^" + ".*".join(map(re.escape, expression.split("*"))) + "$"
    try:
        search = re.compile(expression if is_regex(expression) else glob, re.IGNORECASE).search
    except re.error as error:
        raise SpecError(f'"{expression}" is no regular expression: {error}') from None
    return lambda text: search(text) is not None
