"""The ingredients that a finding needs. With its symptom, they stand for its cause.

Any setting, any field of a record and any key of a spec that has no trait of its own here is a
trait under its name, so that nothing new in the format is grouped with what does not need it.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from .._shrink.edits import DETAILS, SETTINGS, merge_channels
from .._shrink.rewrite import SPELLINGS, map_relations, map_specs, specs_of, without_field
from .._specs import spec_of
from ..models import Package, TestInput

Removal = Callable[[TestInput], TestInput]

_VIRTUAL = ("virtual_packages", "override_cuda", "override_cuda_arch", "override_glibc")
_NAMES = {"command": "update", "update_all": "all", "update_deps": "deps"}
_NAMES |= {"freeze_installed": "frozen", "specs_satisfied_skip_solve": "satisfied"}
_BY_VALUE = ("update_modifier", "deps_modifier", "channel_priority")
# These only tell records apart, or serve a field of a spec.
_NO_TRAIT = {"channels", "build_number", "flags", "extra_depends", *_VIRTUAL}


def _without_virtual(given: TestInput) -> TestInput:
    given = map_relations(given, lambda _, __, text: None if text.startswith("__") else text)
    return SETTINGS.apply(given, set(_VIRTUAL))


def _without_constraints(given: TestInput) -> TestInput:
    return map_relations(given, lambda _, key, text: None if key == "constrains" else text)


def _without_key(key: str, given: TestInput) -> TestInput:
    return map_specs(given, lambda text: without_field(text, key))


def _without_spelling(pattern: str, given: TestInput) -> TestInput:
    return map_specs(given, lambda text: spec_of(text).name if re.search(pattern, text) else text)


_OWN: dict[str, Removal] = {
    "installed": lambda given: replace(given, prefix=None, history_specs=None),
    "remove": lambda given: replace(given, specs_to_remove=None),
    "constraint": _without_constraints,
    "pin": lambda given: replace(given, pinned_packages=None, pinned_file=None),
    "virtual": _without_virtual,
    "channels": merge_channels,
}


def _removals(given: TestInput) -> dict[str, Removal]:
    """Return, for each trait of an input, how to take it away."""
    found = {name: remove for name, remove in _OWN.items() if remove(given) != given}
    for edit in (SETTINGS, DETAILS):
        for key in edit.items(given):
            if key not in _NO_TRAIT:
                # track_features is both a setting and a field of a record.
                both = edit is SETTINGS and key in Package.__struct_fields__
                found[_name(given, key) + ("-setting" if both else "")] = partial(
                    _reset, edit.apply, key
                )
    texts = specs_of(given)
    for name, pattern in SPELLINGS.items():
        if any(re.search(pattern, text) for text in texts):
            found[name] = partial(_without_spelling, pattern)
    for key in sorted({key for text in texts for key in spec_of(text).fields}):
        if key not in ("version", "build"):
            found[f"{key}-spec"] = partial(_without_key, key)
    return found


def _reset(
    apply: Callable[[TestInput, set[str]], TestInput], key: str, given: TestInput
) -> TestInput:
    return apply(given, {key})


def _name(given: TestInput, key: str) -> str:
    if key == "repodata":
        ways = given.repodata.values()
        words = {w for e in ways for w in (e.served_as, e.base_url and "base-url") if w}
        return "-".join(sorted(map(str, words))) or "relations"
    word = getattr(given, key) if key in _BY_VALUE else key
    return _NAMES.get(word, word).replace("_", "-")


def traits_of(given: TestInput) -> tuple[str, ...]:
    return tuple(_removals(given))


def only_with(given: TestInput, traits: Iterable[str]) -> TestInput:
    """Return the input without its other traits."""
    kept = set(traits)
    for name, remove in _removals(given).items():
        given = given if name in kept else remove(given)
    return given
