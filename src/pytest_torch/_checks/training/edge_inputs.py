"""Gradient sub-check: at the edges of the inputs, a finite loss has finite gradients.

A model may refuse such an input or answer it with NaN, and its user sees either at once. A NaN
behind a finite loss is seen only when the weights are ruined.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.training.gradients import nonfinite_gradient
from pytest_torch._errors import NotApplicable, Passed, Result
from pytest_torch._probing.mask_forms import could_mark_padding, is_mask_like
from pytest_torch._probing.masks import read_masks
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.optimise import LossFn, trainable
from pytest_torch._running.precision import float64
from pytest_torch._running.subject import Setting, Subject
from pytest_torch._values.compare import listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import is_dense, is_finite

__tracebackhide__ = True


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
    for path, tensor in list(inputs.tensors.items())[:1]:
        for axis in range(1, min(tensor.ndim, 3)) if is_dense(tensor) else ():
            if (size := tensor.shape[axis]) > 1:
                fits = {
                    p: t
                    for p, t in inputs.tensors.items()
                    if is_dense(t) and t.shape[axis : axis + 1] == (size,)
                }
                one = inputs.replace({p: t.narrow(axis, 0, 1) for p, t in fits.items()})
                yield f"one step on axis {axis} of {names[path] or path}", one


def _empty_samples(subject: Subject) -> Iterator[tuple[str, Inputs]]:
    # Axes are found in eval mode, where dropout and batch statistics do not blur them.
    with subject.restoring():
        subject.model.eval()
        resting = subject.anew()
        try:
            masks = read_masks(resting, None, None, resting.rule("batch_invariance"))
        except ModelError:
            return
    for mask in masks.likeliest:
        keep = mask.form.keep.clone()
        keep[-1] = False
        yield (
            f"a sample that {mask.name} marks as all padding",
            mask.with_keep(subject.inputs, keep),
        )
