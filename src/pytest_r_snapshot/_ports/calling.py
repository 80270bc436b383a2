"""Call a port on its own copy of the inputs, and hold what it did against what R did."""

import copy
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._values import serialize
from .._values.containers import container
from .._values.differences import brief
from .._values.reading import to_python
from .._values.stored import Answer
from ..errors import RSnapshotError, RSnapshotWarning, UnsupportedValueError

Port = Callable[..., object]
Inputs = Mapping[str, object]

# These are about the code, and say nothing about the data.
_ABOUT_CODE = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


@dataclass(slots=True)
class Call:
    value: object = None
    error: Exception | None = None
    warnings: list[str] = field(default_factory=list)
    mutated: list[str] = field(default_factory=list)


def require_signature(function: Port, inputs: Inputs, what: str = "The port") -> None:
    """Or else the TypeError of a wrong keyword would pass for a refusal of the input."""
    if not callable(function):
        raise RSnapshotError(
            f"{what} is a {type(function).__name__}. Pass the function, and do not call it."
        )
    try:
        signature = inspect.signature(function)
    except ValueError:
        return
    try:
        signature.bind(**inputs)
    except TypeError as error:
        raise RSnapshotError(
            f"{what} cannot be called with the keywords {list(inputs)}: {error}. Rename the "
            "inputs, or wrap it, as in lambda x: port(x)."
        ) from None


def call(function: Port, inputs: Inputs, serialized: bytes, *, quietly: bool) -> Call:
    """`serialized` is what R gets. With `quietly`, the port's warnings are kept, and not shown."""
    own = copy.deepcopy(dict(inputs))
    result = Call()
    with warnings.catch_warnings(record=quietly) as caught:
        if quietly:
            warnings.simplefilter("always")
        try:
            result.value = function(**own)
        except Exception as error:
            result.error = error
    result.warnings = [
        str(w.message) for w in caught or () if not issubclass(w.category, _ABOUT_CODE)
    ]
    if _as_r_sees(own) != serialized:
        changed = [n for n in own if _as_r_sees({n: own[n]}) != _as_r_sees({n: inputs[n]})]
        # Both copies of a Path name one file, so a change to that shows in neither.
        result.mutated = changed or [n for n in own if "Path(" in repr(own[n])]
    return result


def _as_r_sees(inputs: Inputs) -> bytes | None:
    try:
        return serialize.inputs(inputs)
    except UnsupportedValueError:
        return None


def mutation(result: Call) -> str | None:
    if not result.mutated:
        return None
    return (
        f"The port changed its input {', '.join(map(repr, result.mutated))} in place, which an R "
        "function never does to its caller's data. Have it work on a copy."
    )


def conduct(answer: Answer, result: Call, check_warnings: bool) -> str | None:
    """How the two differ in anything but their values."""
    if changed := mutation(result):
        return changed
    if answer.value is None:
        return None if result.error else "R refuses this input, and the port does not."
    if result.error:
        return "The port refuses this input, and R does not."
    if check_warnings and answer.warnings and not result.warnings:
        return f"R warns {answer.warnings[0]!r}, and the port does not warn."
    if check_warnings and result.warnings and not answer.warnings:
        return f"The port warns {result.warnings[0]!r}, and R does not warn."
    return None


def both_results(answer: Answer, result: Call) -> str:
    python = f"raises {result.error!r}" if result.error else f"gives {result.value!r:.600}"
    r = f"gives {brief(to_python(answer.value))}" if answer.value else f"stops: {answer.error}"
    return f"Python {python}\nR {r}"


def warn_if_overwritten(actual: object, inputs: Inputs) -> None:
    """A result that is also an input was most likely written over it, before R could see it."""
    for name, given in inputs.items():
        if _is_same_data(actual, given):
            warnings.warn(
                f"The result is the very data of the input {name!r}. If the port changed that in "
                "place, R was given the changed input. Use assert_port, which gives each side its "
                "own copy.",
                RSnapshotWarning,
                stacklevel=3,
            )


def _is_same_data(actual: Any, given: Any) -> bool:
    if actual is given:
        return not isinstance(given, tuple | bytes | range) and container(given) is not None
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy is None or not all(
        isinstance(side, (numpy.ndarray, pandas.Series) if pandas else numpy.ndarray)
        for side in (actual, given)
    ):
        return False
    # Another view of it, such as its transpose, is a fair result.
    first, second = (numpy.asarray(side).__array_interface__ for side in (actual, given))
    return all(first[key] == second[key] for key in ("data", "shape", "strides"))
