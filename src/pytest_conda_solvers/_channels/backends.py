"""Put an audit's question to a real backend, and reduce the case where it and the oracle differ."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from .._errors import InexpressibleError, SolverTestsError
from .._judging.harness import Harness
from .._judging.pool import Runner
from .._shrink.faults import Seen, stating
from .._shrink.reduction import choose_goal, shrink
from .._solving.backend import describe_backend
from .._solving.limited import limits_in_force
from .._world.records import Dist
from ..models import Provenance, TestSpec
from .large import InstallSetup


@dataclass(frozen=True)
class BackendQuestion:
    solver: str
    setup: InstallSetup
    dist: Dist

    def case(self, harness: Harness) -> TestSpec:
        dist, backend = self.dist, harness.backend(self.solver)
        given = self.setup.input([f"{dist.name} =={dist.version} {dist.build}"])
        given = replace(given, add_pip="python-without-pip" not in backend.capabilities)
        name = f"{dist.name} {dist.version} {dist.build} on {self.setup.platform}"
        return stating("solution", given, name=name, id=f"{dist.name}-{dist.version}-{dist.build}")


def disagreement(harness: Harness, question: BackendQuestion) -> str:
    """Return what the backend did, unless the oracle has the same answer."""
    try:
        result = harness.run(question.case(harness), harness.backend(question.solver))
    except InexpressibleError as error:
        raise SolverTestsError(
            f"{error}, so it cannot be asked. Choose another --solver."
        ) from None
    seen = Seen(result.world, result.outcome, result.verdict)
    # The oracle is asked again, as a backend may take the build from another channel, or add pip.
    if seen.refusal:
        return "" if seen.answer == "refusal" else "refuses a valid request"
    return seen.fault.summary if seen.fault else ""


def reduced(runner: Runner, question: BackendQuestion, tick: Callable[[], None]) -> TestSpec:
    harness = runner.pool.harness
    goal = choose_goal([runner], question.case(harness), harness.folders)
    shrink(goal, tick)
    backend = describe_backend(harness.backend(runner.solver))
    return replace(
        goal.case,
        description=goal.explain(),
        provenance=Provenance(origin="reduce", backend=backend),
        limits=limits_in_force(harness.settings.limits, None) if goal.needs_limits else None,
    )
