"""What calls in eval mode leave behind in a model."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_torch._running.calling import reset_state
from pytest_torch._running.state import Place
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.inputs import Inputs


def after_calls(subject: Subject, *earlier: Inputs) -> Run:
    """A run of the example that follows other calls."""

    @contextmanager
    def history() -> Iterator[None]:
        for inputs in earlier:
            subject.call(inputs)
        yield

    return Run(subject.inputs, history)


def changes_by(subject: Subject, inputs: Inputs) -> list[Place]:
    with subject.restoring():
        subject.call(inputs)
        with subject.grad_mode():
            reset_state(subject.model)  # What the suite's reset_model clears has been declared.
        return subject.snapshot.changes()
