"""What a backend did with a case, as plain data that can cross a process boundary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from .._world.records import Dist

Fields = Mapping[str, Any]
REPORTED = (
    *("url", "noarch", "build_number", "md5", "sha256"),
    *("track_features", "depends", "constrains"),
)
"""The fields of a returned record that decide what is fetched, linked and solved next time."""


@dataclass(frozen=True, kw_only=True)
class _Timed:
    seconds: float = field(default=0.0, compare=False)
    """Time inside the backend, its loading of repodata included."""


@dataclass(frozen=True, kw_only=True)
class Solved(_Timed):
    final_state: tuple[Dist, ...]
    unlink: tuple[Dist, ...] = ()
    link: tuple[Dist, ...] = ()
    ordered: bool = True
    """Whether the records that are new stand in the order in which they would be linked."""
    fields: Mapping[str, Fields] = field(default_factory=dict, compare=False)
    """What the backend says of each package, by name, as far as it gives ``REPORTED``."""


@dataclass(frozen=True, kw_only=True)
class Constricted(_Timed):
    constrictions: tuple[tuple[str, str], ...]
    """Packages, each with the spec that the backend gives for it."""


@dataclass(frozen=True, kw_only=True)
class Raised(_Timed):
    """The backend raised an exception: a refusal of the request, or else a crash."""

    classes: tuple[str, ...]
    """The names of the exception's class and of its bases."""
    message: str
    refusal: bool
    frames: str = ""
    """Where in the backend a crash happened."""
    chains: tuple[tuple[str, ...], ...] = ()
    missing: tuple[str, ...] = ()
    requested_specs: tuple[str, ...] = ()
    pinned_specs: tuple[str, ...] = ()
    solver: str = field(default="", compare=False)
    """The family of the backend, for a case that expects another message of each."""


@dataclass(frozen=True, kw_only=True)
class Died(_Timed):
    """The child process that ran the backend ended without an answer."""

    cause: str
    """One of "time", "memory" and "crash"."""
    message: str


Outcome = Solved | Constricted | Raised | Died

PLAIN_REFUSAL = "Refusal"


def reported(records: Iterable[Fields]) -> dict[str, Fields]:
    """Return ``Solved.fields`` for records that are written as in repodata."""
    return {each["name"]: {key: each[key] for key in REPORTED if key in each} for each in records}


def refused(message: str) -> Raised:
    """Return the refusal of a backend that does not have conda's exception classes."""
    return Raised(
        classes=(PLAIN_REFUSAL, "UnsatisfiableError"), message=message.strip(), refusal=True
    )


def raised(answer: Fields) -> Raised:
    """Return the outcome of a refusal or a failure of the adapter protocol."""
    message, refusal = answer["message"], answer["result"] == "refusal"
    if not (details := answer.get("exception")):
        return (
            refused(message)
            if refusal
            else Raised(classes=("Failure",), message=message, refusal=False)
        )
    return msgspec.convert({**details, "message": message, "refusal": refusal}, Raised)
