"""Notice when dropping records has made up a conflict that the original did not have."""

from msgspec.structs import replace

from .._oracle.sat import find_state
from .._world.records import spec_of
from .._world.world import World
from ..models import TestInput, listed

_DEMANDS = ("specs_to_add", "pinned_packages", "pinned_file")


class ConflictGuard:
    """Without it, every conflict would shrink to one record that needs a missing package."""

    def __init__(self, world: World) -> None:
        self._unmet = _unmet(world)
        self._needed = [
            (key, text)
            for key in _DEMANDS
            for text in listed(getattr(world.input, key))
            if _is_satisfiable(_without(world.input, key, text))
        ]

    def allows(self, world: World) -> bool:
        """Whether no spec has lost its last match, and each demand is still part of the cause."""
        return _unmet(world) <= self._unmet and all(
            _is_satisfiable(_without(world.input, key, text)) for key, text in self._needed
        )


def _unmet(world: World) -> set[str]:
    """Return the requested names and specs, and the dependencies, that nothing matches."""
    records = {name: world.candidates(name) for name in world.names()}
    texts = {text for each in records.values() for r in each for text in world.depends(r)}
    texts.update(text for spec in world.add for text in (spec.name, spec.text))
    records |= {record.name: [record] for record in world.virtual}
    return {
        spec.text
        for spec in map(spec_of, texts)
        if not any(world.matches(spec, record) for record in records.get(spec.name, ()))
    }


def _without(given: TestInput, key: str, text: str) -> TestInput:
    return replace(given, **{key: [each for each in listed(getattr(given, key)) if each != text]})


def _is_satisfiable(given: TestInput) -> bool:
    return find_state(World(given, {})) is not None
