"""A port gives the outputs and gradients of its reference. If not, the layer where they part."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.relations import outputs
from pytest_torch._checks.runner import check, function_of, prepared, sub_check
from pytest_torch._context import Options, note
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.layer_diffs import BackwardTrace, DivergenceReport, Layers, table
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import (
    GradientNoise,
    Gradients,
    Move,
    against_stored,
    and_others,
    differing,
    gradients_of,
    moves,
    noise,
    unmoved,
)
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.calling import as_module, selected
from pytest_torch._running.locate import crash, locate, owner_of, summary
from pytest_torch._running.store import keep
from pytest_torch._running.trace import Call
from pytest_torch._running.weight_maps import Weights, load, pull_back
from pytest_torch._values.compare import Difference, Rule, compare, given_tolerance, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Leaves, is_dense, same_values, tensors

Select = Callable[[Any], Any]
_CHANGE = 0.1
"""Far above rounding in any dtype, and small enough to keep a variance positive."""


class Pair:
    """A model and its reference as they are now, once the reference's weights are carried over."""

    def __init__(
        self,
        ours: Subject,
        theirs: Subject,
        weights: Weights | None,
        module_map: Mapping[str, str] | None,
    ) -> None:
        if weights is not None:
            load(weights, ours.model, theirs.model)
            ours = ours.anew()
        self.ours, self.theirs = ours, theirs
        self.weights, self.module_map = weights, module_map or {}
        # A value or a function of tokens has no precision of its own.
        precision = coarsest([ours.precision, *theirs.parameters, *theirs.inputs.tensors.values()])
        same_dtype = ours.precision == theirs.precision
        self.rule = replace(ours.rule, precision=precision, same_dtype=same_dtype)

    def difference(self, rule: Rule) -> Difference | None:
        actual = outputs(self.ours)
        try:
            expected = outputs(self.theirs)
        except ModelError as error:
            raise OptionError(
                f"the reference raised {summary(error)}. If it takes other inputs than the model, "
                "give reference_inputs."
            ) from error.error
        except Fault as fault:
            raise OptionError(f"in the reference, {fault.what}. Give one that works.") from None
        if not self.theirs.parameters:
            return against_values(self.ours, expected, replace(rule, same_dtype=True))
        return compare(actual, expected, rule, noise(self.theirs, rule))

    def expect_same_outputs(self, when: str, cause: str) -> None:
        if not (found := self.difference(self.rule)):
            return
        if self.ours.baseline.random_outputs or self.theirs.baseline.random_outputs:
            cause = "one of them draws random numbers. Call eval() on both."
        elif self.ours.expected.keys() != self.theirs.expected.keys():
            cause = "they return other containers. Pick tensors with select and reference_select."
        fault = Fault(f"{when}, {found.what}", self.ours.model, cause, found.tolerance)
        raise self.located(fault, self.layers(self.rule, _forward_calls), "they part")

    def layers(self, rule: Rule, calls: Callable[[Subject], list[Call]]) -> Layers:
        def noisy() -> Iterator[tuple[list[Call], float]]:
            for move, weight in moves(rule):
                with self.theirs.restoring():
                    move(self.theirs.model)
                    yield calls(self.theirs), weight

        any_dtype = replace(rule, same_dtype=False)
        return Layers(calls(self.ours), calls(self.theirs), any_dtype, self.module_map, noisy)

    def located(self, fault: Fault, layers: Layers, they_part: str) -> Fault:
        """The fault with the module where the two part, and the errors of the layers around it."""
        culprit, module = layers.culprit(), fault.module
        rows = [row for row in layers.listed(leaf_only=True) if row.numel]
        if culprit and (culprit.parent or len(rows) > 1):
            row = layers.rows[culprit]
            module = (culprit.parent or culprit).module if row.inputs_diverged else culprit.module
            where = "just before" if row.inputs_diverged else "in"
            fault.what += f"\n  {they_part} {where} {row.name}:\n{table(rows, row)}"
        elif len(layers.ours) > 1 and len(layers.theirs) > 1 and len(rows) < 2:
            fault.cause += " To compare layers, pair them in module_map."
        assert isinstance(module, nn.Module)
        return replace(fault, module=locate(self.ours.model, module))


def _forward_calls(side: Subject) -> list[Call]:
    return side.trace().calls


def against_values(subject: Subject, expected: Leaves, rule: Rule) -> Difference | None:
    """Compare with outputs that cannot be made again, so the noise is that of the model."""
    actual, expected = outputs(subject), dict(expected)
    for path, leaf in expected.items():
        # numpy computes in float64 unless it is told otherwise.
        wide = isinstance(leaf, Tensor) and leaf.dtype == torch.float64
        if wide and isinstance(ours := actual.get(path), Tensor) and ours.is_floating_point():
            expected[path] = leaf.to(ours.dtype)
    return against_stored(subject, actual, expected, rule)


