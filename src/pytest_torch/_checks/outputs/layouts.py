"""The model does not care how its inputs lie in memory."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from pytest_torch._checks.declaring import check
from pytest_torch._checks.judging import expect_same, outputs
from pytest_torch._context import note
from pytest_torch._errors import NotApplicable, OptionError, Passed, Result, as_list
from pytest_torch._running.settings import plain_rnns
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import is_dense

__tracebackhide__ = True


def _strided(tensor: Tensor) -> Tensor:
    """Every second element of a larger tensor, as slicing with a step gives."""
    return torch.stack([tensor, torch.zeros_like(tensor)], -1)[..., 0]


def _transposed(tensor: Tensor) -> Tensor:
    if tensor.ndim < 2 or not tensor.is_floating_point():
        return tensor
    return tensor.transpose(-1, -2).contiguous().transpose(-1, -2)


def _channels_last(tensor: Tensor) -> Tensor:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return (
        tensor.contiguous(memory_format=formats[tensor.ndim]) if tensor.ndim in formats else tensor
    )


LAYOUTS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "noncontiguous": (_strided, _transposed),
    "channels_last": (_channels_last,),
}


def _laid_out(arrange: Callable[[Tensor], Tensor], inputs: Inputs) -> Inputs:
    def change(_: str, tensor: Tensor) -> Tensor:
        if not is_dense(tensor):
            return tensor
        return arrange(tensor.detach()).requires_grad_(tensor.requires_grad)

    return inputs.copy().map(change)


@check(
    "layout_invariance",
    group="layouts",
    order=110,
    needs=[outputs],
    choices={"layouts": LAYOUTS},
    declared_by=["layouts"],
)
def assert_layout_invariant(
    subject: Subject,
    *,
    layouts: Sequence[str] = ("noncontiguous", "channels_last"),
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """The same input values in other memory layouts give the same outputs."""
    if not (names := as_list(layouts)):
        raise OptionError(f"layouts is empty. Choose from: {', '.join(LAYOUTS)}.")
    ran = set()
    subject.enter(plain_rnns(subject.model))
    rule = subject.rule("layout_invariance", rtol, atol)
    for name in names:
        for arrange in LAYOUTS[name]:
            arranged = _laid_out(arrange, subject.inputs).tensors.values()
            if any(is_dense(t) and not t.is_contiguous() for t in arranged):
                ran.add(name)
                expect_same(
                    subject,
                    Run(subject.inputs, prepare=partial(_laid_out, arrange)),
                    rule,
                    f"with {name} inputs",
                    ".view() where .reshape() is needed, or code that assumes the strides.",
                )
    reason = "no input has a shape that the layout would change"
    if not ran:
        return NotApplicable(reason)
    for name in sorted(set(names) - ran):
        note(name, reason)
    return Passed(f"the example as {' and '.join(sorted(ran))}")
