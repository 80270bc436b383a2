"""Read the files of ``--file``: a list of specs, or an environment.yml."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from conda.models.match_spec import MatchSpec

from .._cases.detect import is_yaml
from .._errors import SolverTestsError


@dataclass(frozen=True)
class FileRequest:
    specs: list[str]
    channels: list[str] = field(default_factory=list)


class _Environment(msgspec.Struct):
    dependencies: list[str | dict[str, object]]
    channels: list[str] | None = None


def read_request(path: Path) -> FileRequest:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SolverTestsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if is_yaml(path):
        return _of_environment(path, text)
    specs = [spec for line in text.splitlines() if (spec := line.partition("#")[0].strip())]
    if "@EXPLICIT" in specs:
        raise SolverTestsError(f"conda installs {path} without a solve. Ask for packages by name.")
    return FileRequest(specs)


def _of_environment(path: Path, text: str) -> FileRequest:
    try:
        environment = msgspec.yaml.decode(text, type=_Environment)
    except msgspec.DecodeError as error:
        raise SolverTestsError(
            f"{path} is not an environment file ({error}). Correct it."
        ) from None
    specs = [item for item in environment.dependencies if isinstance(item, str)]
    # pip runs after the solve, which only has to provide it.
    if any(isinstance(item, dict) and "pip" in item for item in environment.dependencies):
        specs += [] if "pip" in (MatchSpec(spec).name for spec in specs) else ["pip"]
    return FileRequest(specs, environment.channels or [])
