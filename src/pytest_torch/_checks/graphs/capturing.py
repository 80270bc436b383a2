"""What the checks of captured graphs share: compare on several inputs, then narrow down.

Hooks cannot see inside a graph. So after a failure each submodule is captured by itself, with
the arguments that it had in the eager run, and the search descends into the first that fails.
"""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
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
from pytest_torch._values.compare import Difference, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, leaves, only_tensors, tensors

Program = Callable[[Inputs], Leaves]
Capture = Callable[[nn.Module, Inputs, Sequence[Inputs]], Program]
"""Captures a module on an example. The other inputs show which sizes must be free to change."""

VARIANTS = 12
"""Enough varied inputs for each way in which `Inputs.variants` moves the values."""
_SEARCH_SECONDS = 120
"""Naming the module is worth a wait, but each try may be a whole compilation."""


class Flat(nn.Module):
    """A model that takes and returns only tensors, which is all that some exporters accept."""

    def __init__(self, model: nn.Module, example: Inputs) -> None:
        super().__init__()
        self.model = model
        self.training = model.training
        self._paths = list(example.tensors)
        self._template = example.map(lambda path, _: torch.empty(0))
        with torch.no_grad():
            self._outputs = list(tensors(attempt(example.copy().call, model)))

    def forward(self, *flat: Tensor) -> tuple[Tensor, ...]:
        inputs = self._template.replace(dict(zip(self._paths, flat, strict=True)))
        return tuple(tensors(inputs.call(self.model)).values())

    def arguments(self, inputs: Inputs) -> tuple[Tensor, ...]:
        return tuple(inputs.copy().tensors.values())

    def named(self, outputs: Iterable[Any]) -> Leaves:
        found = leaves(list(outputs)).values()
        return dict(zip(self._outputs, found, strict=False))


@dataclass
class GraphCheck:
    subject: Subject
    name: str
    """What to call the graph in a message."""
    capture: Capture
    cause: str
    tensors_only: bool = False
    variants: int = VARIANTS

    program: Program = field(init=False)

    @property
    def grad_mode(self) -> Setting:
        """Tracers and compilers do not all work under inference mode."""
        mode = self.subject.grad_mode
        return torch.no_grad if mode is torch.inference_mode else mode

    def run(self, given: Sequence[tuple[str, Inputs]] = ()) -> Passed:
        """Capture the model, and compare on the example and on `given` inputs."""
        input_tensors(subject := self.subject)
        cases = [("", subject.inputs, outputs(subject))]
        cases += [(when, inputs, subject.run(Run(inputs))) for when, inputs in given]
        others = [inputs for _, inputs in given]
        try:
            self.program = self._captured(subject.model, subject.inputs, others)
        except ModelError as error:
            raise self._crash(error, f"making {self.name}", others) from error
        for case in cases:
            self.compare(*case)
        tried = ", ".join([f"{self.name} on the example", *(w.rstrip(", ") for w, _ in given)])
        return Passed(tried, shares={"graphs": [self]})

    def _captured(self, module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        # Tracers warn of what might be baked in. The second input shows what was.
        with self.subject.restoring(), warnings.catch_warnings(action="ignore"):
            return self.capture(module, example.copy(), others)

    def _difference(
        self, program: Program, inputs: Inputs, expected: Leaves, *, whole: bool
    ) -> Difference | None:
        subject = self.subject
        with subject.restoring(), self.grad_mode():
            actual = program(inputs.copy())
        if self.tensors_only or not whole:
            actual, expected = only_tensors(actual), only_tensors(expected)
        samples = noise(subject, subject.rule, Run(inputs)) if whole else tuple
        return compare(actual, expected, subject.rule, samples)

    def compare(self, when: str, inputs: Inputs, expected: Leaves) -> None:
        others = [inputs] if when else []
        try:
            found = self._difference(self.program, inputs, expected, whole=True)
        except ModelError as error:
            raise self._crash(error, f"{when}{self.name}", others) from error
        if found:
            cause = self.cause
            if self.subject.baseline.random_outputs:
                cause = "the model draws random numbers, and the graph draws others."
            elif when:
                cause = "a branch or a value from the example was baked into the graph."
            module = self._search(others, visible_error(found.relative, self.subject.precision))
            what = f"{when}{self.name}'s {found.what}".replace("'s the output's", "'s output")
            raise Fault(what, module, cause, found.tolerance)

    def _crash(self, error: Exception, who: str, others: Sequence[Inputs]) -> Fault:
        model = self.subject.model
        module = raiser(model, error)
        named = module if module not in (None, model) else self._search(others)
        cause = (
            "code that cannot be captured, such as a branch on a tensor's value or a fixed size."
        )
        return Fault(f"{who} raised {summary(error)}", named, cause)

    def _search(self, others: Sequence[Inputs], above: float | None = None) -> nn.Module | None:
        """The innermost module that fails alone: by more than `above`, or else by raising."""
        subject = self.subject
        example = subject.trace().calls
        second = [{c.key: c for c in subject.trace(Run(inputs)).calls} for inputs in others]
        deadline = time.monotonic() + _SEARCH_SECONDS

        def fails(call: Call) -> bool:
            twins = [calls[call.key] for calls in second if call.key in calls]
            try:
                program = self._captured(call.module, call.inputs, [t.inputs for t in twins])
                found = [
                    self._difference(program, each.inputs, each.output, whole=False)
                    for each in (call, *twins)
                ]
            except ModelError:
                return above is None
            return above is not None and any(d and d.relative > above for d in found)

        current = example[-1] if example else None
        while current:
            children = [call for call in example if call.parent is current]
            # torch's own layers are rarely at fault, so they come last.
            for child in sorted(children, key=_is_torch_layer):
                if time.monotonic() > deadline:
                    return None
                if fails(child):
                    current = child
                    break
            else:
                return current.module
        return None


def _is_torch_layer(call: Call) -> bool:
    return all(type(module).__module__.startswith("torch.") for module in call.module.modules())


@sub_check(["compile_parity", "export_parity", "torchscript_parity", "onnx_parity", "aoti_parity"])
def second_input(subject: Subject, graphs: Sequence[GraphCheck]) -> Result:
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
