"""The JSON lines that a solver in any language exchanges with the harness."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, defstruct, structs

from ..models import TestInput

VERSION = 1
_OWN = Meta(description="Needed for the capability transaction.")
_NOT_SETTINGS = (
    *("packages", "channels", "subdirs", "virtual_packages", "override_cuda", "override_glibc"),
    *("prefix", "specs_to_add", "specs_to_remove", "history_specs", "pinned_packages"),
    *("pinned_file", "ignore_pinned", "channel_priority", "exclude_newer"),
    *("custom_multichannels", "index_records", "pre_packages", "post_packages"),
)
SETTINGS = {f.name: f.type for f in structs.fields(TestInput) if f.name not in _NOT_SETTINGS}
if TYPE_CHECKING:
    Settings = dict[str, Any]
else:
    Settings = defstruct("Settings", [(name, kind, UNSET) for name, kind in SETTINGS.items()])


class Hello(Struct, kw_only=True):
    """The first line that the solver writes, before it is asked anything."""

    protocol: Literal[1]
    version: Annotated[str, Meta(description="The solver's own version, for reports.")]
    capabilities: Annotated[
        list[str], Meta(description="A case that needs any other capability is skipped.")
    ]


class ChannelAddress(Struct):
    name: str
    url: str


class VirtualPackage(Struct):
    name: str
    version: str
    build: str


class Question(Struct, kw_only=True):
    """One line from the harness. Later releases may add keys, which a solver should ignore."""

    id: int
    channels: Annotated[list[ChannelAddress], Meta(description="Highest priority first.")]
    subdirs: list[str]
    virtual_packages: Annotated[list[VirtualPackage], Meta(description="There are no others.")]
    add: list[str]
    remove: list[str]
    pins: list[str]
    history: list[str]
    installed: Annotated[list[dict[str, Any]], Meta(description="As conda-meta holds them.")]
    channel_priority: Literal["strict", "flexible", "disabled"]
    exclude_newer: Annotated[str | None, Meta(description="A time, as in RFC 3339.")]
    settings: Annotated[Settings, Meta(description="The other keys of the case's input.")]
    prefix: Annotated[str, Meta(description="A folder with the environment, as conda leaves it.")]
    cache: Annotated[str, Meta(description="A folder for downloads.")]


class ReturnedRecord(Struct, kw_only=True):
    """A record of the solution. Each key that is given must be as the channel has it."""

    channel: Annotated[str, Meta(description="Its name or URL, with or without the subdir.")]
    subdir: str
    name: str
    version: str
    build: str
    fn: str = ""
    url: Annotated[str, Meta(description="Needed for the capability base-url.")] = ""
    noarch: Any = UNSET
    build_number: Any = UNSET
    md5: Any = UNSET
    sha256: Any = UNSET
    track_features: Any = UNSET
    depends: Any = UNSET
    constrains: Any = UNSET


class Solution(Struct, tag_field="result", tag="solution"):
    """The whole environment after the request, in the order of linking if there is one."""

    id: int
    records: list[ReturnedRecord]
    unlink: Annotated[list[ReturnedRecord] | None, _OWN] = None
    link: Annotated[list[ReturnedRecord] | None, _OWN] = None


class ExceptionDetails(Struct, kw_only=True):
    """For a solver that raises conda's exceptions, which a case may name."""

    classes: Annotated[list[str], Meta(min_length=1, description="Its class, then the bases.")]
    frames: Annotated[str, Meta(description="The end of its traceback.")] = ""
    chains: list[list[str]] = []
    missing: list[str] = []
    requested_specs: list[str] = []
    pinned_specs: list[str] = []


class Refusal(Struct, tag_field="result", tag="refusal"):
    """The request cannot be met."""

    id: int
    message: str
    exception: ExceptionDetails | None = None


class Failure(Struct, tag_field="result", tag="failure"):
    """The solver could not decide. This fails the case, also one that expects a refusal."""

    id: int
    message: str
    exception: ExceptionDetails | None = None


Answer = Solution | Refusal | Failure
LINES = (Hello, Question, Solution, Refusal, Failure)
