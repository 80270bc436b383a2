"""`RSnapshot`, the object behind the `r_snapshot` fixture."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ._session.session import Request, Session, Stored
from ._store.files import BOM, METADATA_SUFFIX, Kind
from ._values import serialize as _serialize
from ._values import stored as _values
from ._values.compare import compare_values
from ._values.text import compare_texts
from .errors import RSnapshotError, SnapshotNameError

__tracebackhide__ = True

_NOT_IN_A_NAME = re.compile(r"[/\\\x00-\x1f]")

Inputs = Mapping[str, object]


class RSnapshot:
    """Checks Python results against what R gave for a labelled chunk, or for `code=`.

    `inputs` become variables of the chunk. Ask for the `r_snapshot` fixture to get an instance.
    """

    def __init__(self, *, session: Session, test_path: Path, nodeid: str) -> None:
        self._session = session
        self._test_path = test_path
        self._nodeid = nodeid
        self._declared_exts: dict[str, set[str]] = {}
        self._recorded: set[str] = set()

    def assert_match_text(
        self,
        actual: str,
        *,
        name: str,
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
        path = self._path(name, ext)
        stored = self._obtain("assert", "text", name, path, code, inputs)
        # A user's own runner names no R version, and may or may not drop R's last newline.
        exact_end = bool(stored.metadata and stored.metadata.r_version)
        expected = stored.text or ""
        # Without metadata there is no telling whether R or an editor wrote a BOM.
        if stored.is_bare and stored.has_bom and actual.startswith(BOM):
            expected = BOM + expected
        diff = compare_texts(expected, actual, exact_end=exact_end, normalize=normalize)
        if diff is not None:
            raise AssertionError(_mismatch("text", name, path, diff))

    def assert_match_value(
        self,
        actual: object,
        *,
        name: str,
        rtol: float = 1e-9,
        atol: float = 0.0,
        code: str | None = None,
        inputs: Inputs | None = None,
        check_names: bool = True,
    ) -> None:
        """Fail unless `actual` has the shape, names and elements of the chunk's last value.

        A number matches if `abs(actual - r) <= atol + rtol * abs(r)`. With `check_names=False`,
        an axis that has names on one side only is compared by position.
        """
        for argument, tolerance in (("rtol", rtol), ("atol", atol)):
            if tolerance is None or not 0 <= tolerance < math.inf:
                raise RSnapshotError(
                    f"{argument} is {tolerance!r} for {name!r}. Give a finite number, 0 or more."
                )
        path = self._path(name, ".json")
        expected = self._value("assert", name, path, code, inputs)
        found = compare_values(expected, actual, rtol=rtol, atol=atol, check_names=check_names)
        if found is not None:
            raise AssertionError(_mismatch("value", name, path, found))

    def read_text(
        self,
        name: str,
        *,
        ext: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> str:
        """Return what the chunk prints, recording it first if the mode says so."""
        return self._obtain("read", "text", name, self._path(name, ext), code, inputs).text or ""

    def read_value(
        self, name: str, *, code: str | None = None, inputs: Inputs | None = None
    ) -> Any:
        """Return the chunk's last value as plain Python, recording it first if the mode says so."""
        return _values.to_python(self._value("read", name, self._path(name, ".json"), code, inputs))

    def record_text(
        self,
        name: str,
        *,
        ext: str | None = None,
        code: str | None = None,
        inputs: Inputs | None = None,
    ) -> str:
        """Record what the chunk prints, whatever the mode, and return it."""
        path = self._path(name, ext)
        again = path in self._recorded
        self._recorded.add(path)
        stored = self._obtain(
            "record again" if again else "record", "text", name, path, code, inputs
        )
        return stored.text or ""

    def path_for(self, name: str, *, ext: str | None = None) -> Path:
        """Return where a snapshot is kept. The file then counts as used, and is not checked."""
        path = self._path(name, ext)
        self._session.ledger.note("used", path)
        return Path(path)

    def _declare(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Take in the arguments of one `r_snapshot` marker."""
        given = dict(zip(("name", "ext"), args, strict=False), **kwargs)
        is_well_formed = "name" in given and given.keys() <= {"name", "ext"}
        if not is_well_formed or len(given) != len(args) + len(kwargs):
            raise RSnapshotError(
                f"{self._nodeid}: the r_snapshot marker takes one name and, if you like, ext=. "
                'Write @pytest.mark.r_snapshot("label"), once for each chunk.'
            )
        name = _checked_name(given["name"])
        self._session.sources.require(self._test_path, name)
        if given.get("ext") is not None:
            self._declared_exts.setdefault(name, set()).add(_checked_ext(given["ext"]))

    def _path(self, name: str, ext: str | None) -> str:
        name = _checked_name(name)
        folder = self._session.folder(self._test_path)
        if ext is None and len(declared := self._declared_exts.get(name, set())) == 1:
            [ext] = declared
            # Recorded by a plugin that ignored the marker's ext.
            if not os.path.exists(folder + name + ext) and os.path.exists(f"{folder}{name}.txt"):
                ext = None
        file_name = name + (".txt" if ext is None else _checked_ext(ext))
        if file_name.lower().endswith(METADATA_SUFFIX):
            raise SnapshotNameError(
                f"{file_name!r} ends in {METADATA_SUFFIX}, which is kept for metadata. "
                "Choose another ext."
            )
        return folder + file_name

    def _obtain(
        self,
        action: Literal["assert", "read", "record", "record again"],
        kind: Kind,
        name: str,
        path: str,
        code: str | None,
        inputs: Inputs | None,
    ) -> Stored:
        data = None if inputs is None else _serialize.inputs(inputs)
        return self._session.obtain(
            Request(action, kind, name.strip(), path, self._test_path, self._nodeid, code, data)
        )

    def _value(
        self,
        action: Literal["assert", "read"],
        name: str,
        path: str,
        code: str | None,
        inputs: Inputs | None,
    ) -> _values.RValue:
        stored = self._obtain(action, "value", name, path, code, inputs)
        try:
            return _values.parse(stored.text or "")
        except ValueError as error:
            raise RSnapshotError(
                f"{path} cannot be read as a value snapshot: {error}. "
                "To replace it, run with --r-snapshot=record."
            ) from None


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or name.strip() in ("", ".", "..") or _NOT_IN_A_NAME.search(name):
        raise SnapshotNameError(
            f"{name!r} cannot name a snapshot file. Use text without slashes, such as 'fit-1'."
        )
    return name.strip()


def _checked_ext(ext: object) -> str:
    if not isinstance(ext, str) or _NOT_IN_A_NAME.search(ext):
        raise SnapshotNameError(f"{ext!r} cannot be a file extension. Use one such as '.csv'.")
    return "." + (ext.strip().removeprefix(".") or "txt")


def _mismatch(kind: Kind, name: str, path: str, found: str) -> str:
    return (
        f"Python's {kind} differs from the R snapshot {name!r} ({path}).\n{found}\n"
        "Fix the port. If it is R's result that has moved on, run with --r-snapshot=record."
    )
