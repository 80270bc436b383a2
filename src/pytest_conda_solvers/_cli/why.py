"""``conda-solver-tests why``: explain a conflict, a version that is held back, or a package."""

import argparse
from contextlib import redirect_stdout
from functools import partial
from io import StringIO

from .._cases.paths import find_channels
from .._cases.steps import in_step, steps_of
from .._errors import CaseError, SolverTestsError, did_you_mean
from .._judging.expectation import StateSpec
from .._judging.possible import exact_state
from .._options import add_backend_options, add_channels_option, positive, registry_of
from .._oracle.questions import Answer, why_not, why_refused, why_there
from .._oracle.rules import Rules, records_of
from .._solving.names import DEFAULT_BACKEND
from .._solving.registry import load_plugins
from .._specs import Spec, SpecError, spec_of
from .._world.channels import FolderChannel
from .._world.steps import continued
from .._world.world import World
from ..models import (
    DetermineConstrictingSpecsTestSpec,
    Limits,
    SolveTestSpec,
    TestOutput,
    TestSpec,
)
from ._common import add_plugin_option, find_case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", help="a test ID, FILE::ID, a file of one case, or a bundled id")
    question = parser.add_mutually_exclusive_group().add_argument
    question("--not", dest="lacking", metavar="SPEC", type=_spec, help="why the answer lacks this")
    question("--has", metavar="SPEC", type=_spec, help="what brought this into the answer")
    add("--step", metavar="N", type=positive(int), help="the step to explain (default: the last)")
    add(
        "--solver",
        "--conda-solver",
        metavar="NAME",
        help=f"whose answer to explain (default: the captured one, or else {DEFAULT_BACKEND}'s)",
    )
    add_plugin_option(parser)
    add_backend_options(add)
    add_channels_option(add)


def run(args: argparse.Namespace) -> int:
    load_plugins(args.plugin)
    registry = registry_of(args)
    entry = find_case(args.case, registry)
    if args.solver:
        registry.require(args.solver)
    if isinstance(entry.spec, DetermineConstrictingSpecsTestSpec):
        raise SolverTestsError(f"{entry.locate()}: this kind solves nothing. Name another case.")
    steps = steps_of(entry.spec)
    if (args.step or 0) > len(steps):
        raise SolverTestsError(f"{entry.locate()}: the last step of this case is {len(steps)}.")
    folders = {n: FolderChannel(n, path) for n, path in find_channels(args.conda_channels).items()}
    index = 0
    try:
        step = steps[0]
        world = World(step.input, folders)
        for index in range(1, args.step or len(steps)):
            records = _answer(args, step, world).records
            state = None if records is None else [record.dist for record in records]
            step = continued(steps[index], world, state)
            world = World(step.input, folders)
        lines = _explain(args, step, world)
    except CaseError as error:
        raise SolverTestsError(entry.explain(in_step(index, error, entry.spec))) from None
    heading = [f"Step {index + 1} of {len(steps)}."] if steps[1:] else []
    print(*heading, *lines, sep="\n")
    return 0


def _spec(text: str) -> Spec:
    try:
        spec = spec_of(text)
    except SpecError as error:
        raise argparse.ArgumentTypeError(f'"{text}" is not a match spec ({error})') from None
    if spec.when or spec.ignored:
        raise argparse.ArgumentTypeError(f'"{text}" has a part that selects no record. Remove it')
    return spec


def _explain(args: argparse.Namespace, step: TestSpec, world: World) -> list[str]:
    wanted = args.lacking or args.has
    if wanted is None:
        return why_refused(world)
    if not (world.knows(wanted.name) or wanted.name.startswith("__")):
        advice = " A capture holds only what its request can reach." * _is_captured(step)
        raise SolverTestsError(
            f'the case has no package "{wanted.name}".{did_you_mean(wanted.name, world.names())}'
            + advice
        )
    ask = partial(_answer, args, step, world)
    if args.has:
        return why_there(world, wanted, ask())
    return why_not(world, wanted, ask, _is_captured(step)).lines


def _is_captured(step: TestSpec) -> bool:
    return bool(step.provenance and step.provenance.origin == "capture")


def _answer(args: argparse.Namespace, step: TestSpec, world: World) -> Answer:
    """Return what a capture recorded, unless a backend is named. Otherwise ask the backend."""
    source, registry = step.provenance, registry_of(args)
    recorded = source and source.observed and not (args.solver or registry.named)
    if source and recorded and isinstance(step, StateSpec) and (exact := exact_state(step, world)):
        dists = [records[0].dist for records in exact.values() if records]
        if len(dists) == len(exact):
            return Answer(source.backend or "the capture", records_of(Rules(world), dists))

    # Most questions need no backend, and these imports are slow.
    from .._judging.harness import Harness, InexpressibleError, operation_of
    from .._judging.verdict import describe
    from .._solving.outcome import Raised, Solved

    backend = registry.get(args.solver or registry.default())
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
        folders = find_channels(args.conda_channels)
        with Harness(folders, Limits()) as harness, redirect_stdout(StringIO()):
            outcome = harness.run(case, backend).outcome
    except InexpressibleError as error:
        raise CaseError(f"{error}. Choose another with --solver.") from None
    if isinstance(outcome, Solved):
        return Answer(backend.name, records_of(Rules(world), outcome.final_state))
    if isinstance(outcome, Raised) and outcome.refusal:
        return Answer(backend.name, None)
    said = describe(outcome)[0].rstrip(":.")
    raise CaseError(f"{backend.name} gave no answer: it {said}. Choose another with --solver.")
