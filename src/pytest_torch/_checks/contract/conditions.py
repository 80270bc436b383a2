"""Judge a model under several conditions, and make one result of the verdicts."""

from collections.abc import Callable
from dataclasses import replace

from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.conditions import Condition, entered
from pytest_torch._probing.waking import is_deaf
from pytest_torch._running.subject import Subject

__tracebackhide__ = True

Judge = Callable[[Subject], Result]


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
