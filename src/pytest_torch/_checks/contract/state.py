"""Contract sub-checks: what a model holds, and what a call in eval mode leaves behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import expect_same, outputs, repeatable
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.variants import other_inputs
from pytest_torch._running.adapter import is_persistent, refuses_inference_tensor
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import describe, describe_call, qualified, raiser, summary
from pytest_torch._running.state import Place, Snapshot, same_values
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import EXACT, Rule, compare, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import graph_nodes, tensors


@sub_check("inference_contract", order=10)
def eval_mode(subject: Subject) -> Result:
    """Every module is in eval mode, also below an overridden `train()`."""
    model = subject.model
    training = [path for path, module in model.named_modules() if module.training]
    if not training:
        return Passed("every module")
    steps = training[0].split(".")
    above = [model.get_submodule(".".join(steps[:n])) for n in range(len(steps), -1, -1)]
    override = next((m for m in above if type(m).train is not nn.Module.train), None)
    if model.training:
        raise Fault("the model is in training mode", describe(model, model), "no model.eval().")
    raise Fault(
        f"still in training mode: {listing(training)}",
        describe(model, override or above[0]),
        "an overridden train() does not call super().train(mode).",
    )


def _after(subject: Subject, *earlier: Inputs) -> Run:
    """A run of the example that follows other calls."""

    @contextmanager
    def history() -> Iterator[None]:
        for inputs in earlier:
            subject.call(inputs)
        yield

    return Run(subject.inputs, history)


@sub_check("inference_contract", order=30, needs=[outputs])
def deterministic(subject: Subject) -> Result:
    """A second call gives the same outputs: no dropout or noise in eval mode."""
    # Some kernels of accelerators have no deterministic version, and differ by rounding.
    exact = subject.device.type == "cpu" or subject.draws_random_numbers
    rule = Rule("deterministic", subject.precision, given=EXACT if exact else None)
    cause = "state that the first call changed."
    if subject.draws_random_numbers:
        cause = "random numbers in eval mode, such as F.dropout without training=self.training."
    expect_same(subject, _after(subject, subject.inputs), rule, "on a second call", cause)
    return Passed("the example, twice")


def _changes(subject: Subject, inputs: Inputs) -> list[Place]:
    with subject.restoring():
        subject.call(inputs)
        return subject.snapshot.changes()


@sub_check("inference_contract", order=70, needs=[outputs])
def no_state_mutation(subject: Subject) -> Result:
    """No parameter or buffer changes in eval mode."""
    changed = [place for place in _changes(subject, subject.inputs) if place.kind != "attribute"]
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


@sub_check("inference_contract", order=90, needs=[outputs, repeatable])
def no_hidden_state(
    subject: Subject, *, rtol: float | None = None, atol: float | None = None
) -> Result:
    """An earlier call with other inputs does not change the result."""
    rule = subject.rule("batch_invariance", rtol, atol)
    other = next(other_inputs(subject, 1), None)
    if other is None:
        raise NotChecked("the model accepts no varied input")
    places = _changes(subject, other[0])
    names = listing([qualified(subject.model, place.module, place.name) for place in places])
    cause = f"state that is carried between calls{f', in {names}' if names else ''}."
    # A model that shows no state gets the short test, for state in a class or a global.
    history = [inputs for inputs, _ in other_inputs(subject, 4)] if places else [other[0]]
    run = _after(subject, *history)
    expect_same(subject, run, rule, "after calls with other inputs", cause)
    for smaller in subject.inputs.shortened() if places else ():
        try:
            subject.run(Run(smaller))
        except ModelError:
            continue
        expect_same(subject, _after(subject, smaller), rule, "after a smaller input", cause)
    return Passed(f"the example, after {len(history)} varied inputs")


@sub_check("inference_contract", order=80, needs=[outputs])
def no_input_mutation(subject: Subject) -> Result:
    """No input is changed in place."""
    given = subject.inputs.copy()
    subject.run(Run(given, prepare=lambda inputs: inputs))
    for path, before in subject.inputs.tensors.items():
        if before.layout == torch.strided and not same_values(given.tensors[path], before):
            given = subject.inputs.copy()
            watch = _Writer(subject.model, partial(same_values, given.tensors[path], before))
            subject.run(Run(given, prepare=lambda inputs: inputs), watch.recording)
            found = compare(
                {path: given.tensors[path].cpu()}, {path: before.cpu()}, _exact(subject)
            )
            raise Fault(
                f"the model changed its input: {found.what if found else path}",
                describe_call(subject.model, watch.culprit),
                "an in-place operation on the caller's tensor, such as *= or inplace=True.",
            )
    return Passed("the example")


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
    return Passed("the example in training mode, after a call under inference mode")


def _trained_parameters(subject: Subject) -> set[str]:
    """Autograd refuses an inference tensor when it saves it, so no backward pass is needed."""
    subject.model.train()
    with torch.enable_grad():
        results = tensors(subject.forward()).values()
    leaves = {id(getattr(node, "variable", None)) for node in graph_nodes(results)}
    return {name for name, parameter in subject.model.named_parameters() if id(parameter) in leaves}
