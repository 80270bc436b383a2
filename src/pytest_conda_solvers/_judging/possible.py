"""Ask the oracle whether a correct backend could meet the expectation of a case."""

from collections.abc import Mapping

from .._errors import CaseError
from .._oracle.policy import undisputed_state
from .._oracle.rules import violations
from .._oracle.sat import find_state
from .._oracle.why import explain_conflict
from .._specs import Reading
from .._world.channels import Channel
from .._world.records import Record, Reference, spec_of
from .._world.steps import placing_errors, walk_steps
from .._world.world import World
from ..models import TestSpec, UnsatisfiableTestSpec, listed
from .expectation import StateSpec, check_expectation, expected_lists, impossible_records

_WAY_OUT = "Correct the case, or give a reason under skip_oracle."


def check_possible(spec: TestSpec, folders: Mapping[str, Channel]) -> None:
    """Raise ``CaseError`` if the case cannot be set up, or only a wrong answer would pass it.

    Steps are followed for as long as the case spells out the state that each one starts from.
    """
    for step in walk_steps(spec, folders):
        with placing_errors(step.index, spec):
            _check_step(step.spec, step.world)
        if isinstance(step.spec, StateSpec):
            exact = exact_state(step.spec, step.world)
            if exact is None or any(
                len({r.dist.identity for r in rs}) > 1 for rs in exact.values()
            ):
                return
            step.final_state = [records[0].dist for records in exact.values()]


def _check_step(spec: TestSpec, world: World) -> None:
    check_expectation(spec, world)
    world.reach  # noqa: B018 (it refuses a malformed spec in a channel folder)
    if isinstance(spec, StateSpec):
        for mistake in impossible_records(spec, world):
            raise mistake
        if not spec.skip_oracle:
            _check_solution(spec, world)
    elif isinstance(spec, UnsatisfiableTestSpec) and not spec.skip_oracle:
        state = undisputed_state(world)
        if state is not None:
            found = ", ".join(sorted(map(str, state))) or "an empty environment"
            message = f"a refusal is expected, but this is a solution: {found}. {_WAY_OUT}"
            raise CaseError(message, "error")


def expected_state(spec: StateSpec, world: World) -> list[Record] | None:
    """Return a valid state that meets the expectation, if there is one."""
    required = [spec_of(text) for text in listed(spec.output.includes)]
    banned = [spec_of(text) for text in listed(spec.output.excludes)]
    exact, names = exact_state(spec, world), listed(spec.output.names)
    required += map(spec_of, names)

    def admit(record: Record) -> bool:
        if spec.output.names is not None and record.name not in names:
            return False
        if any(world.matches(each, record, Reading.EVERY) for each in banned):
            return False
        return exact is None or record in exact.get(record.name, ())

    return find_state(world, [*required, *map(spec_of, exact or ())], admit)


def _check_solution(spec: StateSpec, world: World) -> None:
    if expected_state(spec, world) is not None:
        return
    if (exact := exact_state(spec, world)) is not None:
        broken = violations(world, [records[0].dist for records in exact.values()])
        reason = (
            "; ".join(v.message for v in broken) or "it contradicts includes, excludes or names"
        )
    elif conflict := explain_conflict(world):
        reason = f"the request is unsatisfiable. {' '.join(conflict.sentences)[:-1]}"
    else:
        reason = "no valid state meets includes, excludes and names"
    raise CaseError(f"no correct backend can deliver this output: {reason}. {_WAY_OUT}", "output")


def exact_state(spec: StateSpec, world: World) -> dict[str, list[Record]] | None:
    """Return the records that each package may have, if the case fixes the whole state."""

    def resolve(references: list[Reference]) -> dict[str, list[Record]]:
        return {
            each.name: [
                record for record in world.candidates(each.name) if each.matches(record.dist)
            ]
            for each in references
        }

    lists = expected_lists(spec, world)
    if not lists or "final_state" in lists:
        return resolve(lists["final_state"]) if lists else None
    state = {name: [record] for name, record in world.installed.items()}
    for index, reference in enumerate(lists["unlink_precs"]):
        if not any(reference.matches(record.dist) for record in state.pop(reference.name, [])):
            message = f'"{reference}" is not in the prefix, so it cannot be unlinked. Correct it.'
            raise CaseError(message, "output", "unlink_precs", index)
    for index, reference in enumerate(lists["link_precs"]):
        if reference.name in state:
            message = f'"{reference}" would join {state[reference.name][0]}. Unlink that one.'
            raise CaseError(message, "output", "link_precs", index)
    return state | resolve(lists["link_precs"])
