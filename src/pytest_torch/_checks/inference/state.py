"""A call in eval mode leaves nothing behind: in its inputs, in the model, or for training."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from pytest_torch._checks.relations import at_generic_point, expect_same, input_tensors, outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import other_inputs
from pytest_torch._probing.layout import Subject
from pytest_torch._running.adapter import is_persistent, refuses_inference_tensor
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import first_divergence, qualified, raiser, summary
from pytest_torch._running.state import Holdings, Place, Snapshot
from pytest_torch._running.trace import Trace, has_own_code, hooked
from pytest_torch._values.compare import EXACT, Difference, Rule, compare, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import graph_nodes, leaves, same_values, tensors


def _after(subject: Subject, *earlier: Inputs, reseed: bool = True) -> Run:
    """The example after other calls, by default with the random numbers of a first call."""

    @contextmanager
    def history() -> Iterator[None]:
        for inputs in earlier:
            subject.call(inputs)
        if reseed:
            subject.snapshot.random.restore()
        yield

    return Run(subject.inputs, history)


def _names(subject: Subject, places: list[Place]) -> str:
    return listing([qualified(subject.model, place.module, place.name) for place in places])


@sub_check("inference_contract", order=30, needs=[outputs])
def deterministic(subject: Subject) -> Result:
    """A second call gives the same outputs: no dropout or noise in eval mode."""
    random = subject.baseline.random_outputs
    # Some kernels of accelerators have no deterministic version, and differ by rounding.
    exact = subject.device.type == "cpu" or random
    rule = Rule("deterministic", subject.precision, given=EXACT if exact else None)
    cause = "state that the first call changed."
    if random:
        cause = "random numbers in eval mode, such as F.dropout without training=self.training."
    # Where the first call left nothing to put back, any later one is a second call.
    earlier = [] if subject.baseline.left_no_state else [subject.inputs]
    expect_same(
        subject, _after(subject, *earlier, reseed=False), "on a second call", cause, rule=rule
    )
    return Passed("the example, twice")


@sub_check("inference_contract", order=70, needs=[outputs])
def no_state_mutation(subject: Subject) -> Result:
    """No parameter or buffer changes in eval mode."""
    changed = [place for place in subject.baseline.changes if place.kind != "attribute"]
    saved = any(p.kind == "parameter" or is_persistent(p.module, p.name) for p in changed)
    if changed and not saved:
        # A buffer that is not saved may be a cache, which the first call fills for good.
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
    handed = (given := subject.inputs.copy()).tensors
    with subject.restoring(), subject.grad_mode():
        output = subject.forward_on(given)
    # An object that comes back in the output is a cache, and is meant to change.
    parts = list(output.values()) if isinstance(output, Mapping) else output
    returned = set(map(id, parts if isinstance(parts, tuple | list) else ()))
    arguments = [*enumerate(given.args), *given.kwargs.items()]
    caches = tuple(f"inputs[{key!r}]." for key, value in arguments if id(value) in returned)
    for path, before in subject.inputs.tensors.items():
        if not same_values(handed[path], before) and not path.startswith(caches):
            rule = replace(subject.rule, given=EXACT)
            found = compare(leaves(handed[path], path), leaves(before, path), rule)
            return Fault(
                f"the model changed its input: {found.what if found else path}",
                _writer(subject, path) or subject.model,
                "an in-place operation on the caller's tensor, such as *= or inplace=True.",
            )
    return Passed("the example")


def _writer(subject: Subject, path: str) -> torch.nn.Module | None:
    """Looks between modules, since a write by NumPy or TorchScript shows as no operation."""
    given = subject.inputs.copy()
    running: list[torch.nn.Module] = []
    writers: list[torch.nn.Module] = []

    def look() -> None:
        if not same_values(given.tensors[path], subject.inputs.tensors[path]):
            writers.extend(running[-1:])

    def before(_: str, module: torch.nn.Module, __: Inputs) -> None:
        look()
        running.append(module)

    def after(_: Any) -> None:
        look()
        running.pop()

    subject.run(
        Run(given, prepare=lambda same: same), partial(hooked, subject.model, before, after)
    )
    return writers[0] if writers else None


@sub_check("inference_contract", order=90, needs=[outputs])
@at_generic_point
def no_hidden_state(subject: Subject) -> Result:
    """An earlier call with other inputs does not change the result."""
    # A model that shows no state gets the short test, for state in a class or a global.
    places = subject.baseline.changes
    if not (history := [inputs for inputs, _ in other_inputs(subject, 4 if places else 1)]):
        return NotChecked("the model accepts no varied input")
    where = f", in {_names(subject, places)}" if places else ""
    cause = f"state that is carried between calls{where}."
    expect_same(subject, _after(subject, *history), "after calls with other inputs", cause)
    for smaller in subject.inputs.shortened() if places else ():
        if subject.accepts(smaller) is not None:
            expect_same(subject, _after(subject, smaller), "after a smaller input", cause)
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
    if names := _names(subject, places):
        cause = f"a table that is rebuilt for a long input and then kept, in {names}."
        expect_same(subject, _after(subject, longer), "after a longer input", cause)
    return True


@sub_check("inference_contract", order=110, needs=[outputs])
def trains_after_inference(subject: Subject) -> Result:
    """A cache that was filled under inference mode does not break the next training step."""
    model, changed = subject.model, subject.baseline.changes
    if subject.grad_mode is not torch.inference_mode:
        return NotApplicable("the model cannot run under inference mode")
    if not subject.baseline.left_no_state:
        subject.call(subject.inputs)
    held = Holdings(model).found if changed else subject.snapshot.found
    caches = [place for place, tensor in held if tensor.is_inference()]
    when = "after a call under inference mode, training"
    cause = (
        f"{_names(subject, caches) or 'a cache'} was filled under inference mode. "
        "Build it under torch.inference_mode(False), or check is_inference()."
    )
    try:
        reached = _trained_parameters(subject)
    except ModelError as error:
        if not refuses_inference_tensor(error):
            return NotChecked(f"the model cannot run in training mode: {summary(error)}")
        module = caches[0].module if len(caches) == 1 else raiser(model, error)
        raise Fault(f"{when} raised {summary(error)}", module, cause) from error
    if caches and (lost := sorted(_trained_parameters(subject) - reached)):
        return Fault(f"{when} no longer reaches {listing(lost)}", caches[0].module, cause)
    if changed:
        _require_same_training(subject)
    return Passed("the example in training mode, after a call under inference mode")


def _train_once(subject: Subject) -> Any:
    subject.model.train()
    return subject.forward()


def _trained_parameters(subject: Subject) -> set[str]:
    """Autograd refuses an inference tensor when it saves it, so no backward pass is needed."""
    with subject.restoring(), torch.enable_grad():
        results = tensors(_train_once(subject)).values()
    reached = {id(getattr(node, "variable", None)) for node in graph_nodes(results)}
    return {name for name, each in subject.model.named_parameters() if id(each) in reached}


def _require_same_training(subject: Subject) -> None:
    """With the same random numbers, a call in training mode gives what it would have given."""

    def training_after(earlier: Callable[[], object]) -> Trace:
        trace = Trace(subject.model)
        with subject.restoring(), torch.enable_grad():
            earlier()
            subject.model.train()
            subject.snapshot.random.restore()
            with trace.recording():
                subject.forward()
        return trace

    def differs(other: Trace) -> Difference | None:
        return compare(after_eval.calls[-1].output, other.calls[-1].output, subject.rule)

    after_eval = training_after(partial(subject.call, subject.inputs))
    fresh = training_after(lambda: None)
    # A model may finish building itself in its first call, in whichever mode.
    if (found := differs(fresh)) and differs(training_after(partial(_train_once, subject))):
        names = _names(subject, subject.baseline.changes)
        raise Fault(
            f"after a call in eval mode, in training mode {found.what}",
            first_divergence(after_eval, fresh, relative=found.relative),
            f"the call in eval mode overwrote {names}, such as a dropout rate.",
            found.tolerance,
        )
