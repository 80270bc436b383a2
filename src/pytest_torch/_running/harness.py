"""A model under test: run it from the same state every time, and leave it as it was found."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import wraps
from itertools import chain
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from torch import nn

from pytest_torch._errors import Fault, NotChecked
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.rehearsal import Rehearsal, needs_rehearsal
from pytest_torch._running.state import Holdings, Place, RandomState, Snapshot
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Rule, compare, given
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, leaves

__tracebackhide__ = True

P = ParamSpec("P")
T = TypeVar("T")
Setting = Callable[[], AbstractContextManager[Any]]
_GRAD_MODES: tuple[Setting, ...] = (torch.inference_mode, torch.no_grad, torch.enable_grad)


@dataclass(frozen=True)
class Run:
    """One way to run the model."""

    inputs: Inputs
    setting: Setting = nullcontext
    """Entered first. It may change the model, which is restored afterwards."""
    prepare: Callable[[Inputs], Inputs] = Inputs.copy


@dataclass(frozen=True)
class _Baseline:
    outputs: Leaves
    grad_mode: Setting
    draws_random_numbers: bool


class Subject:
    """What a check receives: a `model`, its example `inputs`, and the `device` that they are on."""

    def __init__(self, model: nn.Module, inputs: Inputs, device: torch.device) -> None:
        self.model, self.inputs, self.device = model, inputs, device
        self.example = Run(inputs)
        materialise(model, inputs)
        self.parameters = list(model.parameters())
        self.snapshot = Snapshot(model, device)
        self.resources = ExitStack()
        self._rehearsal = Rehearsal(model, inputs, device) if needs_rehearsal(device) else None
        self.facts: dict[object, Any] = {}
        held = chain(self.parameters, inputs.tensors.values())
        dtypes = {t.dtype for t in held if t.is_floating_point() and t.element_size() > 1}
        self.precision = max(dtypes, key=lambda each: torch.finfo(each).eps, default=torch.float32)

    @property
    def expected(self) -> Leaves:
        """The outputs for the example, by their paths."""
        return _baseline(self).outputs

    @property
    def grad_mode(self) -> Setting:
        """The strictest one that the model can run in."""
        return _baseline(self).grad_mode

    @property
    def draws_random_numbers(self) -> bool:
        return _baseline(self).draws_random_numbers

    def anew(self, inputs: Inputs | None = None) -> "Subject":
        """The model as it is now, perhaps on made-up inputs, with facts of its own."""
        other = Subject(self.model, inputs or self.inputs, self.device)
        other._rehearsal = self._rehearsal
        return other

    def enter(self, resource: AbstractContextManager[T]) -> T:
        """Hold a resource until the check and its sub-checks have ended."""
        return self.resources.enter_context(resource)

    def held_tensors(self) -> list[tuple[Place, torch.Tensor]]:
        """The tensors that the model holds now."""
        return Holdings(self.model).found

    def forward(self, inputs: Inputs | None = None) -> Any:
        """Call the model on a copy of the inputs, and leave its state as the call left it."""
        return self.forward_on((inputs or self.inputs).copy())

    def forward_on(self, inputs: Inputs) -> Any:
        """Call the model on these very tensors."""
        if self._rehearsal:
            self._rehearsal.admit(inputs)
        return attempt(inputs.call, self.model)

    def call(self, inputs: Inputs) -> Leaves:
        """The leaves of `forward`, in the model's grad mode."""
        inputs = inputs.copy()
        with self.grad_mode():
            return leaves(self.forward_on(inputs))

    def run(self, run: Run, observer: Setting = nullcontext) -> Leaves:
        """Run the model, and put it back."""
        inputs, grad_mode = run.prepare(run.inputs), self.grad_mode
        with self.restoring(), run.setting(), observer(), grad_mode():
            output = self.forward_on(inputs)
        return leaves(output)

    def trace(self, run: Run) -> Trace:
        """Record a run, as far as it gets."""
        trace = Trace(self.model)
        with suppress(ModelError):
            self.run(run, trace.recording)
        return trace

    @contextmanager
    def restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.snapshot.restore()

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Set aside what has been done to the model so far, and bring it back afterwards."""
        with ExitStack() as undo:
            if self.snapshot.touched():
                undo.callback(Snapshot(self.model, self.device).restore)
                self.snapshot.restore()
            else:
                undo.callback(RandomState(self.device).restore)
                self.snapshot.random.restore()
            with self.restoring(), torch.inference_mode(False):
                yield

    def rule(self, check: str, rtol: float | None = None, atol: float | None = None) -> Rule:
        return Rule(check, self.precision, self.device.type, given(rtol, atol))


def fact(find: Callable[Concatenate[Subject, P], T]) -> Callable[Concatenate[Subject, P], T]:
    """Compute an answer once, and from the model's first state, whoever asks for it and when."""

    @wraps(find)
    def remembered(subject: Subject, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (find, repr((args, kwargs)))
        if key not in subject.facts:
            try:
                with subject.at_rest():
                    subject.facts[key] = find(subject, *args, **kwargs), None
            except (NotChecked, Fault, ModelError) as error:
                subject.facts[key] = None, error
        answer: T
        answer, raised = subject.facts[key]
        if raised:
            raise raised
        return answer

    return remembered


@fact
def _baseline(subject: Subject) -> _Baseline:
    def outputs(grad_mode: Setting) -> Leaves:
        inputs = subject.inputs.copy()
        with grad_mode():
            return leaves(subject.forward_on(inputs))

    def under(grad_mode: Setting) -> _Baseline:
        with subject.restoring():
            first = outputs(grad_mode)
            subject.snapshot.notice_hidden_writes()
            # Layer drop draws a number in eval mode too, and ignores it.
            rule = Rule("deterministic", subject.precision)
            random = subject.snapshot.random.consumed() and compare(outputs(grad_mode), first, rule)
            return _Baseline(first, grad_mode, bool(random))

    for grad_mode in _GRAD_MODES[:-1]:
        with suppress(ModelError):
            return under(grad_mode)
    return under(_GRAD_MODES[-1])


def materialise(model: nn.Module, inputs: Inputs) -> None:
    """Give lazy layers the first call from which they take their shapes."""
    if any(map(nn.parameter.is_lazy, chain(model.parameters(), model.buffers()))):
        attempt(inputs.copy().call, model)
