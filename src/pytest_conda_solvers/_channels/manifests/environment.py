"""What is to be installed on one platform, whatever file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._cases.suite import shown
from ..._errors import SolverTestsError

DEFAULT_PLATFORM = "linux-64"


@dataclass(frozen=True, kw_only=True)
class Environment:
    title: str
    """Its name and its platform, as the user knows them."""
    platform: str
    specs: Sequence[str]
    constraints: Sequence[str] = ()
    channels: Sequence[str] = ()
    base: Path = Path()
    """Where a relative path among the channels starts."""
    virtual: Mapping[str, str | None] = field(default_factory=dict)
    strict: bool = False
    add_pip: bool = False
    exclude_newer: str | None = None
    unchecked: Sequence[str] = ()
    """What the file asks for beyond this."""


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SolverTestsError(f"{shown(path)} is not UTF-8 ({error}). Save it as that.") from None
