"""New layers hold ones and zeros, which hide a dropped bias or two norms that are swapped."""

import torch
from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.ports.pair import Pair
from pytest_torch._checks.ports.reference import expect_same_outputs
from pytest_torch._errors import NotApplicable, Passed, Result
from pytest_torch._running.subject import Subject

__tracebackhide__ = True

_CHANGE = 0.1
"""Far above rounding in any dtype, and small enough to keep a variance positive."""


@sub_check("matches_reference", order=10)
def other_weights(subject: Subject, pair: Pair | None) -> Result:
    """The two still agree when the reference's weights, norms and biases have moved."""
    if pair is None or pair.weights is None:
        return NotApplicable("no weights are carried over")
    with pair.sides(move_weights) as sides:
        expect_same_outputs(
            sides,
            "once the reference's weights have moved, as in training",
            "a parameter or running statistic of the reference is left out or mapped to the wrong "
            "place, or a layer differs. First values that are all ones or zeros hid that.",
        )
    return Passed("the outputs, with every weight of the reference changed")


def move_weights(model: nn.Module) -> None:
    generator = torch.Generator().manual_seed(0)
    statistics = [b for name, b in model.named_buffers() if name.endswith(("_mean", "_var"))]
    with torch.no_grad():
        for tensor in [*model.parameters(), *statistics]:
            if tensor.is_floating_point() and tensor.numel():
                shift = torch.rand(tensor.shape, generator=generator, device="cpu") * 2 - 1
                shift = shift.to(tensor) * _CHANGE
                # Zeros among other values, such as a padding row or pruned weights, are meant.
                tensor.add_(shift * tensor if tensor.any() else shift)
