"""A call in eval mode leaves nothing behind: in its inputs, in the model, or for training."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch
from torch import nn

from pytest_torch._checks.relations import expect_same, input_tensors, outputs, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic, other_inputs
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import is_persistent, refuses_inference_tensor
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import first_divergence, qualified, raiser, summary
from pytest_torch._running.state import Holdings, Place, Snapshot
from pytest_torch._running.trace import Call, Trace, has_own_code
from pytest_torch._values.compare import EXACT, compare, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import graph_nodes, leaves, same_values, tensors


@sub_check("inference_contract", order=70, needs=[outputs])
def no_state_mutation(subject: Subject) -> Result:
    """No parameter or buffer changes in eval mode."""
    changed = [place for place in subject.baseline.changes if place.kind != "attribute"]
    if changed and not any(
        p.kind == "parameter" or is_persistent(p.module, p.name) for p in changed
    ):
        # A buffer that is not saved may be a cache, which the first call fills for good.
        with subject.restoring():
            subject.call(subject.inputs)
            filled = Snapshot(subject.model, subject.device)
            subject.call(subject.inputs)
            with suppress(ModelError):
                subject.call(next(subject.inputs.variants()))
            changed = [place for place in filled.changes() if place.kind != "attribute"]
    if changed:
        what = f"a call in eval mode changed {_names(subject, changed)}"
        return Fault(what, changed[0].module, "an update that should be under `if self.training:`.")
    return Passed("the example")


@sub_check("inference_contract", order=80, needs=[outputs, input_tensors])
def no_input_mutation(subject: Subject) -> Result:
    """No input is changed in place."""
    if subject.baseline.kept_inputs:
        return Passed("the example")
    given, grad_mode = subject.inputs.copy(), subject.grad_mode
    handed = given.tensors
    with subject.restoring(), grad_mode():
        caches = _returned_holders(given, subject.forward_on(given))
    for path, before in subject.inputs.tensors.items():
        if not same_values(handed[path], before) and not path.startswith(caches):
            given = subject.inputs.copy()
            watch = _Writer(subject.model, partial(same_values, given.tensors[path], before))
            subject.run(Run(given, prepare=lambda inputs: inputs), watch.recording)
            rule = replace(subject.rule, given=EXACT)
            found = compare(leaves(given.tensors[path], path), leaves(before, path), rule)
            raise Fault(
                f"the model changed its input: {found.what if found else path}",
                watch.culprit.module if watch.culprit else None,
                "an in-place operation on the caller's tensor, such as *= or inplace=True.",
            )
    return Passed("the example")


def _returned_holders(given: Inputs, output: Any) -> tuple[str, ...]:
    """The arguments that are objects and come back in the output, as a cache does."""
    parts = output.values() if isinstance(output, Mapping) else output
    returned = {id(each) for each in parts} if isinstance(output, Mapping | tuple | list) else set()
    arguments = [*enumerate(given.args), *given.kwargs.items()]
    return tuple(f"inputs[{key!r}]." for key, value in arguments if id(value) in returned)


class _Writer(Trace):
    """Finds the call that was running when a condition stopped holding."""

    def __init__(self, model: nn.Module, holds: Callable[[], bool]) -> None:
        super().__init__(model)
        self._holds = holds
        self.culprit: Call | None = None

    def started(self, call: Call) -> None:
        self.culprit = self.culprit or (None if self._holds() else call.parent)

    def ended(self, call: Call, output: Any) -> None:
        self.culprit = self.culprit or (None if self._holds() else call)


@sub_check("inference_contract", order=90, needs=[outputs])
def no_hidden_state(subject: Subject) -> Result:
    """An earlier call with other inputs does not change the result."""
    return under_each([generic(subject)], _forgets)


def _forgets(subject: Subject) -> Result:
    # A model that shows no state gets the short test, for state in a class or a global.
    places = subject.baseline.changes
    history = [inputs for inputs, _ in other_inputs(subject, 4 if places else 1)]
    if not history:
        return NotChecked("the model accepts no varied input")
    cause = (
        f"state that is carried between calls{f', in {_names(subject, places)}' if places else ''}."
    )
    expect_same(subject, _afresh(subject, *history), "after calls with other inputs", cause)
    for smaller in subject.inputs.shortened() if places else ():
        if subject.accepts(smaller) is not None:
            expect_same(subject, _afresh(subject, smaller), "after a smaller input", cause)
    lengthened = subject.inputs.lengthened() if has_own_code(subject.model) else ()
    longer = sum(any(_forgets_longer(subject, each) for each in choices) for choices in lengthened)
    return Passed(f"the example, after {len(history)} varied and {longer} longer inputs")


def _forgets_longer(subject: Subject, longer: Inputs) -> bool:
    """A table that grows for a long input must not change what a short one gets."""
    with subject.restoring():
        try:
            subject.call(longer)
        except ModelError:
            return False
        places = subject.snapshot.changes() if subject.snapshot.touched() else []
    if places:
        cause = (
            f"a table that is rebuilt for a long input and then kept, in {_names(subject, places)}."
        )
        expect_same(subject, _afresh(subject, longer), "after a longer input", cause)
    return True


def after_calls(subject: Subject, *earlier: Inputs, then: Callable[[], None] = lambda: None) -> Run:
    """A run of the example that follows other calls."""

    @contextmanager
    def history() -> Iterator[None]:
        for inputs in earlier:
            subject.call(inputs)
        then()
        yield

    return Run(subject.inputs, history)


def _afresh(subject: Subject, *earlier: Inputs) -> Run:
    """The same, with the random numbers that the example gets in a first call."""
    return after_calls(subject, *earlier, then=subject.snapshot.random.restore)


def _names(subject: Subject, places: list[Place]) -> str:
    return listing([qualified(subject.model, place.module, place.name) for place in places])


@sub_check("inference_contract", order=110, needs=[outputs])
def trains_after_inference(subject: Subject) -> Result:
    """A cache that was filled under inference mode does not break the next training step."""
    model, changed = subject.model, subject.baseline.changes
    if subject.grad_mode is not torch.inference_mode:
        raise NotApplicable("the model cannot run under inference mode")
    with subject.restoring():
        if not subject.baseline.left_no_state:
            subject.call(subject.inputs)
        held = Holdings(model).found if changed else subject.snapshot.found
        caches = [place for place, tensor in held if tensor.is_inference()]
        names = _names(subject, caches)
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
            raise Fault(f"{when} raised {summary(error)}", module, cause) from error
    with subject.restoring():
        if caches and (lost := sorted(_trained_parameters(subject) - reached)):
            what = f"{when} no longer reaches {listing(lost)}"
            raise Fault(what, caches[0].module, cause)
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
    rule = subject.rule
    found = compare(after.calls[-1].output, before.calls[-1].output, rule)
    # A model may finish building itself in its first call, in whichever mode.
    if found and compare(after.calls[-1].output, training("training").calls[-1].output, rule):
        raise Fault(
            f"after a call in eval mode, in training mode {found.what}",
            first_divergence(after, before, relative=found.relative),
            f"the call in eval mode overwrote {_names(subject, changed)}, such as a dropout rate.",
            found.tolerance,
        )


def _trained_parameters(subject: Subject) -> set[str]:
    """Autograd refuses an inference tensor when it saves it, so no backward pass is needed."""
    subject.model.train()
    with torch.enable_grad():
        results = tensors(subject.forward()).values()
    leaves = {id(getattr(node, "variable", None)) for node in graph_nodes(results)}
    return {name for name, parameter in subject.model.named_parameters() if id(parameter) in leaves}
