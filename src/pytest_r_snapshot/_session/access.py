"""The steps that the methods of `RSnapshot` share: from arguments to a snapshot's content."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from .._store.ledger import Event
from .._store.metadata import Kind
from .._values import advice, serialize, stored
from .._values.compare import check_selectors, compare
from .._values.differences import Differences
from .._values.rules import Rules
from .._values.stored import Answer, RValue
from .._values.text import compare_bytes
from ..errors import RSnapshotError, RSnapshotWarning
from . import changes
from .request import Action, Change, Request
from .scope import Scope
from .session import Session

__tracebackhide__ = True

Inputs = Mapping[str, object] | None


class Access:
    def __init__(self, session: Session, test_path: Path, nodeid: str) -> None:
        self.session = session
        self.scope = Scope(session, test_path, nodeid)
        self._recorded: set[str] = set()

    def request(
        self,
        action: Action,
        kind: Kind,
        name: str | None,
        ext: str | None,
        code: str | None,
        inputs: Inputs,
        change: Callable[[str, str], Change],
    ) -> Request:
        scope = self.scope
        data = serialize.NO_INPUTS if inputs is None else serialize.inputs(inputs)
        name, path, source = scope.locate(name, ext, code, data)
        if action == "record":
            action = "record again" if path in self._recorded else action
            self._recorded.add(path)
        test = scope.test_path, scope.nodeid
        context = scope.setup, scope.declared
        return Request(action, kind, name, path, *test, source, data, inputs, change, *context)

    def text(
        self, action: Action, name: str | None, ext: str | None, code: str | None, inputs: Inputs
    ) -> str:
        change = partial(changes.of_text, None)
        request = self.request(action, Kind.TEXT, name, ext, code, inputs, change)
        return self.session.obtain(request).text or ""

    def answer(
        self,
        action: Action,
        kind: Kind,
        name: str | None,
        code: str | None,
        inputs: Inputs,
        rules: Rules,
    ) -> tuple[Request, Answer]:
        change = partial(changes.of_value, rules)
        request = self.request(action, kind, name, ".json", code, inputs, change)
        text = self.session.obtain(request).text or ""
        try:
            answer = stored.parse(text)
        except ValueError as error:
            raise RSnapshotError(
                f"{request.path} cannot be read as a value snapshot: {error}. "
                "To replace it, run with --r-snapshot=record."
            ) from None
        if answer.value and rules.fields is None and '"left_out"' in text:
            parts = ", ".join(answer.value.all_left_out("value"))
            self.session.ledger.note(Event.LEFT_OUT, request.path, parts)
        return request, answer

    def value(
        self, action: Action, name: str | None, code: str | None, inputs: Inputs, rules: Rules
    ) -> tuple[Request, RValue]:
        request, answer = self.answer(action, Kind.VALUE, name, code, inputs, rules)
        assert answer.value
        return request, answer.value

    def assert_value(self, request: Request, value: RValue, actual: object, rules: Rules) -> None:
        check_selectors([value], rules)
        found = compare(value, actual, rules)
        if found:
            parts = ", ".join(value.all_left_out("value"))
            aside = f"\nCalls, functions and environments are not stored: {parts}." * bool(parts)
            raise mismatch(request, advice.report(value, actual, found) + aside)
        self.conclude(request, found)

    def conclude(self, request: Request, found: Differences) -> None:
        """Say what a comparison that passed did not prove."""
        if found.nulls and request.source:
            advice.refuse_stray_nulls(found.nulls, request.source.code)
        if parts := [
            "$".join(map(str, ["value", *at, n]))
            for at, names in found.uncompared.items()
            for n in names
        ]:
            if not found.compared:
                raise RSnapshotError(
                    f"Python's result has none of R's parts {', '.join(parts)}, so nothing was "
                    "compared. Pair them with rename=."
                )
            self.session.ledger.note(Event.UNCOMPARED, request.path, ", ".join(parts))
        warn(found.unchecked)

    def assert_bytes(
        self,
        kind: Kind,
        actual: object,
        name: str | None,
        ext: str,
        code: str | None,
        inputs: Inputs,
    ) -> None:
        if not isinstance(actual, bytes | bytearray | memoryview):
            raise RSnapshotError(
                f"assert_match_bytes got {type(actual).__name__}. "
                "Pass bytes, or compare text with assert_match_text."
            )
        request = self.request("assert", kind, name, ext, code, inputs, changes.of_bytes)
        expected = (self.session.obtain(request).text or "").encode("latin-1")
        if found := compare_bytes(expected, bytes(actual)):
            raise mismatch(request, found)


def mismatch(request: Request, found: str) -> AssertionError:
    what = {Kind.TEXT: "text", Kind.FILE: "file", Kind.BYTES: "output"}.get(request.kind, "value")
    return AssertionError(
        f"Python's {what} differs from the R snapshot {request.name!r} ({request.path}).\n{found}\n"
        "Fix the port. If it is R's result that has moved on, run with --r-snapshot=record."
    )


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, RSnapshotWarning, stacklevel=2)
