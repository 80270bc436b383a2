"""What the records of many packages demand of each other, as masks of a catalogue."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from .._oracle.catalogue import Catalogue, Masks
from .._oracle.facts import Ban, Fact, Relation
from .._specs import Spec


class Link(NamedTuple):
    """A relation of the oracle. Its own records, and those that meet it, are masks."""

    relation: Relation
    name: str
    makers: int
    target: str
    allowed: int
    binding: bool
    """Whether the target is there for certain: it is depended on, or is part of the system."""
    plain: bool
    """Whether the two masks say it all, because it has no condition, extras or glob."""

    @property
    def spec(self) -> Spec:
        return self.relation.specs[0]


class ChannelGraph:
    """The facts about some packages and all that they reach."""

    def __init__(self, catalogue: Catalogue, facts: Iterable[Fact]) -> None:
        self.catalogue = catalogue
        self.bans: list[Ban] = []
        self.links: dict[str, list[Link]] = defaultdict(list)
        """By the package whose records have them."""
        self.towards: dict[str, list[Link]] = defaultdict(list)
        """By their target."""
        for fact in facts:
            if isinstance(fact, Ban):
                self.bans.append(fact)
            elif isinstance(fact, Relation):
                link = self._link(fact)
                self.links[link.name].append(link)
                self.towards[link.target].append(link)

    def _link(self, relation: Relation) -> Link:
        catalogue, (spec,) = self.catalogue, relation.specs
        return Link(
            relation,
            relation.records[0].name,
            catalogue.mask_of(relation.records),
            spec.name,
            catalogue.masks(spec).get(spec.name, 0),
            relation.kind == "dependency" or spec.name in catalogue.rules.virtual,
            not (spec.when or spec.extras or spec.is_pattern or relation.extra),
        )

    @cached_property
    def ranks(self) -> Mapping[str, int]:
        """Numbers that put a package before its dependencies, as far as cycles allow."""
        ranks: dict[str, int] = {}
        seen: set[str] = set()
        # Python and pip need each other, and most of a channel hangs on the version of Python.
        stack = [iter(["python", *self.links])]
        path: list[str] = []
        while stack:
            if (name := next(stack[-1], None)) is None:
                stack.pop()
                ranks[path.pop() if path else ""] = -len(ranks)
            elif name not in seen:
                seen.add(name)
                path.append(name)
                stack.append(link.target for link in self.links.get(name, ()) if link.binding)
        return ranks

    def below(self, start: Masks, usable: Masks, depth: float = math.inf) -> list[Link]:
        """Return the links of the records that are within some steps of the first ones.

        ``usable`` limits the records that are followed, for the packages that it has.
        """
        reached, level = dict(start), list(start)
        found: dict[Relation, Link] = {}
        while level and (depth := depth - 1) >= -1:
            grown: dict[str, None] = {}
            for link in (link for name in level for link in self.links.get(name, ())):
                if link.makers & reached[link.name] and link.relation not in found:
                    found[link.relation] = link
                    masks = self.catalogue.masks(link.spec) if link.binding else {}
                    for name, mask in masks.items():
                        if fresh := mask & usable.get(name, -1) & ~reached.get(name, 0):
                            reached[name] = reached.get(name, 0) | fresh
                            grown[name] = None
            level = list(grown)
        return list(found.values())

    def above(self, start: Masks) -> Masks:
        """Return the records from which a chain of dependencies leads to one of these."""
        reached, names = dict(start), list(start)
        globs = [link for links in self.links.values() for link in links if link.spec.is_pattern]
        while names:
            name = names.pop()
            for link in (*self.towards.get(name, ()), *globs):
                fresh = link.makers & ~reached.get(link.name, 0)
                if fresh and link.binding and self._leads(link, name) & reached[name]:
                    reached[link.name] = reached.get(link.name, 0) | fresh
                    names.append(link.name)
        return reached

    def _leads(self, link: Link, name: str) -> int:
        return link.allowed if link.plain else self.catalogue.masks(link.spec).get(name, 0)
