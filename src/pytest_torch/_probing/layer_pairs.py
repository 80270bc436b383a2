"""Find which module of one implementation stands for which of another.

The surest evidence is used first: the user's map, weights with the same values, the same path and
class, the place among modules that are already paired, and last the same path alone.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from torch import nn

from pytest_torch._errors import known_names

Modules = dict[str, nn.Module]


def paired(ours: Modules, theirs: Modules, given: Mapping[str, str]) -> dict[str, str]:
    """Paths to paths. Both sides hold the modules that ran, in the order of their first return."""
    pairs = {"": ""}

    def free(paths: Iterable[str], side: int) -> list[str]:
        taken = set(pairs.values() if side else pairs)
        return [path for path in paths if path not in taken]

    def by(key: Callable[[int, str], Hashable], *, unique: bool = False) -> None:
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, modules in enumerate((ours, theirs)):
            for path in free(modules, side):
                groups[key(side, path)][side].append(path)
        for found, (left, right) in groups.items():
            if found and len(left) == len(right) and (len(left) == 1 or not unique):
                pairs.update(zip(left, right, strict=True))

    for left, right in sorted(given.items(), key=lambda pair: -len(pair[0])):
        known_names(left, _with_ancestors(ours), "module in module_map")
        known_names(right, _with_ancestors(theirs), "module of the reference in module_map")
        for path in free(ours, 0):
            twin = f"{right}.{path.removeprefix(left).lstrip('.')}".strip(".")
            if _within(path, left) and twin in theirs:
                pairs[path] = twin

    def kind(side: int, path: str) -> str:
        return type((ours, theirs)[side][path]).__name__

    def weights(side: int, path: str) -> Hashable:
        return _fingerprint((ours, theirs)[side][path])

    def contents(side: int, path: str) -> Hashable:
        return frozenset(pair[0] for pair in pairs.items() if _within(pair[side], path))

    def place(side: int, path: str) -> Hashable:
        around = max(
            (p for p in pairs.items() if _within(path, p[side])), key=lambda p: len(p[side])
        )
        return around, kind(side, path)

    def neighbours(side: int, path: str) -> Hashable:
        """For a layer that was swapped for another class, such as an activation."""
        modules = (ours, theirs)[side]
        order, names = list(modules), {pair[side]: pair[0] for pair in pairs.items()}
        around = [names.get(each) for each in order[order.index(path) - 1 :][:3:2]]
        idle = isinstance(modules[path], nn.Dropout | nn.Identity)
        return None if idle or len(around) < 2 or None in around else tuple(around)

    by(weights, unique=True)
    by(lambda side, path: (path, kind(side, path)))
    by(weights)
    by(contents)
    by(place)
    by(neighbours)
    by(lambda _, path: path)
    return pairs


def _within(path: str, outer: str) -> bool:
    return not outer or path == outer or path.startswith(f"{outer}.")


def _with_ancestors(paths: Iterable[str]) -> set[str]:
    return {".".join(path.split(".")[:n]) for path in paths for n in range(path.count(".") + 2)}


def _fingerprint(module: nn.Module) -> Hashable:
    """Of its largest own parameter, and the same after any transpose or permutation."""
    own = [p.detach() for p in module.parameters(recurse=False) if p.is_floating_point()]
    if not own or not (largest := max(own, key=lambda p: p.numel())).numel():
        return None
    return largest.numel(), float(largest.min()), float(largest.max())
