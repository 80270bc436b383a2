"""Run random worlds on a backend with several workers, and hand on what goes wrong.

Leads are filed one at a time and in the order of their worlds, by whichever worker is free. So
the groups and their cases depend on the seed, and not on the number or the speed of workers.
"""

import heapq
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from .._errors import CaseError, InexpressibleError, SolverTestsError
from .._judging.harness import Harness
from .._judging.pool import Runner
from .._shrink.faults import Seen, observe
from .._solving.capabilities import needs
from .._world.world import World
from .generate import Story
from .groups import Groups, Lead
from .probes import PROBES
from .relations import RELATION_SYMPTOMS, RELATIONS, Check, on_its_own

GRACE_SECONDS = 30
"""How long shrinking may go on after the time budget is spent."""
_RELATION_EVERY = 20
_MOST_WAITING = 50


class _OutOfTimeError(Exception):
    pass


class Campaign:
    def __init__(self, runner: Runner, able: frozenset[str], seed: int, groups: Groups) -> None:
        """``able`` has the capabilities that the worlds may need."""
        self.cases = self.solved = self.steps = 0
        self.activity = ""
        self.left_out: list[str] = []
        """The standards whose plainest use the backend fails."""
        self._usable: frozenset[str] | None = None
        self._probing = threading.Lock()
        self._runner = runner
        self._pool = runner.pool
        self._able = able
        self._seed = seed
        self._groups = groups
        self._next_index = 0
        self._in_progress: set[int] = set()
        self._waiting: list[Lead] = []
        self._counting = threading.Lock()
        self._filing = threading.Lock()

    def run(self, cases: int | None, seconds: float | None, tick: Callable[[], None]) -> None:
        """Whatever ends the run, every lead is in a group afterwards."""
        deadline = time.monotonic() + (seconds or math.inf)

        def watch() -> None:
            if self.cases and time.monotonic() > deadline + GRACE_SECONDS:
                raise _OutOfTimeError
            tick()

        search = partial(self._search, cases or math.inf, deadline)
        try:
            self._pool.run([search] * min(self._pool.jobs, cases or self._pool.jobs), watch)
        except _OutOfTimeError:
            pass
        finally:
            for lead in sorted(self._waiting):
                self._groups.file_unshrunk(lead.index, lead.finding)

    def _search(self, cases: float, deadline: float) -> None:
        self._probe()
        while (index := self._take(cases, deadline)) is not None:
            try:
                self._examine(index)
            except CaseError as error:
                raise SolverTestsError(
                    f"world {index} of seed {self._seed} could not be run: {error}\n"
                    "This is a fault of the fuzzer. Report it, and try another seed."
                ) from None
            self._file_leads(wait=len(self._waiting) > _MOST_WAITING)
        self._file_leads(wait=True)

    def _probe(self) -> None:
        """The first worker finds out what the worlds may use, while the others wait."""
        with self._probing:
            if self._usable is not None:
                return
            self._pool.call(_check_limits, self._runner.solver)
            for index, (capability, given) in enumerate(PROBES.items(), -len(PROBES)):
                world = World(given, {})
                if needs(world) <= self._able and (
                    finding := on_its_own(self._runner, observe(self._runner, world))
                ):
                    heapq.heappush(self._waiting, Lead(index, finding, on_its_own, given))
                    self.left_out.append(capability)
            self._usable = self._able - set(self.left_out)

    def _take(self, cases: float, deadline: float) -> int | None:
        with self._counting:
            index = self._next_index
            # However short the budget, a run that has tried nothing must not pass.
            if index >= cases or (index and time.monotonic() > deadline):
                return None
            self._next_index += 1
            self._in_progress.add(index)
            return index

    def _examine(self, index: int) -> None:
        """Follow a story until it ends, or the backend has gone wrong."""
        story = Story(self._seed, index, self._usable or frozenset())
        seen = first = observe(self._runner, story.world)
        steps = 0
        while not seen.fault and (world := story.next_world(seen.state)):
            seen = observe(self._runner, world)
            steps += 1
        check = _check_for(seen, index)
        try:
            finding = check(self._runner, seen)
        except InexpressibleError:
            finding = None  # the second solve of a relation needs more than the first
        with self._counting:
            if finding and finding.fault.symptom in RELATION_SYMPTOMS:
                heapq.heappush(self._waiting, Lead(index, finding, check, seen.world.input))
            elif finding:
                heapq.heappush(self._waiting, Lead(index, finding, on_its_own, finding.given))
            self.cases += 1
            self.steps += steps
            self.solved += first.solved
            self._in_progress.remove(index)

    def _file_leads(self, wait: bool) -> None:
        if not self._filing.acquire(blocking=wait):
            return
        try:
            while lead := self._next_lead():
                self.activity = f"shrinking {lead.finding.fault.symptom.slug}"
                self._groups.file(lead, self._runner)
        finally:
            self.activity = ""
            self._filing.release()

    def _next_lead(self) -> Lead | None:
        """Return the first lead, unless a world before it may still give one."""
        with self._counting:
            if self._pool.stopping.is_set() or not self._waiting:
                return None
            if any(index < self._waiting[0].index for index in self._in_progress):
                return None
            return heapq.heappop(self._waiting)


def _check_for(seen: Seen, index: int) -> Check:
    turn, rest = divmod(index, _RELATION_EVERY)
    if seen.fault:
        return on_its_own
    if seen.refusal and seen.answer == "either" and index % 2:
        return RELATIONS[index // 2 % 2]  # the oracle cannot judge this, but a relation may
    return on_its_own if rest else RELATIONS[turn % len(RELATIONS)]


def _check_limits(harness: Harness, solver: str) -> None:
    verdict = harness.control(harness.backend(solver))
    if verdict.symptom and verdict.symptom.is_runaway:
        limit = "time" if verdict.symptom.kind == "timeout" else "memory"
        raise SolverTestsError(
            f"{solver} meets its {limit} limit with a single package to install, so every case "
            f"would be a finding. Raise --conda-{limit}-limit."
        )
