"""A ``pixi.toml``, or a ``pyproject.toml`` with ``[tool.pixi]``, by environment and platform."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
import tomli  # pixi takes TOML 1.1, and tomllib before Python 3.15 does not

from ..._cases.suite import shown
from ..._errors import SolverTestsError, did_you_mean
from ..._specs import SpecError, version_of
from .environment import Environment, text_of
from .pixi_format import (
    ChannelEntry,
    EnvironmentTable,
    FeatureTable,
    PixiManifest,
    PyProject,
    Requirement,
    Requirements,
    TargetTable,
    WorkspaceTable,
)

_VIRTUAL = {"macos": "osx", "windows": "win", "libc": "glibc"}
_ONLY_ON = {"__linux": "linux", "__glibc": "linux", "__osx": "osx", "__win": "win"}
_SPEC_KEYS = {
    **{key: key for key in ("version", "build", "subdir", "md5", "sha256", "license", "when")},
    "build-number": "build_number",
    "file-name": "fn",
    "license-family": "license_family",
}
_LIST_KEYS = ("extras", "flags")


@dataclass(frozen=True)
class _Platform:
    name: str
    subdir: str
    system: Mapping[str, Any]

    def is_named(self, names: Iterable[str]) -> bool:
        return any(name in (self.name, self.subdir) for name in names)

    def is_target(self, selector: str) -> bool:
        system = self.subdir.partition("-")[0]
        families = [system, "unix"] if system != "win" else [system]
        return any(fnmatchcase(each, selector) for each in (self.name, self.subdir, *families))


def read_pixi(path: Path, platforms: Sequence[str], names: Sequence[str]) -> list[Environment]:
    """``platforms`` take the place of the workspace's. ``names`` choose among the environments."""
    try:
        tables = tomli.loads(text_of(path))
        is_pixi = path.name != "pyproject.toml" and "pixi" not in tables.get("tool", ())
        manifest = msgspec.convert(tables, PixiManifest) if is_pixi else _of_pyproject(tables)
        return list(_Workspace(manifest, path).environments(platforms, names))
    except (tomli.TOMLDecodeError, msgspec.ValidationError, SpecError) as error:
        raise SolverTestsError(
            f"{shown(path)} is no pixi manifest ({error}). Correct it."
        ) from None


def _of_pyproject(tables: dict[str, Any]) -> PixiManifest:
    """Python's own tables give a version of Python, features and PyPI dependencies."""
    file = msgspec.convert(tables, PyProject)
    manifest, project = msgspec.convert(file.tool.get("pixi", {}), PixiManifest), file.project
    python = (project.requires_python or "*").replace("===", "==")
    manifest.dependencies.setdefault("python", python)
    manifest.pypi_dependencies.update(dict.fromkeys(project.dependencies))
    groups: dict[str, Sequence[str | dict[str, str]]] = {
        **project.optional_dependencies,
        **file.dependency_groups,
    }
    for name, group in groups.items():
        texts = [each if isinstance(each, str) else " ".join(each.values()) for each in group]
        for spelling in {name, name.replace("_", "-")}:
            feature = manifest.feature.setdefault(spelling, FeatureTable())
            feature.pypi_dependencies.update(dict.fromkeys(texts))
    return manifest


