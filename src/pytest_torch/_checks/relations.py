"""What checks share: what they need of a model, and the ways in which they compare its runs."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.conditions import Condition, entered, is_deaf
from pytest_torch._probing.difference import diverging
from pytest_torch._probing.noise import differs
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject, fact
from pytest_torch._running.locate import crash, describe_call, first_nonfinite
from pytest_torch._values.compare import Rule, all_nan, has_value, listing
from pytest_torch._values.tree import Leaves

__tracebackhide__ = True

Judge = Callable[[Subject], Result]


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


def under_each(subject: Subject, conditions: list[Condition], judge: Judge) -> Result:
    """The first fault, or else the first condition's verdict. A deaf model does not pass."""
    verdicts: list[Result] = []
    for condition in conditions:
        with entered(condition, subject) as each:
            verdict = _verdict(judge, each)
            verdicts.append((isinstance(verdict, Passed) and deafness(each)) or verdict)
        if isinstance(verdict, Fault):
            if not condition.label:
                return verdict
            # A fault is easier to reproduce on the model as it was given.
            if isinstance(plain := _verdict(judge, subject), Fault):
                return plain
            verdict.what = f"with {condition.label}, {verdict.what}"
            return verdict
    first = verdicts[0]
    if not isinstance(first, Passed):
        return first
    ways = [
        f"{'with' if isinstance(verdict, Passed) else 'not with'} {condition.label}"
        for condition, verdict in zip(conditions, verdicts, strict=True)
        if condition.label
    ]
    return replace(first, tried="; ".join([first.tried, *ways]))


def _verdict(judge: Judge, subject: Subject) -> Result:
    try:
        return judge(subject)
    except (Fault, NotChecked) as raised:
        return raised


def deafness(subject: Subject) -> NotChecked | None:
    if not is_deaf(subject):
        return None
    return NotChecked(
        "the outputs hardly depend on the inputs, even at other weights. "
        "Load trained weights in make_model"
    )
