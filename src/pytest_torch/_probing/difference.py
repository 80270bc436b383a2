"""Find the module at which two runs part."""

from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import Align, describe_call, first_divergence, same_shape
from pytest_torch._values.compare import Rule


def diverging(
    subject: Subject,
    run: Run,
    reference: Run,
    rule: Rule,
    relative: float = 1,
    align: Align = same_shape,
) -> str | None:
    failing = subject.trace(run)
    call = first_divergence(
        failing, subject.trace(reference), relative=relative, precision=rule.precision, align=align
    )
    return describe_call(subject.model, call or (failing.open[-1] if failing.open else None))
