"""The backward pass gives finite gradients, also at the edges of the inputs.

A model may refuse such an input or answer it with NaN, and its user sees either at once. A NaN
behind a finite loss is seen only when the weights are ruined.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import islice

import torch
from torch import Tensor, nn

from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import IN_THE_LOSS, Fault, NotApplicable, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import could_mark_padding, is_mask_like
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import first_nonfinite
from pytest_torch._running.optimise import (
    LossFn,
    backward,
    failing_node,
    forward,
    traced_loss,
    trainable,
)
from pytest_torch._running.precision import float64
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import is_dense, is_finite


@check("gradients_finite", group="training", order=130)
def assert_gradients_finite(subject: Subject, loss_fn: LossFn) -> Result:
    """A backward pass gives finite gradients. They are left in `.grad`."""
    loss = finite_gradients(subject, loss_fn)
    grads = [parameter.grad for parameter in subject.parameters]
    if all(grad is None for grad in grads):
        cause = "detach(), no_grad() or argmax lies between the parameters and the loss."
        return Fault("the loss has no gradient", _cut(subject, loss_fn), cause)
    # Resources are released after the model has been restored.
    for parameter, grad in zip(subject.parameters, grads, strict=True):
        subject.resources.callback(setattr, parameter, "grad", grad)
    return Passed("one backward pass on the example", loss)


def _cut(subject: Subject, loss_fn: LossFn) -> nn.Module | str:
    def tracked(tensors: dict[str, Tensor]) -> bool:
        return any(tensor.requires_grad for tensor in tensors.values())

    calls = traced_loss(subject, loss_fn)[0].calls
    if tracked(calls[-1].output):
        return IN_THE_LOSS
    cuts = (call for call in calls if tracked(call.inputs.tensors) and not tracked(call.output))
    return next(cuts, calls[-1]).module


def finite_gradients(subject: Subject, loss_fn: LossFn) -> Tensor:
    """Fill `.grad` from the model's first state, or raise a `Fault` at the first NaN."""
    trainable(subject.model)
    loss = forward(subject, loss_fn)
    if not loss.isfinite():
        subject.snapshot.restore()
        raise nonfinite_loss(subject, loss_fn, f"the loss is {loss.item()}")
    backward(subject, loss_fn, loss)
    if names := _nonfinite_gradients(subject):
        raise _gradient_fault(subject, loss_fn, names)
    return loss.detach()


def _nonfinite_gradients(subject: Subject) -> list[str]:
    """In the order in which the backward pass reaches them."""
    found = reversed(trainable(subject.model).items())
    return [name for name, p in found if p.grad is not None and not is_finite(p.grad)]


def nonfinite_loss(subject: Subject, loss_fn: LossFn, what: str) -> Fault:
    with (trace := Trace(subject.model)).recording():
        forward(subject, loss_fn)
    finite = all(map(is_finite, trace.calls[-1].output.values()))
    cause = "a division by zero, log or sqrt out of range, or an overflow."
    return Fault(what, IN_THE_LOSS if finite else first_nonfinite(trace), cause)


def _gradient_fault(subject: Subject, loss_fn: LossFn, names: list[str], when: str = "") -> Fault:
    subject.snapshot.restore()
    operation, module = failing_node(subject, loss_fn)
    return Fault(
        f"{when}the gradient of {listing(names, 1)} is not finite, first in {operation}",
        module,
        "sqrt, log, pow, a norm or a division at zero or out of range. torch.where does not "
        "shield the arm that it drops, so clamp that arm's input.",
    )


@sub_check("gradients_finite", order=20)
def edge_inputs(subject: Subject, loss_fn: LossFn) -> Result:
    """Zeros, a sample that is all padding and other sizes give no NaN behind a finite loss."""
    tried = []
    for words, inputs in list(_edges(subject)):
        if (names := _at_edge(subject, loss_fn, inputs)) is None:
            continue
        tried.append(words)
        # Norms in a row amplify the gradient of an exact zero, until any bias has been trained.
        # That is an overflow, which float64 does not have.
        wide = has_float64(subject.device)
        if names and not (wide and _at_edge(subject, loss_fn, inputs, wide=True) == []):
            when = f"with {words}, the loss is finite and "
            return _gradient_fault(subject.anew(inputs), loss_fn, names, when)
    return Passed(", ".join(tried)) if tried else NotApplicable("the model takes no edge input")


def _at_edge(
    subject: Subject, loss_fn: LossFn, inputs: Inputs, *, wide: bool = False
) -> list[str] | None:
    """The gradients that are not finite. None if there is no finite loss with a backward pass."""
    inputs, setting = (inputs.cast(torch.float64), float64) if wide else (inputs, nullcontext)
    with subject.restoring(), torch.enable_grad(), suppress(ModelError), setting(subject.model):
        loss = attempt(loss_fn, subject.forward(inputs)).sum()
        if loss.isfinite() and loss.requires_grad:
            for parameter in subject.parameters:
                parameter.grad = None
            attempt(loss.backward)
            return _nonfinite_gradients(subject)
    return None


def _edges(subject: Subject) -> Iterator[tuple[str, Inputs]]:
    inputs, names = subject.inputs, subject.inputs.names(subject.model)
    for path, tensor in inputs.tensors.items():
        is_signal = tensor.is_floating_point() and is_dense(tensor) and tensor.ndim
        if is_signal and not is_mask_like(tensor):
            zeroed = inputs.replace({path: torch.zeros_like(tensor)})
            yield f"zeros in {names[path] or path}", zeroed
    if len(inputs.tensors) > 1 and any(map(could_mark_padding, inputs.tensors.values())):
        yield from _empty_samples(subject)
    for axis, size, group in islice(inputs.axes(), 1, 3):
        if size > 1:
            path = next(iter(group))
            words = f"one step on axis {axis} of {names[path] or path}"
            yield words, inputs.narrowed(axis, 1, group)


def _empty_samples(subject: Subject) -> Iterator[tuple[str, Inputs]]:
    # Axes are found in eval mode, where dropout and batch statistics do not blur them.
    with subject.restoring():
        subject.model.eval()
        try:
            masks = subject.anew().layout.masks
        except ModelError:
            return
    for mask in masks.likeliest:
        keep = mask.form.keep.clone()
        keep[-1] = False
        words = f"a sample that {mask.name} marks as all padding"
        yield words, mask.with_keep(subject.inputs, keep)
