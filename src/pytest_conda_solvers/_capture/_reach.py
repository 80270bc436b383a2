"""Find the records that a request can reach, in repodata that is too big to keep whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import msgspec
from conda.models.match_spec import MatchSpec

from .._errors import SolverTestsError
from .._solving.conda_fetch import Fetched
from .._specs import Spec, SpecError, spec_of
from .._world.reach import Found, reach_from
from .._world.records import Record, without_twins
from .._world.repodata import Document

_PIP_PAIR = {"python": "pip", "pip": "python"}


class _Head(msgspec.Struct):
    name: str
    track_features: str | list[str] | None = None


def words(value: Any) -> list[str]:
    """Return the features in a field, which repodata writes as one text and conda as a list."""
    return value.replace(",", " ").split() if isinstance(value, str) else list(value or ())


class Index:
    """The records of all channels. Each is decoded when its package is first asked for."""

    def __init__(self, only_tar_bz2: bool, add_pip: bool) -> None:
        self._only_tar_bz2 = only_tar_bz2
        self._add_pip = add_pip
        self._sources: dict[str, list[tuple[int, Callable[[], Iterable[Record]]]]] = defaultdict(
            list
        )
        self._numbers = count()
        self._decoded: dict[str, list[Record]] = {}
        self._position: dict[Record, tuple[int, int]] = {}
        self._trackers: dict[str, set[str]] = defaultdict(set)
        self.size = 0
        """How many records were seen."""

    def add(self, channel: str, subdir: str, fetched: Fetched) -> None:
        head, listing = msgspec.json.Decoder(_Head), fetched.listing
        removed = set(listing.removed or ())

        def decode(fn: str, raw: msgspec.Raw, v3: bool) -> list[Record]:
            return [Record(channel, subdir, fn, msgspec.json.decode(raw), v3, fn in removed)]

        def of_shard(get: Callable[[], Document]) -> list[Record]:
            records = list(get().records(channel, subdir))
            self.size += len(records)
            return records

        revised = {
            f"{stem}.{e}": raw for e, each in listing.v3.items() for stem, raw in each.items()
        }
        try:
            for v3, section in ((False, listing.packages), (False, listing.conda), (True, revised)):
                self.size += len(section)
                for fn, raw in section.items():
                    record = head.decode(raw)
                    source = (next(self._numbers), partial(decode, fn, raw, v3))
                    self._sources[record.name].append(source)
                    for feature in words(record.track_features):
                        self._trackers[feature].add(record.name)
        except msgspec.DecodeError as error:
            raise SolverTestsError(
                f"the {subdir} repodata of {channel} is broken ({error}). Index that channel again."
            ) from None
        for name, get in fetched.shards.items():
            self._sources[name].append((next(self._numbers), partial(of_shard, get)))

    def named(self, name: str) -> list[Record]:
        """Of a record in both formats, only the one that conda prefers counts."""
        if name not in self._decoded:
            positions = {
                record: (number, within)
                for number, source in self._sources.get(name, ())
                for within, record in enumerate(source())
            }
            self._position.update(positions)
            usable = [r for r in positions if not (self._only_tar_bz2 and r.fn.endswith(".conda"))]
            self._decoded[name] = without_twins(usable)
        return self._decoded[name]

    def reach(self, specs: Iterable[str], whole_packages: bool) -> list[Record]:
        """Return what the specs match, what that depends on, and so on, in repodata's order.

        No solution can hold any other record. Such a record can still sway a backend's ranking,
        so ``whole_packages`` keeps every record of each package that is reached.
        """
        left: dict[str, list[Record]] = {}

        def visit(spec: Spec, name: str) -> Found:
            candidates, left[name] = left.get(name, self.named(name)), []
            taken: list[Record] = []
            for record in candidates:
                (taken if whole_packages or _matches(spec, record) else left[name]).append(record)
            needs = [text for record in taken for text in self._needs(record)]
            for extra in spec.extras:
                needs += [t for r in self.named(name) for t in r.extra_depends.get(extra, ())]
            return taken, _readable(needs)

        kept = reach_from(_readable(specs), self._sources.keys, visit).records
        # That a channel has a package at all decides under channel priority, and tells a
        # conflict from a missing package. One record says so.
        present = {(record.channel, record.name) for record in kept}
        others = {(r.channel, name): r for name, records in left.items() for r in records}
        kept += [record for key, record in others.items() if key not in present]
        return sorted(kept, key=self._position.__getitem__)

    def _needs(self, record: Record) -> Iterator[str]:
        yield from record.depends
        # With add_pip, conda gives python a dependency on pip, and libmamba the reverse too.
        if self._add_pip and record.name in _PIP_PAIR:
            yield _PIP_PAIR[record.name]
        for feature in words(record.fields.get("features")):
            yield from self._trackers[feature]


def _readable(texts: Iterable[str]) -> Iterator[Spec]:
    for text in dict.fromkeys(texts):
        with suppress(SpecError):  # the record that has it is reported when it is converted
            yield spec_of(text)


def _matches(spec: Spec, record: Record) -> bool:
    try:
        return spec.matches(record)
    except SpecError:
        return False


def fields_matched_on(specs: Iterable[str]) -> set[str]:
    """Return the record fields that specs name in brackets, such as sha256."""
    parsed = [MatchSpec(text) for text in specs if "[" in text]
    return {field for field in MatchSpec.FIELD_NAMES if any(field in spec for spec in parsed)}
