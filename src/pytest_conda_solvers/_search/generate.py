"""Make small random worlds that are rich in conflicts.

A world depends on its seed and index alone, so any number of workers sees the same worlds.
Each is one that a user could be in: the prefix is consistent with its records, history and
pins, and only installed packages are updated or removed. No choice aims at a known fault. Two
favour real conflicts over dead ends: most specs match some record, and most requests are drawn
until their specs clash with each other or with what is installed.
"""

from random import Random
from typing import Any, TypeVar

from .._oracle.sat import find_state
from .._specs import Reading
from .._world.channels import INLINE_CHANNEL, record_of
from .._world.records import Record, Spec, spec_of
from .._world.world import DEFAULT_SUBDIRS, World
from ..models import Package, TestInput

T = TypeVar("T")

_SECOND_CHANNEL = "extra"
_VIRTUAL = "__cuda"
_VERSIONS = (1, 2, 3)
_BUILDS = ("x", "y")
_DRAWS = 12


def generate(seed: int, index: int) -> TestInput:
    return _Generator(Random(f"{seed}/{index}")).world()


class _Generator:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.names = list("abcdef"[: random.randint(3, 6)])
        if self.chance(0.1):
            self.names[-1] = "python"  # the one name that backends pin by themselves
        self.with_builds = [name for name in self.names if self.chance(0.2)]
        self.records = {name: self.records_of(name) for name in self.names}
        self.two_channels = self.chance(0.25)
        self.virtual = self.chance(0.2)
        self.cycles = self.chance(0.6)
        self.depends_range = random.choice(((0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (1, 2)))
        self.constraint_rate = random.choice((0, 0.3, 0.6))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def some(self, items: list[T], most: int) -> list[T]:
        return self.random.sample(items, self.random.randint(1, min(most, len(items))))

    def world(self) -> TestInput:
        packages = [package for name in self.names for package in self.packages_of(name)]
        fields: dict[str, Any] = {"packages": packages}
        system = []
        if self.virtual and self.chance(0.8):
            version = str(self.random.choice(_VERSIONS))
            fields["virtual_packages"] = {_VIRTUAL: version}
            system = [_record(_VIRTUAL, version, "0")]
        channels = sorted({package.channel or INLINE_CHANNEL for package in packages})
        if len(channels) > 1:
            fields["channels"] = self.random.sample(channels, len(channels))
            fields["channel_priority"] = self.random.choice((None, "strict", "disabled"))
        records = [record_of(package, DEFAULT_SUBDIRS[0]) for package in packages]
        tries = self.random.choice((0, 1, 3, 3))
        installed = max(
            (self.installed(records, system) for _ in range(tries)), key=len, default={}
        )
        if installed:
            fields["prefix"] = [_reference(record, len(channels)) for record in installed.values()]
            asked = self.some(list(installed), 3)
            fields["history_specs"] = [self.spec_for(installed[name], 0.6) for name in asked]
        if self.chance(0.2):
            name = self.random.choice(self.names)
            pin = self.spec_for(installed[name], 0.1) if name in installed else self.spec(name, 0)
            fields[self.random.choice(("pinned_packages", "pinned_file"))] = [pin]
        return TestInput(**fields, **self.request(_RememberingWorld(TestInput(**fields))))

    def records_of(self, name: str) -> list[Record]:
        return [
            _record(name, _version(name, version), build)
            for version in sorted(self.random.sample(_VERSIONS, self.random.choice((1, 2, 2, 3))))
            for build in (sorted(self.some(list(_BUILDS), 2)) if name in self.with_builds else "0")
        ]

    def packages_of(self, name: str) -> list[Package]:
        return [
            Package(
                name=name,
                version=record.version,
                build=record.build,
                build_number=self.random.randint(0, 1) if name in self.with_builds else 0,
                depends=self.depends_of(name) or None,
                constrains=self.constrains_of(name) or None,
                noarch="generic" if self.chance(0.05) else None,
                channel=channel,
            )
            for record in self.records[name]
            for channel in (self.some([None, _SECOND_CHANNEL], 2) if self.two_channels else [None])
        ]

    def depends_of(self, name: str) -> list[str]:
        others = [n for n in self.names if n > name or (self.cycles and n != name)]
        count = min(self.random.randint(*self.depends_range), len(others))
        depends = [self.likely_spec(other, 0.3) for other in self.random.sample(others, count)]
        if self.virtual and self.chance(0.15):
            depends.append(self.spec(_VIRTUAL, 0.3))
        return depends

    def constrains_of(self, name: str) -> list[str]:
        others = [n for n in self.names if n != name] + [_VIRTUAL] * self.virtual
        if not self.chance(self.constraint_rate):
            return []
        return [self.spec(other, 0) for other in self.some(others, 2)]

    def spec(self, name: str, bare: float) -> str:
        """Return a spec, which is only the name with the probability ``bare``."""
        if self.chance(bare):
            return name
        if name in self.with_builds and self.chance(0.4):
            return f"{name} * {self.random.choice(_BUILDS)}"
        low, mid, high = (_version(name, version) for version in _VERSIONS)
        exact = self.random.choice((low, mid, high))
        ranges = (f">={mid}", f">={high}", f"<{mid}", f"<{high}", f">{low},<{high}")
        points = (f"=={exact}", f"!={exact}", f"{exact}.*", f"{low}|{high}")
        return f"{name} {self.random.choice((*ranges, *points))}"

    def spec_for(self, record: Record, bare: float) -> str:
        """Return a spec that the record matches."""
        text = self.spec(record.name, bare)
        while not _matches(text, record):
            text = self.spec(record.name, 0)
        return text

    def likely_spec(self, name: str, bare: float) -> str:
        """Return a spec that most often has a match in the channels."""
        if self.chance(0.1):
            return self.spec(name, bare)
        return self.spec_for(self.random.choice(self.records[name]), bare)

    def installed(self, records: list[Record], system: list[Record]) -> dict[str, Record]:
        """Pick one record of most packages, and drop records until the rest are consistent."""
        state = {
            name: self.random.choice([record for record in records if record.name == name])
            for name in self.names
            if self.chance(0.8)
        }
        fixed = {record.name: record for record in system}
        while broken := [name for name in state if not _fits(state[name], state | fixed)]:
            del state[self.random.choice(broken)]
        return state

    def request(self, world: World) -> dict[str, Any]:
        installed = list(world.installed)
        roll = self.random.random() if installed else 1
        if roll < 0.12:
            return {"specs_to_remove": self.some(installed, 2)}
        if roll < 0.24:
            return {"command": "update", "specs_to_add": self.some(installed, 2)}
        if roll < 0.32:
            return {"command": "update", "update_modifier": "update_all"}
        for draws_left in reversed(range(_DRAWS if self.chance(0.7) else 1)):
            specs = [self.likely_spec(name, 0.65) for name in self.some(self.names, 3)]
            if draws_left and _clash(world, specs):
                break
        request: dict[str, Any] = {"specs_to_add": specs}
        if installed:
            modifiers = (None, None, None, "freeze_installed", "update_deps")
            request["update_modifier"] = self.random.choice(modifiers)
        return request


class _RememberingWorld(World):
    """Each draw of a request would match the same specs against the same records again."""

    def __init__(self, given: TestInput) -> None:
        super().__init__(given, {})
        self._matches: dict[tuple[Spec, Record], bool] = {}

    def matches(self, spec: Spec, record: Record, reading: Reading = Reading.USUAL) -> bool:
        if (spec, record) not in self._matches:
            self._matches[spec, record] = super().matches(spec, record, reading)
        return self._matches[spec, record]


def _clash(world: World, texts: list[str]) -> bool:
    """Whether each spec can be met, but not all of them beside the installed records."""
    specs = [spec_of(text) for text in texts]
    everything = [*specs, *map(spec_of, world.installed)]
    if len(everything) == 1:
        return False
    if find_state(world, everything, lambda r: world.installed.get(r.name, r) is r) is not None:
        return False
    return all(find_state(world, [spec]) is not None for spec in specs)


def _record(name: str, version: str, build: str) -> Record:
    return Record("", "", "", {"name": name, "version": version, "build": build})


def _version(name: str, number: int) -> str:
    return f"3.{number}" if name == "python" else str(number)


def _reference(record: Record, channels: int) -> str:
    short = f"{record.name}-{record.version}-{record.build}"
    return f"{record.channel}::{short}" if channels > 1 else short


def _matches(text: str, record: Record) -> bool:
    return spec_of(text).matches(record)


def _fits(record: Record, state: dict[str, Record]) -> bool:
    def found(text: str) -> Record | None:
        return state.get(spec_of(text).name)

    return all(map(found, record.depends)) and all(
        _matches(text, other)
        for text in (*record.depends, *record.constrains)
        if (other := found(text))
    )
