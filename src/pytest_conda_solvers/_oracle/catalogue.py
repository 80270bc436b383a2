"""The records of a world by package, and which of them match a spec.

A package's records are sorted by version, so a set of them is a *mask*: an integer whose bit
``i`` stands for record ``i``. A range of versions is one run of bits, whatever its length.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

from .._specs import Reading, Spec, SpecError, Version, version_of
from .._world.records import Record, specs_in
from .rules import Rules

Masks = Mapping[str, int]
"""By the name of the package."""
NO_MASKS: Masks = MappingProxyType({})


class Catalogue:
    def __init__(self, rules: Rules, supposed: Sequence[Record] = ()) -> None:
        """``supposed`` records join the world's. Unless virtual, each stands for any build."""
        self.rules = rules
        self.supposed = supposed
        self._candidates: dict[str, tuple[list[Record], list[Version]]] = {}
        self._places: dict[Record, int] = {}
        self._masks: dict[tuple[str, Reading], Masks] = {}

    def supposing(self, supposed: Sequence[Record]) -> "Catalogue":
        """Return a catalogue with these records too. It starts with all that still holds."""
        other, names = Catalogue(self.rules, supposed), {record.name for record in supposed}
        other._candidates = {n: each for n, each in self._candidates.items() if n not in names}
        other._places = {r: place for r, place in self._places.items() if r.name not in names}
        other._masks = {
            key: masks for key, masks in self._masks.items() if masks and names.isdisjoint(masks)
        }
        return other

    def names(self) -> set[str]:
        return {*self.rules.world.names(), *self.rules.virtual}

    def candidates(self, name: str) -> list[Record]:
        """Return the records of a package that a state may hold, the oldest first."""
        return self._sorted(name)[0]

    def masks(self, spec: Spec, reading: Reading | None = None) -> Masks:
        """Return the records that match, for each package that has any."""
        key = spec.text, self.rules.reading if reading is None else reading
        if (masks := self._masks.get(key)) is None:
            names = (
                sorted(filter(spec.takes_name, self.names())) if spec.is_pattern else [spec.name]
            )
            masks = self._masks[key] = {n: m for n in names if (m := self._mask(spec, n, key[1]))}
        return masks

    def matching(self, spec: Spec) -> list[Record]:
        return [r for name, mask in self.masks(spec).items() for r in self.records(name, mask)]

    def records(self, name: str, mask: int) -> list[Record]:
        candidates = self.candidates(name)
        return [record for start, end in runs(mask) for record in candidates[start:end]]

    def mask_of(self, records: Iterable[Record]) -> int:
        """Return the mask of some candidates of one package."""
        mask = 0
        for record in records:
            if (place := self._places.get(record)) is None:
                self._sorted(record.name)
                place = self._places[record]
            mask |= 1 << place
        return mask

    def _mask(self, spec: Spec, name: str, reading: Reading) -> int:
        mask = spec.select_versions(self._sorted(name)[1], reading)
        if spec.version_only:
            return mask
        matches = self.rules.world.matches
        records = self.records(name, mask)
        any_build = () if name.startswith("__") else self.supposed
        return self.mask_of(r for r in records if r in any_build or matches(spec, r, reading))

    def _sorted(self, name: str) -> tuple[list[Record], list[Version]]:
        if name not in self._candidates:
            virtual = self.rules.virtual.get(name)
            own = [virtual] if virtual else self.rules.world.candidates(name)
            # Of equals, the first that the world lists counts as the newest.
            records = [*(r for r in self.supposed if r.name == name), *reversed(own)]
            try:
                records.sort(key=_age)
            except SpecError:
                specs_in(records)  # says which record it is
                raise
            self._candidates[name] = records, [version_of(r.version) for r in records]
            self._places.update((record, place) for place, record in enumerate(records))
        return self._candidates[name]


def _age(record: Record) -> tuple[object, ...]:
    return version_of(record.version).key, record.build_number


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each run of set bits, as a slice has them."""
    while mask:
        lowest = mask & -mask
        carried = mask + lowest
        yield lowest.bit_length() - 1, (carried & -carried).bit_length() - 1
        mask &= carried
