"""Read the tolerances of `[tool.pytest_torch.tolerance]` and of the torch_tolerance marker."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_torch._context import Tolerance
from pytest_torch._errors import OptionError, known_names

DEVICES = ("cpu", "cuda", "xpu", "mps", "standin")
DTYPES = ("float64", "float32", "float16", "bfloat16", "complex64", "complex128")


def from_pyproject(path: Path) -> dict[str, Tolerance]:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    if "pytest_torch" not in text:
        return {}
    try:
        settings = tomllib.loads(text).get("tool", {}).get("pytest_torch", {})
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{path} cannot be read: {error}") from None
    known_names(settings, ["tolerance"], "key of [tool.pytest_torch]")
    return table(settings.get("tolerance", {}), path.name)


def table(entries: Mapping[str, Any], source: str, device: str = "") -> dict[str, Tolerance]:
    """Keys are dtypes and checks, alone or inside a table named after a device."""
    found: dict[str, Tolerance] = {}
    for key, value in entries.items():
        if key in DEVICES and not device and isinstance(value, Mapping):
            found |= table(value, source, f"{key}.")
        else:
            found[device + key] = _tolerance(key, value, source)
    return found


def require_known(found: Mapping[str, Tolerance], of_checks: Callable[[], Iterable[str]]) -> None:
    """Refuse a key that nothing reads. The checks are only loaded for a key that is no dtype."""
    for key, tolerance in found.items():
        if (name := key.partition(".")[2] if key.startswith(DEVICES) else key) not in DTYPES:
            known_names(name or key, [*DTYPES, *of_checks()], f"tolerance in {tolerance.source}:")


def _tolerance(key: str, value: Any, source: str) -> Tolerance:
    pair = value
    if isinstance(value, list | tuple) and len(value) == 2:
        pair = dict(zip(("rtol", "atol"), value, strict=True))
    named = isinstance(pair, Mapping) and pair and pair.keys() <= {"rtol", "atol"}
    if not named or not all(type(each) in (int, float) and each >= 0 for each in pair.values()):
        raise OptionError(
            f"the tolerance {key} in {source} is {value!r}. "
            "Give two numbers of at least 0, rtol and atol, as a pair or by name."
        )
    return Tolerance(pair.get("rtol"), pair.get("atol"), source)
