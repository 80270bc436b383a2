"""The records of a world by package, and which of them match a spec.

A package's records are sorted by version, so a set of them is a *mask*: an integer whose bit
``i`` stands for record ``i``. A range of versions is one run of bits, whatever its length.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from .._specs import Reading, Spec, SpecError, Version, version_of
from .._world.records import Record, specs_in
from .rules import Rules

Masks = Mapping[str, int]
"""By the name of the package. None of them is 0."""


class Catalogue:
    def __init__(
        self,
        rules: Rules,
        supposed: Sequence[Record] = (),
        admit: Callable[[Record], bool] = lambda record: True,
    ) -> None:
        """``supposed`` records stand for any build of their version, and join the world's."""
        self.rules = rules
        self.supposed = supposed
        self._admit = admit
        self._candidates: dict[str, tuple[list[Record], list[Version]]] = {}
        self._places: dict[Record, int] = {}
        self._masks: dict[tuple[str, Reading], Masks] = {}

    def candidates(self, name: str) -> list[Record]:
        """Return the records of a package that a state may hold, the oldest first."""
        return self._sorted(name)[0]

    def masks(self, spec: Spec, reading: Reading | None = None) -> Masks:
        key = spec.text, self.rules.reading if reading is None else reading
        if (masks := self._masks.get(key)) is None:
            names = [spec.name]
            if spec.is_pattern:
                known = {*self.rules.world.names(), *self.rules.virtual}
                names = sorted(filter(spec.takes_name, known))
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
            if record not in self._places:
                self._sorted(record.name)
            mask |= 1 << self._places[record]
        return mask

    def _mask(self, spec: Spec, name: str, reading: Reading) -> int:
        mask = spec.select_versions(self._sorted(name)[1], reading)
        if spec.version_only:
            return mask
        matches = self.rules.world.matches
        records = self.records(name, mask)
        return self.mask_of(r for r in records if r in self.supposed or matches(spec, r, reading))

    def _sorted(self, name: str) -> tuple[list[Record], list[Version]]:
        if name not in self._candidates:
            virtual = self.rules.virtual.get(name)
            own = [virtual] if virtual else self.rules.world.candidates(name)
            records = [*filter(self._admit, own), *(r for r in self.supposed if r.name == name)]
            try:
                # Of equals, the first that the world lists counts as the newest.
                records = sorted(records[::-1], key=_age)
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
