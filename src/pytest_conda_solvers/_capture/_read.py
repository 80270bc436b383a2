"""Read the user's settings, prefix and channels into the input of a case.

Records and settings are copied field by field from a fixed list, and every spec passes through
``Names``. That, and no search for secrets, is what keeps URLs and paths out of the file.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from conda import CondaError
from conda.base.constants import KNOWN_SUBDIRS, REPODATA_FN
from conda.base.context import context
from conda.core.prefix_data import PrefixData
from conda.history import History
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec
from conda.models.records import PrefixRecord

from .._errors import CaseError, SolverTestsError
from .._world.channels import REPODATA_FILES
from .._world.records import Record, check_version, parse_spec, spec_of
from .._world.virtual import virtual_records
from ..models import Package, PipPackage, TestInput, listed
from ._names import Names
from ._reach import Index, fields_matched_on, words
from ._sources import Sources
from ._user import Command, Job, as_user

_SOLVER_FIELDS = ("name", "version", "build", "build_number", "flags", "python_site_packages_path")
_MATCHABLE_FIELDS = {"md5", "sha256", "license", "license_family"}
# A channel of a case exists through its packages.
_FILLER = "nothing-reachable"
# Switches that can sway a solve, and that are off in every case.
_UNHELD_SETTINGS = ("offline", "solver_ignore_timestamps")


@dataclass(frozen=True)
class UserState:
    input: TestInput
    solver: str
    channels: dict[str, str]
    """The neutral name of each channel, by its address."""
    offered: int
    """How many records the channels hold in all."""
    later: dict[str, str]
    """Each spec of the steps, with neutral names."""
    notes: list[str]
    """What the case leaves out, for the user."""


def read(
    command: Command, repodata_fn: str, whole_packages: bool, later: Sequence[str] = ()
) -> UserState:
    """``later`` has the specs that steps will add, whose records are needed too."""
    with as_user(command) as job:
        return _Reader(command, job, repodata_fn).read(whole_packages, later)


class _Reader:
    def __init__(self, command: Command, job: Job, repodata_fn: str) -> None:
        self._command, self._job, self._repodata_fn = command, job, repodata_fn
        self._names = Names()
        self._index = Index(bool(context.use_only_tar_bz2), context.add_pip_as_python_dependency)
        self._extra_fields: set[str] = set()
        self._notes = [
            f"A case cannot hold the setting {name}."
            for name in _UNHELD_SETTINGS
            if getattr(context, name)
        ]
        self._notes += (
            f"This machine cannot tell the version of {name}, so the solve and the case have "
            f"{version}. To choose another, set CONDA_OVERRIDE_{name[2:].upper()}; conda itself "
            "would take 0."
            for name, version in job.assumed.items()
        )

    def read(self, whole_packages: bool, later: Sequence[str]) -> UserState:
        job, names = self._job, self._names
        configured = [Channel(each) for each in context.channels]
        asked_for = filter(None, (MatchSpec(text).get_exact_value("channel") for text in job.add))
        sources = Sources(names, self._index, self._repodata_fn)
        searched = sources.fetch([*configured, *asked_for])
        self._notes += sources.notes
        data = PrefixData(job.prefix)
        installed = sorted(data.iter_records(), key=lambda record: record.name)
        for record in installed:
            if record.subdir != "pypi":
                names.of(record.channel)

        specs: dict[str, Any] = {
            key: [names.in_spec(text) for text in texts] or None
            for key, texts in {
                "specs_to_add": job.add,
                "specs_to_remove": job.remove,
                "history_specs": _texts(History(job.prefix).get_requested_specs_map().values()),
                "pinned_packages": context.pinned_packages,
                "pinned_file": _texts(data.get_pinned_specs()),
                "aggressive_update_packages": _texts(context.aggressive_update_packages),
            }.items()
        }
        specs["aggressive_update_packages"] = specs["aggressive_update_packages"] or []
        all_specs = [text for texts in specs.values() for text in listed(texts)]
        self._extra_fields = fields_matched_on(all_specs) & _MATCHABLE_FIELDS
        neutral = {text: names.in_spec(text) for text in later}
        for text, renamed in neutral.items():
            if parse_spec(renamed).channel not in (None, *searched, *names.multichannels):
                message = f'"{text}" names a channel that the first command lacks. Add it with -c.'
                raise SolverTestsError(message)
        roots = [*self._roots(specs, installed), *neutral.values()]
        packages = self._packages(self._index.reach(roots, whole_packages))
        filled = {package.channel for package in packages}
        packages += [
            Package(name=_FILLER, version="0", channel=name)
            for name in searched
            if name not in filled
        ]
        given = TestInput(
            packages=packages,
            channels=list(dict.fromkeys(map(names.of, configured))),
            prefix=self._prefix(installed, packages) or None,
            pip_installed=[_pip_package(r) for r in installed if r.subdir == "pypi"],
            multichannels={
                name: members
                for name, members in names.multichannels.items()
                if set(members) <= set(searched)
            },
            repodata=sources.repodata(),
            **specs,
            **self._settings(),
        )
        return UserState(
            given, context.solver, names.by_address, self._index.size, neutral, self._notes
        )

    def _roots(self, specs: Mapping[str, Any], installed: list[PrefixRecord]) -> list[str]:
        """Return the specs from which a backend may start to look for records."""
        request = listed(specs["specs_to_add"])
        requested = {spec_of(text).name for text in request}
        pins = listed(specs["pinned_packages"]) + listed(specs["pinned_file"])
        return [
            *request,
            *(pin for pin in pins if spec_of(pin).name in requested),
            *(record.name for record in installed),
            *(text for record in installed for text in record.depends),
            *(["conda"] if self._job.is_base else []),
        ]

    def _packages(self, records: Iterable[Record]) -> list[Package]:
        packages: dict[object, Package] = {}
        refused = []
        for record in records:
            try:
                packages.setdefault((record.dist, record.v3), self._package(record))
            except (CaseError, CondaError, KeyError, ValueError):
                refused.append(record.fn)
        if refused:
            self._notes.append(
                f"Left out for a malformed name, version, spec or format: "
                f"{', '.join(refused[:5])}"
                f"{f' and {len(refused) - 5} more' if refused[5:] else ''}."
            )
        return list(packages.values())

    def _package(self, record: Record) -> Package:
        source = record.fields
        if record.v3 and not record.dist.extension:
            raise ValueError("a case holds conda's two package formats only")
        fields = {key: source.get(key) for key in (*_SOLVER_FIELDS, *self._extra_fields)}

        def neutral(texts: Iterable[str]) -> list[str]:
            return [parse_spec(self._names.in_spec(text)).text for text in texts]

        fields["depends"], fields["constrains"] = (
            neutral(record.depends),
            neutral(record.constrains),
        )
        fields["extra_depends"] = {k: neutral(v) for k, v in record.extra_depends.items()}
        for key in ("track_features", "features"):
            fields[key] = words(source.get(key))
        noarch = source.get("noarch")
        fields.update(
            noarch=noarch if noarch in (None, "python") else noarch and "generic",
            timestamp=int(source.get("timestamp") or 0),
            indexed_timestamp=int(source.get("indexed_timestamp") or 0),
            v3=record.v3,
            removed=record.removed,
            still_listed=record.removed,
            channel=record.channel,
            format="conda" if record.fn.endswith(".conda") else None,
        )
        if record.subdir != ("noarch" if fields["noarch"] else _platform()):
            fields["subdir"] = record.subdir
        package = msgspec.convert({key: value for key, value in fields.items() if value}, Package)
        check_version(package.version)
        return package

    def _prefix(
        self, installed: list[PrefixRecord], packages: list[Package]
    ) -> list[str | Package]:
        """Name each record that its channel holds unchanged, and write out the others."""
        offered = {(p.channel, p.name, p.version, p.build): p for p in packages}
        entries: list[str | Package] = []
        for each in installed:
            if each.subdir == "pypi":
                continue
            subdir = each.subdir if each.subdir in KNOWN_SUBDIRS else _platform()
            fields = msgspec.to_builtins(each.dump(), enc_hook=str)
            record = Record(self._names.of(each.channel), subdir, each.fn, fields)
            try:
                package = self._package(record)
            except (CaseError, CondaError, ValueError) as error:
                raise SolverTestsError(
                    f"the installed record of {each.name} is malformed ({error}). "
                    "Correct its file in conda-meta."
                ) from None
            twin = offered.get((package.channel, package.name, package.version, package.build))
            entries.append(str(record) if twin and _as_installed(twin) == package else package)
        return entries

    def _settings(self) -> dict[str, Any]:
        verb, deps_modifier = self._command.verb, str(context.deps_modifier)
        return {
            "subdirs": list(context.subdirs),
            "repodata_fn": self._repodata_fn
            if self._repodata_fn in REPODATA_FILES
            else REPODATA_FN,
            "virtual_packages": _virtual_packages(),
            "set_sys_prefix": self._job.is_base or None,
            "auto_update_conda": context.auto_update_conda,
            "channel_priority": str(context.channel_priority),
            "track_features": list(context.track_features) or None,
            "use_only_tar_bz2": bool(context.use_only_tar_bz2),
            "add_pip": context.add_pip_as_python_dependency,
            "command": verb,
            "deps_modifier": None if deps_modifier == "not_set" else deps_modifier,
            "ignore_pinned": context.ignore_pinned or None,
            "force_remove": (verb == "remove" and context.force_remove) or None,
            "force_reinstall": (verb != "remove" and context.force_reinstall) or None,
        }


def _texts(specs: Iterable[MatchSpec]) -> list[str]:
    return [spec.original_spec_str or str(spec) for spec in specs]


def _platform() -> str:
    return str(next((subdir for subdir in context.subdirs if subdir != "noarch"), "linux-64"))


def _as_installed(package: Package) -> Package:
    """Return the record that the harness writes when the prefix names this one."""
    if package.name == "python" and context.add_pip_as_python_dependency:
        return msgspec.structs.replace(package, depends=[*listed(package.depends), "pip"])
    return package


def _pip_package(record: PrefixRecord) -> PipPackage:
    requires = [text for text in record.depends if spec_of(text).name != "python"]
    return PipPackage(name=record.name, version=record.version, requires=requires or None)


def _virtual_packages() -> dict[str, str | None]:
    """Return this machine's virtual packages, and None for each default that it lacks."""
    found: dict[str, str | None] = {r.name: None for r in virtual_records(TestInput(), _platform())}
    for record in context.plugin_manager.get_virtual_package_records():
        build = "" if record.build == "0" else f"={record.build}"
        found[record.name] = f"{record.version}{build}"
    return dict(sorted(found.items()))
