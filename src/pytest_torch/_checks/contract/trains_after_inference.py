"""Contract sub-check: validation leaves nothing behind that changes training."""

from typing import Literal

import torch

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import outputs
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._running.adapter import refuses_inference_tensor
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import (
    describe,
    describe_call,
    first_divergence,
    qualified,
    raiser,
    summary,
)
from pytest_torch._running.state import Place
from pytest_torch._running.subject import Subject
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import compare, listing
from pytest_torch._values.tree import graph_nodes, tensors


@sub_check("inference_contract", order=110, needs=[outputs])
def trains_after_inference(subject: Subject) -> Result:
    """A cache that was filled under inference mode does not break the next training step."""
    model = subject.model
    if subject.grad_mode is not torch.inference_mode:
        raise NotApplicable("the model cannot run under inference mode")
    with subject.restoring():
        subject.call(subject.inputs)
        changed = subject.snapshot.changes()
        held = subject.held_tensors() if changed else subject.snapshot.tensors()
        caches = [place for place, tensor in held if tensor.is_inference()]
        names = listing([qualified(model, place.module, place.name) for place in caches])
        cause = (
            f"a cache{f' ({names})' if names else ''} was filled under inference mode. "
            "Build it under torch.inference_mode(False), or check is_inference()."
        )
        when = "after a call under inference mode, training"
        try:
            reached = _trained_parameters(subject)
        except ModelError as error:
            if not refuses_inference_tensor(error):
                raise NotChecked(
                    f"the model cannot run in training mode: {summary(error)}"
                ) from error
            module = caches[0].module if len(caches) == 1 else raiser(model, error)
            raise Fault(
                f"{when} raised {summary(error)}", describe(model, module), cause
            ) from error
    with subject.restoring():
        if caches and (lost := sorted(_trained_parameters(subject) - reached)):
            what = f"{when} no longer reaches {listing(lost)}"
            raise Fault(what, describe(model, caches[0].module), cause)
    if changed:
        _trains_as_before(subject, changed)
    return Passed("the example in training mode, after a call under inference mode")


def _trains_as_before(subject: Subject, changed: list[Place]) -> None:
    """With the same random numbers, a call in training mode gives what it would have given."""

    def training(first: Literal["eval", "training", "nothing"]) -> Trace:
        trace = Trace(subject.model)
        with subject.restoring():
            if first == "eval":
                subject.call(subject.inputs)
            subject.model.train()
            if first == "training":
                with torch.enable_grad():
                    subject.forward()
            subject.snapshot.random.restore()
            with trace.recording(), torch.enable_grad():
                subject.forward()
        return trace

    after, before = training("eval"), training("nothing")
    rule = subject.rule("batch_invariance")
    found = compare(after.calls[-1].output, before.calls[-1].output, rule)
    # A model may finish building itself in its first call, in whichever mode.
    if found and compare(after.calls[-1].output, training("training").calls[-1].output, rule):
        names = listing([qualified(subject.model, place.module, place.name) for place in changed])
        raise Fault(
            f"after a call in eval mode, in training mode {found.what}",
            describe_call(subject.model, first_divergence(after, before, relative=found.relative)),
            f"the call in eval mode overwrote {names}, such as a dropout rate.",
            found.tolerance,
        )


def _trained_parameters(subject: Subject) -> set[str]:
    """Autograd refuses an inference tensor when it saves it, so no backward pass is needed."""
    subject.model.train()
    with torch.enable_grad():
        results = tensors(subject.forward()).values()
    leaves = {id(getattr(node, "variable", None)) for node in graph_nodes(results)}
    return {name for name, parameter in subject.model.named_parameters() if id(parameter) in leaves}
