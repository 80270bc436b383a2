"""A mean of means is right only while every part of a batch holds the same number of tokens."""

from collections.abc import Callable
from dataclasses import replace

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.runs.whole_batch import WholeBatch
from pytest_torch._errors import NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.token_counts import token_counts
from pytest_torch._running.loop.batches import rows
from pytest_torch._running.subject import Subject
from pytest_torch._values.tree import map_tensors, tensors

__tracebackhide__ = True


@sub_check(["accumulation_equivalent", "ddp_equivalent"], order=10)
def unequal_tokens(
    subject: Subject, whole: WholeBatch, in_parts: Callable[[WholeBatch], None]
) -> Result:
    """The parts still add up when they hold different numbers of tokens."""
    for number in range(len(whole.batches)):
        if tokens := whole.tokens(number):
            return Passed(f"parts with {tokens}")
    padded = False
    for batch in whole.batches:
        if not any(tensor.ndim for tensor in tensors(batch).values()):
            continue
        size = rows(batch)
        for counts in token_counts(batch, size).values():
            padded = True
            if whole.split is None and counts.min() < counts.max():
                # The user's own rows in another order: no padding is made up that cannot occur.
                order = counts.argsort(stable=True)
                ordered = map_tensors(
                    lambda _, t: t[order.to(t.device)] if t.shape[:1] == (size,) else t,  # noqa: B023
                    batch,
                    "",
                )
                uneven = replace(whole, batches=[ordered])
                in_parts(uneven)
                return Passed(f"rows sorted by length, into parts with {uneven.tokens(0)}")
    if padded:
        return NotChecked("every part holds as many tokens as the others. Pad some of the rows")
    return NotApplicable("the batch has no mask and no padding")
