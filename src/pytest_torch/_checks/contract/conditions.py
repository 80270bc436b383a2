"""Judge a model under several conditions, and make one result of the verdicts."""

from collections.abc import Callable
from dataclasses import replace

from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.conditions import Condition, entered
from pytest_torch._probing.waking import is_deaf
from pytest_torch._running.subject import Subject

__tracebackhide__ = True


def under_each(
    subject: Subject, conditions: list[Condition], judge: Callable[[Subject], Result]
) -> Result:
    """The first fault. Without one, a pass counts only where the model hears its inputs."""
    passes: list[tuple[Condition, Passed]] = []
    reasons: list[NotChecked] = []
    for condition in conditions:
        with entered(condition, subject) as each:
            try:
                result = judge(each)
            except (Fault, NotChecked) as raised:
                result = raised
            if isinstance(result, Passed) and condition.awake:
                result = deafness(each) or result
        if isinstance(result, Fault):
            result.what = (
                f"with {condition.label}, {result.what}" if condition.label else result.what
            )
            return result
        if isinstance(result, Passed):
            passes.append((condition, result))
        else:
            reasons.append(result)
    # Weights that hide a path can make a check pass that cannot run without them.
    if not any(condition.awake for condition, _ in passes):
        return reasons[-1]
    labels = "".join(f"; also with {c.label}" for c, _ in passes if c.label)
    return replace(passes[-1][1], tried=passes[-1][1].tried + labels)


def deafness(subject: Subject) -> NotChecked | None:
    if not is_deaf(subject):
        return None
    return NotChecked(
        "the outputs hardly depend on the inputs, even at other weights. "
        "Load trained weights in make_model"
    )
