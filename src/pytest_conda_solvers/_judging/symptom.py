"""What went wrong in a case, in words that stay the same from run to run."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .._oracle.rules import Violation
from .._solving.outcome import Died, Outcome, Raised

KINDS = {
    "timeout": "No answer within the time limit",
    "out-of-memory": "The memory limit was reached",
    "crash": "Neither an answer nor a refusal. The exception's class follows a colon",
    "invalid": "The answer breaks the oracle's rule that follows the colon",
    "not-best": "A plainly better answer exists, by the rule that follows the colon",
    "refused": "A refusal, where the case expects an answer",
    "solved": "A valid answer, where the case expects a refusal",
    "other-answer": "A valid answer, but not the expected one",
    "other-error": "A refusal, but not the expected one",
    "other-error-class": "A refusal that cannot have the expected class, as the tool is not conda",
}
"""The ways in which a case fails, the worst first."""
_OF_DEATH = {"time": "timeout", "memory": "out-of-memory", "crash": "crash"}


class Symptom(NamedTuple):
    kind: str
    detail: str = ""
    """The rule that is broken, or the class of the exception."""
    function: str = ""
    """Where a crash happened. It tells the fuzzer's groups apart, and is not stored."""

    @classmethod
    def parse(cls, text: str) -> "Symptom":
        kind, _, detail = text.partition(":")
        return cls(kind, detail)

    def __str__(self) -> str:
        return f"{self.kind}:{self.detail}" if self.detail else self.kind

    @property
    def is_runaway(self) -> bool:
        return self.kind in ("timeout", "out-of-memory")

    @property
    def slug(self) -> str:
        """The name of a group of findings. Which limit a runaway meets depends on the machine."""
        return "runaway" if self.is_runaway else "-".join(re.findall(r"[^\W_]+", " ".join(self)))

    def is_like(self, other: "Symptom") -> bool:
        """Whether a fault that was listed with one symptom may show as the other."""
        return str(self) == str(other) or (self.is_runaway and other.is_runaway)


REFUSED = Symptom("refused")
DEATH = Symptom("crash")


def certain_symptom(
    outcome: Outcome, invalid: Sequence[Violation], not_best: Sequence[Violation]
) -> Symptom | None:
    """Return what is wrong with an outcome whatever the case expects."""
    if isinstance(outcome, Died):
        return Symptom(_OF_DEATH[outcome.cause])
    if isinstance(outcome, Raised) and not outcome.refusal:
        functions = re.findall(r", line \d+, in (\S+)", outcome.frames)
        return Symptom("crash", outcome.classes[0], *functions[-1:])
    for kind, found in (("invalid", invalid), ("not-best", not_best)):
        if found:
            return Symptom(kind, min(violation.rule for violation in found))
    return None
