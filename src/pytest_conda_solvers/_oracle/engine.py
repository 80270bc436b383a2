"""An incremental SAT solver, on the library clingo. What it learns serves every later question.

A variable is an atom that may be chosen freely, and a clause a constraint against its negation.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import clingo

Clause = Sequence[int]
Model = Callable[[int], bool]
"""Says whether a literal is true."""

# Variables are tried as false, so that a model holds little that nothing asks for.
_OPTIONS = ("--eq=0", "--heuristic=Domain", "--dom-mod=neg", "--no-init-moms")
_TOP_LEVEL = 2**15 - 1


class SatSolver:
    def __init__(self) -> None:
        self._control = clingo.Control(_OPTIONS)
        self._variables = self._declared = 0
        self._clauses: list[Clause] = []
        self._wishes: list[tuple[int, int]] = []
        self._level = _TOP_LEVEL
        self.core: set[int] = set()
        """After a question without a model, some of its assumptions that have none either."""

    def variable(self, count: int = 1) -> int:
        """Return a new variable, or the first of several in a row."""
        self._variables += count
        return self._variables - count + 1

    def add(self, clauses: Iterable[Clause]) -> None:
        self._clauses += clauses

    def prefer(self, literals: Iterable[int]) -> None:
        """Have each of these true unless the others, or those of earlier calls, rule it out."""
        self._wishes += ((literal, self._level) for literal in literals)
        self._level = max(self._level - 1, 1)

    @contextmanager
    def solve(self, assumptions: Sequence[int]) -> Iterator[Model | None]:
        """Yield a model in which the assumptions are true. It lasts as long as the block."""
        self._flush()
        with self._control.solve(assumptions, yield_=True) as handle:
            model = handle.model()
            self.core = set() if model else set(handle.core())
            yield model.is_true if model else None

    def _flush(self) -> None:
        if self._declared == self._variables and not self._clauses and not self._wishes:
            return
        with self._control.backend() as program:
            program.add_rule([*range(self._declared + 1, self._variables + 1)], choice=True)
            for clause in self._clauses:
                program.add_rule((), [-literal for literal in clause])
            for literal, level in self._wishes:
                sign = clingo.HeuristicType.True_ if literal > 0 else clingo.HeuristicType.False_
                program.add_heuristic(abs(literal), sign, level, 1, ())
        self._declared, self._clauses, self._wishes = self._variables, [], []
