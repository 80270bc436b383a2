"""Judge an outcome against the case's expectation and against the oracle."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from .._errors import CaseError
from .._oracle.best import shortfalls
from .._oracle.rules import Violation, violations
from .._solving.outcome import PLAIN_REFUSAL, Constricted, Died, Outcome, Raised, Solved
from .._specs import spec_of
from .._world.records import Dist, Reference
from .._world.world import World
from ..models import (
    DetermineConstrictingSpecsTestSpec,
    OracleMode,
    TestError,
    TestSpec,
    UnsatisfiableTestSpec,
    listed,
)
from .expectation import StateSpec, expected_chains, expected_lists, impossible_records
from .fields import wrong_fields

SYMPTOMS = {
    "timeout": "No answer within the time limit",
    "out-of-memory": "The memory limit was reached",
    "crash": "Neither an answer nor a refusal. The exception's class follows a colon",
    "invalid": "The answer breaks the oracle's rule that follows the colon",
    "not-best": "A plainly better answer exists, by the rule that follows the colon",
    "refused": "A refusal, where the case expects an answer",
    "solved": "A valid answer, where the case expects a refusal",
    "other-answer": "A valid answer, but not the expected one",
    "other-error": "A refusal, but not the expected one",
    "other-error-class": "A refusal that cannot have the expected class, as the tool is not conda",
}
"""The ways in which a case fails, the worst first."""
_OF_DEATH = {"time": "timeout", "memory": "out-of-memory", "crash": "crash"}
_MAX_MESSAGE_LINES = 30


@dataclass(frozen=True)
class Verdict:
    differences: list[str] = field(default_factory=list)
    """How the outcome departs from the expectation, as lines for the user."""
    violations: list[Violation] = field(default_factory=list)
    mistakes: list[CaseError] = field(default_factory=list)
    """Reasons why the differences are the fault of the case, and so no expected failure."""
    shortfalls: list[Violation] = field(default_factory=list)
    """The best-answer rules that a valid answer breaks."""
    symptom: str = ""
    """One of ``SYMPTOMS``, with its detail, or nothing if the case passes."""

    @property
    def passed(self) -> bool:
        return not (self.differences or self.violations or self.shortfalls)

    def lines(self) -> list[str]:
        def listing(found: list[Violation]) -> list[str]:
            return [line for v in found for line in f"{v.rule}: {v.message}".splitlines()]

        return [
            *self.differences,
            *_section("The answer is not a valid environment:", listing(self.violations)),
            *_section("The answer is valid, but not the best:", listing(self.shortfalls)),
        ]


def judge(
    spec: TestSpec,
    world: World,
    outcome: Outcome,
    oracle: OracleMode = "valid",
    in_order: bool = True,
    url: str = "",
) -> Verdict:
    """``in_order`` says whether the order of a list counts where the case does not say.

    ``url`` is where the channels were served.
    """
    invalid, short = [], []
    if isinstance(outcome, Solved) and not spec.skip_oracle:
        invalid = violations(world, outcome.final_state) + wrong_fields(world, outcome, url)
        if oracle == "best" and not invalid:
            short = shortfalls(world, outcome.final_state, _link_order(world, outcome))
    mistakes = []
    if isinstance(spec, UnsatisfiableTestSpec):
        differences = list(_error_differences(spec.error, world, outcome))
    elif isinstance(spec, DetermineConstrictingSpecsTestSpec):
        differences = _constriction_differences(spec, outcome)
    else:
        differences = list(_state_differences(spec, world, outcome, in_order))
        mistakes = list(impossible_records(spec, world)) if differences else []
    verdict = Verdict(differences, invalid, mistakes, short)
    return (
        verdict
        if verdict.passed
        else replace(verdict, symptom=_symptom(spec, world, outcome, verdict))
    )


def _link_order(world: World, outcome: Solved) -> list[Dist] | None:
    if not outcome.ordered:
        return None
    before = {record.dist[:5] for record in world.installed.values()}
    return list(outcome.link) or [dist for dist in outcome.final_state if dist[:5] not in before]


def _symptom(spec: TestSpec, world: World, outcome: Outcome, verdict: Verdict) -> str:
    if isinstance(outcome, Died):
        return _OF_DEATH[outcome.cause]
    for kind, found in (("invalid", verdict.violations), ("not-best", verdict.shortfalls)):
        if found:
            return f"{kind}:{min(violation.rule for violation in found)}"
    if not isinstance(outcome, Raised):
        return "solved" if isinstance(spec, UnsatisfiableTestSpec) else "other-answer"
    if not outcome.refusal:
        return f"crash:{outcome.classes[0]}"
    if not isinstance(spec, UnsatisfiableTestSpec):
        return "refused"
    any_class = msgspec.structs.replace(spec.error, exception=None)
    only_class = PLAIN_REFUSAL in outcome.classes and not any(
        _error_differences(any_class, world, outcome)
    )
    return "other-error-class" if only_class else "other-error"


def describe(outcome: Outcome) -> list[str]:
    """Return lines that complete "the backend ..."."""
    if isinstance(outcome, Solved):
        return _section("found a solution:", map(str, outcome.final_state)) or ["found no package"]
    if isinstance(outcome, Constricted):
        return [f"reported {len(outcome.constrictions)} constrictions"]
    if isinstance(outcome, Died):
        return outcome.message.splitlines()
    lines = [line for line in outcome.message.splitlines() if line.strip()]
    if len(lines) > _MAX_MESSAGE_LINES:
        lines[_MAX_MESSAGE_LINES:] = [f"... and {len(lines) - _MAX_MESSAGE_LINES} more lines"]
    if not outcome.refusal:
        lines += textwrap.dedent(outcome.frames).splitlines()
    verb = "refused" if outcome.refusal else "crashed"
    how = "" if PLAIN_REFUSAL in outcome.classes else f" with {outcome.classes[0]}"
    return [f"{verb}{how}:", *(f"  {line}" for line in lines)]


def _instead(expected: str, outcome: Outcome) -> list[str]:
    first, *rest = describe(outcome)
    return [f"Expected {expected}, but the backend {first}", *rest]


def _section(title: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return [title, *body] if body else []


def _state_differences(
    spec: StateSpec, world: World, outcome: Outcome, in_order: bool
) -> Iterator[str]:
    if not isinstance(outcome, Solved):
        yield from _instead("a solution", outcome)
        return
    actual = {
        "final_state": outcome.final_state,
        "unlink_precs": outcome.unlink,
        "link_precs": outcome.link,
    }
    ordered = in_order if spec.output.ordered is None else spec.output.ordered
    for key, expected in expected_lists(spec, world).items():
        lines = _list_differences(expected, actual[key], ordered)
        yield from _section(f"{key} differs:", lines)

    state = [record for dist in outcome.final_state for record in world.find(dist)[:1]]
    lines = []
    for wanted in map(spec_of, listed(spec.output.includes)):
        if not any(world.matches(wanted, record) for record in state):
            others = [str(dist) for dist in outcome.final_state if dist.name == wanted.name]
            other = f'other version  expected "{wanted}", got {", ".join(others)}'
            lines.append(other if others else f'missing        "{wanted}"')
    yield from _section("includes is not met:", lines)
    yield from _section(
        "excludes is not met:",
        (
            f'unexpected     {record} matches "{banned}"'
            for banned in map(spec_of, listed(spec.output.excludes))
            for record in state
            if world.matches(banned, record)
        ),
    )


def _list_differences(
    expected: Sequence[Reference], actual: Sequence[Dist], ordered: bool
) -> list[str]:
    lines = []
    left = list(actual)
    for reference in expected:
        named = [dist for dist in left if dist.name == reference.name]
        found = next(filter(reference.matches, named), named[0] if named else None)
        if found is None:
            lines.append(f"missing        {reference}")
            continue
        left.remove(found)
        if not reference.matches(found):
            extension = found.extension if reference.parts[-1] else ""
            lines.append(f"other version  expected {reference}, got {found}{extension}")
    lines += [f"unexpected     {dist}" for dist in left]
    if not lines and ordered and [r.name for r in expected] != [dist.name for dist in actual]:
        return [
            "the same records, in another order",
            f"expected  {', '.join(reference.name for reference in expected)}",
            f"got       {', '.join(dist.name for dist in actual)}",
            'Reorder the list, or set "ordered: false" if the order does not matter.',
        ]
    return lines


def _constriction_differences(
    spec: DetermineConstrictingSpecsTestSpec, outcome: Outcome
) -> list[str]:
    if not isinstance(outcome, Constricted):
        return _instead("a list of constrictions", outcome)
    expected = [(c.package, c.constricting_match_spec) for c in spec.output.constrictions or ()]
    wanted, got = (
        [f"{package} requires {_canonical(text)}" for package, text in pairs]
        for pairs in (expected, outcome.constrictions)
    )
    return _section("constrictions differs:", _set_differences(wanted, got))


def _error_differences(error: TestError, world: World, outcome: Outcome) -> Iterator[str]:
    names = listed(error.exception)
    if not isinstance(outcome, Raised) or not (
        set(names) & set(outcome.classes) if names else outcome.refusal
    ):
        yield from _instead(" or ".join(names) or "a refusal", outcome)
        return
    lines = [
        *_entry_differences(expected_chains(error), world, outcome),
        *(
            f"the message lacks {text!r}"
            for text in listed(error.message_includes)
            if text not in outcome.message
        ),
        *(
            f"the message has {text!r}"
            for text in listed(error.message_excludes)
            if text in outcome.message
        ),
    ]
    if "SpecsConfigurationConflictError" in outcome.classes:
        for key in ("requested_specs", "pinned_specs"):
            if (expected := getattr(error, key)) is not None:
                wanted, got = (
                    map(_canonical, listed(expected)),
                    map(_canonical, getattr(outcome, key)),
                )
                lines += _section(f"{key} differs:", _set_differences(wanted, got))
    if lines:
        first, *rest = describe(outcome)
        yield from (*_section("The error differs:", lines), f"The backend {first}", *rest)


def _entry_differences(chains: list[list[str]], world: World, error: Raised) -> list[str]:
    """Compare chains as closely as the backend's exception allows."""
    if not chains:
        return []
    if error.chains:
        wanted, got = (
            [" -> ".join(map(_canonical, c)) for c in cs] for cs in (chains, error.chains)
        )
        return _section("entries differs:", _set_differences(wanted, got))
    if "ResolvePackageNotFound" in error.classes:
        specs = (_canonical(text) for chain in chains for text in chain)
        return _section("entries differs:", _set_differences(specs, map(_canonical, error.missing)))

    missing = {spec_of(text).name for text in error.missing}
    lines = []
    for chain in chains:
        names = [spec_of(text).name for text in chain]
        if missing:
            if names[-1] not in missing:
                lines.append(f"entries: {names[-1]} is not among the packages reported as missing")
        elif not _mentions(error.message, names[0]):
            lines.append(f"entries: the message does not name {names[0]}")
        lines += [
            f"entries: {name} is neither in a channel nor in the message"
            for name in (names[:-1] if missing else names[1:])
            if not world.knows(name) and not _mentions(error.message, name)
        ]
    return lines


def _mentions(message: str, name: str) -> bool:
    """Whether the name stands on its own or before a version, and not inside another name."""
    return bool(re.search(rf"(?<![\w.+-]){re.escape(name)}(?![\w+]|[.-][A-Za-z_])", message))


def _canonical(text: str) -> str:
    return spec_of(text).canonical


def _set_differences(expected: Iterable[str], actual: Iterable[str]) -> list[str]:
    wanted, got = set(expected), set(actual)
    return [
        *(f"missing        {item}" for item in sorted(wanted - got)),
        *(f"unexpected     {item}" for item in sorted(got - wanted)),
    ]