class _Workspace:
    def __init__(self, manifest: PixiManifest, path: Path) -> None:
        self._manifest, self._path = manifest, path
        if not (table := manifest.workspace or manifest.project):
            raise self._error("it has no table of a pixi workspace. Name the workspace's manifest.")
        self._table: WorkspaceTable = table
        self._environments = {"default": EnvironmentTable()} | {
            name: EnvironmentTable(features=each) if isinstance(each, list) else each
            for name, each in manifest.environments.items()
        }

    def environments(self, given: Sequence[str], names: Sequence[str]) -> Iterator[Environment]:
        for name in set(names) - self._environments.keys():
            advice = did_you_mean(name, self._environments)
            raise self._error(f'it has no environment "{name}".{advice}')
        declared = list(map(_platform, self._table.platforms))
        for name in names or self._environments:
            own = [each for feature in self._features(name) for each in feature.platforms or ()]
            known = [
                *declared,
                *(_platform(n) for n in own if not any(p.is_named([n]) for p in declared)),
            ]
            chosen = [
                platform
                for subdir in given
                for platform in [p for p in known if p.subdir == subdir] or [_platform(subdir)]
            ]
            for platform in {each.name: each for each in chosen or known}.values():
                if self._is_for(name, platform, bool(given) or platform in declared):
                    yield self._environment(name, platform)

    def _features(self, name: str) -> list[FeatureTable]:
        environment, known = self._environments[name], self._manifest.feature
        for feature in set(environment.features) - known.keys():
            advice = did_you_mean(feature, known) or " Define it."
            raise self._error(
                f'the environment {name} has the unknown feature "{feature}".{advice}'
            )
        default = [] if environment.no_default_feature else [self._manifest]
        inline = msgspec.structs.replace(
            environment, features=[], solve_group=None, no_default_feature=False
        )
        own = [] if inline == EnvironmentTable() else [environment]
        return [*own, *(known[feature] for feature in environment.features), *default]

    def _is_for(self, name: str, platform: _Platform, by_default: bool = True) -> bool:
        lists = (feature.platforms for feature in self._features(name))
        return all(by_default if each is None else platform.is_named(each) for each in lists)

    def _environment(self, name: str, platform: _Platform) -> Environment:
        """The environments of a solve group are solved as one."""
        group = self._environments[name].solve_group
        members = [
            name,
            *(n for n, e in self._environments.items() if group and e.solve_group == group),
        ]
        each_once = {
            id(f): f for m in members if self._is_for(m, platform) for f in self._features(m)
        }
        features = list(each_once.values())
        specs: list[str] = []
        constraints: list[str] = []
        unchecked: list[str] = []
        for feature in features:
            targets = [feature, *(t for s, t in feature.target.items() if platform.is_target(s))]
            needs: Requirements = {}
            for t in targets:
                needs |= t.dependencies | t.host_dependencies | t.build_dependencies
                unchecked += (f"{each} (PyPI)" for each in t.pypi_dependencies)
                unchecked += (f"{each} (from source)" for each in t.dev)
            specs += self._specs(needs, unchecked)
            constraints += self._specs(_constraints(targets), unchecked)
        entries = [
            ChannelEntry(channel=each) if isinstance(each, str) else each
            for feature in features or [FeatureTable()]
            for each in (self._table.channels if feature.channels is None else feature.channels)
        ]
        priorities = [*(each.channel_priority for each in features), self._table.channel_priority]
        in_group = f" (solve group {group})" if members[2:] else ""
        return Environment(
            title=f"{name} on {platform.name}{in_group}",
            platform=platform.subdir,
            specs=list(dict.fromkeys(specs)),
            constraints=constraints,
            channels=[entry.channel for entry in sorted(entries, key=lambda e: -e.priority)],
            base=self._path.parent,
            virtual=_system(platform, [feature.system_requirements for feature in features]),
            strict=next(filter(None, priorities), "strict") == "strict",
            exclude_newer=self._cutoff(entries, unchecked),
            unchecked=unchecked,
        )

    def _specs(self, requirements: Requirements, unchecked: list[str]) -> Iterator[str]:
        for name, requirement in requirements.items():
            fields = _fields(requirement)
            if fields.pop("workspace", False):
                if name not in self._table.dependencies:
                    raise self._error(f"{name} is not among workspace.dependencies. Add it there.")
                fields = _fields(self._table.dependencies[name]) | fields
            channel = f"{fields.pop('channel')}::" if "channel" in fields else ""
            odd = [
                key
                for key, value in fields.items()
                if key not in _LIST_KEYS and (key not in _SPEC_KEYS or not isinstance(value, str))
            ]
            if odd:
                unchecked.append(f"{name} (given by {odd[0]})")
            elif fields.keys() <= {"version"}:
                yield f"{channel}{name} {fields.get('version', '*')}".removesuffix(" *")
            else:
                pairs = (f"{_SPEC_KEYS.get(key, key)}={value!r}" for key, value in fields.items())
                yield f"{channel}{name}[{','.join(pairs)}]"

    def _cutoff(self, channels: Sequence[ChannelEntry], unchecked: list[str]) -> str | None:
        """Return a fixed time that holds for all records. A bare date counts to its end."""
        text = str(self._table.exclude_newer or "")
        exceptions = self._manifest.exclude_newer or any(each.exclude_newer for each in channels)
        if exceptions or (text and not re.match(r"\d{4}-\d\d-\d\d", text)):
            unchecked.append("exclude-newer (a duration, or with exceptions)")
            return None
        if re.fullmatch(r"[\d-]+", text):
            return str(msgspec.convert(text, date) + timedelta(days=1))
        return text or None

    def _error(self, problem: str) -> SolverTestsError:
        return SolverTestsError(f"{shown(self._path)}: {problem}")


def _constraints(targets: Iterable[TargetTable]) -> Requirements:
    return {name: each for target in targets for name, each in target.constraints.items()}


def _fields(requirement: Requirement) -> dict[str, Any]:
    return {"version": requirement} if isinstance(requirement, str) else dict(requirement)


def _platform(entry: str | Mapping[str, Any]) -> _Platform:
    if isinstance(entry, str):
        return _Platform(entry, entry, {})
    system = {key: value for key, value in entry.items() if key not in ("name", "platform")}
    subdir = str(entry.get("platform") or entry.get("name"))
    made_up = "-".join([subdir, *(f"{key}-{value}" for key, value in system.items())])
    return _Platform(str(entry.get("name", made_up)), subdir, system)


def _system(platform: _Platform, tables: Sequence[Mapping[str, Any]]) -> dict[str, str | None]:
    """Return pixi's virtual packages. Of several versions that are declared, the highest counts."""
    system = platform.subdir.partition("-")[0]
    declared: dict[str, str] = {}
    for key, value in (pair for table in (*tables, platform.system) for pair in table.items()):
        if isinstance(value, dict):
            key, value = value.get("family", key), value.get("version") or value.get("driver", "0")
        name = f"__{_VIRTUAL.get(key, key).removeprefix('__')}"
        if name == "__archspec":
            declared[name] = f"1={value}"
        elif name != "__unix" and _ONLY_ON.get(name, system) == system:
            declared[name] = max(str(value), declared.get(name, "0"), key=version_of)
    return {"__conda": None, **({"__linux": "4.18"} if system == "linux" else {}), **declared}
