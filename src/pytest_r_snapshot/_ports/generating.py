"""All that the search asks of Hypothesis, which is imported only here and only when needed."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from .._store.metadata import sha256
from ..errors import RSnapshotError

Drawn = dict[str, Any]


class _DisagreementError(Exception):
    pass


class Generator:
    """With one seed, Hypothesis draws the same inputs until one fails.

    So a first run only collects them, for R to answer all at once, and a second shrinks.
    """

    def __init__(self, inputs: object) -> None:
        try:
            from hypothesis import __version__, strategies
        except ImportError:
            raise RSnapshotError(
                "assert_equivalent needs Hypothesis. Run pip install hypothesis."
            ) from None
        self.fixed: Drawn = {}
        self.names: list[str] | None = None
        """Those of the generated inputs, unless one strategy generates them all."""
        if isinstance(inputs, Mapping):
            drawn = {n: s for n, s in inputs.items() if isinstance(s, strategies.SearchStrategy)}
            self.fixed = {name: value for name, value in inputs.items() if name not in drawn}
            self.names = list(drawn)
            inputs = strategies.fixed_dictionaries(drawn) if drawn else None
        if not isinstance(inputs, strategies.SearchStrategy):
            raise RSnapshotError(
                "inputs holds no Hypothesis strategy, so there is nothing to search. Give one, as "
                'in inputs={"x": strategies.vectors()}, or use assert_port.'
            )
        self._strategy = inputs
        self.version: str = __version__

    def fingerprint(self) -> str:
        """Changes with the arguments of the strategies, and may with Hypothesis's version."""
        return sha256(re.sub(r" at 0x\w+", "", repr(self._strategy)))[:16]

    def draw(self, count: int, seed: int) -> list[Drawn]:
        drawn: list[Drawn] = []
        self._run(drawn.append, count, seed)
        return drawn

    def shrink(self, fails: Callable[[Drawn], bool], count: int, seed: int) -> None:
        """The last input for which `fails` is true is the smallest."""
        from hypothesis.errors import Flaky

        def test(drawn: Drawn) -> None:
            if fails(drawn):
                raise _DisagreementError

        # Hypothesis ends by running the smallest failure once more.
        with contextlib.suppress(_DisagreementError, Flaky):
            self._run(test, count, seed)

    def _run(self, test: Callable[[Drawn], None], count: int, seed: int) -> None:
        import hypothesis
        from hypothesis import HealthCheck, Phase, Verbosity

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=count,
            phases=[Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            derandomize=False,
            report_multiple_bugs=False,
            print_blob=False,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        @hypothesis.given(self._strategy)
        def run(drawn: Drawn) -> None:
            test(drawn)

        run()
