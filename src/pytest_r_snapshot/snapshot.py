"""`RSnapshot`, the object behind the `r_snapshot` fixture."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ._ports import calling, corpus
from ._ports.generating import Generator
from ._ports.judging import Judge, Raises
from ._ports.search import DEFAULT_EXAMPLES, Search
from ._session import changes
from ._session.access import Access, mismatch
from ._session.session import Session
from ._store.ledger import Event
from ._store.metadata import Kind
from ._text import BOM
from ._values.reading import to_frame, to_python
from ._values.rules import RuleKeywords, Rules
from ._values.text import compare_texts
from .errors import RExecutionError, RSnapshotError

__tracebackhide__ = True

Inputs = Mapping[str, object]


class RSnapshot:
    """Checks Python results against what R gave for a chunk, or for `code=`.

    `inputs` become variables of the chunk. Without `name`, a snapshot is named after its test.
    Ask for the `r_snapshot` fixture to get an instance.
    """

    def __init__(self, *, session: Session, test_path: Path, nodeid: str) -> None:
        self._access = Access(session, test_path, nodeid)

    def assert_port(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        inputs: Inputs,
        code: str | None = None,
        check_warnings: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> None:
        """Call `function(**inputs)` on a copy, and compare as `assert_match_value` does.

        A port that changes an input fails. With `check_warnings`, it must warn just when R does.
        """
        chosen = Rules.of(rules)
        kind = Kind.OUTCOME if check_warnings else Kind.VALUE
        request, answer = self._access.answer("assert", kind, name, code, inputs, chosen)
        if answer.value is None:
            raise RExecutionError(
                f"R failed in {request.name!r}: {answer.error}\nIf it should, use assert_refuses."
            )
        calling.require_signature(function, inputs)
        result = calling.call(function, inputs, request.inputs, quietly=check_warnings)
        if result.error:
            raise result.error
        if problem := calling.conduct(answer, result, check_warnings):
            raise AssertionError(f"{problem}\nThe R snapshot is {request.name!r} ({request.path}).")
        self._access.assert_value(request, answer.value, result.value, chosen)

    def assert_equivalent(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        inputs: object,
        code: str | None = None,
        check_warnings: bool = False,
        examples: int = DEFAULT_EXAMPLES,
        raises: Raises | None = None,
        skip_refused: bool = False,
        known: Callable[..., object] | None = None,
        **rules: Unpack[RuleKeywords],
    ) -> None:
        """`assert_port` on generated inputs. Recording searches; replay runs the stored inputs.

        `inputs` maps names to Hypothesis strategies or fixed data, or is a strategy of such dicts.
        `raises` names the errors with which the port refuses an input. `skip_refused` leaves out
        the inputs that R refuses, and `known` those for which `known(**inputs)` is true.
        """
        if not isinstance(examples, int) or examples < 1:
            raise RSnapshotError(f"examples is {examples!r}. Give a whole number from 1.")
        chosen, generator, session = Rules.of(rules), Generator(inputs), self._access.session
        judge = Judge(
            function, generator.fixed, chosen, check_warnings, raises, skip_refused, known
        )
        hashed = generator.fixed | dict.fromkeys(generator.names or ())
        change = partial(corpus.change, chosen)
        request = self._access.request("assert", Kind.CORPUS, name, ".json", code, hashed, change)
        budget = session.settings.examples or examples
        inherited = partial(session.counterexamples_elsewhere, request)
        search = Search(judge, generator, budget, session.settings.seed, inherited)
        request.producer = search
        text = session.obtain(request).text or ""
        if search.account:
            session.ledger.note(Event.SEARCHED, request.path, search.account)
        if search.interruption:
            raise search.interruption
        self._access.conclude(request, search.replay(text, request.name, request.path))

    def assert_refuses(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        inputs: Inputs,
        code: str | None = None,
        raises: Raises,
        match: str,
    ) -> None:
        """Fail unless R stops with a message in which `match` is found, and the port `raises`.

        Both are required, or else a typing mistake on either side would pass for a refusal.
        """
        request, answer = self._access.answer("assert", Kind.OUTCOME, name, code, inputs, Rules())
        calling.require_signature(function, inputs)
        result = calling.call(function, inputs, request.inputs, quietly=False)
        if answer.error is None:
            problem = "R does not refuse this input. Use assert_port for it."
        elif not re.search(match, answer.error):
            problem = f"R's error does not match {match!r}. Correct the chunk or the pattern."
        elif result.error and not isinstance(result.error, raises):
            problem = f"The port raises another error than {raises}. Fix the port."
        elif not (problem := calling.conduct(answer, result, check_warnings=False) or ""):
            return
        both = calling.both_results(answer, result)
        raise AssertionError(
            f"In {request.name!r} ({request.path}):\n{both}\n{problem}"
        ) from result.error

    def assert_match_value(
        self,
        actual: object,
        *,
        name: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
        **rules: Unpack[RuleKeywords],
    ) -> None:
        """Fail unless `actual` has the shape, names and elements of the chunk's last value.

        A number matches if `abs(actual - r) <= atol + rtol * abs(r)`; integers are exact unless
        a tolerance is given. A tolerance may map names or paths to numbers, and `fields` lists
        the only ones to compare. A failure names any other keyword that would mend it.
        """
        chosen = Rules.of(rules)
        if isinstance(inputs, dict):
            calling.warn_if_overwritten(actual, inputs)
        request, value = self._access.value("assert", name, code, inputs, chosen)
        self._access.assert_value(request, value, actual, chosen)

    def assert_match_text(
        self,
        actual: str,
        *,
        name: str | None = None,
        ext: str | None = None,
        normalize: Callable[[str], str] | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        """Fail unless `actual` is what the chunk prints. `normalize` is applied to both sides."""
        if not isinstance(actual, str):
            raise RSnapshotError(
                f"assert_match_text got {type(actual).__name__} for {name!r}. "
                "Pass text, or compare numbers and tables with assert_match_value."
            )
        change = partial(changes.of_text, normalize)
        request = self._access.request("assert", Kind.TEXT, name, ext, code, inputs, change)
        stored = self._access.session.obtain(request)
        # A user's own runner names no R version, and may or may not drop R's last newline.
        exact_end = bool(stored.metadata and stored.metadata.r_version)
        expected = stored.text or ""
        # Without metadata there is no telling whether R or an editor wrote a BOM.
        if stored.has_bom and stored.is_bare and actual.startswith(BOM):
            expected = BOM + expected
        if diff := compare_texts(expected, actual, exact_end=exact_end, normalize=normalize):
            raise mismatch(request, diff)

    def assert_match_bytes(
        self,
        actual: bytes,
        *,
        name: str | None = None,
        ext: str = ".bin",
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        """Fail unless `actual` is the raw vector that is the chunk's last value."""
        self._access.assert_bytes(Kind.BYTES, actual, name, ext, code, inputs)

    def assert_match_file(
        self,
        actual: str | os.PathLike[str],
        *,
        name: str | None = None,
        ext: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        """Fail unless the file `actual` has the bytes that the chunk writes to `output_file`."""
        if not isinstance(actual, str | os.PathLike) or not os.path.isfile(actual):
            raise RSnapshotError(
                f"assert_match_file got {actual!r:.200}, which is no file. "
                "Pass the path of the file that the port wrote."
            )
        path = Path(actual)
        ext = ext or path.suffix or ".bin"
        self._access.assert_bytes(Kind.FILE, path.read_bytes(), name, ext, code, inputs)

    def read_value(
        self, name: str | None = None, *, code: str | None = None, inputs: Inputs | None = None
    ) -> Any:
        """Return the chunk's last value as plain Python, recording it first if the mode says so."""
        return to_python(self._access.value("read", name, code, inputs, Rules())[1])

    def read_frame(
        self, name: str | None = None, *, code: str | None = None, inputs: Inputs | None = None
    ) -> Any:
        """As `read_value`, for a data frame: a pandas one that keeps NA, levels and time zones."""
        return to_frame(self._access.value("read", name, code, inputs, Rules())[1])

    def read_text(
        self,
        name: str | None = None,
        *,
        ext: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> str:
        """Return what the chunk prints, recording it first if the mode says so."""
        return self._access.text("read", name, ext, code, inputs)

    def record_text(
        self,
        name: str | None = None,
        *,
        ext: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> str:
        """Run R, even in replay, and return what the chunk prints."""
        return self._access.text("record", name, ext, code, inputs)

    def path_for(self, name: str, *, ext: str | None = None) -> Path:
        """Return where a snapshot is kept. The file then counts as used, and is not checked."""
        path = self._access.scope.path_for(name, ext)
        self._access.session.ledger.note(Event.USED, path)
        if os.path.exists(path):
            self._access.session.ledger.note(Event.BY_PATH, path)
        return Path(path)
