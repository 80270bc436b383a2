"""What a backend did with a case, as plain data that can cross a process boundary."""

from dataclasses import dataclass, field

from .._world.records import Dist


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
    urls: dict[str, str] = field(default_factory=dict, compare=False)
    """Where the backend would download each package, by name, if it says so."""


@dataclass(frozen=True, kw_only=True)
class Constricted(_Timed):
    constrictions: tuple[tuple[str, str], ...]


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


@dataclass(frozen=True, kw_only=True)
class Died(_Timed):
    """The child process that ran the backend ended without an answer."""

    cause: str
    """One of "time", "memory" and "crash"."""
    message: str


Outcome = Solved | Constricted | Raised | Died

PLAIN_REFUSAL = "Refusal"


def refused(message: str) -> Raised:
    """Return the refusal of a backend that does not have conda's exception classes."""
    return Raised(
        classes=(PLAIN_REFUSAL, "UnsatisfiableError"), message=message.strip(), refusal=True
    )


def is_control_flow(error: BaseException) -> bool:
    """Whether the user, pytest or a memory limit ends the solve, rather than the backend."""
    if isinstance(error, Exception):
        return isinstance(error, MemoryError)
    return not isinstance(error, SystemExit) and type(error).__name__ != "PanicException"
