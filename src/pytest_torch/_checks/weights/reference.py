"""A port gives the outputs of its reference. If not, the layer where they part is shown."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.runner import check, function_of, prepared, sub_check
from pytest_torch._checks.weights.pair import Pair, Select, Sides, against_values, output_difference
from pytest_torch._context import Options
from pytest_torch._errors import Fault, NotApplicable, OptionError, Passed, Result
from pytest_torch._probing.layer_diffs import DivergenceReport
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, relay
from pytest_torch._running.calling import as_module, selected
from pytest_torch._running.weight_maps import Weights
from pytest_torch._values.compare import given_tolerance
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves

_CAUSE = (
    "another constant or variant of the layer (eps, activation, scale, padding, mask), or a weight "
    "that is mapped to the wrong place."
)
_CHANGE = 0.1
"""Far above rounding in any dtype, and small enough to keep a variance positive."""


def _wire(case: Case) -> dict[str, Any]:
    reference = relay(case.suite.make_reference)
    if isinstance(reference, nn.Module):
        reference.to(case.device).eval()
    return {"reference": reference}


@check(
    "matches_reference",
    group="reference",
    order=300,
    requires=["make_reference"],
    wire=_wire,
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
    if not callable(reference):
        if (weights, module_map, reference_inputs) != (None, None, None):
            raise OptionError("the reference is a value, so it has no weights, layers or inputs.")
        expected = leaves(relay(reference_select, reference) if reference_select else reference)
        picked = subject.anew(model=selected(subject.model, select))
        if found := against_values(picked, expected, picked.rule):
            cause = "the model computes something else. A reference that is a module shows where."
            what = f"against the reference, {found.what}"
            return Fault(what, subject.model, cause, found.tolerance)
        return Passed("the outputs, against given values", shares={"pair": None})
    selects = (select, reference_select or select)
    pair = Pair(subject, as_module(reference), reference_inputs, weights, module_map, selects)
    with pair.sides() as sides:
        expect_same_outputs(sides, "against the reference", _CAUSE)
    return Passed("the outputs, against the reference's", shares={"pair": pair})


def expect_same_outputs(sides: Sides, when: str, cause: str) -> None:
    if found := output_difference(sides):
        if sides.ours.baseline.random_outputs or sides.theirs.baseline.random_outputs:
            cause = "one of them draws random numbers. Call eval() on both."
        elif sides.ours.expected.keys() != sides.theirs.expected.keys():
            cause = (
                "they return other containers. Pick the tensors with select and reference_select."
            )
        raise sides.located(sides.layers(), f"{when}, {found.what}", found.tolerance, cause)


@function_of("matches_reference")
def assert_matches_reference(model: Any, reference: Any, inputs: Any, **options: Any) -> None:
    """Compare outputs and gradients with a reference: a module, a function, or stored outputs."""
    _matches_reference(as_module(model), inputs, reference, **options)


@sub_check("matches_reference", order=10)
def other_weights(subject: Subject, pair: Pair | None) -> Result:
    """The two still agree when the reference's weights, norms and biases have moved."""
    if pair is None or pair.weights is None:
        return NotApplicable("no weights are carried over")
    with pair.sides(move_weights) as sides:
        expect_same_outputs(
            sides,
            "once the reference's weights have moved, as in training",
            "a parameter or running statistic of the reference is left out or mapped to the wrong "
            "place, or a layer differs. First values that are all ones or zeros hid that.",
        )
    return Passed("the outputs, with every weight of the reference changed")


def move_weights(model: nn.Module) -> None:
    generator = torch.Generator().manual_seed(0)
    statistics = [b for name, b in model.named_buffers() if name.endswith(("_mean", "_var"))]
    with torch.no_grad():
        for tensor in [*model.parameters(), *statistics]:
            if tensor.is_floating_point() and tensor.numel():
                shift = torch.rand(tensor.shape, generator=generator, device="cpu") * 2 - 1
                shift = shift.to(tensor) * _CHANGE
                # Zeros among other values, such as a padding row or pruned weights, are meant.
                tensor.add_(shift * tensor if tensor.any() else shift)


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
        with (
            prepared(model_a, Inputs.of(inputs), options) as subject,
            Pair(subject, model_b, inputs_b, weights, module_map).sides() as sides,
        ):
            for side in (sides.ours, sides.theirs):
                side.run(side.example)  # A trace would stop at an error without a word.
            layers = sides.layers()
    except ModelError as error:
        raise error.error from None
    except Fault as fault:
        raise OptionError(f"{fault.what}: {fault.cause}") from None
    return DivergenceReport(layers.listed(leaf_only=leaf_only), rtol, atol)
