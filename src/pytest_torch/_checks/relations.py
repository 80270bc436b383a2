"""What checks share: what they need of a model, and the ways in which they compare its runs."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import ignores_inputs
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, fact
from pytest_torch._running.locate import crash, first_nonfinite
from pytest_torch._running.loop.plan import Plan
from pytest_torch._values.compare import Rule, all_nan, has_value, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves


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


def input_tensors(subject: Subject) -> None:
    """A check that varies or watches the inputs must see them."""
    if (subject.inputs.args or subject.inputs.kwargs) and not subject.inputs.tensors:
        raise NotChecked("the inputs hold no tensor. Give tensors, and wrap them in call_model")


def nonfinite(subject: Subject, what: str) -> Fault:
    cause = "a division by zero, log or sqrt out of range, an overflow, or a fully masked row."
    return Fault(what, first_nonfinite(subject.trace()), cause)


def expect_same(
    subject: Subject,
    vary: Inputs | Run,
    when: str = "with the varied inputs",
    cause: str = "the module depends on what was varied.",
    *,
    keep: Keep | None = None,
    rule: Rule | None = None,
) -> Passed:
    """In a check, expect the example's outputs from other inputs, or find where the runs part."""
    outputs(subject)
    if isinstance(vary, Inputs) and vary.same(subject.inputs):
        raise NotApplicable("the varied inputs equal the example")
    comparison = Comparison(subject, vary if isinstance(vary, Run) else Run(vary), None, keep, rule)
    with subject.at_rest():
        try:
            if comparison.difference:
                raise fault_of(comparison, when, cause)
        except ModelError as error:
            raise crash(subject.model, error, f"{when}, the model", cause) from error
    return Passed(f"the example, {when}")


def fault_of(comparison: Comparison, when: str, cause: str) -> Fault:
    found = comparison.difference
    assert found is not None
    return Fault(f"{when}, {found.what}", comparison.module(), cause, found.tolerance)


def under_each(conditions: list[Subject], judge: Callable[[Subject], Result]) -> Result:
    """The first fault, or else the first condition's found."""
    verdicts: list[Result] = []
    for each in conditions:
        with each.applied():
            found = verdict(judge, each)
            verdicts.append((isinstance(found, Passed) and unresponsive(each)) or found)
        if isinstance(found, Fault):
            # A fault is easier to reproduce on the model as it was given.
            if each.origin and isinstance(plain := verdict(judge, each.origin), Fault):
                return plain
            found.what = f"with {each.label}, {found.what}" if each.label else found.what
            return found
    if not isinstance(first := verdicts[0], Passed):
        return first
    ways = [
        f"{'with' if isinstance(found, Passed) else 'not with'} {each.label}"
        for each, found in zip(conditions, verdicts, strict=True)
        if each.label
    ]
    return replace(first, tried="; ".join([first.tried, *ways]))


def verdict(judge: Callable[[Subject], Result], subject: Subject) -> Result:
    try:
        return judge(subject)
    except (Fault, NotChecked) as raised:
        return raised


def unresponsive(subject: Subject) -> NotChecked | None:
    """A model whose outputs ignore its inputs would pass any relation."""
    if not ignores_inputs(subject):
        return None
    return NotChecked(
        "the outputs hardly depend on the inputs, even at other weights. "
        "Load trained weights in make_model"
    )


def real_device(subject: Subject | Plan) -> None:
    """Tracers, compilers of kernels and other processes know nothing of the stand-in."""
    if subject.device.type == "standin":
        raise NotApplicable("this needs a real device")
