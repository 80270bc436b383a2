"""Parse "and" and "or" with parentheses, which version specifiers and conditions share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import Generic, TypeVar

from .strings import SpecError

Leaf = TypeVar("Leaf")


@dataclass(frozen=True)
class Expression(Generic[Leaf]):
    """True if all terms of one alternative are. A term is a leaf, or a group in parentheses."""

    alternatives: tuple[tuple["Leaf | Expression[Leaf]", ...], ...]

    def holds(self, test: Callable[[Leaf], bool]) -> bool:
        return any(
            all(term.holds(test) if isinstance(term, Expression) else test(term) for term in terms)
            for terms in self.alternatives
        )

    def bits(self, mask: Callable[[Leaf], int]) -> int:
        """Do as ``holds`` does, for many tests at once. ``mask`` has a bit for each."""
        parts = (
            reduce(and_, (t.bits(mask) if isinstance(t, Expression) else mask(t) for t in terms))
            for terms in self.alternatives
        )
        return reduce(or_, parts)

    def leaves(self) -> Iterator[Leaf]:
        for terms in self.alternatives:
            for term in terms:
                yield from term.leaves() if isinstance(term, Expression) else [term]

    def spelt(self, leaf: Callable[[Leaf], str], both: str, either: str) -> str:
        """Write the expression with no more parentheses than it needs."""

        def spell(term: "Leaf | Expression[Leaf]", alone: bool) -> str:
            if not isinstance(term, Expression):
                return leaf(term)
            text = term.spelt(leaf, both, either)
            return text if alone or not term._is_choice() else f"({text})"

        return either.join(
            both.join(spell(term, len(terms) == 1) for term in terms) for terms in self.alternatives
        )

    def _is_choice(self) -> bool:
        (first, *others), *more = self.alternatives
        return bool(more) or (not others and isinstance(first, Expression) and first._is_choice())


def parse_expression(
    tokens: Sequence[str], leaf: Callable[[str], Leaf], both: str, either: str
) -> Expression[Leaf]:
    """``both`` binds more tightly than ``either``."""
    rest = ["", *reversed(tokens)]

    def term() -> "Leaf | Expression[Leaf]":
        token = rest.pop()
        if token == "(":
            return group(")")
        if token in ("", ")", both, either):
            raise SpecError(f"something is missing before {_named(token)}")
        return leaf(token)

    def group(closing: str) -> Expression[Leaf]:
        alternatives = [[term()]]
        while (token := rest.pop()) != closing:
            if token == either:
                alternatives.append([])
            elif token != both:
                wanted = f'"{both}" or "{either}"' if token else '")"'
                raise SpecError(f"{wanted} is missing before {_named(token)}")
            alternatives[-1].append(term())
        return Expression(tuple(map(tuple, alternatives)))

    return group("")


def _named(token: str) -> str:
    return f'"{token}"' if token else "the end"
