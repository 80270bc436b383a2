"""Contract sub-check: a result does not depend on the calls before it."""

from functools import partial

from pytest_torch._checks.contract.conditions import under_each
from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import expect_same, outputs, repeatable
from pytest_torch._errors import NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.history import after_calls, changes_by
from pytest_torch._probing.sizes import lengthened
from pytest_torch._probing.variants import other_inputs
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import qualified
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import has_own_code
from pytest_torch._values.compare import Rule, listing


@sub_check("inference_contract", order=90, needs=[outputs, repeatable])
def no_hidden_state(
    subject: Subject, *, rtol: float | None = None, atol: float | None = None
) -> Result:
    """An earlier call with other inputs does not change the result."""
    rule = subject.rule("batch_invariance", rtol, atol)
    return under_each(subject, [generic(subject)], partial(_forgets, rule))


def _forgets(rule: Rule, subject: Subject) -> Result:
    other = next(other_inputs(subject, 1), None)
    if other is None:
        raise NotChecked("the model accepts no varied input")
    places = changes_by(subject, other[0])
    names = listing([qualified(subject.model, place.module, place.name) for place in places])
    cause = f"state that is carried between calls{f', in {names}' if names else ''}."
    # A model that shows no state gets the short test, for state in a class or a global.
    history = [inputs for inputs, _ in other_inputs(subject, 4)] if places else [other[0]]
    run = after_calls(subject, *history)
    expect_same(subject, run, rule, "after calls with other inputs", cause)
    for smaller in subject.inputs.shortened() if places else ():
        try:
            subject.run(Run(smaller))
        except ModelError:
            continue
        expect_same(subject, after_calls(subject, smaller), rule, "after a smaller input", cause)
    longer = _after_longer_inputs(subject, rule)
    return Passed(f"the example, after {len(history)} varied and {longer} longer inputs")


def _after_longer_inputs(subject: Subject, rule: Rule) -> int:
    """A table that grows for a long input must not change what a short one gets."""
    count = 0
    for choices in lengthened(subject.inputs) if has_own_code(subject.model) else ():
        for longer in choices:
            try:
                places = changes_by(subject, longer)
            except ModelError:
                continue
            if places:
                names = listing([qualified(subject.model, p.module, p.name) for p in places])
                cause = f"a table that is rebuilt for a long input and then kept, in {names}."
                expect_same(
                    subject, after_calls(subject, longer), rule, "after a longer input", cause
                )
            count += 1
            break
    return count
