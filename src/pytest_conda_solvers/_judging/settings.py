"""All that decides how a case is run and judged. pytest and every command build one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from .._cases.paths import find_channels
from .._solving.registry import Registry

if TYPE_CHECKING:  # pytest builds the settings in every run, also in one without a case
    from ..models import Limits, OracleMode
    from .known import ExpectationsFile


@dataclass(frozen=True)
class RunSettings:
    solvers: Sequence[str] = ()
    registry: Registry = field(default_factory=Registry)
    channels: Mapping[str, Path] = field(default_factory=find_channels)
    oracle: "OracleMode" = "valid"
    """For a case that names no level. Those of the dataset are loaded with "best"."""
    limits: "Limits | None" = None
    """For a case that has none of its own."""
    in_process: bool = False
    """Only a solve for which a limit is given goes to the child process."""
    known: "Mapping[str, ExpectationsFile]" = field(default_factory=dict)
    """The expectations file of each backend that has one."""
