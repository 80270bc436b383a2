"""Equal outputs can hide a stray detach() or a wrong backward, which only training would show."""

from contextlib import nullcontext, suppress
from dataclasses import replace

import torch
from torch import Tensor

from pytest_torch._checks.runner import sub_check
from pytest_torch._checks.weights.pair import Pair, Sides, output_difference
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.layer_diffs import BackwardTrace
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import (
    GradientNoise,
    Gradients,
    Move,
    and_others,
    differing,
    gradients_of,
    unmoved,
)
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, locate, owner_of, summary
from pytest_torch._running.store import keep
from pytest_torch._running.trace import Call
from pytest_torch._running.weight_maps import pull_back
from pytest_torch._values.compare import given_tolerance, numbers, ordinary
from pytest_torch._values.tree import is_dense, same_values, tensors

_CAUSE = "a detach(), no_grad or .data that only one of them has, or a wrong custom backward."


@sub_check("matches_reference", order=20, declared_by=["grad_rtol", "grad_atol"])
def same_gradients(
    subject: Subject,
    pair: Pair | None,
    *,
    grad_rtol: float | None = None,
    grad_atol: float | None = None,
) -> Result:
    """The gradients of the weights and of the inputs equal the reference's."""
    if pair is None:
        return NotApplicable("the reference is a value")
    with pair.sides() as sides:
        sides = replace(sides, rule=replace(sides.rule, check="same_gradients", given=None))
        if tolerance := given_tolerance(grad_rtol, grad_atol):
            sides = replace(sides, rule=replace(sides.rule, given=tolerance))
        elif output_difference(sides):
            return NotChecked("the outputs need their tolerance, so give grad_rtol or grad_atol")
        return _compare(pair, sides)


def _compare(pair: Pair, sides: Sides) -> Result:
    ours, theirs = sides.ours, sides.theirs
    inputs = pair.reference_inputs is None

    def of_reference(move: Move = unmoved) -> Gradients:
        with theirs.restoring():
            move(theirs.model)
            return _backward(theirs, inputs) | gradients_of(theirs.model)

    try:
        expected = of_reference()
    except ModelError as error:
        kind = NotChecked if theirs.parameters else NotApplicable  # Such as a numpy function.
        return kind(f"with gradients on, the reference raised {summary(error)}")
    with ours.restoring(), theirs.restoring():
        try:
            actual = _backward(ours, inputs)
        except ModelError as error:
            raise crash(ours.model, error, "with gradients on, the model", _CAUSE) from error.error
        shared = _shared(pair, sides)
        actual |= shared or {}
    if pair.weights is None or shared is None:
        twins = _twins(sides) if shared is not None else []
        expected = {k: v for k, v in expected.items() if k in theirs.inputs.tensors or k in twins}
    if not expected:
        if not theirs.parameters:
            return NotApplicable("the reference has no gradients")
        return NotChecked("no input is a float, and no parameter has a twin. Give weights")
    if shared is None:
        note("same_gradients", "only for the inputs: weights detaches, or leaves torch")
    noise = GradientNoise(sides.rule, of_reference)
    if not (found := dict(differing(actual, expected, sides.rule, noise))):
        return Passed(f"{len(expected)} gradients of a random projection of the outputs")
    key, first = next(reversed(found.items()))
    whose = "" if key in theirs.inputs.tensors else "the reference's "
    what = f"the gradient for {whose}{first.what}{and_others(found, expected)}"
    layers = sides.layers(lambda side: _calls(side, inputs))
    if layers.culprit() is None:
        return Fault(
            what,
            locate(ours.model, owner_of(ours.model, key) or ours.model),
            _CAUSE,
            first.tolerance,
        )
    return sides.located(layers, f"{what}\n  on the way back,", first.tolerance, _CAUSE)


def _twins(sides: Sides) -> list[str]:
    """Without a map, the parameters that have one name and one value in both."""
    own = dict(sides.ours.model.named_parameters())
    return [
        name
        for name, p in sides.theirs.model.named_parameters()
        if name in own and same_values(own[name].detach().cpu(), p.detach().cpu())
    ]


def _shared(pair: Pair, sides: Sides) -> Gradients | None:
    """The model's gradients, as those of the reference's parameters."""
    if pair.weights is None:
        twins = _twins(sides)
        return {k: v for k, v in gradients_of(sides.ours.model).items() if k in twins}
    _unfreeze(sides.theirs)
    if not pull_back(pair.weights, sides.ours.model, sides.theirs.model):
        return None
    return gradients_of(sides.theirs.model)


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
    generator = torch.Generator().manual_seed(0)
    with torch.enable_grad(), trace.recording() if trace else nullcontext():
        output = side.forward_on(roots.map(lambda _, t: t.clone()))
        terms = []
        for _, tensor in sorted(tensors(output).items()):
            if tensor.is_floating_point() and is_dense(tensor):
                # A plain sum would have no gradient through a softmax or a norm.
                direction = torch.randn(tensor.shape, generator=generator, device="cpu")
                direction = direction.where(ordinary(numbers(tensor.detach().cpu())), 0)
                terms += [(tensor, direction.to(tensor))] if tensor.requires_grad else []
    attempt(torch.autograd.backward, [t for t, _ in terms], [d for _, d in terms])
    return {path: keep(t.grad) for path, t in roots.tensors.items() if t.grad is not None}


def _calls(side: Subject, of_inputs: bool) -> list[Call]:
    trace = BackwardTrace(side.model)
    with side.restoring(), suppress(ModelError):
        _backward(side, of_inputs, trace)
    return trace.backwards()
