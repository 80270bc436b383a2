"""Find, by brute force, an answer that every rule of the oracle allows and a case rejects.

A case with such an answer asks for more than the rules do, and so cannot be tagged ``core``.
"""

from itertools import pairwise, product
from math import prod

from pytest_conda_solvers._judging.expectation import expected_lists
from pytest_conda_solvers._oracle.best import shortfalls
from pytest_conda_solvers._oracle.policy import undisputed_state
from pytest_conda_solvers._oracle.rules import Rules, broken_rules
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._specs import spec_of
from pytest_conda_solvers.models import (
    DetermineConstrictingSpecsTestSpec,
    UnsatisfiableTestSpec,
    listed,
)

MOST_STATES = 20_000


def excess(spec, world):
    """Say what a case demands beyond the rules, or return None."""
    if isinstance(spec, DetermineConstrictingSpecsTestSpec):
        return "only conda reports constrictions"
    if isinstance(spec, UnsatisfiableTestSpec):
        return _excess_of_refusal(spec.error, world)
    if undisputed_state(world) is None:
        return "a backend may refuse"
    if prod(map(len, _choices(world))) > MOST_STATES:
        return "there are too many states to tell"
    for state in allowed_states(world):
        if not _meets(spec, world, state):
            return f"a backend may answer {_shown(state)}"
    return _excess_of_order(spec, world)


def allowed_states(world):
    rules = Rules(world)
    for choice in product(*_choices(world)):
        state = [record for record in choice if record]
        if not broken_rules(rules, state) and not shortfalls(world, [r.dist for r in state]):
            yield state


def _choices(world):
    names = sorted(name for name in world.names() if not name.startswith("__"))
    return [[None, *world.candidates(name)] for name in names]


def _shown(state):
    return ", ".join(map(str, state)) or "an empty environment"


def _excess_of_refusal(error, world):
    if error.entries or error.message_includes or error.message_excludes:
        return "no rule says what a refusal has to name"
    if error.exception and "UnsatisfiableError" not in listed(error.exception):
        return "no rule says how to refuse"
    if world.channel_error or find_state(world) is None:
        return None
    state = next(allowed_states(world), None)
    return None if state is None else f"a backend may answer {_shown(state)}"


def _meets(spec, world, state):
    def has(text):
        return any(world.matches(spec_of(text), record) for record in state)

    before = {record.dist for record in world.installed.values()}
    after = {record.dist for record in state}
    actual = {"final_state": after, "link_precs": after - before, "unlink_precs": before - after}
    return (
        all(map(has, listed(spec.output.includes)))
        and (spec.output.names is None or {r.name for r in state} == {*listed(spec.output.names)})
        and not any(map(has, listed(spec.output.excludes)))
        and all(
            len(references) == len(actual[key])
            and all(any(map(each.matches, actual[key])) for each in references)
            for key, references in expected_lists(spec, world).items()
        )
    )


def _excess_of_order(spec, world):
    """An order is fixed by the rules only if no two neighbours can change places."""
    for key, references in (
        expected_lists(spec, world).items() if spec.output.ordered is not False else ()
    ):
        if key == "unlink_precs" and references[1:]:
            return "no rule orders what is unlinked"
        for state in allowed_states(world):
            dists = {record.name: record.dist for record in state}
            for first, second in pairwise(each.name for each in references):
                if not shortfalls(world, dists.values(), [dists[second], dists[first]]):
                    return f"a backend may link {second} before {first}"
    return None
