"""Gradients that are accumulated over micro-batches equal those of the whole batch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from pytest_torch._checks.loops.whole_batch import Split, WholeBatch, habits_of, token_counts
from pytest_torch._checks.registry import suite_training
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.samples import batch_size, unbatched
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.setup import BatchLoss, StepFn, standard_step
from pytest_torch._values.tree import map_tensors

_OTHER_CAUSES = (
    "gradients are zeroed or clipped after each micro-batch, or the loss ties the rows of a batch "
    "together, as a contrastive loss or class weights do."
)
_LATER_CAUSE = "the first batch agrees, so gradients or other state outlive a step."


@check(
    "accumulation_equivalent",
    group="accumulation",
    order=220,
    requires=["loss or make_step"],
    wire=lambda case: suite_training(case) | {"make_step": case.suite.make_step},
    tolerance=True,
    builds_setups=True,
)
def assert_accumulation_equivalent(
    plan: Plan,
    make_step: Callable[[int], StepFn] | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    accumulation_steps: int = 4,
    cycles: int = 2,
    split: Split | None = None,
    disable_dropout: bool = True,
) -> Result:
    """Micro-batches give the gradients, learning rates and weights of the whole batch."""
    if accumulation_steps < 2 or cycles < 1:
        raise OptionError("give accumulation_steps of at least 2, and cycles of at least 1.")
    if (make_step is None) == (loss_fn is None):
        raise OptionError("give one of make_step(accumulation_steps) and loss_fn(model, batch).")

    def step_for(count: int) -> StepFn:
        return standard_step(loss_fn, accumulation_steps=count) if loss_fn else make_step(count)  # type: ignore[misc]

    plan = plan.reading(cycles)
    habits = habits_of(plan, step_for(1))
    quiet, batches = habits.random if disable_dropout else [], plan.first_batches(cycles)
    whole = WholeBatch(plan, step_for, batches, accumulation_steps, split, habits, quiet)
    _in_micro_batches(whole)
    tried = f"{cycles} batches, whole and in {accumulation_steps} micro-batches"
    return Passed(tried, shares={"whole": whole, "in_parts": _in_micro_batches})


def _in_micro_batches(whole: WholeBatch) -> None:
    for number, cycle in enumerate(whole.run(whole.cut, whole.cycles)):
        when = f"with batch {number} in {whole.parts} micro-batches"
        if fault := whole.fault(number, cycle, when, _LATER_CAUSE if number else _OTHER_CAUSES):
            raise fault


@sub_check(["accumulation_equivalent", "ddp_equivalent"], order=10)
def unequal_tokens(plan: Plan, whole: WholeBatch, in_parts: Callable[[WholeBatch], None]) -> Result:
    """The parts still add up when they hold different numbers of tokens."""
    for number in range(len(whole.batches)):
        if tokens := whole.tokens(number):
            return Passed(f"parts with {tokens}")
    layout, padded = plan.options.layout, False
    for batch in whole.batches:
        if layout.get("batch_axis") or unbatched(batch, layout.get("unbatch")):
            continue
        for counts in token_counts(batch, batch_size(batch)).values():
            padded = True
            if not whole.split_by_user and counts.min() < counts.max():
                # The user's own rows in another order: no padding is made up that cannot occur.
                uneven = replace(whole, batches=[_sorted_rows(batch, counts)], split=None)
                in_parts(uneven)
                return Passed(f"rows sorted by length, into parts with {uneven.tokens(0)}")
    if padded:
        return NotChecked("every part holds as many tokens as the others. Pad some of the rows")
    return NotApplicable("the batch has no mask and no padding")


def _sorted_rows(batch: Any, lengths: Tensor) -> Any:
    order = lengths.argsort(stable=True)
    return map_tensors(
        lambda _, t: t[order.to(t.device)] if t.shape[:1] == order.shape else t, batch, ""
    )
