"""Get R's answers for many inputs, each as if R had seen no other."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

from .._running.job import FAILED_START, Job
from .._session.request import Runs
from .._values import serialize, xdr
from .calling import Inputs
from .pasting import shown_inputs

__tracebackhide__ = True

_MARK = "<<pytest-r-snapshot: answer>>"
_TIME_FOR_ONE = 20.0
_AS_R = """
for (.name in ls()) {
  .value <- get(.name)
  .code <- deparse(.value, width.cutoff = 100L)
  if (!identical(try(eval(str2expression(.code)), silent = TRUE), .value)) {
    .how <- c("keepNA", "keepInteger", "niceNames", "showAttributes", "digits17")
    .code <- deparse(.value, 100L, control = .how)
  }
  .code <- paste(.code, collapse = "\\n  ")
  writeLines(paste(deparse(as.name(.name), backtick = TRUE), "<-", .code))
}
"""


class Question(NamedTuple):
    inputs: Inputs
    serialized: bytes


class Asker:
    """Many inputs share one process, which answers.R tidies between them.

    What it cannot tidy shows when an input that is asked alone gets another answer. From then on,
    `is_shared` is False, and every input has a process of its own.
    """

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._job = replace(runs.job, default_timeout=_TIME_FOR_ONE)
        self.is_shared = True
        self._alone: dict[bytes, dict[str, Any]] = {}
        self._together: dict[bytes, dict[str, Any]] = {}

    def alone(self, question: Question) -> dict[str, Any]:
        key = question.serialized
        if key not in self._alone:
            [self._alone[key]] = self._batch([question])
            self.is_shared &= self._together.get(key, self._alone[key]) == self._alone[key]
        return self._alone[key]

    def known(self, question: Question) -> dict[str, Any]:
        return (self.is_shared and self._together.get(question.serialized)) or self.alone(question)

    def all(self, questions: Sequence[Question]) -> list[dict[str, Any]]:
        waiting = list(
            {q.serialized: q for q in questions if q.serialized not in self._together}.values()
        )
        is_first = not self._together
        if self.is_shared and waiting:
            keys = (question.serialized for question in waiting)
            self._together.update(zip(keys, self._batch(waiting), strict=True))
            for witness in (waiting[len(waiting) // 2], waiting[-1]) if is_first else ():
                self.alone(witness)
        return list(map(self.known, questions))

    def in_r(self, question: Question) -> str:
        """This only adds to the report of another failure, which its own must not hide."""
        shown = {n: v.name if isinstance(v, PurePath) else v for n, v in question.inputs.items()}
        result = self._runs.attempt(Job(_AS_R, serialize.inputs(shown)))
        return f"# not available: {result.failure.message}" if result.failure else result.text

    def _batch(self, questions: Sequence[Question]) -> list[dict[str, Any]]:
        """An input is blamed for a crash or a hang only if it was the first of its process."""
        answers: list[dict[str, Any]] = []
        while rest := questions[len(answers) :]:
            inputs = xdr.vector(xdr.LIST, [question.serialized for question in rest])
            result = self._runs.attempt(replace(self._job, inputs=inputs))
            given = result.text.split(_MARK)[1:-1:2]
            answers += map(json.loads, given)
            if given:
                continue
            failure = result.failure
            assert failure
            if failure.kind in ("cut short", "unstorable") and failure.message != FAILED_START:
                shown = shown_inputs(rest[0].inputs, self.in_r(rest[0]))
                failure = replace(failure, message=f"{failure.message}\nThe input was:\n{shown}")
            self._runs.pass_on(replace(result, failure=failure))
        return answers
