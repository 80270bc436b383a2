"""Copy into a case what it uses of channel folders, so that each record can be dropped."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from .._errors import CaseError
from .._world.channels import Channel
from .._world.reach import Found, reach_from, whole_packages
from .._world.records import Record, spec_of
from .._world.world import World
from ..models import Package, TestSpec, listed
from .edits import starting_names

_SOLVER_FIELDS = (
    *("name", "version", "build", "build_number", "depends", "constrains", "timestamp"),
    *("track_features", "features", "python_site_packages_path", "extra_depends", "flags"),
)


def self_contained(case: TestSpec, world: World) -> TestSpec:
    """Return the case with the reachable records of each folder in a channel ``NAME-part``."""
    folders = [channel for channel in world.searched if channel.name not in world.inline]
    renamed = {name: f"{name}-part" for name in world.served.keys() - world.inline.keys()}
    given = case.input
    names = _reachable_names(world)
    offered = [record for name in sorted(names) for record in world.available(name)]
    current = {channel.name: _current_files(channel, world) for channel in folders}
    copies = [
        _package(record, renamed[record.channel], record.fn in current[record.channel])
        for record in offered
        if record.channel in renamed
    ]
    # An installed record may come from a folder that the case does not search.
    prefix = given.prefix if isinstance(given.prefix, list) else listed(given.prefix)
    spelt_out = [
        entry
        if isinstance(entry, Package) or record.channel not in renamed or record in offered
        else _package(record, renamed[record.channel], True)
        for entry, record in zip(prefix, world.installed.values(), strict=False)
    ]
    packages = [*given.packages, *copies]
    filled = {package.channel for package in copies}

    def kept(channels: list[str]) -> list[str]:
        return [renamed.get(c, c) for c in channels if c not in renamed or renamed[c] in filled]

    given = replace(
        given,
        packages=packages,
        prefix=spelt_out or None,
        channels=given.channels and kept(listed(given.channels)),
        multichannels={name: kept(members) for name, members in given.multichannels.items()},
    )
    fields = _rename(msgspec.to_builtins(replace(case, input=given)), renamed)
    return msgspec.convert(fields, type(case))


def _reachable_names(world: World) -> set[str]:
    """A package that tracks a feature is reachable too: classic looks for those by feature."""
    trackers = (n for n in world.names() if any(r.track_features for r in world.available(n)))

    def visit(name: str) -> Found:
        lists = (e for r in world.candidates(name) for e in (r.depends, *r.extra_depends.values()))
        return (), (spec_of(text) for texts in lists for text in texts)

    roots = map(spec_of, starting_names(world.input) | set(trackers))
    return reach_from(roots, world.names, whole_packages(visit)).names


def _current_files(channel: Channel, world: World) -> set[str]:
    def files() -> Iterator[str]:
        for subdir in {*world.subdirs, "noarch"}:
            repodata = msgspec.json.decode(channel.repodata(subdir, world.input.repodata_fn))
            yield from (*repodata.get("packages", ()), *repodata.get("packages.conda", ()))

    return set(files())


def _package(record: Record, channel: str, current: bool) -> Package:
    fields = {key: value for key in _SOLVER_FIELDS if (value := record.fields.get(key))}
    if noarch := record.fields.get("noarch"):
        fields["noarch"] = "python" if noarch == "python" else "generic"
    if record.fn.endswith(".conda"):
        fields["format"] = "conda"
    fields.update(channel=channel, subdir=record.subdir, current=current, v3=record.v3)
    try:
        return msgspec.convert(fields, Package)
    except msgspec.ValidationError as error:
        message = f"{record} cannot be written into a case ({error}). Correct its repodata."
        raise CaseError(message, "input", "channels") from None


def _rename(value: Any, renamed: dict[str, str]) -> Any:
    """Rename the channel in every ``CHANNEL::...`` and ``CHANNEL/SUBDIR::...``."""
    if isinstance(value, dict):
        return {key: _rename(each, renamed) for key, each in value.items()}
    if isinstance(value, list):
        return [_rename(each, renamed) for each in value]
    if isinstance(value, str):
        return re.sub(r"^[\w.-]+(?=(/[\w-]+)?::)", lambda m: renamed.get(m[0], m[0]), value)
    return value
