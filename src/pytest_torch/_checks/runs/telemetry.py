"""Train for some steps, and hand back what each did."""

from typing import Any

import torch

from pytest_torch._checks.runs.coverage import coverage_faults
from pytest_torch._errors import CheckFailure, Fault, OptionError
from pytest_torch._running.loop.batches import batches_of
from pytest_torch._running.loop.plan import MakeSetup, Plan
from pytest_torch._running.loop.recording import record_step
from pytest_torch._running.loop.records import TrainingRun
from pytest_torch._running.loop.steps import BatchLoss, StepFn, chosen_step

__tracebackhide__ = True


def run_training(
    make_setup: MakeSetup,
    data: Any,
    step: StepFn | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    steps: int = 20,
    device: Any = "cpu",
    seed: int = 0,
    track_updates: bool = True,
) -> TrainingRun:
    """Build a setup and train it. This judges nothing: call the result's `assert_` methods."""
    if steps < 1:
        raise OptionError(f"steps={steps} would train nothing. Give at least 1.")
    take = chosen_step(step, loss_fn)
    plan = Plan(make_setup, batches_of(data, steps, seed), torch.device(device), seed)
    with plan.started() as setup:
        faults = coverage_faults(setup.model, setup.optimizers)
        run = TrainingRun(setup=setup, coverage_problems=[f"{f.what}: {f.cause}" for f in faults])
        try:
            for index in range(steps):
                record_step(plan, run, take, index, track_updates=track_updates)
        except Fault as fault:
            raise CheckFailure(f"{fault.what}\n  module: {fault.module}") from fault.__cause__
    return run
