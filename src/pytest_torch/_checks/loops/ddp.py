"""Real DistributedDataParallel processes, each with its share of a batch, equal one process.

Each rank builds its model under another seed, so whatever DDP does not broadcast differs.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from pytest_torch._checks.loops.whole_batch import (
    Cycle,
    Split,
    WholeBatch,
    habits_of,
    hold_in_eval_mode,
    run_cycles,
)
from pytest_torch._checks.registry import suite_training
from pytest_torch._checks.relations import real_device
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.noise import and_others, differing
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, locate, owner_of
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.setup import BatchLoss, StepFn, chosen_step, unwrapped
from pytest_torch._running.settings import plain_arithmetic
from pytest_torch._values.compare import listing

_OTHER_CAUSES = (
    "the loss ties the rows of a batch together, as a contrastive loss does, and the rows of the "
    "other ranks are not gathered with their gradients; or a random tensor is not a buffer."
)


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
    from pytest_torch._running.processes import run_in_ranks  # It needs the extra `ddp`.

    work = partial(_train, whole, ddp_kwargs, torch.get_default_dtype())
    try:
        ranks = run_in_ranks(work, whole.parts, timeout)
    except Fault as fault:
        fault.module = fault.module or whole.plan.locate("")
        raise
    drift = None
    for number, cycles in enumerate(zip(*ranks, strict=True)):
        _expect_same_gradients(number, cycles, whole)
        for rank, cycle in enumerate(cycles):
            when = f"in step {number} on rank {rank} of {whole.parts}"
            if found := whole.fault(number, cycle, when, _OTHER_CAUSES):
                raise replace(drift, what=f"{found.what}\n  {drift.what}") if drift else found
        drift = drift or _drifted_buffer(number, cycles, whole)
    if drift:  # Statistics that only eval mode reads may differ between ranks by design.
        note("ddp_equivalent", f"{drift.what}, without effect on the gradients")


def _train(
    whole: WholeBatch,
    ddp_kwargs: dict[str, Any],
    dtype: torch.dtype,
    rank: int,
    tell: Callable[[str], None],
) -> list[Cycle]:
    """What one rank does, in its own process."""
    torch.set_default_dtype(dtype)
    tell("while building the setup")
    plan, batches = whole.plan, [[parts[rank]] for parts in whole.cut]
    with plain_arithmetic(plan.device), plan.started(offset=rank) as setup:
        hold_in_eval_mode(model := unwrapped(setup.model), whole.quiet)
        if setup.model is model:
            try:
                setup.model = attempt(DistributedDataParallel, model, **ddp_kwargs)
            except ModelError as error:
                cause = "the ranks build different models, or ddp_kwargs do not suit this one."
                raise crash(model, error, "DistributedDataParallel", cause) from error
        tolerant = setup.model.find_unused_parameters or setup.model.static_graph
        synced, reached, cycles = [], set[str](), []
        for name, parameter in model.named_parameters():
            if parameter.requires_grad and name not in setup.model.parameters_to_ignore:
                synced.append(name)
                parameter.register_hook(lambda _, name=name: reached.add(name))
        steps = run_cycles(plan, setup, whole.step_for(1), batches, whole.cycles)
        for number in range(len(batches)):
            tell(f"in step {number}")
            reached.clear()
            cycles.append(next(steps))
            if reached and not tolerant and (unused := [n for n in synced if n not in reached]):
                raise Fault(
                    f"step {number} gives no gradient to {listing(unused, 8)}, "
                    "so DDP never averages their bucket",
                    locate(model, owner_of(model, unused[0])),
                    "a layer that the loss does not use, or uses only for some batches. Remove or "
                    "freeze it, or train with find_unused_parameters=True, also in ddp_kwargs.",
                )
        return cycles


def _expect_same_gradients(number: int, cycles: tuple[Cycle, ...], whole: WholeBatch) -> None:
    for rank, cycle in enumerate(cycles[1:], 1):
        for ours, theirs in zip(cycle.updates, cycles[0].updates, strict=False):
            if found := dict(differing(ours.gradients, theirs.gradients, whole.rule)):
                key, first = next(iter(found.items()))
                raise Fault(
                    f"in step {number}, rank {rank} drifts from rank 0: the gradient of "
                    f"{first.what}{and_others(found, ours.gradients)}",
                    whole.plan.locate(key),
                    "the gradients are not averaged: the step calls model.module, or stays in "
                    "no_sync(), or the parameter was frozen or absent when DDP wrapped the model.",
                    first.tolerance,
                )


def _drifted_buffer(number: int, cycles: tuple[Cycle, ...], whole: WholeBatch) -> Fault | None:
    for rank, cycle in enumerate(cycles[1:], 1):
        for key, _ in differing(cycle.buffers, cycles[0].buffers, whole.rule):
            return Fault(
                f"the buffer {key} of rank {rank} has drifted in step {number}",
                whole.plan.locate(key),
                "each rank updates the buffer from its own rows, and DDP only copies rank 0's. "
                "Use all_reduce on the statistics first.",
            )
    return None
