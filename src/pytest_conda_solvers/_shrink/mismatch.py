"""The goal for a valid answer that is not the expected one.

No oracle knows which valid answer is best. A second backend that passes the case can vouch for
the expectation after any edit. Without one, only whole packages and records are dropped, since
a dependency, a pin or a setting may be the very reason for what is expected.
"""

import re
from collections.abc import Iterator

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from .._judging.differences import describe
from .._judging.expectation import StateSpec, expected_lists
from .._judging.pool import Runner
from .._judging.possible import check_possible, expected_state
from .._judging.verdict import judge
from .._world.records import Reference
from .._world.world import World
from ..models import TestInput, TestSpec, UnsatisfiableTestSpec, listed
from . import edits
from .conflicts import ConflictGuard
from .faults import Seen, observe
from .goals import Goal
from .shortcuts import only_records


class SameMismatch(Goal):
    def __init__(self, runner: Runner, case: TestSpec, seen: Seen, witness: Runner | None) -> None:
        super().__init__(runner, case, seen)
        self._witness = witness
        self._start = seen
        self._differences = _differences(seen)
        self._guard = ConflictGuard(seen.world) if seen.refusal else None
        # An error that lacks a name is no surprise once that package is gone.
        error = case.error if isinstance(case, UnsatisfiableTestSpec) else None
        words = re.findall(r"[\w.+-]+", msgspec.json.encode(error).decode())
        self._named = seen.world.names().intersection(words)
        if witness is None:
            self.stages = ((edits.NAMES, edits.RECORDS_WITH_DEPENDANTS),)
        elif seen.refusal:
            self.stages = ((edits.NAMES, edits.RECORDS_WITH_DEPENDANTS), edits.EVERYTHING)

    def explain(self) -> str:
        lines = " ".join(" ".join(self._differences).split()).rstrip(".:")
        vouched = (
            f"{self._witness.solver} passes."
            if self._witness
            else "The expectation is possible, but nothing confirms that it is still the best "
            "answer: name a backend that passes as a second --solver."
        )
        return f"{self.runner.solver} fails: {lines}. {vouched}"

    def shortcuts(self) -> Iterator[TestInput]:
        case, world = self.case, self.seen.world
        if isinstance(case, StateSpec) and self.seen.state is not None:
            expected = (record.dist for record in expected_state(case, world) or ())
            yield only_records(world, (*self.seen.state, *expected))

    def _attempt(self, world: World) -> tuple[TestSpec, Seen] | None:
        if not self._named <= world.names() or (self._guard and not self._guard.allows(world)):
            return None
        case = replace(self._original, input=world.input)
        if isinstance(case, StateSpec):
            seen = observe(self.runner, world, replace(case, output=type(case.output)()))
            case = self._narrowed(case, seen)
        else:
            seen = observe(self.runner, world, case)
        if seen.verdict.violations:
            return None
        seen = Seen(world, seen.outcome, judge(case, world, seen.outcome))
        if _differences(seen) != self._differences:
            return None
        check_possible(case, {})
        if self._witness and not observe(self._witness, world, case).verdict.passed:
            return None
        return case, seen

    def _narrowed(self, case: StateSpec, seen: Seen) -> StateSpec:
        """Stop expecting what the backend delivered at first and has now no reason to."""
        report = "\n".join(self._differences)
        changes: dict[str, object] = {
            key: [text for text in listed(getattr(case.output, key)) if f'"{text}"' in report]
            or None
            for key in ("includes", "excludes")
        }
        if case.output.names is not None:
            first, now = ({dist.name for dist in s.state or ()} for s in (self._start, seen))
            changes["names"] = [n for n in listed(case.output.names) if n in now or n not in first]
        for key, references in expected_lists(case, seen.world).items():
            if getattr(case.output, key) is not UNSET:
                changes[key] = [
                    each.text
                    for each in references
                    if _delivers(seen, key, each) or not _delivers(self._start, key, each)
                ]
        return replace(case, output=replace(case.output, **changes))


def _delivers(seen: Seen, key: str, reference: Reference) -> bool:
    return any(map(reference.matches, getattr(seen.outcome, key.removesuffix("_precs"), ())))


def _differences(seen: Seen) -> list[str]:
    """Return the differences without the lines that spell out the whole answer."""
    details = set(describe(seen.outcome)[1:])
    return [
        line
        for line in seen.verdict.differences
        if line not in details and not line.lstrip().startswith(("expected ", "got "))
    ]
