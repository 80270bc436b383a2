"""The ways to take something out of the input of a case.

An edit lists its items in an input, and returns the input without some of them. What referred
to a dropped package or channel goes with it, so that the result is still a well-formed case.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from msgspec.structs import fields, replace

from .._world.channels import INLINE_CHANNEL, record_of
from .._world.records import Record, parse_reference, spec_of
from .._world.world import DEFAULT_SUBDIRS
from ..models import Package, Repodata, TestInput, listed
from .rewrite import (
    REQUEST,
    ROOTS,
    SPEC_LISTS,
    SPELLINGS,
    entries,
    map_records,
    map_relations,
    map_specs,
    relations_of,
    simpler_spellings,
    specs_of,
    unique,
    with_lists,
    without_field,
)
from .rewrite import records_of as records_of

_LISTS = ("prefix", *SPEC_LISTS, "track_features", "pip_installed")
_SETTINGS = [f.name for f in fields(TestInput) if f.name not in ("packages", "prefix", *ROOTS)]
_DETAILS = [
    f.name
    for f in fields(Package)
    if f.name not in ("name", "version", "build", "channel", "depends", "constrains")
]
_NO_INPUT = TestInput()
_NO_PACKAGE = Package(name="-", version="-")


@dataclass(frozen=True)
class Edit:
    items: Callable[[TestInput], list[Any]]
    apply: Callable[[TestInput, set[Any]], TestInput]


def root_names(given: TestInput) -> set[str]:
    """Return the names that the request, the history and the pins mention."""
    return {_name(text) for key in ROOTS for text in entries(given, key)}


def starting_names(given: TestInput) -> set[str]:
    """Return the names from which a backend follows dependencies."""
    others = (e for key in ("prefix", "pip_installed") for e in entries(given, key))
    installed = {
        e.rpartition("::")[2].rsplit("-", 2)[0] if isinstance(e, str) else e.name for e in others
    }
    return root_names(given) | installed | ({"pip"} if given.add_pip else set())


def _name(text: str) -> str:
    return spec_of(text).name


def _record(package: Package, given: TestInput) -> Record:
    return record_of(package, _platform(given))


def _platform(given: TestInput) -> str:
    return next((s for s in listed(given.subdirs) if s != "noarch"), DEFAULT_SUBDIRS[0])


def _key(package: Package) -> tuple[str, str, str]:
    """Copies of a record (installed, in another channel or format) are edited as one."""
    return package.name, package.version, package.build


def _tidy(before: TestInput, given: TestInput) -> TestInput:
    """Drop the prefix entries, history and channels whose records are gone."""
    by_name: dict[str, list[Package]] = {}
    for package in given.packages:
        by_name.setdefault(package.name, []).append(package)

    def is_held(entry: str | Package) -> bool:
        if isinstance(entry, Package):
            return True
        wanted = parse_reference(entry, _platform(given))
        return any(wanted.matches(_record(p, given).dist) for p in by_name.get(wanted.name, ()))

    given = with_lists(given, prefix=list(filter(is_held, entries(given, "prefix"))))
    gone = installed_names(before) - installed_names(given)
    history = [text for text in listed(given.history_specs) if _name(text) not in gone]
    filled = {package.channel or INLINE_CHANNEL for package in given.packages}
    members = {k: [c for c in each if c in filled] for k, each in given.multichannels.items()}
    given = replace(given, multichannels={name: each for name, each in members.items() if each})
    channels = [c for c in listed(given.channels) if c in filled or c in given.multichannels]
    emptied = {package.channel or INLINE_CHANNEL for package in before.packages} - filled
    served = {name: each for name, each in given.repodata.items() if name not in emptied}
    return with_lists(replace(given, repodata=served), history_specs=history, channels=channels)


def installed_names(given: TestInput) -> set[str]:
    return starting_names(TestInput(prefix=given.prefix))


def _names(given: TestInput) -> list[str]:
    """Nearest to the request first, since the shrinker starts at the end of a list."""
    needs: dict[str, set[str]] = {}
    for package in records_of(given):
        texts = (text for key, text in relations_of(package) if key != "constrains")
        needs.setdefault(package.name, set()).update(texts)
    order = [*sorted(root_names(given)), *sorted(starting_names(given) - root_names(given))]
    seen = set(order)
    for name in order:
        fresh = sorted(set(map(_name, needs.get(name, ()))) - seen)
        seen.update(fresh)
        order += fresh
    return [name for name in order if name in needs] + sorted(needs.keys() - seen)


def _drop_names(given: TestInput, names: set[str]) -> TestInput:
    """Drop packages as if they had never existed: their records, and all specs on them."""
    smaller = map_records(given, lambda package: None if package.name in names else package)
    smaller = map_specs(smaller, lambda text: None if _name(text) in names else text)
    smaller = replace(smaller, add_pip=given.add_pip and "pip" not in names)
    return _tidy(given, smaller)


def _record_keys(given: TestInput) -> list[int]:
    return list(range(len(records_of(given))))


def _drop_records(given: TestInput, indexes: set[int]) -> TestInput:
    gone = {id(package) for index, package in enumerate(records_of(given)) if index in indexes}
    return _tidy(given, map_records(given, lambda p: None if id(p) in gone else p))


def _drop_with_dependants(given: TestInput, indexes: set[int]) -> TestInput:
    """Also drop each record that would be left with a dependency on a missing package."""
    packages = records_of(given)
    by_name: dict[str, list[tuple[int, Record]]] = {}
    users: dict[str, list[int]] = {}
    for index, package in enumerate(packages):
        by_name.setdefault(package.name, []).append((index, _record(package, given)))
        for text in listed(package.depends):
            users.setdefault(text, []).append(index)
    providers = {
        text: {i for i, r in by_name.get(_name(text), ()) if spec_of(text).matches(r)}
        for text in users
    }
    gone = set(indexes)
    while lost := [text for text, each in providers.items() if each and each <= gone]:
        for text in lost:
            del providers[text]
            gone.update(users[text])
    return _drop_records(given, gone)


def _list_items(given: TestInput) -> list[tuple[str, Any]]:
    places = [(key, index) for key in _LISTS for index in range(len(entries(given, key)))]
    return [*places, *(("virtual_packages", name) for name in given.virtual_packages)]


def _drop_list_items(given: TestInput, places: set[tuple[str, Any]]) -> TestInput:
    lists = {
        key: [e for index, e in enumerate(entries(given, key)) if (key, index) not in places]
        for key in _LISTS
    }
    system = given.virtual_packages.items()
    virtual = {name: value for name, value in system if ("virtual_packages", name) not in places}
    return _tidy(given, replace(with_lists(given, **lists), virtual_packages=virtual))


def _relations(given: TestInput) -> Iterator[tuple[object, str, str]]:
    for package in records_of(given):
        yield from ((_key(package), key, text) for key, text in relations_of(package))


def _drop_relations(given: TestInput, chosen: set[Any]) -> TestInput:
    return map_relations(given, lambda p, key, t: None if (_key(p), key, t) in chosen else t)


def _edges(given: TestInput) -> list[tuple[str, str, str]]:
    return unique(
        (package.name, key, _name(text))
        for package in records_of(given)
        for key, text in relations_of(package)
    )


def _drop_edges(given: TestInput, chosen: set[Any]) -> TestInput:
    """Drop what all records of one package demand of another package."""
    return map_relations(given, lambda p, key, t: None if (p.name, key, _name(t)) in chosen else t)


def _narrow_specs(given: TestInput) -> list[tuple[object, str, str]]:
    """Constraints and pins are left out: with only a name, they mean something else."""
    own = [(None, key, text) for key in (*REQUEST, "history_specs") for text in entries(given, key)]
    depends = (item for item in _relations(given) if item[1] == "depends")
    return unique(item for item in (*own, *depends) if item[2] != _name(item[2]))


def _widen_specs(given: TestInput, chosen: set[Any]) -> TestInput:
    lists = {
        key: [_name(t) if (None, key, t) in chosen else t for t in entries(given, key)]
        for key in ROOTS
    }
    return map_relations(
        with_lists(given, **lists), lambda p, k, t: _name(t) if (_key(p), k, t) in chosen else t
    )


def _respellings(given: TestInput) -> list[tuple[str, str]]:
    odd = (t for t in specs_of(given) if any(re.search(each, t) for each in SPELLINGS.values()))
    return [(text, simpler) for text in odd for simpler in simpler_spellings(text)]


def _respell(given: TestInput, chosen: set[Any]) -> TestInput:
    simpler = dict(sorted(chosen))
    return map_specs(given, lambda text: simpler.get(text, text))


def _spec_fields(given: TestInput) -> list[tuple[str, str]]:
    """A spec with no more than a version and a build is left to ``_widen_specs``."""
    own = (text for key in ROOTS for text in entries(given, key))
    texts = unique([*own, *(text for _, _, text in _relations(given))])
    return [
        (text, key)
        for text in texts
        for key in spec_of(text).fields
        if spec_of(text).fields.keys() - {"version", "build"}
    ]


def _drop_spec_fields(given: TestInput, chosen: set[Any]) -> TestInput:
    def plainer(text: str) -> str:
        return reduce(without_field, [k for k in spec_of(text).fields if (text, k) in chosen], text)

    return map_specs(given, plainer)


def _set_fields(keys: list[str], blank: object, holders: Iterable[object]) -> list[str]:
    return unique(k for h in holders for k in keys if getattr(h, k) != getattr(blank, k))


def _reset(package: Package, keys: Iterable[str]) -> Package:
    return replace(package, **{key: getattr(_NO_PACKAGE, key) for key in keys})


def _reset_details(given: TestInput, keys: set[str]) -> TestInput:
    """Of two copies of a record that are then alike, the later one is dropped."""
    plain = map_records(given, lambda package: _reset(package, keys))
    return replace(plain, packages=_distinct(plain.packages))


def _own_details(given: TestInput) -> list[tuple[object, str]]:
    records = records_of(given)
    return unique(
        (_key(p), key) for p in records for key in _set_fields(_DETAILS, _NO_PACKAGE, [p])
    )


def _reset_own_details(given: TestInput, chosen: set[Any]) -> TestInput:
    return map_records(given, lambda p: _reset(p, (k for k in _DETAILS if (_key(p), k) in chosen)))


def _distinct(packages: list[Package]) -> list[Package]:
    firsts: dict[object, Package] = {}
    for p in packages:
        firsts.setdefault((*_key(p), p.channel, p.subdir, p.format), p)
    return list(firsts.values())


def merge_channels(given: TestInput, _: object = None) -> TestInput:
    """Put every record into one channel. Of two copies, the later one is dropped."""
    merged = map_records(given, lambda package: replace(package, channel=None))
    merged = map_specs(merged, lambda text: without_field(text, "channel"))
    prefix = [e.rpartition("::")[2] if isinstance(e, str) else e for e in entries(merged, "prefix")]
    merged = with_lists(merged, packages=_distinct(merged.packages), prefix=prefix)
    ways = (replace(each, channel_relations=None) for each in given.repodata.values())
    way = next((each for each in ways if each != Repodata()), None)
    served = {INLINE_CHANNEL: way} if way else {}
    return replace(merged, channels=None, multichannels={}, channel_priority=None, repodata=served)


NAMES = Edit(_names, _drop_names)
RECORDS_WITH_DEPENDANTS = Edit(_record_keys, _drop_with_dependants)
RECORDS = Edit(_record_keys, _drop_records)
LIST_ITEMS = Edit(_list_items, _drop_list_items)
DEMANDS = Edit(lambda given: [i for i in _list_items(given) if i[0] in ROOTS], _drop_list_items)
EDGES = Edit(_edges, _drop_edges)
RELATIONS = Edit(lambda given: unique(_relations(given)), _drop_relations)
SPECS = Edit(_narrow_specs, _widen_specs)
SETTINGS = Edit(
    lambda given: _set_fields(_SETTINGS, _NO_INPUT, [given]),
    lambda given, keys: replace(given, **{key: getattr(_NO_INPUT, key) for key in keys}),
)
DETAILS = Edit(lambda given: _set_fields(_DETAILS, _NO_PACKAGE, records_of(given)), _reset_details)
OWN_DETAILS = Edit(_own_details, _reset_own_details)
SPEC_FIELDS = Edit(_spec_fields, _drop_spec_fields)
SPELLING = Edit(_respellings, _respell)
CHANNELS = Edit(lambda given: [] if merge_channels(given) == given else [None], merge_channels)

EVERYTHING = (
    *(NAMES, RECORDS, LIST_ITEMS, RELATIONS, CHANNELS, SETTINGS, DETAILS, SPECS),
    *(SPEC_FIELDS, OWN_DETAILS, SPELLING),
)
