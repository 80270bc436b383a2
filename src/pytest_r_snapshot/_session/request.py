"""One call of a test for one snapshot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from .._running.job import Job, Result
from .._store.files import Stored
from .._store.metadata import Kind
from .source import Source

Action = Literal["assert", "read", "record", "record again"]


class Change(NamedTuple):
    """How a new recording differs from the old one."""

    summary: str
    drift: str
    """The part that lies beyond the test's tolerance. Empty if there is none."""
    is_rounding: bool = False


class Runs(Protocol):
    """Runs R for one recording, and gathers what the metadata needs."""

    job: Job
    """The job of a plain snapshot, to vary."""
    only_checks: bool
    """The result is to be compared with the old snapshot, and will not be stored."""

    def attempt(self, job: Job) -> Result: ...

    def pass_on(self, result: Result) -> None:
        """Give the user R's warnings, or raise its error."""


class Producer(Protocol):
    """Makes a snapshot that takes more than one run of a chunk."""

    def is_outdated(self, text: str) -> bool:
        """Whether a snapshot that still holds would be made otherwise today."""

    def produce(self, runs: Runs, old: Stored) -> str: ...


@dataclass(slots=True)
class Request:
    action: Action
    kind: Kind
    name: str
    path: str
    test_path: Path
    nodeid: str
    source: Source | None
    """None for the chunk that has the snapshot's name, until the session has found that."""
    inputs: bytes
    given_inputs: Mapping[str, object] | None
    change: Callable[[str, str], Change]
    """Takes the old content and the new."""
    setup: tuple[Source, ...] = ()
    declared: tuple[str, ...] = ()
    """Patterns of files, from R's working directory."""
    producer: Producer | None = None
