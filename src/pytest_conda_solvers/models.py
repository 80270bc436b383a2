"""The shape of a YAML suite, as typed records that refuse unknown keys.

These records are the file format: the JSON Schema and the docs' field tables follow them.
Wherever a field takes a list of strings, one string stands for a list of one.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

FORMAT_VERSION = 1

Text = Annotated[str, Meta(min_length=1)]
Strings = str | list[str] | None
Name = Annotated[str, Meta(pattern=r"^[a-z0-9_][a-z0-9_.+-]*$")]
ChannelName = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*(/label(/[A-Za-z0-9_][A-Za-z0-9_.-]*)+)?$")
]
Tag = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]*$")]
Extra = Annotated[str, Meta(pattern=r"^[a-z0-9_.+-]{1,64}$")]
Flag = Annotated[str, Meta(pattern=r"^[a-z0-9_]+(:[a-z0-9_]+)?$")]
VersionOrBuild = Annotated[str, Meta(pattern=r"^[^\s/-]+$")]
ExceptionName = Literal[
    "UnsatisfiableError",
    "ResolvePackageNotFound",
    "PackagesNotFoundError",
    "PackagesNotFoundInChannelsError",
    "PackagesNotFoundInPrefixError",
    "SpecsConfigurationConflictError",
    "NoChannelsConfiguredError",
    "ValueError",
]
OracleMode = Literal["valid", "best"]
Encoding = Literal["json", "zst", "shards"]
Command = Literal["create", "install", "update", "remove"]
ChannelPriority = Literal["strict", "flexible", "disabled"]
UpdateModifier = Literal[
    "freeze_installed", "specs_satisfied_skip_solve", "update_all", "update_deps", "update_specs"
]
DepsModifier = Literal["no_deps", "not_set", "only_deps"]
TestFunction = Literal[
    "test_solve",
    "test_solve_for_diff",
    "test_determine_constricting_specs",
    "test_unsatisfiable",
    "test_get_constrained_packages",
    "test_fast_update_diff",
]
Messages = Text | list[Text] | dict[Text, Strings] | None
"""For every solver, or by solver."""


def listed(value: str | Sequence[str] | None) -> list[str]:
    """Return a string-or-list field as a list. An empty string is an empty list."""
    if isinstance(value, str):
        return [value] if value else []
    return list(value or ())


class _Model(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    __test__: ClassVar[bool] = False


class Package(_Model, kw_only=True, frozen=True):
    """A package record, with the fields of repodata."""

    name: Name
    version: VersionOrBuild
    build: VersionOrBuild = "0"
    build_number: Annotated[int, Meta(ge=0)] = 0
    depends: Strings = None
    constrains: Strings = None
    extra_depends: dict[Extra, Strings] | None = None
    flags: Flag | list[Flag] | None = None
    track_features: Strings = None
    features: Strings = None
    timestamp: Annotated[int, Meta(ge=0)] | None = None
    indexed_timestamp: Annotated[int, Meta(ge=0)] | None = None
    noarch: Literal["python", "generic"] | bool | None = None
    subdir: str | None = None
    channel: ChannelName | None = None
    format: Literal["tar.bz2", "conda"] = "tar.bz2"
    current: bool = True
    v3: bool = False
    removed: bool = False
    still_listed: bool = False
    license: str | None = None
    license_family: str | None = None
    md5: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")] | None = None
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None = None
    size: Annotated[int, Meta(ge=0)] | None = None
    arch: str | None = None
    platform: str | None = None
    python_site_packages_path: str | None = None


class ChannelRelations(_Model, kw_only=True, frozen=True):
    """The channels that a channel brings in (CEP 42), as relative paths such as "../other"."""

    base: Text | None = None
    overrides: Text | None = None


class Repodata(_Model, kw_only=True, frozen=True):
    """How the index of a channel, or of one of its subdirs, is served."""

    served_as: Encoding | Annotated[list[Encoding], Meta(min_length=1)] | None = None
    base_url: Text | None = None
    channel_relations: ChannelRelations | None = None


class PipPackage(_Model, kw_only=True, frozen=True):
    """A distribution that pip installed into the prefix's site-packages."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")]
    version: VersionOrBuild
    requires: Strings = None


