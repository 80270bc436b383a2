"""What checks share: what they need of a model, and the ways in which they compare its runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic, ignores_inputs
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, relay
from pytest_torch._running.harness import Run, fact
from pytest_torch._running.locate import crash, first_nonfinite
from pytest_torch._running.loop.plan import Plan
from pytest_torch._values.compare import Rule, all_nan, has_value, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves

UNRESPONSIVE = (
    "the outputs hardly depend on the inputs, even at other weights. "
    "Load trained weights in make_model"
)
"""Such a model would pass any relation."""


@fact
def outputs(subject: Subject) -> Leaves:
    """The outputs for the example, which must be worth comparing."""
    if not (found := [leaf for leaf in subject.expected.values() if leaf is not None]):
        cause = "forward has no return statement, or returns an empty container."
        raise Fault("the model returned nothing", subject.model, cause)
    if not any(isinstance(leaf, Tensor) or has_value(leaf) for leaf in found):
        kinds = listing([type(leaf).__name__ for leaf in found])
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


def real_device(subject: Subject | Plan) -> None:
    """Tracers, compilers of kernels and other processes know nothing of the stand-in."""
    if subject.device.type == "standin":
        raise NotApplicable("this needs a real device")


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


def verdict(judge: Callable[[Subject], Result], subject: Subject) -> Result:
    try:
        return judge(subject)
    except (Fault, NotChecked) as raised:
        return raised


def under_each(conditions: list[Subject], judge: Callable[[Subject], Result]) -> Result:
    """The first fault, or else the result under the first condition."""
    results, ways = [], []
    for each in conditions:
        with each.applied():
            result = verdict(judge, each)
            if isinstance(result, Passed) and ignores_inputs(each):
                result = NotChecked(UNRESPONSIVE)
        if isinstance(result, Fault):
            # A fault is easier to reproduce on the model as it was given.
            if each.origin and isinstance(plain := verdict(judge, each.origin), Fault):
                return plain
            result.what = f"with {each.label}, {result.what}" if each.label else result.what
            return result
        results.append(result)
        if each.label:
            ways.append(f"{'with' if isinstance(result, Passed) else 'not with'} {each.label}")
    if not isinstance(first := results[0], Passed):
        return first
    return replace(first, tried="; ".join([first.tried, *ways]))


def at_generic_point(body: Callable[..., Result]) -> Callable[..., Result]:
    """Have a check judge the model at weights that hide nothing."""

    @wraps(body)
    def moved(subject: Subject, **options: Any) -> Result:
        return under_each([generic(subject)], lambda each: body(each, **options))

    return moved


class AfterEachOperation(TorchFunctionMode):
    """Calls `hook(function, args, kwargs, result)`, and does not watch what the hook does."""

    def __init__(self, hook: Callable[[Any, Any, Any, Any], None]) -> None:
        super().__init__()
        self._hook = hook

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        self._hook(func, args, kwargs or {}, result)
        return result
