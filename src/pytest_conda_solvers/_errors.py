"""Mistakes of the user, as opposed to wrong answers of a backend."""

import re
from collections.abc import Iterable

_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_TOKEN = re.compile(r"(://\S*?/)t/[^/\s]+/")


class SolverTestsError(Exception):
    """A mistake that the user can fix. The message says how."""


class SuiteError(SolverTestsError):
    """A YAML file cannot be read as a suite. The message holds the file and line."""


class AdapterError(SolverTestsError):
    """A backend cannot be asked even the plainest case, so none of its answers would count."""


class CaseError(SolverTestsError):
    """A case cannot be set up, or asks for something impossible.

    ``where`` is the path of keys and indexes from the entry to the value at fault.
    """

    def __init__(self, message: str, *where: str | int) -> None:
        super().__init__(message)
        self.where = where


class InexpressibleError(Exception):
    """The backend cannot be asked this case. It was not run."""

    def __init__(self, backend: str, lacks: list[str]) -> None:
        super().__init__(backend, lacks)
        self.backend, self.lacks = backend, lacks

    def __str__(self) -> str:
        return f"{self.backend} lacks the capability {', '.join(self.lacks)}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, with a leading space, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, sorted(choices), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def without_credentials(text: str) -> str:
    """Take the login and conda's token out of each URL."""
    return _TOKEN.sub(r"\1", _LOGIN.sub("", text))
