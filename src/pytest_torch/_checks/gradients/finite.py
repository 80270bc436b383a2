"""The backward pass gives finite gradients, also at the edges of the inputs.

A model may refuse such an input or answer it with NaN, and its user sees either at once. A NaN
behind a finite loss is seen only when the weights are ruined.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import Fault, NotApplicable, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import could_mark_padding, is_mask_like
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Setting
from pytest_torch._running.locate import first_nonfinite
from pytest_torch._running.optimise import LossFn, backward, forward, traced_loss, trainable
from pytest_torch._running.precision import float64
from pytest_torch._running.trace import Call, Trace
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
        return "none, the gradient ends in the loss"
    cuts = (call for call in calls if tracked(call.inputs.tensors) and not tracked(call.output))
    return next(cuts, calls[-1]).module


def finite_gradients(subject: Subject, loss_fn: LossFn) -> Tensor:
    """Fill `.grad` from the model's first state, or raise a `Fault` at the first NaN."""
    parameters = trainable(subject.model)
    loss = forward(subject, loss_fn)
    if not loss.isfinite():
        subject.snapshot.restore()
        raise nonfinite_loss(subject, loss_fn, f"the loss is {loss.item()}")
    backward(subject, loss_fn, loss)
    if bad := [n for n, p in parameters.items() if p.grad is not None and not is_finite(p.grad)]:
        subject.snapshot.restore()
        raise nonfinite_gradient(subject, loss_fn, f"the gradient of {listing(bad[::-1], 1)}")
    return loss.detach()


def nonfinite_loss(subject: Subject, loss_fn: LossFn, what: str) -> Fault:
    trace = Trace(subject.model)
    with trace.recording():
        forward(subject, loss_fn)
    module: nn.Module | str | None = "none, the outputs are finite and the loss is not"
    if not all(map(is_finite, trace.calls[-1].output.values())):
        module = first_nonfinite(trace)
    return Fault(what, module, "a division by zero, log or sqrt out of range, or an overflow.")


def nonfinite_gradient(subject: Subject, loss_fn: LossFn, whose: str) -> Fault:
    trace, loss = traced_loss(subject, loss_fn)
    makers: list[tuple[str, Call | None]] = []

    def watch(name: str, owner: Call | None, made: Any, given: Any) -> None:
        before, after = ([g for g in grads if g is not None] for grads in (given, made))
        if all(map(is_finite, before)) and not all(map(is_finite, after)):
            makers.append((name, owner))

    for node, owner in trace.owners.items():
        node.register_hook(partial(watch, node.name(), owner))
    backward(subject, loss_fn, loss)
    what = f"{whose} is not finite"
    cause = (
        "sqrt, log, pow, a norm or a division at zero or out of range. torch.where does not "
        "shield the arm that it drops, so clamp that arm's input."
    )
    if not makers:
        return Fault(what, None, cause)
    name, owner = makers[0]
    module = owner.module if owner else "none, it begins in the loss"
    return Fault(f"{what}, first in {name}", module, cause)


@sub_check("gradients_finite", order=20)
def edge_inputs(subject: Subject, loss_fn: LossFn) -> Result:
    """Zeros, a sample that is all padding and other sizes give no NaN behind a finite loss."""
    tried = []
    for words, inputs in list(_edges(subject)):
        if (bad := _nonfinite_gradients(subject, loss_fn, inputs, nullcontext)) is None:
            continue
        tried.append(words)
        if bad and not _only_overflows(subject, loss_fn, inputs):
            whose = f"with {words}, the loss is finite and the gradient of {listing(bad[::-1], 1)}"
            return nonfinite_gradient(subject.anew(inputs), loss_fn, whose)
    return Passed(", ".join(tried)) if tried else NotApplicable("the model takes no edge input")


def _nonfinite_gradients(
    subject: Subject, loss_fn: LossFn, inputs: Inputs, setting: Setting
) -> list[str] | None:
    """None if these inputs give no finite loss with a backward pass."""
    with subject.restoring(), torch.enable_grad():
        try:
            with setting():
                loss = attempt(loss_fn, subject.forward(inputs))
                if not loss.isfinite().all() or not loss.requires_grad:
                    return None
                subject.model.zero_grad()
                attempt(loss.sum().backward)
        except ModelError:
            return None
        found = trainable(subject.model).items()
        return [name for name, p in found if p.grad is not None and not is_finite(p.grad)]


def _only_overflows(subject: Subject, loss_fn: LossFn, inputs: Inputs) -> bool:
    """Norms in a row amplify the gradient of an exact zero, until any bias has been trained."""
    wide = inputs.cast(torch.float64), partial(float64, subject.model)
    return has_float64(subject.device) and _nonfinite_gradients(subject, loss_fn, *wide) == []


def _edges(subject: Subject) -> Iterator[tuple[str, Inputs]]:
    inputs, names = subject.inputs, subject.inputs.names(subject.model)
    signals = {
        path: torch.zeros_like(tensor)
        for path, tensor in inputs.tensors.items()
        if tensor.is_floating_point()
        and is_dense(tensor)
        and tensor.ndim
        and not is_mask_like(tensor)
    }
    for path, zeros in signals.items():
        yield f"zeros in {names[path] or path}", inputs.replace({path: zeros})
    if len(inputs.tensors) > 1 and any(map(could_mark_padding, inputs.tensors.values())):
        yield from _empty_samples(subject)
    for axis, size, group in islice(inputs.axes(), 1, 3):
        if size > 1:
            path = next(iter(group))
            yield (
                f"one step on axis {axis} of {names[path] or path}",
                inputs.narrowed(axis, 1, group),
            )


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
        yield (
            f"a sample that {mask.name} marks as all padding",
            mask.with_keep(subject.inputs, keep),
        )