class PrefixRecord(_Model, kw_only=True, frozen=True):
    """A record for the two kinds that ask a question and solve nothing."""

    record_type: Literal["prefix"] = "prefix"
    package_type: (
        Literal[
            "noarch_generic",
            "noarch_python",
            "virtual_private_env",
            "virtual_python_egg_link",
            "virtual_python_egg_manageable",
            "virtual_python_egg_unmanageable",
            "virtual_python_wheel",
            "virtual_system",
        ]
        | None
    ) = None
    name: Text
    version: Text
    channel: str = "inline"
    subdir: str = "linux-64"
    fn: str | None = None
    build: str = "0"
    build_number: int = 0
    paths_data: Any = None
    files: list[str] | None = None
    depends: Strings = None
    constrains: Strings = None


class Request(_Model, kw_only=True, frozen=True):
    """The keys of an input that count for one solve alone."""

    command: Command | None = None
    specs_to_add: Strings = None
    specs_to_remove: Strings = None
    update_modifier: UpdateModifier | None = None
    deps_modifier: DepsModifier | None = None
    prune: bool | None = None
    force_remove: bool | None = None
    force_reinstall: bool | None = None
    ignore_pinned: bool | None = None


class TestInput(Request, kw_only=True, frozen=True):
    """The channels, the environment, the settings and the request."""

    packages: list[Package] = []
    channels: Strings = None
    multichannels: dict[ChannelName, list[str]] = {}
    custom_multichannels: dict[ChannelName, list[str]] | None = None
    subdirs: Strings = None
    repodata_fn: Literal["repodata.json", "current_repodata.json"] = "repodata.json"
    repodata: dict[Text, Repodata] = {}
    exclude_newer: Text | None = None
    virtual_packages: dict[str, str | None] = {}
    override_cuda: str | None = None
    override_cuda_arch: str | None = None
    override_glibc: str | None = None
    prefix: str | list[str | Package] | None = None
    pip_installed: list[PipPackage] = []
    history_specs: Strings = None
    set_sys_prefix: bool | None = None
    pinned_packages: Strings = None
    pinned_file: Strings = None
    aggressive_update_packages: Strings = None
    auto_update_conda: bool | None = None
    channel_priority: ChannelPriority | None = None
    track_features: Strings = None
    use_only_tar_bz2: bool = False
    add_pip: bool = False
    solution_records: list[PrefixRecord] | None = None
    index_records: list[PrefixRecord] | None = None
    pre_packages: dict[Text, Strings] | None = None
    post_packages: dict[Text, Strings] | None = None


class FileName(_Model, kw_only=True, frozen=True):
    """A record by its file name, which tells .conda from .tar.bz2."""

    fn: Text


Records = str | Sequence[str | FileName] | None


class StateParts(_Model, kw_only=True, frozen=True):
    """Another way to write final_state, includes, excludes and names. These lists name records."""

    exact: Records = None
    includes: Records = None
    excludes: Records = None
    names: Strings = None


class _StateOutput(_Model, kw_only=True, frozen=True):
    includes: Strings = None
    excludes: Strings = None
    names: Strings = None
    ordered: bool | None = None


class TestOutput(_StateOutput, kw_only=True, frozen=True):
    """What the environment holds after the solve. With no field, the solve only has to succeed."""

    final_state: Records | StateParts | UnsetType = UNSET


class DiffTestOutput(_StateOutput, kw_only=True, frozen=True):
    """What the solve takes out and puts in. If one list is given, a missing one is empty."""

    unlink_precs: Strings | UnsetType = UNSET
    link_precs: Strings | UnsetType = UNSET


class Constriction(_Model, kw_only=True, frozen=True):
    """A package whose dependency holds the requested one back."""

    package: Text
    constricting_match_spec: Text


class ConstrictionsOutput(_Model, kw_only=True, frozen=True):
    """Every constriction that the backend must report. With no field, there is none."""

    constrictions: list[Constriction] | None = None


class ConstrainedOutput(_Model, kw_only=True, frozen=True):
    """The requested packages that the backend must call held back, in any order."""

    constrained: Strings = None


