"""Gradients that are accumulated over micro-batches equal those of the whole batch."""

from collections.abc import Callable
from typing import Any

from pytest_torch._checks.declaring import check
from pytest_torch._checks.runs.common import planned, standalone, suite_training
from pytest_torch._checks.runs.whole_batch import WholeBatch
from pytest_torch._errors import OptionError, Passed, Result
from pytest_torch._running.loop.batches import Split
from pytest_torch._running.loop.plan import MakeSetup
from pytest_torch._running.loop.step_habits import habits_of
from pytest_torch._running.loop.steps import BatchLoss, StepFn, standard_step
from pytest_torch._running.subject import Subject

__tracebackhide__ = True

_OTHER_CAUSES = (
    "gradients are zeroed or clipped after each micro-batch, or the loss ties the rows of a batch "
    "together, as a contrastive loss or class weights do."
)


@standalone
@check(
    "accumulation_equivalent",
    group="accumulation",
    order=220,
    requires=["loss or make_step"],
    wire=lambda case: suite_training(case) | {"make_step": case.suite.make_step},
)
def assert_accumulation_equivalent(
    subject: Subject,
    make_setup: MakeSetup,
    data: Any,
    make_step: Callable[[int], StepFn] | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    accumulation_steps: int = 4,
    cycles: int = 2,
    split: Split | None = None,
    disable_dropout: bool = True,
    device: Any = "cpu",
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Micro-batches give the gradients, learning rates and weights of the whole batch."""
    if accumulation_steps < 2 or cycles < 1:
        raise OptionError("give accumulation_steps of at least 2, and cycles of at least 1.")
    if (make_step is None) == (loss_fn is None):
        raise OptionError("give one of make_step(accumulation_steps) and loss_fn(model, batch).")

    def step_for(count: int) -> StepFn:
        return standard_step(loss_fn, accumulation_steps=count) if loss_fn else make_step(count)  # type: ignore[misc]

    plan = planned(subject, make_setup, data, cycles, device, seed)
    habits = habits_of(plan, step_for(1))
    whole = WholeBatch(
        "accumulation_equivalent",
        plan,
        step_for,
        plan.first_batches(cycles),
        accumulation_steps,
        split,
        habits,
        habits.random if disable_dropout else [],
        rtol,
        atol,
    )

    def in_parts(whole: WholeBatch) -> None:
        for number, cycle in enumerate(whole.run(accumulation_steps, whole.cut, whole.cycles)):
            if found := whole.mismatch(number, cycle):
                when = f"with batch {number} in {accumulation_steps} micro-batches"
                other = _OTHER_CAUSES
                if number and found.key:
                    other = "the first batch agrees, so gradients or other state outlive a step."
                raise whole.explained(number, found, when, other)

    in_parts(whole)
    tried = f"{cycles} batches, whole and in {accumulation_steps} micro-batches"
    return Passed(tried, shares={"whole": whole, "in_parts": in_parts})
