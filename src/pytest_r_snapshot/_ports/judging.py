"""Decide whether a port agrees with R on one generated input, and count what a search covered."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .._values import serialize
from .._values.compare import compare
from .._values.containers import container
from .._values.differences import Differences
from .._values.rules import Rules
from ..errors import RExecutionError
from . import calling
from .asking import Question
from .corpus import Example
from .generating import Drawn
from .pasting import shown_inputs

__tracebackhide__ = True

Raises = type[Exception] | tuple[type[Exception], ...]

# What a slip of the keyboard raises. R has no classes for most of its own.
_CRASHES = (NameError, AttributeError, ImportError, TypeError, LookupError, RecursionError)
_R_MISTAKE = re.compile(
    r"could not find function|object '.*' (of mode '.*' was )?not found|there is no package called"
    r"|unused arguments? \(|argument .* is missing, with no default|'.*' is not an exported object"
)


class Outcome(StrEnum):
    """What an input is worth to a search. The values complete "12 inputs"."""

    VALUE = "with a value from R"
    VOID = "with only NA, NaN or NULL from R"
    REFUSED = "that R refused"
    KNOWN = "left out as known"


class Verdict(NamedTuple):
    call: calling.Call
    problem: str | Differences | None
    """False if the two agree."""


@dataclass(frozen=True)
class Judge:
    function: calling.Port
    fixed: Drawn
    rules: Rules
    check_warnings: bool
    raises: Raises | None
    skip_refused: bool
    known: Callable[..., object] | None

    def question(self, drawn: Drawn) -> Question:
        inputs = self.fixed | drawn
        return Question(inputs, serialize.inputs(inputs))

    def outcome(self, example: Example) -> Outcome:
        if self.known and self.known(**self.fixed | example.drawn):
            return Outcome.KNOWN
        if (value := example.answer.value) is None:
            return Outcome.REFUSED
        return Outcome.VOID if value.is_void() else Outcome.VALUE

    def verdict(self, example: Example, question: Question) -> Verdict:
        outcome = self.outcome(example)
        if outcome is Outcome.REFUSED and _R_MISTAKE.match(error := example.r["error"]):
            raise RExecutionError(
                f"R stops with {error!r}, which is a mistake in the R code and no refusal of\n"
                f"{shown_inputs(question.inputs, example.in_r)}\n"
                "Correct the code, or leave such inputs out with known=."
            )
        if outcome is Outcome.KNOWN or (outcome is Outcome.REFUSED and self.skip_refused):
            return Verdict(calling.Call(), None)
        return self.hold_against_r(example, question)

    def hold_against_r(self, example: Example, question: Question) -> Verdict:
        answer = example.answer
        call = calling.call(self.function, *question, quietly=True)
        if problem := calling.conduct(answer, call, self.check_warnings):
            if answer.value is None and not call.mutated:
                problem += " To leave out the inputs that R refuses, pass skip_refused=True."
            return Verdict(call, problem)
        if answer.value:
            return Verdict(call, compare(answer.value, call.value, example.rules(self.rules)))
        if (
            isinstance(call.error, self.raises)
            if self.raises
            else not isinstance(call.error, _CRASHES)
        ):
            return Verdict(call, None)
        return Verdict(
            call,
            f"The port's {type(call.error).__name__} looks like a crash, and is no refusal. "
            "Raise ValueError, or name the port's refusals in raises=.",
        )


def coverage(outcomes: Iterable[tuple[Example, Outcome]]) -> str:
    """How many inputs had each outcome, and the sizes of those for which R gave a value."""
    counts, shapes = Counter[Outcome](), defaultdict(list)
    for example, outcome in outcomes:
        counts[outcome] += 1
        for name, value in example.drawn.items() if outcome is Outcome.VALUE else ():
            if (data := container(value)) and not data.keyed:
                shapes[name].append(data.shape or (len(data.items),))
    told = [", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])]
    for name, seen in shapes.items():
        axes = (f"{min(axis)} to {max(axis)}" for axis in zip(*seen, strict=False))
        told.append(f"{name} of size {' by '.join(axes)}")
    return "; ".join(told)