def _beside(subject: Subject, reference: nn.Module, inputs: Any, select: Select | None) -> Subject:
    """The reference as a subject, which is put back when the check ends."""
    if reference is subject.model:
        raise OptionError("the reference is the model itself. Build it separately.")
    held = chain(reference.parameters(), reference.buffers())
    device = next((tensor.device for tensor in held), subject.device)
    inputs = subject.inputs.to(device) if inputs is None else Inputs.of(inputs)
    theirs = Subject(selected(reference, select), inputs, device)
    subject.resources.callback(theirs.snapshot.restore, thorough=True)
    return theirs


def _suite_reference(case: Case) -> dict[str, Any]:
    reference = relay(case.suite.make_reference)
    if isinstance(reference, nn.Module):
        reference.to(case.device).eval()
    return {"reference": reference}


@check(
    "matches_reference",
    group="reference",
    order=300,
    requires=["make_reference"],
    wire=_suite_reference,
    tolerance=True,
)
def _matches_reference(
    subject: Subject,
    reference: Any,
    *,
    select: Select | None = None,
    weights: Weights | None = None,
    module_map: Mapping[str, str] | None = None,
    reference_inputs: Any = None,
    reference_select: Select | None = None,
) -> Result:
    """The model gives the outputs of another implementation."""
    cause = (
        "another constant or variant of the layer (eps, activation, scale, padding, mask), or a "
        "weight that is mapped to the wrong place."
    )
    if callable(reference):
        theirs = _beside(
            subject, as_module(reference), reference_inputs, reference_select or select
        )
    elif (module_map, reference_inputs) == (None, None):
        cause = "the model computes something else. A reference that is a module shows where."
        value = relay(reference_select, reference) if reference_select else reference
        theirs = _beside(subject, as_module(lambda *_, **__: value), None, None)
    else:
        raise OptionError("the reference is a value, so it has no layers or inputs.")
    ours = subject.anew(model=selected(subject.model, select)) if select else subject
    pair = Pair(ours, theirs, weights, module_map)
    pair.expect_same_outputs("against the reference", cause)
    return Passed("the outputs, against the reference's", shares={"pair": pair})


@function_of("matches_reference")
def assert_matches_reference(model: Any, reference: Any, inputs: Any, **options: Any) -> None:
    """Compare outputs and gradients with a reference: a module, a function, or stored outputs."""
    _matches_reference(as_module(model), inputs, reference, **options)


@sub_check("matches_reference", order=10)
def other_weights(subject: Subject, pair: Pair) -> Result:
    """The two still agree when the reference's weights, norms and biases have moved."""
    if pair.weights is None:
        return NotApplicable("no weights are carried over")
    reference, generator = pair.theirs.model, torch.Generator().manual_seed(0)
    statistics = [b for name, b in reference.named_buffers() if name.endswith(("_mean", "_var"))]
    with pair.theirs.restoring():
        for tensor in map(Tensor.detach, [*reference.parameters(), *statistics]):
            if tensor.is_floating_point():
                shift = torch.rand(tensor.shape, generator=generator, device="cpu") * 2 - 1
                shift = shift.to(tensor) * _CHANGE
                # Zeros among other values, such as a padding row or pruned weights, are meant.
                tensor.add_(shift * tensor if tensor.any() else shift)
        Pair(pair.ours, pair.theirs.anew(), pair.weights, pair.module_map).expect_same_outputs(
            "once the reference's weights have moved, as in training",
            "a parameter or running statistic of the reference is left out or mapped to the wrong "
            "place, or a layer differs. First values that are all ones or zeros hid that.",
        )
    return Passed("the outputs, with every weight of the reference changed")


@sub_check("matches_reference", order=20, declared_by=["grad_rtol", "grad_atol"])
def same_gradients(
    subject: Subject,
    pair: Pair,
    reference: Any,
    reference_inputs: Any,
    *,
    grad_rtol: float | None = None,
    grad_atol: float | None = None,
) -> Result:
    """The gradients of the weights and of the inputs equal the reference's."""
    if not callable(reference):
        return NotApplicable("the reference is a value")
    cause = "a detach(), no_grad or .data that only one of them has, or a wrong custom backward."
    ours, theirs, of_inputs = pair.ours, pair.theirs, reference_inputs is None
    ours.snapshot.restore(thorough=True)  # Other weights may have been loaded through `.data`.
    rule = replace(pair.rule, check="same_gradients", given=given_tolerance(grad_rtol, grad_atol))

    def of_reference(move: Move) -> Gradients:
        with theirs.restoring():
            move(theirs.model)
            return _backward(theirs, of_inputs) | gradients_of(theirs.model)

    try:
        expected = of_reference(unmoved)
    except ModelError as error:
        kind = NotChecked if theirs.parameters else NotApplicable  # Such as a numpy function.
        return kind(f"with gradients on, the reference raised {summary(error)}")
    if expected and not rule.given and pair.difference(rule):
        return NotChecked("the outputs need their tolerance, so give grad_rtol or grad_atol")
    with ours.restoring(), theirs.restoring():
        try:
            actual = _backward(ours, of_inputs)
        except ModelError as error:
            raise crash(ours.model, error, "with gradients on, the model", cause) from error.error
        names, gradients = _as_the_references(pair)
    if not expected and not theirs.parameters:
        return NotApplicable("the reference has no gradients")
    compared = {*names, *theirs.inputs.tensors}
    actual |= {key: gradient for key, gradient in gradients.items() if key in compared}
    if not (expected := {key: gradient for key, gradient in expected.items() if key in compared}):
        return NotChecked("no input is a float, and no parameter has a twin. Give weights")
    if not (found := dict(differing(actual, expected, rule, GradientNoise(rule, of_reference)))):
        return Passed(f"{len(expected)} gradients of a random projection of the outputs")
    key, last = found.copy().popitem()
    whose = "" if key in theirs.inputs.tensors else "the reference's "
    what = f"the gradient for {whose}{last.what}{and_others(found, expected)}"
    fault = Fault(what, owner_of(ours.model, key) or ours.model, cause, last.tolerance)
    layers = pair.layers(rule, partial(_backward_calls, of_inputs))
    return pair.located(fault, layers, "on the way back, they part")


