"""A model under test: run it from the same state every time, and leave it as it was found."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import wraps
from itertools import chain
from operator import is_
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import torch
from torch import nn

from pytest_torch._context import Options
from pytest_torch._errors import Fault, NotChecked
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import reset_state
from pytest_torch._running.rehearsal import Rehearsal, needs_rehearsal
from pytest_torch._running.state import Place, RandomState, Snapshot
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Rule, compare, given_tolerance
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Leaves, is_dense, leaves, only_tensors

__tracebackhide__ = True

P = ParamSpec("P")
T = TypeVar("T")
H = TypeVar("H", bound="Harness")
Setting = Callable[[], AbstractContextManager[Any]]
_GRAD_MODES: tuple[Setting, ...] = (torch.inference_mode, torch.no_grad, torch.enable_grad)
_REMEMBERED_BYTES = 2**26
"""Of outputs. The checks that share a run follow each other closely, so the latest few suffice."""
_DRAWS = 8
"""A sampled class may come out the same twice by chance, and hardly so many times."""


@dataclass(frozen=True, eq=False)
class Run:
    """One way to run the model."""

    inputs: Inputs
    setting: Setting = nullcontext
    """Entered first. It may change the model, which is restored afterwards."""
    prepare: Callable[[Inputs], Inputs] = Inputs.copy
    noise: dict[object, Any] = field(default_factory=dict, init=False)
    """The samples of its rounding noise that have been measured."""

    def repeats(self, other: "Run") -> bool:
        plain = {self.setting, other.setting, self.prepare, other.prepare}
        return plain == {nullcontext, Inputs.copy} and self.inputs.same(other.inputs)


@dataclass(frozen=True)
class Baseline:
    """What the first call on the example gave and did."""

    outputs: Leaves
    grad_mode: Setting
    """The strictest one that the model can run in."""
    random_outputs: set[str]
    changes: list[Place]
    left_no_state: bool
    kept_inputs: bool


class Harness:
    """A `model`, its example `inputs`, the `device` that they are on, and the shared `options`."""

    def __init__(
        self, model: nn.Module, inputs: Inputs, device: torch.device, options: Options | None = None
    ) -> None:
        self.model, self.inputs, self.device = model, inputs, device
        self.options = options or Options()
        self.example = Run(inputs)
        materialise(model, inputs)
        self.parameters = list(model.parameters())
        self.snapshot = Snapshot(model, device)
        self.resources = ExitStack()
        self._rehearsal = Rehearsal(model, inputs, device) if needs_rehearsal(device) else None
        self.facts: dict[object, Any] = {}
        self.remembered: list[tuple[Run, Leaves, int]] = []
        self.precision = coarsest(chain(self.parameters, inputs.tensors.values()))
        self.rule = Rule(self.options.key, self.precision, device.type, self.options.tolerance)
        self.origin: Self | None = None
        """The model as it was given, if this is the same one at other weights or settings."""
        self.label = ""
        """How it differs from that."""

    @property
    def baseline(self) -> Baseline:
        return _baseline(self)

    @property
    def expected(self) -> Leaves:
        """The outputs for the example, by their paths."""
        return self.baseline.outputs

    @property
    def grad_mode(self) -> Setting:
        return self.baseline.grad_mode

    def anew(self, inputs: Inputs | None = None, model: nn.Module | None = None) -> Self:
        """The model as it is now, or another, perhaps on made-up inputs, with facts of its own."""
        other = type(self)(
            self.model if model is None else model, inputs or self.inputs, self.device, self.options
        )
        other._rehearsal = self._rehearsal if model is None else other._rehearsal
        return other

    def enter(self, resource: AbstractContextManager[T]) -> T:
        """Hold a resource until the check and its sub-checks have ended."""
        return self.resources.enter_context(resource)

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

    def run(self, run: Run, *observers: Setting) -> Leaves:
        """Run the model, and put it back."""
        inputs, grad_mode = run.prepare(run.inputs), self.grad_mode
        with self.restoring(), ExitStack() as settings:
            for setting in (run.setting, *observers, grad_mode):
                settings.enter_context(setting())
            output = self.forward_on(inputs)
        return leaves(output)

    def outputs(self, run: Run) -> Leaves:
        """`run` for a model in its first state. The result is shared: do not change it."""
        # The very same run is looked for first, since comparing inputs reads all their values.
        for repeats in (is_, Run.repeats):
            if repeats(run, self.example):
                return self.expected
            for known, outputs, _ in self.remembered:
                if repeats(run, known):
                    return outputs
        outputs = self.run(run)
        held = chain(only_tensors(outputs).values(), filter(is_dense, run.inputs.tensors.values()))
        self.remembered.append((run, outputs, sum(tensor.nbytes for tensor in held)))
        while sum(size for *_, size in self.remembered[:-1]) > _REMEMBERED_BYTES:
            del self.remembered[0]
        return outputs

    def accepts(self, inputs: Inputs) -> Leaves | None:
        """The outputs, or None if the model refuses these inputs."""
        with suppress(ModelError):
            return self.outputs(Run(inputs))
        return None

    def trace(self, run: Run | None = None) -> Trace:
        """Record a run, as far as it gets."""
        trace = Trace(self.model)
        with suppress(ModelError):
            self.run(run or self.example, trace.recording)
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
            elif self.snapshot.random.consumed():
                undo.callback(RandomState(self.device).restore)
                self.snapshot.random.restore()
            with self.restoring(), torch.inference_mode(False):
                yield

    @contextmanager
    def applied(self) -> Iterator[Self]:
        """Put the model into this state, and afterwards into that of the origin."""
        self.snapshot.restore()
        with (self.origin or self).restoring():
            yield self

    def rule_for(self, key: str, rtol: float | None = None, atol: float | None = None) -> Rule:
        """For a comparison that has a tolerance of its own."""
        return Rule(key, self.precision, self.device.type, given_tolerance(rtol, atol))


def fact(find: Callable[Concatenate[H, P], T]) -> Callable[Concatenate[H, P], T]:
    """Compute an answer once, and from the model's first state, whoever asks for it and when."""

    @wraps(find)
    def remembered(subject: H, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (find, *args, *kwargs.items())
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


def layout_fact(find: Callable[Concatenate[H, P], T]) -> Callable[Concatenate[H, P], T]:
    """A fact that other weights or settings do not change, so it is found on the origin alone."""
    once = fact(find)
    return lambda subject, /, *args, **kwargs: once(subject.origin or subject, *args, **kwargs)


@fact
def _baseline(subject: Harness) -> Baseline:
    for grad_mode in _GRAD_MODES[:-1]:
        with suppress(ModelError), subject.restoring():
            return _first_call(subject, grad_mode)
    return _first_call(subject, _GRAD_MODES[-1])


def _first_call(subject: Harness, grad_mode: Setting) -> Baseline:
    def call(inputs: Inputs) -> Leaves:
        with grad_mode():
            outputs = leaves(subject.forward_on(inputs))
            reset_state(subject.model)  # What the suite's reset_model clears has been declared.
        return outputs

    first, snapshot = call(handed := subject.inputs.copy()), subject.snapshot
    changes, drew, touched = snapshot.changes(), snapshot.random.consumed(), snapshot.touched()
    random: set[str] = set()
    rule = Rule("deterministic", subject.precision)
    for _ in range(_DRAWS if drew else 0):
        again = call(subject.inputs.copy())
        random |= {p for p in first if compare({p: again.get(p)}, {p: first[p]}, rule)}
        # Layer drop draws a number in eval mode too, and ignores it.
        if not random or random == first.keys():
            break
    quiet = not (changes or drew or touched)
    return Baseline(first, grad_mode, random, changes, quiet, handed.same(subject.inputs))


def materialise(model: nn.Module, inputs: Inputs) -> None:
    """Give lazy layers the first call from which they take their shapes."""
    if any(map(nn.parameter.is_lazy, chain(model.parameters(), model.buffers()))):
        attempt(inputs.copy().call, model)
