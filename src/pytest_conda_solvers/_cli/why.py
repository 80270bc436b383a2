"""``conda-solver-tests why``: explain a conflict, a version that is held back, or a package."""

import argparse
from collections.abc import Callable
from functools import partial

from .._errors import CaseError, SolverTestsError, did_you_mean
from .._judging.expectation import StateSpec
from .._judging.possible import exact_state
from .._judging.settings import RunSettings
from .._options import positive
from .._oracle.questions import Answer, why_not, why_refused, why_there
from .._oracle.rules import Rules, records_of
from .._solving.names import DEFAULT_BACKEND
from .._world.channels import folder_channels
from .._world.steps import placing_errors, walk_steps
from .._world.world import World
from ..models import (
    QuestionSpec,
    SolveTestSpec,
    TestOutput,
    TestSpec,
)
from ._common import BACKENDS, add_case_argument, add_options, find_case, run_settings, wanted_spec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_case_argument(parser)
    question = parser.add_mutually_exclusive_group().add_argument
    question(
        "--not", dest="lacking", metavar="SPEC", type=wanted_spec, help="why the answer lacks this"
    )
    question("--has", metavar="SPEC", type=wanted_spec, help="what brought this into the answer")
    add("--step", metavar="N", type=positive(int), help="the step to explain (default: the last)")
    whose = f"whose answer to explain (default: the captured one, or else {DEFAULT_BACKEND}'s)"
    add_options(parser, *BACKENDS, "channels", solver={"help": whose})


def run(args: argparse.Namespace) -> int:
    settings = run_settings(args)
    entry = find_case(args.case, settings.registry)
    if args.conda_solver:
        settings.registry.require(args.conda_solver)
    if isinstance(entry.spec, QuestionSpec):
        raise SolverTestsError(f"{entry.locate()}: this kind solves nothing. Name another case.")
    last = len(entry.spec.steps) + 1
    if (args.step or 0) > last:
        raise SolverTestsError(f"{entry.locate()}: the last step of this case is {last}.")
    try:
        for step in walk_steps(entry.spec, folder_channels(settings.channels)):
            ask = partial(_answer, args, settings, step.spec, step.world)
            with placing_errors(step.index, entry.spec):
                if step.index + 1 == (args.step or last):
                    lines = _explain(args, step.spec, step.world, ask)
                    break
                if (records := ask().records) is not None:
                    step.final_state = [record.dist for record in records]
    except CaseError as error:
        raise SolverTestsError(entry.explain(error)) from None
    heading = [f"Step {step.index + 1} of {last}."] if entry.spec.steps else []
    print(*heading, *lines, sep="\n")
    return 0


def _explain(
    args: argparse.Namespace, step: TestSpec, world: World, ask: Callable[[], Answer]
) -> list[str]:
    wanted = args.lacking or args.has
    if wanted is None:
        return why_refused(world)
    if not (world.knows(wanted.name) or wanted.name.startswith("__")):
        advice = " A capture holds only what its request can reach." if _is_captured(step) else ""
        raise SolverTestsError(
            f'the case has no package "{wanted.name}".{did_you_mean(wanted.name, world.names())}'
            + advice
        )
    if args.has:
        return why_there(world, wanted, ask())
    return why_not(world, wanted, ask, _is_captured(step)).lines


def _is_captured(step: TestSpec) -> bool:
    return bool(step.provenance and step.provenance.origin == "capture")


def _answer(
    args: argparse.Namespace, settings: RunSettings, step: TestSpec, world: World
) -> Answer:
    """Return what a capture recorded, unless a backend is named. Otherwise ask the backend."""
    source, registry = step.provenance, settings.registry
    recorded = source and source.observed and not (args.conda_solver or registry.named)
    if source and recorded and isinstance(step, StateSpec) and (exact := exact_state(step, world)):
        dists = [records[0].dist for records in exact.values() if records]
        if len(dists) == len(exact):
            return Answer(source.backend or "the capture", records_of(Rules(world), dists))

    # Most questions need no backend, and these imports are slow.
    from .._errors import InexpressibleError
    from .._judging.differences import describe
    from .._judging.harness import Harness, operation_of
    from .._solving.outcome import Raised, Solved

    backend = registry.get(settings.solvers[0])
    by_diff = operation_of(step) == "solve_for_diff"
    case = SolveTestSpec(
        name=step.name,
        id=step.id,
        input=step.input,
        output=TestOutput(),
        limits=step.limits,
        test_function="test_solve_for_diff" if by_diff else "test_solve",
    )
    try:
        with Harness(settings) as harness:
            outcome = harness.run(case, backend).outcome
    except InexpressibleError as error:
        raise CaseError(f"{error}. Choose another with --solver.") from None
    if isinstance(outcome, Solved):
        return Answer(backend.name, records_of(Rules(world), outcome.final_state))
    if isinstance(outcome, Raised) and outcome.refusal:
        return Answer(backend.name, None)
    said = describe(outcome)[0].rstrip(":.")
    raise CaseError(f"{backend.name} gave no answer: it {said}. Choose another with --solver.")
