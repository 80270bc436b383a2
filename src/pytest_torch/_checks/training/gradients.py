"""The backward pass gives finite gradients, and the right ones."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from pytest_torch._checks.declaring import check
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._running.locate import describe, describe_call, first_nonfinite
from pytest_torch._running.optimise import LossFn, backward, forward, traced_loss, trainable
from pytest_torch._running.subject import Subject
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import is_finite

__tracebackhide__ = True


@check("gradients_finite", group="training", order=130)
def assert_gradients_finite(
    subject: Subject, loss_fn: LossFn, *, skip: Sequence[str] = ()
) -> Result:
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


def _cut(subject: Subject, loss_fn: LossFn) -> str | None:
    def tracked(tensors: dict[str, Tensor]) -> bool:
        return any(tensor.requires_grad for tensor in tensors.values())

    calls = traced_loss(subject, loss_fn)[0].calls
    if tracked(calls[-1].output):
        return "none, the gradient ends in the loss"
    cuts = (call for call in calls if tracked(call.inputs.tensors) and not tracked(call.output))
    return describe_call(subject.model, next(cuts, calls[-1]))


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
    module: str | None = "none, the outputs are finite and the loss is not"
    if not all(map(is_finite, trace.calls[-1].output.values())):
        module = describe_call(subject.model, first_nonfinite(trace))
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
    module = describe(subject.model, owner.module) if owner else "none, it begins in the loss"
    return Fault(f"{what}, first in {name}", module, cause)
