"""Resolve the input of a case into channels, installed records and parsed specs.

A world is plain data: building one touches neither the network nor the disk beyond reading
channel folders. Whatever conda would silently ignore is refused here, as a ``CaseError``.
"""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property

import msgspec

from .._errors import CaseError, did_you_mean
from .._specs import TEST_SUBDIR, Reading, Spec, spec_of
from .._specs.strings import is_pattern
from ..models import Package, TestInput, listed
from .catalog import Catalog, split_subdir
from .channels import Channel, check_subdir
from .installed import Installed
from .reach import Found, Reach, reach_from, whole_packages
from .records import Dist, Record, parse_spec, specs_in, without_twins
from .repodata import download_url
from .virtual import virtual_records

DEFAULT_SUBDIRS = ("linux-64", "noarch")


class LaterInput(TestInput, kw_only=True, frozen=True):
    """The input of a step after the first. It may hold channels that only earlier steps used."""


class World:
    """Everything that a backend may know when it solves a case."""

    def __init__(self, given: TestInput, folders: Mapping[str, Channel]) -> None:
        self.input = given
        self.subdirs = listed(given.subdirs) or list(DEFAULT_SUBDIRS)
        for index, subdir in enumerate(self.subdirs):
            if subdir != TEST_SUBDIR:
                check_subdir(subdir, "input", "subdirs", index)
        platforms = (each for each in self.subdirs if each not in ("noarch", TEST_SUBDIR))
        self.platform = next(platforms, DEFAULT_SUBDIRS[0])
        self.searched_subdirs = list(dict.fromkeys([*self.subdirs, "noarch"]))
        """libmamba and rattler search noarch even when it is not listed."""
        self.catalog = Catalog(given, folders, self.platform)
        self.inline: Mapping[str, Channel] = self.catalog.inline
        self.served: Mapping[str, Channel] = self.catalog.served
        self.channels = self.catalog.configured
        """Names of channels and multichannels, highest priority first."""

        requested = self._specs("specs_to_add")
        switches = [s for s in requested if s.name == "*" and s.fields.keys() == {"track_features"}]
        self.add = [spec for spec in requested if spec not in switches]
        self.tracked_features = listed(given.track_features) + [
            s.fields["track_features"] for s in switches
        ]
        """conda takes a request for ``*[track_features=x]`` as the setting, and adds no record."""
        self.remove = self._specs("specs_to_remove")
        self.history = self._specs("history_specs")
        self.pins = self._specs("pinned_packages") + self._specs("pinned_file")
        self._specs("aggressive_update_packages")
        self.asked_for = [s.channel for s in self.add if s.channel and not is_pattern(s.channel)]
        """The channels that specs of the request name."""
        resolution = self.catalog.search(self.channels + self.asked_for, self.searched_subdirs)
        self.searched = [self.served[name] for name in resolution.order]
        """Highest priority first, with the channels that relations bring in."""
        self.channel_error = resolution.error
        """Why a client must refuse these channels, whatever the request (CEP 42)."""
        self.exclude_newer = _time_of(given.exclude_newer)

        self._available: dict[str, list[Record]] = {}
        self.virtual = virtual_records(given, self.platform)
        prefix = Installed(given, self.catalog, self.searched, self.searched_subdirs, self.platform)
        self.installed = prefix.records
        """The records of the prefix by name, those that pip installed included."""
        self.written_as = prefix.items
        """How the case writes each installed record."""
        self._refuse_unused_input()

    @cached_property
    def reach(self) -> Reach:
        """The records and specs that can bear on the solve. Refuses a malformed spec among them."""

        def visit(name: str) -> Found:
            specs = specs_in([self.installed[name]] if name in self.installed else [])
            for channel in self.searched:
                for subdir in self.searched_subdirs:
                    specs += channel.specs(subdir, name)
            pip = [spec_of("pip")] if name == "python" and self.input.add_pip else []
            return self.candidates(name), specs + pip

        roots = [*self.add, *self.remove, *self.history, *self.pins, *map(spec_of, self.installed)]
        return reach_from(roots, self.names, whole_packages(visit))

    @property
    def encodings(self) -> frozenset[str]:
        """The forms of repodata on offer. A client should look for all of them."""
        subdirs = self.searched_subdirs
        return frozenset(e for c in self.searched for s in subdirs for e in c.encodings(s))

    @property
    def url_key(self) -> str:
        """Clients cache parsed repodata by URL, so all that affects it goes into the URL."""
        given = self.input
        served = (given.packages, given.repodata, given.multichannels, self.platform)
        content = msgspec.json.encode((*served, given.add_pip, given.use_only_tar_bz2))
        return hashlib.sha256(content).hexdigest()[:16]

    def url_of(self, record: Record, root: str) -> str:
        """Return where a client must look for a record's file if channels are below ``root``."""
        subdir_url = f"{root}/{record.channel}/{record.subdir}"
        if record.channel not in self.served:
            return f"{subdir_url}/{record.fn}"
        return download_url(subdir_url, self.served[record.channel].info(record.subdir), record.fn)

    def matches(self, spec: Spec, record: Record, reading: Reading = Reading.USUAL) -> bool:
        if spec.channel and not (
            spec.takes_channel(record.channel)
            or record.channel in self.input.multichannels.get(spec.channel, ())
        ):
            return False
        return spec.matches(record, reading)

    def depends(self, record: Record) -> list[str]:
        """Return a record's dependencies, with the one that ``add_pip`` gives to Python.

        conda adds it as it reads a channel, so a record that the prefix spells out stays as it is.
        """
        if (
            self.input.add_pip
            and record.name == "python"
            and record.version.startswith(("2.", "3."))
            and not isinstance(self.written_as.get(record), Package)
        ):
            return [*record.depends, "pip"]
        return record.depends

    @cached_property
    def patches(self) -> Mapping[Record, Record]:
        """The channel's copy of each installed record whose specs the channel has changed since."""
        return {
            record: copy
            for record in self.installed.values()
            for copy in self.find(record.dist)[1:2]
            if not self.why_optional(copy) and copy.relations != record.relations
        }

    def listed(self, name: str) -> list[Record]:
        """Return the records of a package that the searched channels list, by channel priority."""
        return [
            record
            for channel in self.searched
            for subdir in self.searched_subdirs
            for record in channel.index(subdir).get(name, ())
        ]

    def available(self, name: str) -> list[Record]:
        """Return those of them that the settings leave, and that no ``.conda`` twin hides."""
        if name not in self._available:
            records = [record for record in self.listed(name) if not self.hidden_by(record)]
            self._available[name] = without_twins(records)
        return self._available[name]

    def hidden_by(self, record: Record) -> str | None:
        """Return the setting that takes a listed record away, if one does."""
        if self._are_too_new(record) == {True}:
            return "exclude_newer"
        if self.input.use_only_tar_bz2 and record.fn.endswith(".conda"):
            return "use_only_tar_bz2"
        return None

    def why_optional(self, record: Record) -> str | None:
        """Return the ground on which a client may take an available record or pass it over."""
        grounds = {
            "v3": record.v3,
            "removed": record.removed,
            # CEP 47 is silent on a record without any time. rattler leaves it out.
            "undated": self.exclude_newer and not record.published,
            # CEP 47 only advises to go by the time of indexing. rattler goes by that of building.
            "two-dates": self._are_too_new(record) == {True, False},
            "current": self.input.repodata_fn != "repodata.json" and not self._is_current(record),
        }
        return next((name for name, holds in grounds.items() if holds), None)

    def _are_too_new(self, record: Record) -> set[bool]:
        limit = self.exclude_newer
        return {time > limit.timestamp() for time in record.times} if limit else set()

    def _is_current(self, record: Record) -> bool:
        channel = self.served.get(record.channel)
        return channel is None or record.fn in channel.current(record.subdir)

    def candidates(self, name: str) -> list[Record]:
        """Return every record of a package that a final state may hold, the installed first."""
        installed = self.installed.get(name)
        offered = [record for record in self.available(name) if record is not installed]
        return [installed, *offered] if installed else offered

    def names(self) -> set[str]:
        """Return the name of every package that the case can see, on any platform."""
        channels = (*self.searched, *self.inline.values())
        names = {name for c in channels for subdir in c.subdirs() for name in c.index(subdir)}
        return names | {r.name for c in channels for r in c.gone()} | self.installed.keys()

    def knows(self, name: str) -> bool:
        return bool(self.candidates(name)) or is_pattern(name) or name in self.names()

    def find(self, dist: Dist) -> list[Record]:
        """Return the candidates that a backend may mean: the installed and the channel's copy."""
        builds = (r for r in self.candidates(dist.name) if r.build == dist.build)
        same = [record for record in builds if record.dist.identity == dist.identity]
        return [record for record in same if record.dist == dist] or same

    def _specs(self, key: str) -> list[Spec]:
        specs = []
        for index, text in enumerate(listed(getattr(self.input, key))):
            if key == "pinned_file" and is_comment(text):
                continue
            spec = parse_spec(text, "input", key, index)
            if "://" in text:
                message = f'"{text}" would leave the case\'s channels. Name the channel instead.'
                raise CaseError(message, "input", key, index)
            if key == "specs_to_add" and spec.channel and not is_pattern(spec.channel):
                self.catalog.check(spec.channel, "input", key, index)
            specs.append(spec)
        return specs

    def _refuse_unused_input(self) -> None:
        if isinstance(self.input, LaterInput):
            return
        searched = {channel.name for channel in self.searched}
        decoys = self.catalog.decoys()
        for key in self.input.repodata:
            if split_subdir(key)[0] not in searched | decoys:
                raise CaseError(
                    f'repodata has "{key}", but no solve reads that channel.'
                    f"{did_you_mean(key, searched)} Correct the name, or add it to channels.",
                    *("input", "repodata", key),
                )
        used = searched | decoys | {record.channel for record in self.installed.values()}
        for name in self.inline.keys() - used:
            raise CaseError(
                f'the packages of channel "{name}" would never be seen. Add it to channels, or '
                f'write "repodata: {{{name}: {{}}}}" if it is there to be passed over.',
                *("input", "channels"),
            )
        for index, spec in enumerate(self.history):
            if not self.knows(spec.name):
                raise CaseError(
                    f'history_specs has "{spec}", but neither the prefix nor a channel has that '
                    f"package, so conda would ignore it.{did_you_mean(spec.name, self.installed)} "
                    "Correct or remove it.",
                    *("input", "history_specs", index),
                )


def is_comment(line: str) -> bool:
    """Whether conda skips this line of ``conda-meta/pinned``."""
    return not line or line.lstrip().startswith("#")


def _time_of(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        message = f'"{text}" is not a time. Write one such as 2024-03-01 or 2024-03-01T12:00:00Z.'
        raise CaseError(message, "input", "exclude_newer") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
