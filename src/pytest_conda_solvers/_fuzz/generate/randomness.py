"""Random choices that know what the backend can be asked."""

from collections.abc import Container, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class WorldRandom(Random):
    capabilities: Container[str] = ()

    def chance(self, probability: float, capability: str = "") -> bool:
        """Never true for a backend that lacks the capability."""
        return self.random() < probability and (not capability or capability in self.capabilities)

    def some(self, items: Sequence[T], most: int) -> list[T]:
        return self.sample(items, self.randint(1, min(most, len(items))))


def random_of(seed: str, capabilities: Container[str]) -> WorldRandom:
    random = WorldRandom(seed)
    random.capabilities = capabilities
    return random
