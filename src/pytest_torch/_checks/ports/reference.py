"""A port gives the outputs of its reference. If not, the layer where they part is shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from pytest_torch._checks.declaring import check
from pytest_torch._checks.ports.pair import Pair, Select, Sides, against_values, output_difference
from pytest_torch._checks.registry import Case
from pytest_torch._errors import Fault, OptionError, Passed, Result
from pytest_torch._running.boundary import relay
from pytest_torch._running.calling import as_module, selected
from pytest_torch._running.subject import Subject
from pytest_torch._running.weight_maps import Weights
from pytest_torch._values.tree import leaves

__tracebackhide__ = True

_CAUSE = (
    "another constant or variant of the layer (eps, activation, scale, padding, mask), or a weight "
    "that is mapped to the wrong place."
)


def _wire(case: Case) -> dict[str, Any]:
    reference = relay(case.suite.make_reference)
    if isinstance(reference, nn.Module):
        reference.to(case.device).eval()
    return {"reference": reference}


@check("matches_reference", group="reference", order=300, requires=["make_reference"], wire=_wire)
def _matches_reference(
    subject: Subject,
    reference: Any,
    *,
    select: Select | None = None,
    rtol: float | None = None,
    atol: float | None = None,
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
        picked = Subject(selected(subject.model, select), subject.inputs, subject.device)
        found = against_values(picked, expected, picked.rule("matches_reference", rtol, atol))
        if found:
            cause = "the model computes something else. A reference that is a module shows where."
            what = f"against the reference, {found.what}"
            return Fault(what, subject.model, cause, found.tolerance)
        return Passed("the outputs, against given values", shares={"pair": None})
    selects = (select, reference_select or select)
    pair = Pair(
        subject, as_module(reference), reference_inputs, weights, module_map, selects, rtol, atol
    )
    with pair.sides() as sides:
        expect_same_outputs(sides, "against the reference", _CAUSE)
    return Passed("the outputs, against the reference's", shares={"pair": pair})


def expect_same_outputs(sides: Sides, when: str, cause: str) -> None:
    if found := output_difference(sides):
        if sides.ours.draws_random_numbers or sides.theirs.draws_random_numbers:
            cause = "one of them draws random numbers. Call eval() on both."
        elif sides.ours.expected.keys() != sides.theirs.expected.keys():
            cause = (
                "they return other containers. Pick the tensors with select and reference_select."
            )
        raise sides.located(sides.layers(), f"{when}, {found.what}", found.tolerance, cause)


def assert_matches_reference(
    model: Any,
    reference: Any,
    inputs: Any,
    *,
    select: Select | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    weights: Weights | None = None,
    module_map: Mapping[str, str] | None = None,
    reference_inputs: Any = None,
    reference_select: Select | None = None,
    grad_rtol: float | None = None,
    grad_atol: float | None = None,
    skip: Sequence[str] = (),
) -> None:
    """Compare outputs and gradients with a reference: a module, a function, or stored outputs."""
    options: dict[str, Any] = {"grad_rtol": grad_rtol, "grad_atol": grad_atol, "skip": skip}
    _matches_reference(
        as_module(model),
        inputs,
        reference,
        select=select,
        rtol=rtol,
        atol=atol,
        weights=weights,
        module_map=module_map,
        reference_inputs=reference_inputs,
        reference_select=reference_select,
        **options,
    )
