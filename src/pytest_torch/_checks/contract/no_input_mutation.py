"""Contract sub-check: the model does not write to its caller's tensors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import input_tensors, outputs
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._running.locate import describe_call
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import EXACT, Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves, same_values


@sub_check("inference_contract", order=80, needs=[outputs, input_tensors])
def no_input_mutation(subject: Subject) -> Result:
    """No input is changed in place."""
    given, grad_mode = subject.inputs.copy(), subject.grad_mode
    handed = given.tensors
    with subject.restoring(), grad_mode():
        caches = _returned_holders(given, subject.forward_on(given))
    for path, before in subject.inputs.tensors.items():
        if not same_values(handed[path], before) and not path.startswith(caches):
            given = subject.inputs.copy()
            watch = _Writer(subject.model, partial(same_values, given.tensors[path], before))
            subject.run(Run(given, prepare=lambda inputs: inputs), watch.recording)
            found = compare(
                leaves(given.tensors[path], path), leaves(before, path), _exact(subject)
            )
            raise Fault(
                f"the model changed its input: {found.what if found else path}",
                describe_call(subject.model, watch.culprit),
                "an in-place operation on the caller's tensor, such as *= or inplace=True.",
            )
    return Passed("the example")


def _returned_holders(given: Inputs, output: Any) -> tuple[str, ...]:
    """The arguments that are objects and come back in the output, as a cache does."""
    parts = output.values() if isinstance(output, Mapping) else output
    returned = {id(each) for each in parts} if isinstance(output, Mapping | tuple | list) else set()
    arguments = [*enumerate(given.args), *given.kwargs.items()]
    return tuple(f"inputs[{key!r}]." for key, value in arguments if id(value) in returned)


def _exact(subject: Subject) -> Rule:
    return Rule("no_input_mutation", subject.precision, given=EXACT)


class _Writer(Trace):
    """Finds the call that was running when a condition stopped holding."""

    def __init__(self, model: nn.Module, holds: Callable[[], bool]) -> None:
        super().__init__(model)
        self._holds = holds
        self.culprit: Call | None = None

    def started(self, call: Call) -> None:
        self.culprit = self.culprit or (None if self._holds() else call.parent)

    def ended(self, call: Call, output: Any) -> None:
        self.culprit = self.culprit or (None if self._holds() else call)
