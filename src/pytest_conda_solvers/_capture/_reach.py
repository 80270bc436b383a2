"""Find the records that a request can reach, in repodata that is too big to keep whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

import msgspec
from conda import CondaError
from conda.models.match_spec import MatchSpec

from .._errors import SolverTestsError
from .._world.records import Record, spec_of

_PIP_PAIR = {"python": "pip", "pip": "python"}


class _Repodata(msgspec.Struct):
    packages: dict[str, msgspec.Raw] = {}
    conda: dict[str, msgspec.Raw] = msgspec.field(default={}, name="packages.conda")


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
        self._raw: dict[str, list[tuple[int, str, str, str, msgspec.Raw]]] = defaultdict(list)
        self._decoded: dict[str, list[Record]] = {}
        self._position: dict[Record, int] = {}
        self._trackers: dict[str, set[str]] = defaultdict(set)
        self.size = 0

    def add(self, channel: str, subdir: str, repodata: Path) -> None:
        """Add one subdir. Of a record in both formats, only the one that conda prefers counts."""
        head = msgspec.json.Decoder(_Head)
        try:
            parsed = msgspec.json.decode(repodata.read_bytes() or b"{}", type=_Repodata)
            newer = {} if self._only_tar_bz2 else parsed.conda
            for fn, raw in (*parsed.packages.items(), *newer.items()):
                if f"{fn.removesuffix('.tar.bz2')}.conda" not in newer:
                    record = head.decode(raw)
                    self._raw[record.name].append((self.size, channel, subdir, fn, raw))
                    self.size += 1
                    for feature in words(record.track_features):
                        self._trackers[feature].add(record.name)
        except msgspec.DecodeError as error:
            raise SolverTestsError(
                f"the {subdir} repodata of {channel} is broken ({error}). Index that channel again."
            ) from None

    def named(self, name: str) -> list[Record]:
        if name not in self._decoded:
            positions = {
                Record(channel, subdir, fn, msgspec.json.decode(raw)): position
                for position, channel, subdir, fn, raw in self._raw.get(name, ())
            }
            self._decoded[name] = list(positions)
            self._position.update(positions)
        return self._decoded[name]

    def reach(self, specs: Iterable[str], whole_packages: bool) -> list[Record]:
        """Return what the specs match, what that depends on, and so on, in repodata's order.

        No solution can hold any other record. Such a record can still sway a backend's ranking,
        so ``whole_packages`` keeps every record of each package that is reached.
        """
        pending = list(dict.fromkeys(specs))
        seen = set(pending)
        left: dict[str, list[Record]] = {}
        kept: list[Record] = []
        while pending:
            try:
                spec = spec_of(pending.pop())
            except (CondaError, ValueError):
                continue  # the record that has it is reported when it is converted
            for name in matching(self._raw, spec.name) if "*" in spec.name else [spec.name]:
                candidates, left[name] = left.get(name, self.named(name)), []
                for record in candidates:
                    if whole_packages or _matches(spec.text, record):
                        kept.append(record)
                        new = set(self._needs(record)) - seen
                        seen |= new
                        pending += new
                    else:
                        left[name].append(record)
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


def _matches(text: str, record: Record) -> bool:
    try:
        return spec_of(text).matches(record)
    except (CondaError, ValueError):
        return False


def fields_matched_on(specs: Iterable[str]) -> set[str]:
    """Return the record fields that specs name in brackets, such as sha256."""
    parsed = [MatchSpec(text) for text in specs if "[" in text]
    return {field for field in MatchSpec.FIELD_NAMES if any(field in spec for spec in parsed)}
