"""Judgements that many checks share."""

from torch import Tensor

from pytest_torch._errors import Fault, NotChecked
from pytest_torch._probing.divergence import diverging
from pytest_torch._probing.noise import differs
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import crash, describe_call, first_nonfinite
from pytest_torch._running.subject import Run, Subject, fact
from pytest_torch._values.compare import Rule, all_nan, has_value, listing
from pytest_torch._values.tree import Leaves

__tracebackhide__ = True


@fact
def outputs(subject: Subject) -> Leaves:
    """The outputs for the example, which must be worth comparing."""
    if all(leaf is None for leaf in subject.expected.values()):
        cause = "forward has no return statement, or returns an empty container."
        raise Fault("the model returned nothing", subject.model, cause)
    if not any(
        isinstance(leaf, Tensor) or has_value(leaf)
        for leaf in subject.expected.values()
        if leaf is not None
    ):
        kinds = listing([type(leaf).__name__ for leaf in subject.expected.values()])
        cause = "its tensors sit in a closure or a generator. Return them from call_model."
        raise Fault(f"the output ({kinds}) holds no tensor to compare", subject.model, cause)
    for path, leaf in subject.expected.items():
        if all_nan(leaf):
            raise nonfinite(subject, f"{path} is all NaN, so it proves nothing")
    return subject.expected


def repeatable(subject: Subject) -> None:
    """Two runs on different inputs can only be compared if neither draws random numbers."""
    if subject.draws_random_numbers:
        raise NotChecked("the model draws random numbers")


def nonfinite(subject: Subject, what: str) -> Fault:
    module = describe_call(subject.model, first_nonfinite(subject.trace(subject.example)))
    cause = "a division by zero, log or sqrt out of range, an overflow, or a fully masked row."
    return Fault(what, module, cause)


def expect_same(subject: Subject, run: Run, rule: Rule, when: str, cause: str) -> None:
    """Raise a located `Fault` unless the run gives the example's outputs."""
    outputs(subject)
    try:
        actual = subject.run(run)
    except ModelError as error:
        raise crash(subject.model, error, f"{when}, the model", cause) from error
    if found := differs(subject, actual, rule):
        module = diverging(subject, run, subject.example, rule, found.relative)
        raise Fault(f"{when}, {found.what}", module, cause, found.tolerance)


def input_tensors(subject: Subject) -> None:
    """A check that varies or watches the inputs must see them."""
    if (subject.inputs.args or subject.inputs.kwargs) and not subject.inputs.tensors:
        raise NotChecked("the inputs hold no tensor. Give tensors, and wrap them in call_model")
