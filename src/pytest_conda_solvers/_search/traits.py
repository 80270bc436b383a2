"""The ingredients that a finding needs. With its symptom, they stand for its cause."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ..models import Package, TestInput, listed
from .edits import merge_channels


def _without_specs(given: TestInput, drop: Callable[[str, str], bool]) -> TestInput:
    def kept(package: Package, key: str) -> list[str] | None:
        return [text for text in listed(getattr(package, key)) if not drop(key, text)] or None

    packages = [
        replace(p, depends=kept(p, "depends"), constrains=kept(p, "constrains"))
        for p in given.packages
    ]
    return replace(given, packages=packages)


def _without_virtual(given: TestInput) -> TestInput:
    given = _without_specs(given, lambda _, text: text.startswith("__"))
    return replace(given, virtual_packages={})


def _without_modifier(name: str) -> Callable[[TestInput], TestInput]:
    return lambda g: replace(g, update_modifier=None) if g.update_modifier == name else g


_WITHOUT: dict[str, Callable[[TestInput], TestInput]] = {
    "installed": lambda given: replace(given, prefix=None, history_specs=None),
    "remove": lambda given: replace(given, specs_to_remove=None),
    "update": lambda given: replace(given, command=None),
    "all": _without_modifier("update_all"),
    "deps": _without_modifier("update_deps"),
    "frozen": _without_modifier("freeze_installed"),
    "constraint": lambda given: _without_specs(given, lambda key, _: key == "constrains"),
    "pin": lambda given: replace(given, pinned_packages=None, pinned_file=None),
    "virtual": _without_virtual,
    "channels": merge_channels,
}


def traits_of(given: TestInput) -> tuple[str, ...]:
    """Return the traits that there is something to take away of."""
    return tuple(name for name, without in _WITHOUT.items() if without(given) != given)


def without(given: TestInput, traits: Iterable[str]) -> TestInput:
    for name in traits:
        given = _WITHOUT[name](given)
    return given
