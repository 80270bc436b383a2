"""What the checks of captured graphs share: compare on several inputs, then narrow down.

Hooks cannot see inside a graph. So after a failure each submodule is captured by itself, with
the arguments that it had in the eager run, and the search descends into the first that fails.
"""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.frame import run_sub_checks
from pytest_torch._errors import CannotRun, Fault, PytestTorchError
from pytest_torch._running.locate import describe, raiser, summary
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, leaves, only_tensors, tensors

__tracebackhide__ = True

Program = Callable[[Inputs], Leaves]
Capture = Callable[[nn.Module, Inputs, Sequence[Inputs]], Program]
"""Captures a module on an example. The other inputs show which sizes must be free to change."""

SUB_CHECKS = ("second_input",)
_SEARCH_SECONDS = 120


class Flat(nn.Module):
    """A model that takes and returns only tensors, which is all that some exporters accept."""

    def __init__(self, model: nn.Module, example: Inputs) -> None:
        super().__init__()
        self.model = model
        self.training = model.training
        self._paths = list(example.tensors)
        self._template = example.map(lambda path, _: torch.empty(0))
        with torch.no_grad():
            self._outputs = list(tensors(example.copy().call(model)))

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
    rule: Rule
    name: str
    """What to call the graph in a message."""
    capture: Capture
    cause: str
    tensors_only: bool = False
    variants: int = 12

    def __post_init__(self) -> None:
        self.subject.require_outputs()
        if self.subject.grad_mode is torch.inference_mode:
            self.subject.grad_mode = torch.no_grad

    def run(self, given: Sequence[tuple[str, Inputs]] = (), skip: Sequence[str] = ()) -> None:
        """Capture the model, and compare on the example, on `given` inputs and on varied ones."""
        subject = self.subject
        cases = [("", subject.inputs, subject.expected)]
        cases += [(when, inputs, subject.run(Run(inputs))) for when, inputs in given]
        others = [inputs for _, inputs in given]
        try:
            program = self._captured(subject.model, subject.inputs, others)
        except (PytestTorchError, Fault):
            raise
        except Exception as error:
            raise self._crash(error, f"making {self.name}", others) from error

        def second_input() -> None:
            found = False
            for inputs, expected in subject.other_inputs(self.variants):
                self._compare(program, "on a second input, ", inputs, expected)
                found = True
            if not found:
                raise CannotRun("the model accepts no varied input")

        for case in cases:
            self._compare(program, *case)
        run_sub_checks(self.rule.check, {"second_input": second_input}, skip)

    def _captured(self, module: nn.Module, example: Inputs, others: Sequence[Inputs]) -> Program:
        # Tracers warn of what might be baked in. The second input shows what was.
        with self.subject.restoring(), warnings.catch_warnings(action="ignore"):
            return self.capture(module, example.copy(), others)

    def _difference(
        self, program: Program, inputs: Inputs, expected: Leaves, *, whole: bool
    ) -> Difference | None:
        subject = self.subject
        with subject.restoring(), subject.grad_mode():
            actual = program(inputs.copy())
        if self.tensors_only or not whole:
            actual, expected = only_tensors(actual), only_tensors(expected)
        noise = subject.noise(self.rule, Run(inputs)) if whole else tuple
        return compare(actual, expected, self.rule, noise)

    def _compare(self, program: Program, when: str, inputs: Inputs, expected: Leaves) -> None:
        others = [inputs] if when else []
        try:
            found = self._difference(program, inputs, expected, whole=True)
        except (PytestTorchError, Fault):
            raise
        except Exception as error:
            raise self._crash(error, f"{when}{self.name}", others) from error
        if found:
            cause = self.cause
            if self.subject.draws_random_numbers:
                cause = "the model draws random numbers, and the graph draws others."
            elif when:
                cause = "a branch or a value from the example was baked into the graph."
            module = self._search(others, min(found.relative / 20, 1e-3))
            what = f"{when}{self.name}'s {found.what}".replace("'s the output's", "'s output")
            raise Fault(what, module, cause, found.tolerance)

    def _crash(self, error: Exception, who: str, others: Sequence[Inputs]) -> Fault:
        model = self.subject.model
        module = raiser(model, error)
        named = describe(model, module) if module not in (None, model) else self._search(others)
        cause = (
            "code that cannot be captured, such as a branch on a tensor's value or a fixed size."
        )
        return Fault(f"{who} raised {summary(error)}", named, cause)

    def _search(self, others: Sequence[Inputs], above: float | None = None) -> str | None:
        """The innermost module that fails alone: by more than `above`, or else by raising."""
        subject = self.subject
        example = subject.trace(subject.example).calls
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
            except Exception:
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
                return describe(subject.model, current.module)
        return None


def _is_torch_layer(call: Call) -> bool:
    return all(type(module).__module__.startswith("torch.") for module in call.module.modules())
