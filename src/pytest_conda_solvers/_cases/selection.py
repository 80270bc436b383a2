"""Choose cases by their tags."""

from collections.abc import Collection, Iterable, Sequence

from .._errors import SolverTestsError, did_you_mean


def is_chosen(tags: Collection[str], choices: Sequence[str]) -> bool:
    """Whether any choice holds. A choice is tags joined by commas, and "!" negates one."""
    return not choices or any(
        all((term.removeprefix("!") in tags) != term.startswith("!") for term in _terms(choice))
        for choice in choices
    )


def check_choices(choices: Sequence[str], tags: Iterable[str]) -> None:
    """Refuse a tag that no case has: misspelt, it would leave cases out without a word."""
    known = set(tags)
    for term in (term.removeprefix("!") for choice in choices for term in _terms(choice)):
        if term not in known:
            raise SolverTestsError(
                f'--conda-tag: no case has the tag "{term}".{did_you_mean(term, known)} '
                f"Tags in use: {', '.join(sorted(known)) or 'none'}."
            )


def _terms(choice: str) -> list[str]:
    return [term.strip() for term in choice.split(",")]
