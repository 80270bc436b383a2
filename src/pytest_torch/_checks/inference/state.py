"""A call in eval mode leaves nothing behind: in its inputs, in the model, or for training."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

import torch
from torch import nn

from pytest_torch._checks.relations import (
    expect_same,
    input_tensors,
    outputs,
    repeatable,
    under_each,
)
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic, other_inputs
from pytest_torch._running.adapter import is_persistent, refuses_inference_tensor
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.calling import reset_state
from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import (
    describe,
    describe_call,
    first_divergence,
    qualified,
    raiser,
    summary,
)
from pytest_torch._running.state import Place, Snapshot
from pytest_torch._running.trace import Call, Trace, has_own_code
from pytest_torch._values.compare import EXACT, Rule, compare, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import graph_nodes, is_dense, leaves, same_values, tensors

FACTORS = (16, 4, 2)
"""The first passes the window of most tiny models. The others are for those that refuse it."""
MOST_STEPS = 512
"""Attention costs the square of the length, and this much takes milliseconds."""
MOST_VALUES = 2**16
"""Beyond this, as for images, one longer input would cost more than all other checks."""


@sub_check("inference_contract", order=70, needs=[outputs])
def no_state_mutation(subject: Subject) -> Result:
    """No parameter or buffer changes in eval mode."""
    changed = [place for place in changes_by(subject, subject.inputs) if place.kind != "attribute"]
    subject.snapshot.restore(thorough=bool(changed))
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
        names = [qualified(subject.model, place.module, place.name) for place in changed]
        raise Fault(
            f"a call in eval mode changed {listing(names)}",
            describe(subject.model, changed[0].module),
            "an update that should be under `if self.training:`.",
        )
    return Passed("the example")


@sub_check("inference_contract", order=80, needs=[outputs, input_tensors])
def no_input_mutation(subject: Subject) -> Result:
    """No input is changed in place."""
    given, grad_mode = subject.inputs.copy(), subject.grad_mode
    handed = given.tensors
    with subject.restoring(), grad_mode():
        caches = _returned_holders(given, subject.forward_on(given))
    for path, before in subject.inputs.tensors.items():
        if not same_values(handed[path], before) and not path.startswith(caches):
            given = subject.inputs.copy()
            watch = _Writer(subject.model, partial(same_values, given.tensors[path], before))
            subject.run(Run(given, prepare=lambda inputs: inputs), watch.recording)
            found = compare(
                leaves(given.tensors[path], path), leaves(before, path), _exact(subject)
            )
            raise Fault(
                f"the model changed its input: {found.what if found else path}",
                describe_call(subject.model, watch.culprit),
                "an in-place operation on the caller's tensor, such as *= or inplace=True.",
            )
    return Passed("the example")


def _returned_holders(given: Inputs, output: Any) -> tuple[str, ...]:
    """The arguments that are objects and come back in the output, as a cache does."""
    parts = output.values() if isinstance(output, Mapping) else output
    returned = {id(each) for each in parts} if isinstance(output, Mapping | tuple | list) else set()
    arguments = [*enumerate(given.args), *given.kwargs.items()]
    return tuple(f"inputs[{key!r}]." for key, value in arguments if id(value) in returned)


def _exact(subject: Subject) -> Rule:
    return Rule("no_input_mutation", subject.precision, given=EXACT)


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


@sub_check("inference_contract", order=90, needs=[outputs, repeatable])
def no_hidden_state(
    subject: Subject, *, rtol: float | None = None, atol: float | None = None
) -> Result:
    """An earlier call with other inputs does not change the result."""
    rule = subject.rule("batch_invariance", rtol, atol)
    return under_each(subject, [generic(subject)], partial(_forgets, rule))


def _forgets(rule: Rule, subject: Subject) -> Result:
    other = next(other_inputs(subject, 1), None)
    if other is None:
        raise NotChecked("the model accepts no varied input")
    places = changes_by(subject, other[0])
    names = listing([qualified(subject.model, place.module, place.name) for place in places])
    cause = f"state that is carried between calls{f', in {names}' if names else ''}."
    # A model that shows no state gets the short test, for state in a class or a global.
    history = [inputs for inputs, _ in other_inputs(subject, 4)] if places else [other[0]]
    run = after_calls(subject, *history)
    expect_same(subject, run, rule, "after calls with other inputs", cause)
    for smaller in subject.inputs.shortened() if places else ():
        try:
            subject.run(Run(smaller))
        except ModelError:
            continue
        expect_same(subject, after_calls(subject, smaller), rule, "after a smaller input", cause)
    longer = _after_longer_inputs(subject, rule)
    return Passed(f"the example, after {len(history)} varied and {longer} longer inputs")


def _after_longer_inputs(subject: Subject, rule: Rule) -> int:
    """A table that grows for a long input must not change what a short one gets."""
    count = 0
    for choices in lengthened(subject.inputs) if has_own_code(subject.model) else ():
        for longer in choices:
            try:
                places = changes_by(subject, longer)
            except ModelError:
                continue
            if places:
                names = listing([qualified(subject.model, p.module, p.name) for p in places])
                cause = f"a table that is rebuilt for a long input and then kept, in {names}."
                expect_same(
                    subject, after_calls(subject, longer), rule, "after a longer input", cause
                )
            count += 1
            break
    return count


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


def after_calls(subject: Subject, *earlier: Inputs) -> Run:
    """A run of the example that follows other calls."""

    @contextmanager
    def history() -> Iterator[None]:
        for inputs in earlier:
            subject.call(inputs)
        yield

    return Run(subject.inputs, history)


def changes_by(subject: Subject, inputs: Inputs) -> list[Place]:
    with subject.restoring():
        subject.call(inputs)
        with subject.grad_mode():
            reset_state(subject.model)  # What the suite's reset_model clears has been declared.
        return subject.snapshot.changes()


def lengthened(inputs: Inputs) -> Iterator[list[Inputs]]:
    """For each leading axis of the first input, the inputs repeated, the longest first."""
    found = {path: t for path, t in inputs.tensors.items() if is_dense(t)}
    first = next(iter(found.values()), None)
    for axis, size in enumerate(() if first is None else first.shape[:3]):
        fits = {path: t for path, t in found.items() if t.shape[axis : axis + 1] == (size,)}
        values = sum(tensor.numel() for tensor in fits.values())
        factors = [n for n in FACTORS if n * size <= MOST_STEPS and n * values <= MOST_VALUES]
        yield [
            inputs.replace({path: torch.cat([t] * factor, axis) for path, t in fits.items()})
            for factor in factors
        ]