class TestError(_Model, kw_only=True, frozen=True):
    """How the backend must refuse. With no field, any refusal will do, but no crash."""

    exception: ExceptionName | Annotated[list[ExceptionName], Meta(min_length=1)] | None = None
    entries: str | list[Text | Annotated[list[Text], Meta(min_length=1)]] | None = None
    message_includes: Messages = None
    message_excludes: Messages = None
    requested_specs: Strings = None
    pinned_specs: Strings = None


class StepInput(Request, kw_only=True, frozen=True):
    """A later request, and what has changed since the last one. A change lasts."""

    packages: list[Package] = []
    channels: Strings = None
    channel_priority: ChannelPriority | None = None
    pinned_packages: Strings = None
    pinned_file: Strings = None
    virtual_packages: dict[str, str | None] | None = None
    exclude_newer: Text | None = None


class StepOutput(DiffTestOutput, kw_only=True, frozen=True):
    """What a step ends in: the whole state, or what it takes out and puts in."""

    final_state: Records | StateParts | UnsetType = UNSET


class Step(_Model, kw_only=True, frozen=True):
    """A request that starts from the result and the history of the one before it."""

    description: str | None = None
    input: StepInput
    output: StepOutput | None = None
    error: TestError | None = None


class Provenance(_Model, kw_only=True, frozen=True):
    """Where a case comes from: a test at a commit, a public report, or the command that made it."""

    node_id: str | None = None
    commit: str | None = None
    url: str | None = None
    origin: Literal["fuzz", "capture", "reduce"] | None = None
    seed: int | None = None
    backend: str | None = None
    observed: bool = False


class Limits(_Model, kw_only=True, frozen=True):
    """Where the child process that solves is stopped."""

    seconds: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    memory_mib: Annotated[int, Meta(gt=0, le=2**30)] | None = None


class _TestSpec(_Model, kw_only=True, frozen=True, tag_field="kind"):
    name: Text
    id: Text
    description: str | None = None
    tags: Tag | list[Tag] | None = None
    rule: Text | None = None
    cites: Strings = None
    provenance: Provenance | None = None
    solvers: Text | Annotated[list[Text], Meta(min_length=1)] | None = None
    xfail_solvers: Strings | dict[Text, Text] = None
    xfail_reason: str | dict[str, Text] | None = None
    oracle: OracleMode | None = None
    skip_oracle: Text | None = None
    limits: Limits | None = None
    absent: Strings = None
    platforms: Text | Annotated[list[Text], Meta(min_length=1)] | None = None
    input: TestInput
    steps: list[Step] = []


class SolveTestSpec(_TestSpec, kw_only=True, frozen=True, tag="solve"):
    """The solve ends in a given state."""

    output: TestOutput
    test_function: TestFunction = "test_solve"


class SolveForDiffTestSpec(_TestSpec, kw_only=True, frozen=True, tag="solve_for_diff"):
    """The solve unlinks and links given records."""

    output: DiffTestOutput
    test_function: TestFunction = "test_solve_for_diff"


class DetermineConstrictingSpecsTestSpec(
    _TestSpec, kw_only=True, frozen=True, tag="determine_constricting_specs"
):
    """The backend names the packages that hold an update back."""

    output: ConstrictionsOutput
    test_function: TestFunction = "test_determine_constricting_specs"


class GetConstrainedPackagesTestSpec(
    _TestSpec, kw_only=True, frozen=True, tag="get_constrained_packages"
):
    """The backend names the requested packages that a solve left below their newest version."""

    output: ConstrainedOutput
    test_function: TestFunction = "test_get_constrained_packages"


class UnsatisfiableTestSpec(_TestSpec, kw_only=True, frozen=True, tag="unsatisfiable"):
    """The backend refuses the request."""

    error: TestError
    operation: Literal["solve_final_state", "solve_for_diff"] = "solve_final_state"
    test_function: TestFunction = "test_unsatisfiable"


QuestionSpec = DetermineConstrictingSpecsTestSpec | GetConstrainedPackagesTestSpec
"""The kinds that call a helper of conda's ``Solver``, and solve nothing."""
TestSpec = SolveTestSpec | SolveForDiffTestSpec | QuestionSpec | UnsatisfiableTestSpec


class TestModule(Struct, kw_only=True):
    """A suite. Other top-level keys are allowed, as a place for YAML anchors."""

    __test__: ClassVar[bool] = False

    format_version: Literal[1] = 1
    tests: list[TestSpec]
