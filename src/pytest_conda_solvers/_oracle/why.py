"""Explain a conflict, or what stands between an answer and a wish. No backend is asked.

A disputed spec is read as the solvers read it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from .._specs import Reading, Spec, spec_of
from .._world.records import Record
from .._world.world import World
from .catalogue import Catalogue
from .cores import conflict_in
from .facts import Ban, Bans, Demand, Fact, Relation, facts_of, requests
from .nearest import nearest_state
from .policy import objections, protected
from .rules import Rules
from .sat import Encoding
from .sentences import sentences


@dataclass(frozen=True)
class Explanation:
    """Facts that conflict, and no longer do if any one is left out."""

    facts: list[Fact]
    sentences: list[str]
    """One for each fact."""
    rests_on_absence: bool = False
    """Whether a fact asks for something that no record matches."""

    @property
    def names(self) -> list[str]:
        """The packages that take part."""
        names: list[str] = []
        for fact in self.facts:
            if isinstance(fact, Demand):
                specs = [fact.spec]
            else:
                names.append(fact.records[0].name)
                specs = [*filter(None, [fact.spec] if isinstance(fact, Ban) else fact.specs)]
            specs += [leaf for spec in specs if spec.when for leaf in spec.when.leaves()]
            names += (spec.name for spec in specs)
        return list(dict.fromkeys(names))


class Inquiry:
    """Questions about one world, with a match for each of ``wanted`` added to its request."""

    def __init__(
        self,
        world: World,
        wanted: Sequence[Spec] = (),
        suppose: bool = False,
        bans: Bans | None = None,
    ) -> None:
        """With ``suppose``, each wanted version exists, and has no dependencies of its own.

        ``bans`` is for a client whose policy is known: they always hold, and no other policy does.
        """
        self._bans = bans
        self.rules = Rules(world, Reading.USUAL)
        supposed = [r for spec in wanted for r in _supposed(world, spec)] if suppose else []
        self._encoding = Encoding(Catalogue(self.rules, supposed))
        self._demands = [*(Demand("goal", spec) for spec in wanted), *requests(self.rules)]
        self._known: dict[bool, list[Fact]] = {}

    def conflict(self) -> Explanation | None:
        """Explain why no valid state exists, if none does."""
        return self._explain(careful=False)

    def conflict_with_policy(self) -> Explanation | None:
        """Explain why each valid state gives up something that a backend may protect, if so."""
        return self._explain(careful=True)

    def state(self, near: Sequence[Record] = ()) -> list[Record] | None:
        """Return a valid state close to ``near``: one that respects policy, if there is one."""
        for careful in (True, False):
            state = nearest_state(self._encoding.catalogue, self._facts(careful), near)
            if state is not None:
                return state
        return None

    def _facts(self, careful: bool) -> list[Fact]:
        world, catalogue = self.rules.world, self._encoding.catalogue
        if (careful := careful and not self._bans) not in self._known:
            demands, bans = self._demands, self._bans or (lambda record: ())
            if careful:
                demands, bans = demands + protected(world), partial(objections, world)
            self._known[careful] = facts_of(catalogue, demands, bans)
        return self._known[careful]

    def _explain(self, careful: bool) -> Explanation | None:
        encoding, catalogue = self._encoding, self._encoding.catalogue
        if error := self.rules.world.channel_error:
            return Explanation([], [f"The channels must be refused: {error}."])
        core = conflict_in(encoding, self._facts(careful))
        if core is None:
            return None
        asked: list[tuple[Spec, ...]] = [(fact.spec,) for fact in core if isinstance(fact, Demand)]
        asked += (f.specs for f in core if isinstance(f, Relation) and f.kind == "dependency")
        unmet = any(not any(map(catalogue.masks, specs)) for specs in asked)
        return Explanation(core, sentences(catalogue, core), unmet)


def _supposed(world: World, wanted: Spec) -> list[Record]:
    records = (record for name in world.names() for record in world.candidates(name))
    texts = {text for r in records for text in (*r.depends, *r.constrains) if wanted.name in text}
    specs = [*world.add, *world.pins, *world.history, *map(spec_of, sorted(texts))]
    return telling_versions(world, wanted, specs)


def telling_versions(world: World, wanted: Spec, specs: Iterable[Spec]) -> list[Record]:
    """Return a wanted record at, below and above each version that a spec on its package names.

    Between those, none of the specs tells one version from another.
    """
    literals = [
        literal
        for spec in (wanted, *specs)
        if spec.name == wanted.name
        for literal in re.findall(r"(?:\d+!)?\d+(?:\.\w+)*", spec.fields.get("version", ""))
    ]
    versions = (v for each in ("0", *literals) for v in (each, f"{each}dev", f"{each}.0.0.0.0.1"))
    return [
        Record("", world.platform, "", {"name": wanted.name, "version": version, "build": "0"})
        for version in dict.fromkeys(versions)
        if wanted.takes_version(version)
    ]


def explain_conflict(world: World) -> Explanation | None:
    """Return why no valid state exists, or None if one does."""
    return Inquiry(world).conflict()