def _as_the_references(pair: Pair) -> tuple[list[str], Gradients]:
    """The reference's parameters that the model's gradients speak of, and those gradients."""
    ours, theirs = (dict(side.model.named_parameters()) for side in (pair.ours, pair.theirs))
    if pair.weights is None:
        twins = [n for n in theirs if n in ours and same_values(ours[n].cpu(), theirs[n].cpu())]
        return twins, gradients_of(pair.ours.model)
    _unfreeze(pair.theirs)
    if pull_back(pair.weights, pair.ours.model, pair.theirs.model):
        return list(theirs), gradients_of(pair.theirs.model)
    note("same_gradients", "only for the inputs: weights detaches, or leaves torch")
    return [], {}


def _unfreeze(side: Subject) -> None:
    for parameter in side.parameters:
        parameter.grad = None
        parameter.requires_grad_(parameter.is_floating_point() or parameter.is_complex())


def _is_data(tensor: Tensor) -> bool:
    """A tensor of two values is a mask, which an implementation may as well read as booleans."""
    return tensor.is_floating_point() and is_dense(tensor) and tensor.unique().numel() > 2


def _backward(side: Subject, of_inputs: bool, trace: BackwardTrace | None = None) -> Gradients:
    """Leave gradients on the parameters, and return those of the inputs."""
    _unfreeze(side)
    roots = side.inputs.copy().map(lambda _, t: t.requires_grad_(of_inputs and _is_data(t)))
    generator, directions = torch.Generator().manual_seed(0), {}
    with torch.enable_grad(), trace.recording() if trace else nullcontext():
        output = side.forward_on(roots.map(lambda _, t: t.clone()))
    results = {p: t for p, t in tensors(output).items() if t.is_floating_point() and is_dense(t)}
    for path, tensor in sorted(results.items()):
        # A plain sum would have no gradient through a softmax or a norm.
        direction = torch.randn(tensor.shape, generator=generator, device="cpu").to(tensor)
        if tensor.requires_grad:
            directions[path] = direction.where(ordinary(tensor.detach()), 0)
    attempt(torch.autograd.backward, [results[p] for p in directions], list(directions.values()))
    return {path: keep(t.grad) for path, t in roots.tensors.items() if t.grad is not None}


def _backward_calls(of_inputs: bool, side: Subject) -> list[Call]:
    trace = BackwardTrace(side.model)
    with side.restoring(), suppress(ModelError):
        _backward(side, of_inputs, trace)
    return trace.backwards()


def localize_divergence(
    model_a: nn.Module,
    model_b: nn.Module,
    inputs: Any,
    *,
    inputs_b: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    module_map: Mapping[str, str] | None = None,
    leaf_only: bool = True,
    weights: Weights | None = None,
) -> DivergenceReport:
    """Run both models, and compare the output of each layer of the first with that of its twin."""
    if not (isinstance(model_a, nn.Module) and isinstance(model_b, nn.Module)):
        raise OptionError("localize_divergence compares layers, so give it two torch.nn.Modules.")
    options = Options("matches_reference", given_tolerance(rtol, atol))
    try:
        with prepared(model_a, Inputs.of(inputs), options) as subject:
            pair = Pair(subject, _beside(subject, model_b, inputs_b, None), weights, module_map)
            for side in (pair.ours, pair.theirs):
                side.run(side.example)  # A trace would stop at an error without a word.
            layers = pair.layers(pair.rule, _forward_calls)
    except ModelError as error:
        raise error.error from None
    except Fault as fault:
        raise OptionError(f"{fault.what}: {fault.cause}") from None
    return DivergenceReport(layers.listed(leaf_only=leaf_only), rtol, atol)
