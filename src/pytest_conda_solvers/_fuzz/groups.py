"""Shrink findings, and group them by cause: a symptom and the traits that it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .._errors import CaseError, InexpressibleError
from .._judging.pool import Runner
from .._judging.symptom import REFUSED
from .._oracle.policy import is_broken
from .._shrink.edits import EVERYTHING
from .._shrink.faults import observe, right_answer
from .._shrink.shortcuts import only_records
from .._shrink.shrinker import Shrinker
from .._world.world import World
from ..models import TestInput
from .relations import Check, Finding, on_its_own
from .traits import only_with, traits_of

Traits = tuple[str, ...]


@dataclass
class Example:
    finding: Finding
    index: int
    """Which of the seed's worlds it comes from."""
    shrunk: bool = False
    flaky: bool = False
    """It did not fail on every try."""

    def rank(self) -> tuple[object, ...]:
        undecided, size = self.finding.seen.answer == "either", len(self.finding.given.packages)
        return self.flaky, not self.shrunk, undecided, size, self.index


@dataclass
class Group:
    slug: str
    traits: Traits
    example: Example
    """The best that there has been."""
    count: int = 0

    @property
    def cause(self) -> str:
        needs = f"-with-{'-'.join(self.traits)}" if self.traits else ""
        return f"{self.slug}{needs}"


@dataclass(frozen=True, order=True)
class Lead:
    """A finding as the search met it, with the check and the input that led to it."""

    index: int
    finding: Finding
    check: Check
    given: TestInput


class Groups:
    """Takes one lead at a time. ``save`` is called whenever a group has a new best example."""

    def __init__(self, save: Callable[[Group], None]) -> None:
        self.by_cause: dict[str, Group] = {}
        self.hiccups = 0
        """Solves that met a limit once, but not when they were tried again."""
        self._save = save

    def file(self, lead: Lead, runner: Runner) -> None:
        """Shrink a lead until it needs just what a known group needs, or else as far as it goes."""
        search = _Reproduction(runner, lead)
        known = self._possible(lead)
        try:
            for finding in search.steps(list(known)):
                if group := known.get(traits_of(finding.given)):
                    group.count += 1
                    return
        except BaseException:
            self.file_unshrunk(lead.index, search.finding)
            raise
        if search.repeated:
            self._add(Example(search.finding, lead.index, shrunk=True))
        elif lead.finding.fault.symptom.is_runaway:
            self.hiccups += 1
        else:
            self._add(Example(lead.finding, lead.index, flaky=True))

    def file_unshrunk(self, index: int, finding: Finding) -> None:
        self._add(Example(finding, index))

    def _possible(self, lead: Lead) -> dict[Traits, Group]:
        """Return the groups that need nothing which the lead lacks, the most general first."""
        traits = set(traits_of(lead.given))
        possible = [
            group
            for group in self.by_cause.values()
            if group.slug == lead.finding.fault.symptom.slug
            and traits.issuperset(group.traits)
            and group.example.shrunk
        ]
        possible.sort(key=lambda group: (len(group.traits), -group.count))
        return {group.traits: group for group in possible}

    def _add(self, example: Example) -> None:
        fresh = Group(example.finding.fault.symptom.slug, traits_of(example.finding.given), example)
        group = self.by_cause.setdefault(fresh.cause, fresh)
        group.count += 1
        group.example = min(group.example, example, key=Example.rank)
        if group.example is example:
            self._save(group)


class _Reproduction:
    """Looks for smaller inputs on which the check of a lead gives the same symptom."""

    def __init__(self, runner: Runner, lead: Lead, hurried: bool = False) -> None:
        self.finding = lead.finding
        self.repeated = False
        """Whether the symptom has shown a second time."""
        self._hurried = hurried
        self._lead = lead
        self._given = lead.given
        self._runner = runner
        self._check = lead.check
        self._oddities = _oddities(World(lead.given, {}))

    def steps(self, guesses: list[Traits]) -> Iterator[Finding]:
        """Yield the finding on ever smaller inputs.

        Waiting for a runaway to meet its limit is slow. So it is shrunk under a short one, and
        under the real one only if the result turns out to be merely slow.
        """
        if self.finding.fault.symptom.is_runaway:
            quick = _Reproduction(self._runner, self._lead, hurried=True)
            yield from quick._shrink(guesses)
            if not quick.repeated or self._accepts(quick._given):
                return
        yield from self._shrink(guesses)

    def _shrink(self, guesses: list[Traits]) -> Iterator[Finding]:
        """A right guess at the traits saves most of the solves."""
        start = self._given
        for traits in guesses:
            if self._accepts(only_with(start, traits)):
                yield self.finding
                break
        # Most records play no part in a wrong answer, or in a better one.
        seen = self.finding.seen
        better = [dist for each in seen.verdict.shortfalls for dist in each.better]
        answered = self._check is on_its_own and seen.state is not None
        if answered and self._accepts(only_records(seen.world, [*(seen.state or ()), *better])):
            yield self.finding
        if self.repeated or self._accepts(start):
            for _ in Shrinker(self._given, self._accepts, EVERYTHING).steps():
                yield self.finding

    def _accepts(self, given: TestInput) -> bool:
        try:
            return self._shows_symptom(World(given, {}))
        except (CaseError, InexpressibleError):
            return False  # the edit has left no case, or none for this backend

    def _shows_symptom(self, world: World) -> bool:
        if not _oddities(world) <= self._oddities:
            return False
        fault, alone = self.finding.fault, self._check is on_its_own
        if alone and (answer := right_answer(world)) != "solution":
            # A case can only state the right answer if there is one, so never give that up.
            undecided = answer == "either" and self.finding.seen.answer != "either"
            if undecided or fault.symptom == REFUSED:
                return False
        seen = observe(self._runner, world, hurried=self._hurried)
        finding = self._check(self._runner, seen) if alone or not seen.fault else None
        if finding is None or not finding.fault.is_same(fault):
            return False
        self.finding, self._given, self.repeated = finding, world.input, True
        return True


def _oddities(world: World) -> set[str]:
    """Return what is unusual about a world. Shrinking adds none, or it might find another fault."""
    given = world.input
    updating, everything = given.command == "update", given.update_modifier == "update_all"
    targets = [*world.remove, *(world.add if updating else ()), *world.history]
    facts = {
        "no request": not (world.add or world.remove or everything),
        "nothing to update": everything and not world.installed,
        "update-all by another command": everything and not updating,
        "channels in no stated order": len(world.channels) > 1 and not given.channels,
        "no channel": not world.channels,
        "not installed": not all(any(map(s.takes_name, world.installed)) for s in targets),
        "no such package": not all(world.candidates(spec.name) for spec in world.add),
        "conda's environment without conda": given.set_sys_prefix
        and "conda" not in world.installed,
        "broken prefix": is_broken(world),
    }
    return {name for name, holds in facts.items() if holds}
