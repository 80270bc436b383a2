"""Contract sub-check: a second call gives the same outputs."""

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import expect_same, outputs
from pytest_torch._errors import Passed, Result
from pytest_torch._probing.history import after_calls
from pytest_torch._running.subject import Subject
from pytest_torch._values.compare import EXACT, Rule


@sub_check("inference_contract", order=30, needs=[outputs])
def deterministic(subject: Subject) -> Result:
    """A second call gives the same outputs: no dropout or noise in eval mode."""
    # Some kernels of accelerators have no deterministic version, and differ by rounding.
    exact = subject.device.type == "cpu" or subject.draws_random_numbers
    rule = Rule("deterministic", subject.precision, given=EXACT if exact else None)
    cause = "state that the first call changed."
    if subject.draws_random_numbers:
        cause = "random numbers in eval mode, such as F.dropout without training=self.training."
    expect_same(subject, after_calls(subject, subject.inputs), rule, "on a second call", cause)
    return Passed("the example, twice")
