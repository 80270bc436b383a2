"""Time cases on backends. All take turns, so that a slow spell of the machine meets them alike."""

import json
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from .._cases.suite import Entry
from .._errors import CaseError, InexpressibleError, SolverTestsError
from .._judging.harness import Harness, operation_of
from .._judging.settings import RunSettings
from .._judging.verdict import Verdict
from .._shrink.faults import Answer, stating
from .._solving.backend import Backend
from .._solving.outcome import Outcome
from .._world.channels import folder_channels
from .._world.world import World
from ..models import QuestionSpec, TestSpec, UnsatisfiableTestSpec

FEWEST_ROUNDS = 6
_SECONDS_EACH = 20
"""After the fewest rounds, a case is run again only until it has taken this long on a backend."""


@dataclass
class Trial:
    """One case on one backend."""

    spec: TestSpec
    world: World
    harness: Harness
    backend: Backend
    skipped: str = ""
    outcome: Outcome | None = None
    verdict: Verdict = field(default_factory=Verdict)
    """Of the last run. After a wrong answer there is no other, and no time counts."""
    samples: list[float] = field(default_factory=list)
    peak_mib: float = 0

    def warm_up(self) -> None:
        """Watching the memory would slow a timed run. A new process holds none of another case."""
        self.harness.worker.stop()
        with self._watching_memory():
            try:
                self._solve()
            except InexpressibleError as error:
                self.skipped = str(error)

    def time(self) -> None:
        enough = len(self.samples) >= FEWEST_ROUNDS and sum(self.samples) > _SECONDS_EACH
        if self.verdict.passed and not (self.skipped or enough):
            seconds = self._solve()
            self.samples = [*self.samples, seconds] if self.verdict.passed else []

    def _solve(self) -> float:
        self.outcome, self.verdict = self.harness.step(self.spec, self.world, self.backend)
        return self.outcome.seconds

    @contextmanager
    def _watching_memory(self) -> Iterator[None]:
        in_child = self.harness.settings.registry.needs_conda(self.backend.name)
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.005):
                self.peak_mib = max(self.peak_mib, self.harness.worker.resident_mib(in_child))

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


def measure(
    settings: RunSettings, entries: Sequence[Entry], rounds: int, show: Callable[[str], None]
) -> tuple[list[dict[str, Trial]], list[float]]:
    """Return the trials of each case by backend, and the times of the yardstick."""
    folders = folder_channels(settings.channels)
    trials, yardstick = [], []
    with ExitStack() as stack:
        harnesses = {
            name: stack.enter_context(Harness(replace(settings, solvers=[name])))
            for name in settings.solvers
        }
        for entry in entries:
            try:
                spec = _any_right_answer(entry.spec)
                world = World(spec.input, folders)
                trials.append(
                    {n: Trial(spec, world, h, h.backend(n)) for n, h in harnesses.items()}
                )
                for name, trial in trials[-1].items():
                    show(f"warming up {spec.id} on {name}")
                    trial.warm_up()
            except CaseError as error:
                raise SolverTestsError(entry.explain(error)) from None
        for number in range(1, rounds + 1):
            for case in trials:
                yardstick.append(_yardstick())
                for name in random.sample(list(case), len(case)):
                    show(f"round {number} of {rounds}: {case[name].spec.id} on {name}")
                    case[name].time()
    return trials, yardstick


def _any_right_answer(spec: TestSpec) -> TestSpec:
    """A capture expects the answer of one backend. Here the oracle alone judges."""
    if spec.steps or isinstance(spec, QuestionSpec):
        raise CaseError("bench times cases of one solve. Leave this one out with -k.")
    fields = {key: getattr(spec, key) for key in ("name", "id", "oracle", "limits")}
    answer: Answer = "refusal" if isinstance(spec, UnsatisfiableTestSpec) else "solution"
    return stating(answer, spec.input, operation_of(spec) == "solve_for_diff", **fields)


def _yardstick() -> float:
    """Parse and sort records, as a solver does."""
    start = time.perf_counter()
    records = [{"name": f"p{n * 7919 % 1000}", "depends": [str(n)]} for n in range(5000)]
    sorted(json.loads(json.dumps(records)), key=str)
    return time.perf_counter() - start
