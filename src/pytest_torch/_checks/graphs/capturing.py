"""What the checks of captured graphs share: compare on several inputs, then narrow down.

Hooks cannot see inside a graph. So after a failure each submodule is captured by itself, with
the arguments that it had in the eager run, and the search descends into the first that fails.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import input_tensors, outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotChecked, Passed, Result
from pytest_torch._probing.conditions import other_inputs
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import noise
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Run, Setting
from pytest_torch._running.locate import raiser, summary, visible_error
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, leaves, only_tensors, tensors

Program = Callable[[Inputs], Leaves]
Capture = Callable[[nn.Module, Inputs, Sequence[Inputs]], Program]
"""Captures a module on an example. The other inputs show which sizes must be free to change."""

VARIANTS = 12
"""Enough varied inputs for each way in which `Inputs.variants` moves the values."""
_SEARCH_SECONDS = 120
"""Naming the module is worth a wait, but each try may be a whole compilation."""


class OnlyTensors(dict[str, Any]):
    """The outputs of a kind of graph that leaves out other values, or changes their types."""


def as_program(captured: Callable[..., Any]) -> Program:
    return lambda inputs: leaves(attempt(inputs.call, captured))


def grad_mode(subject: Subject) -> Setting:
    """Tracers and compilers do not all work under inference mode."""
    return torch.no_grad if subject.grad_mode is torch.inference_mode else subject.grad_mode


class Flat(nn.Module):
    """A model that takes and returns only tensors, which is all that some exporters accept."""

    def __init__(self, subject: Subject, model: nn.Module, example: Inputs) -> None:
        super().__init__()
        self.model, self.training = model, model.training
        self._paths = list(example.tensors)
        self._template = example.map(lambda path, _: torch.empty(0))
        with subject.restoring(), torch.no_grad():
            self._outputs = list(tensors(attempt(example.copy().call, model)))

    def forward(self, *flat: Tensor) -> tuple[Tensor, ...]:
        inputs = self._template.replace(dict(zip(self._paths, flat, strict=True)))
        return tuple(tensors(inputs.call(self.model)).values())

    def as_program(self, captured: Callable[..., Any]) -> Program:
        def program(inputs: Inputs) -> Leaves:
            found = leaves(list(attempt(captured, *inputs.tensors.values())))
            return OnlyTensors(zip(self._outputs, found.values(), strict=False))

        return program


@dataclass
class Graph:
    subject: Subject
    name: str
    """What to call it in a message."""
    capture: Capture
    cause: str
    variants: int = VARIANTS

    def check(self, given: Sequence[tuple[str, Inputs]] = ()) -> Passed:
        """Capture the model, and compare on the example and on `given` inputs."""
        input_tensors(subject := self.subject)
        cases = [("", subject.inputs, outputs(subject))]
        cases += [(when, inputs, subject.outputs(Run(inputs))) for when, inputs in given]
        others = [inputs for _, inputs in given]
        with self._blaming(f"making {self.name}", others):
            self._program = self._captured(subject.model, subject.inputs, others)
        for case in cases:
            self.compare(*case)
        tried = ", ".join([f"{self.name} on the example", *(w.rstrip(", ") for w, _ in given)])
        return Passed(tried, shares={"graphs": [self]})

    def compare(self, when: str, inputs: Inputs, expected: Leaves) -> None:
        subject, others = self.subject, [inputs] if when else []
        with self._blaming(f"{when}{self.name}", others):
            actual = self._outputs(self._program, inputs)
        if isinstance(actual, OnlyTensors):
            actual, expected = only_tensors(actual), only_tensors(expected)
        samples = noise(subject, subject.rule, Run(inputs))
        if not (found := compare(actual, expected, subject.rule, samples)):
            return
        cause = self.cause
        if subject.baseline.random_outputs:
            cause = "the model draws random numbers, and the graph draws others."
        elif when:
            cause = "a branch or a value from the example was baked into the graph."
        module = self._search(others, visible_error(found.relative, subject.precision))
        what = f"{when}{self.name}'s {found.what}".replace("'s the output's", "'s output")
        raise Fault(what, module, cause, found.tolerance)

    def _captured(self, module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        # Tracers warn of what might be baked in. The second input shows what was.
        with self.subject.restoring(), warnings.catch_warnings(action="ignore"):
            return self.capture(module, example.copy(), others)

    def _outputs(self, program: Program, inputs: Inputs) -> Leaves:
        with self.subject.restoring(), grad_mode(self.subject)():
            return program(inputs.copy())

    @contextmanager
    def _blaming(self, who: str, others: Sequence[Inputs]) -> Iterator[None]:
        cause = "code that cannot be captured, such as a branch on a value or a fixed size."
        try:
            yield
        except ModelError as error:
            if (module := raiser(self.subject.model, error)) in (None, self.subject.model):
                module = self._search(others)
            raise Fault(f"{who} raised {summary(error)}", module, cause) from error

    def _search(self, others: Sequence[Inputs], above: float | None = None) -> nn.Module | None:
        """The innermost module that fails alone: by more than `above`, or else by raising."""
        subject, deadline = self.subject, time.monotonic() + _SEARCH_SECONDS
        calls = subject.trace().calls
        other_calls = [call for inputs in others for call in subject.trace(Run(inputs)).calls]

        def fails(call: Call) -> bool:
            twins = [other for other in other_calls if other.key == call.key]
            try:
                program = self._captured(call.module, call.inputs, [t.inputs for t in twins])
                found = [
                    compare(only_tensors(self._outputs(program, c.inputs)), c.output, subject.rule)
                    for c in (call, *twins)
                ]
            except ModelError:
                return above is None
            return above is not None and any(each and each.relative > above for each in found)

        def innermost(parent: Call) -> nn.Module | None:
            # torch's own layers are rarely at fault, so they come last.
            for child in sorted((c for c in calls if c.parent is parent), key=_is_torch_layer):
                if time.monotonic() > deadline:
                    return None
                if fails(child):
                    return innermost(child)
            return parent.module

        return innermost(calls[-1]) if calls else None


def _is_torch_layer(call: Call) -> bool:
    return all(type(module).__module__.startswith("torch.") for module in call.module.modules())


@sub_check(["compile_parity", "export_parity", "torchscript_parity", "onnx_parity", "aoti_parity"])
def second_input(subject: Subject, graphs: Sequence[Graph]) -> Result:
    """No branch or value of the example is baked into the graph."""
    tried = 0
    for graph in graphs:
        graph.subject.snapshot.restore()
        for inputs, expected in other_inputs(graph.subject, graph.variants):
            graph.compare("on a second input, ", inputs, expected)
            tried += 1
    if not tried:
        return NotChecked("the model accepts no varied input")
    return Passed(f"{tried // len(graphs)} varied inputs")
