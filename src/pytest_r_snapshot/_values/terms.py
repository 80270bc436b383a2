"""Pair the names that patsy and statsmodels give to a model's terms with those that R gives."""

import re
from collections.abc import Sequence
from typing import Any

Labels = Sequence[str | None]

_OWN_WORDS = {
    "Intercept": "(Intercept)",
    "const": "(Intercept)",
    "Residual": "Residuals",
    "PR(>F)": "Pr(>F)",
}
_OF_ANOVA = {"df": "Df", "sum_sq": "Sum Sq", "mean_sq": "Mean Sq", "F": "F value"}
_PATSY = re.compile(r"\b[CIQ]\(|\bnp\.|[\w)]\[.+\]")
_TO_PLAIN: dict[str, Any] = {
    r"""\bQ\(["'](.*?)["']\)""": r"\1",
    r"\b(?:C|as\.factor|factor)\(([^,()]+)(?:,(?:[^()]|\([^()]*\))*)?\)": r"\1",
    r"\[(?:T\.)?(True|False)\]": lambda level: level[1].upper(),
    r"\[(?:T\.)?(.*?)(?:(?<=\d)\.0)?\](?=:|$)": r"\1",
    r"\*\*": "^",
    r"\bnp\.|[ `]": "",
}


def are_terms(python: Labels) -> bool:
    """Whether statsmodels chose these names, and so their order too."""
    return any(text and (text in _OWN_WORDS or _PATSY.search(text)) for text in python)


def in_r(python: Labels, r: Labels) -> dict[str | None, str]:
    """R's name for each of Python's that stands for the same term."""
    if not are_terms(python):
        return {}
    words = _OWN_WORDS | (_OF_ANOVA if "PR(>F)" in python else {})
    by_factors = {_factors(text): text for text in r if text}
    pairs = ((text, by_factors.get(_factors(words.get(text, text)))) for text in python if text)
    return {text: name for text, name in pairs if name}


def _factors(term: str) -> frozenset[str]:
    for pattern, plain in _TO_PLAIN.items():
        term = re.sub(pattern, plain, term)
    return frozenset(term.split(":"))
