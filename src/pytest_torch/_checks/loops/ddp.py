"""Real DistributedDataParallel processes, each with its share of a batch, equal one process.

Each rank builds its model under another seed, so whatever DDP does not broadcast differs.
"""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from torch import distributed

from pytest_torch._checks.loops.whole_batch import WholeBatch
from pytest_torch._checks.registry import suite_training
from pytest_torch._checks.relations import real_device
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.noise import and_others, differing
from pytest_torch._running.loop.plan import Plan, Split
from pytest_torch._running.loop.ranks import Death, Hang, Job, Report
from pytest_torch._running.loop.setup import BatchLoss, StepFn, chosen_step
from pytest_torch._running.loop.watching import Cycle, habits_of
from pytest_torch._values.compare import listing

_OTHER_CAUSES = (
    "the loss ties the rows of a batch together, as a contrastive loss does, and the rows of the "
    "other ranks are not gathered with their gradients; or a random tensor is not a buffer."
)
_LOG_LINES = 15
"""Enough for the end of a traceback."""


@check(
    "ddp_equivalent",
    group="ddp",
    order=240,
    needs=[real_device],
    requires=["loss or make_step"],
    wire=lambda case: suite_training(case) | {"step": case.suite.make_step(1)},
    tolerance=True,
    builds_setups=True,
)
def assert_ddp_equivalent(
    plan: Plan,
    step: StepFn | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    steps: int = 3,
    world_size: int = 2,
    ddp_kwargs: Mapping[str, Any] | None = None,
    timeout: float = 60.0,
    split: Split | None = None,
    disable_dropout: bool = True,
) -> Result:
    """Processes under DistributedDataParallel train as one process does on the whole batch."""
    if world_size < 2 or steps < 1 or timeout <= 0:
        raise OptionError("give a world_size of at least 2, and steps and a timeout above 0.")
    take = chosen_step(step, loss_fn)
    if not (distributed.is_available() and distributed.is_gloo_available()):
        return NotChecked("this build of torch has no gloo")
    if missing := [name for name in ("cloudpickle", "psutil") if find_spec(name) is None]:
        raise OptionError(
            f"the ddp check needs `pip install {' '.join(missing)}` for its processes."
        )
    plan = plan.reading(steps)
    habits = habits_of(plan, take)
    if habits.batch_norms:
        why = "each rank has its own statistics by design"
        note("ddp_equivalent", f"{listing(habits.batch_norms)} ran in eval mode: {why}")
    quiet = habits.batch_norms + (habits.random if disable_dropout else [])
    batches = plan.first_batches(steps)
    whole = WholeBatch(plan, lambda _: take, batches, world_size, split, habits, quiet)
    in_parts = partial(_in_ranks, dict(ddp_kwargs or {}), timeout)
    in_parts(whole)
    tried = f"{steps} steps in one process and in {world_size}"
    return Passed(tried, shares={"whole": whole, "in_parts": in_parts})


def _in_ranks(ddp_kwargs: dict[str, Any], timeout: float, whole: WholeBatch) -> None:
    from pytest_torch._running.processes import train_in_ranks  # It needs the extra `ddp`.

    plan = whole.plan
    job = Job(
        plan.make_setup,
        plan.device,
        plan.seed,
        whole.step_for(1),
        whole.cut,
        whole.cycles,
        whole.quiet,
        ddp_kwargs,
    )
    try:
        reports = train_in_ranks(job, whole.parts, timeout)
    except Hang as hang:
        raise Fault(
            "\n  ".join([f"no rank made progress for {timeout:g} s", *hang.places]),
            whole.module(""),
            "a collective call, or a forward or backward pass, that not every rank makes. If a "
            "step is only slow, raise timeout.",
        ) from None
    except Death as death:
        raise _died(death, whole) from None
    for rank, report in sorted(reports.items()):
        if report.failed:
            raise _failed(rank, report, whole)
    for number in range(len(whole.batches)):
        cycles = [reports[rank].cycles[number] for rank in range(whole.parts)]
        _expect_no_drift(number, cycles, whole)
        for rank, cycle in enumerate(cycles):
            if found := whole.mismatch(number, cycle):
                when = f"in step {number} on rank {rank} of {whole.parts}"
                if drift := _drifted_buffer(number, reports, whole):
                    cause = (
                        "each rank updates the buffer from its own rows, and DDP only copies "
                        "rank 0's. Use all_reduce on the statistics first."
                    )
                    raise Fault(
                        f"{when}, {found.what}\n  {drift[1]}", whole.module(drift[0]), cause
                    )
                raise whole.explained(number, found, when, _OTHER_CAUSES)
    # Statistics that only eval mode reads may differ between ranks by design.
    if drift := _drifted_buffer(len(whole.batches), reports, whole):
        note("ddp_equivalent", f"{drift[1]}, without effect on the gradients")


def _died(death: Death, whole: WholeBatch) -> Exception:
    lines = [f"rank {death.rank} ended with {death.how} {death.progress or 'while starting'}"]
    what = "\n    ".join(lines + death.output.splitlines()[-_LOG_LINES:])
    if death.how == "status 1":  # An exception that no boundary took for the model's.
        return RuntimeError(what)
    cause = "a crash, a lack of memory, or ranks that make different collective calls."
    return Fault(what, whole.module(""), cause)


def _failed(rank: int, report: Report, whole: WholeBatch) -> Exception:
    if isinstance(error := report.error, Fault):
        return Fault(f"on rank {rank}, {error.what}", error.module, error.cause)
    return error or Fault(
        f"in step {len(report.cycles) - 1}, rank {rank} gives no gradient to "
        f"{listing(report.unused, 8)}, so DDP never averages their bucket",
        whole.module(report.unused[0]),
        "a layer that the loss does not use, or uses only for some batches. Remove or freeze it, "
        "or train with find_unused_parameters=True and give that in ddp_kwargs.",
    )


def _expect_no_drift(number: int, cycles: list[Cycle], whole: WholeBatch) -> None:
    for rank, cycle in enumerate(cycles[1:], 1):
        for ours, theirs in zip(cycle.updates, cycles[0].updates, strict=False):
            if found := dict(differing(ours.gradients, theirs.gradients, whole.rule)):
                key, first = next(iter(found.items()))
                raise Fault(
                    f"in step {number}, rank {rank} drifts from rank 0: the gradient of "
                    f"{first.what}{and_others(found, ours.gradients)}",
                    whole.module(key),
                    "the gradients are not averaged: the step calls model.module, or stays in "
                    "no_sync(), or the parameter was frozen or absent when DDP wrapped the model.",
                    first.tolerance,
                )


def _drifted_buffer(
    steps: int, reports: dict[int, Report], whole: WholeBatch
) -> tuple[str, str] | None:
    """The first buffer to differ between ranks in so many steps, and a line that says so."""
    for number in range(steps):
        first, *rest = (reports[rank].cycles[number] for rank in range(whole.parts))
        for rank, cycle in enumerate(rest, 1):
            for key, _ in differing(cycle.buffers, first.buffers, whole.rule):
                return key, f"the buffer {key} of rank {rank} has drifted in step {number}"
    return None
