"""Say how an outcome departs from what its case expects, as lines for the user."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from .._solving.outcome import PLAIN_REFUSAL, Constricted, Died, Outcome, Raised, Solved
from .._specs import spec_of
from .._world.records import Dist, Reference
from .._world.world import World
from ..models import (
    GetConstrainedPackagesTestSpec,
    QuestionSpec,
    TestError,
    TestSpec,
    UnsatisfiableTestSpec,
    listed,
)
from .expectation import StateSpec, expected_chains, expected_lists, messages_for

_MAX_MESSAGE_LINES = 30


def differences_from(spec: TestSpec, world: World, outcome: Outcome, in_order: bool) -> list[str]:
    """``in_order`` says whether the order of a list counts where the case does not say."""
    if isinstance(spec, UnsatisfiableTestSpec):
        return list(error_differences(spec.error, world, outcome))
    if isinstance(spec, QuestionSpec):
        return _constriction_differences(spec, outcome)
    return list(_state_differences(spec, world, outcome, in_order))


def describe(outcome: Outcome) -> list[str]:
    """Return lines that complete "the backend ..."."""
    if isinstance(outcome, Solved):
        return section("found a solution:", map(str, outcome.final_state)) or ["found no package"]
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


def section(title: str, lines: Iterable[str]) -> list[str]:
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
        yield from section(f"{key} differs:", lines)

    if spec.output.names is not None:
        names = (dist.name for dist in outcome.final_state)
        yield from section("names differs:", _set_differences(listed(spec.output.names), names))

    state = [record for dist in outcome.final_state for record in world.find(dist)[:1]]
    lines = []
    for wanted in map(spec_of, listed(spec.output.includes)):
        if not any(world.matches(wanted, record) for record in state):
            others = [str(dist) for dist in outcome.final_state if dist.name == wanted.name]
            other = f'other version  expected "{wanted}", got {", ".join(others)}'
            lines.append(other if others else f'missing        "{wanted}"')
    yield from section("includes is not met:", lines)
    yield from section(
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


def _constriction_differences(spec: QuestionSpec, outcome: Outcome) -> list[str]:
    if not isinstance(outcome, Constricted):
        return _instead("a list of constrictions", outcome)
    if isinstance(spec, GetConstrainedPackagesTestSpec):
        names = (name for name, _ in outcome.constrictions)
        return section(
            "constrained differs:", _set_differences(listed(spec.output.constrained), names)
        )
    expected = [(c.package, c.constricting_match_spec) for c in spec.output.constrictions or ()]
    wanted, got = (
        [f"{package} requires {_canonical(text)}" for package, text in pairs]
        for pairs in (expected, outcome.constrictions)
    )
    return section("constrictions differs:", _set_differences(wanted, got))


def error_differences(error: TestError, world: World, outcome: Outcome) -> Iterator[str]:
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
            for text in messages_for(error, "message_includes", outcome.solver)
            if text not in outcome.message
        ),
        *(
            f"the message has {text!r}"
            for text in messages_for(error, "message_excludes", outcome.solver)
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
                lines += section(f"{key} differs:", _set_differences(wanted, got))
    if lines:
        first, *rest = describe(outcome)
        yield from (*section("The error differs:", lines), f"The backend {first}", *rest)


def _entry_differences(chains: list[list[str]], world: World, error: Raised) -> list[str]:
    """Compare chains as closely as the backend's exception allows."""
    if not chains:
        return []
    if error.chains:
        wanted, got = (
            [" -> ".join(map(_canonical, c)) for c in cs] for cs in (chains, error.chains)
        )
        return section("entries differs:", _set_differences(wanted, got))
    if "ResolvePackageNotFound" in error.classes:
        specs = (_canonical(text) for chain in chains for text in chain)
        return section("entries differs:", _set_differences(specs, map(_canonical, error.missing)))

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
