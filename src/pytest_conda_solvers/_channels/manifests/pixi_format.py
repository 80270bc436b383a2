"""The parts of pixi's manifest that bear on a solve. pixi has no library that reads it."""

from typing import Any, Literal

from msgspec import Struct, field

Requirement = str | dict[str, Any]
Requirements = dict[str, Requirement]
Priority = Literal["strict", "flexible", "disabled"]


class _Table(Struct, rename="kebab", kw_only=True):
    pass


class ChannelEntry(_Table, kw_only=True):
    channel: str
    priority: int = 0
    exclude_newer: Any = None


class TargetTable(_Table, kw_only=True):
    dependencies: Requirements = {}
    host_dependencies: Requirements = {}
    build_dependencies: Requirements = {}
    constraints: Requirements = {}
    pypi_dependencies: dict[str, Any] = {}
    dev: dict[str, Any] = {}


class FeatureTable(TargetTable, kw_only=True):
    channels: list[str | ChannelEntry] | None = None
    channel_priority: Priority | None = None
    platforms: list[str] | None = None
    system_requirements: dict[str, str | float | bool | dict[str, str]] = {}
    target: dict[str, TargetTable] = {}


class EnvironmentTable(FeatureTable, kw_only=True):
    features: list[str] = []
    solve_group: str | None = None
    no_default_feature: bool = False


class WorkspaceTable(_Table, kw_only=True):
    channels: list[str | ChannelEntry]
    channel_priority: Priority | None = None
    platforms: list[str | dict[str, Any]] = []
    exclude_newer: Any = None
    dependencies: Requirements = {}


class PixiManifest(FeatureTable, kw_only=True):
    """Its own tables are those of the default feature."""

    workspace: WorkspaceTable | None = None
    project: WorkspaceTable | None = None
    feature: dict[str, FeatureTable] = {}
    environments: dict[str, list[str] | EnvironmentTable] = {}
    exclude_newer: dict[str, Any] = {}


class ProjectTable(_Table, kw_only=True):
    requires_python: str | None = None
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class PyProject(_Table, kw_only=True):
    project: ProjectTable = field(default_factory=ProjectTable)
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: dict[str, Any] = {}
