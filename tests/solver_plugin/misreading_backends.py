"""Backends that are py-rattler with one deliberate misreading of a recent standard each.

A misreading is an edit of a case's input. The backend solves the edited world, and its answer is
judged against the true one. ``MISREADINGS`` maps a name to the edit and the topic that ought to
catch it.
"""

import re
from dataclasses import replace

import msgspec

from pytest_conda_solvers._solving.outcome import Solved
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._specs import spec_of
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import TestInput, listed

WRAPPED = "py-rattler"
MISREADINGS = {}


class Misreading:
    is_adapted = False

    def __init__(self, harness, given, edit):
        self._real = Registry().get(WRAPPED)
        self._harness = harness
        fields = msgspec.to_builtins(given)
        edit(fields)
        self._world = World(msgspec.convert(fields, TestInput), harness.folders)

    def __getattr__(self, name):
        return getattr(self._real, name)

    def solve(self, world):
        with self._harness.staged(self._world, self._real) as misread:
            outcome = self._real.solve(misread)
        if not isinstance(outcome, Solved):
            return outcome
        urls = {name: each.get("url", "") for name, each in outcome.fields.items()}
        fields = {name: {"url": url.replace(misread.url, world.url)} for name, url in urls.items()}
        return replace(outcome, fields=fields)


def _misreading(topic):
    def add(edit):
        MISREADINGS[edit.__name__.replace("_", "-")] = topic, edit
        return edit

    return add


def _packages(given):
    return given.setdefault("packages", [])


def _indexes(given):
    return given.get("repodata", {}).values()


def _respell(given, pattern, replacement):
    """Edit each request and dependency. One that becomes empty is dropped."""
    for holder, key in [(given, "specs_to_add"), *((p, "depends") for p in _packages(given))]:
        texts = (re.sub(pattern, replacement, text) for text in listed(holder.get(key)))
        holder[key] = [text.removesuffix("[]") for text in texts if text]


def _forget(holders, *keys):
    for holder in holders:
        for key in keys:
            holder.pop(key, None)


def _keep(given, wanted):
    """Leave out records, and keep their channels."""
    for package in _packages(given):
        if not wanted(package):
            package.update(removed=True, still_listed=False)


def _served_as(given, package):
    index = given.get("repodata", {}).get(package.get("channel", "inline"), {})
    return listed(index.get("served_as"))


@_misreading("conditions")
def takes_every_condition_for_true(given):
    _respell(given, r',?when="[^"]*"', "")


@_misreading("conditions")
def takes_every_condition_for_false(given):
    _respell(given, r".*when=.*", "")


@_misreading("conditions")
def takes_or_for_and(given):
    _respell(given, " or ", " and ")


@_misreading("conditions")
def drops_the_parentheses_of_a_condition(given):
    _respell(given, "[()]", "")


@_misreading("extras")
def ignores_extras(given):
    _forget(_packages(given), "extra_depends")


@_misreading("extras")
def installs_every_extra(given):
    for package in _packages(given):
        groups = package.pop("extra_depends", {}).values()
        package["depends"] = listed(package.get("depends")) + [s for g in groups for s in g]


@_misreading("extras")
def reads_only_the_first_extra(given):
    _respell(given, r"(extras=\[\w+),[^]]*", r"\1")


@_misreading("flags")
def ignores_flags(given):
    _respell(given, r"\[flags=.*", "")


@_misreading("flags")
def reads_only_the_first_flag(given):
    _respell(given, r"(flags=\[\w+),[^]]*", r"\1")


@_misreading("repodata")
def overlooks_v3_records(given):
    _keep(given, lambda package: not package.get("v3"))


@_misreading("repodata")
def takes_a_compressed_index_for_empty(given):
    _keep(given, lambda package: _served_as(given, package) != ["zst"])


@_misreading("repodata")
def ignores_base_url(given):
    _forget(_indexes(given), "base_url")


@_misreading("repodata")
def offers_removed_files(given):
    _forget(_packages(given), "removed", "still_listed")


@_misreading("shards")
def follows_shards_one_level(given):
    names = {spec_of(text).name for text in listed(given.get("specs_to_add"))}
    asked = [package for package in _packages(given) if package["name"] in names]
    names |= {spec_of(text).name for package in asked for text in listed(package.get("depends"))}
    _keep(given, lambda package: package["name"] in names)


@_misreading("shards")
def reads_no_shard_of_noarch(given):
    _keep(given, lambda package: not package.get("noarch"))


@_misreading("channel-labels")
def drops_the_label_of_a_request(given):
    if any(package.get("channel") == "main" for package in _packages(given)):
        _respell(given, "/label/[^:]*", "")


@_misreading("channel-relations")
def ignores_channel_relations(given):
    _forget(_indexes(given), "channel_relations")
    given["packages"] = [p for p in _packages(given) if p["channel"] in given["channels"]]


@_misreading("channel-relations")
def ranks_a_base_below_its_channel(given):
    for relations in (index.get("channel_relations", {}) for index in _indexes(given)):
        if relations.keys() == {"base"}:
            relations["overrides"] = relations.pop("base")


@_misreading("exclude-newer")
def ignores_exclude_newer(given):
    _forget([given], "exclude_newer")


@_misreading("virtual-packages")
def lacks_cuda_arch(given):
    _forget([given], "override_cuda_arch")


@_misreading("virtual-packages")
def has_cuda_arch_without_a_driver(given):
    if capability := given.pop("override_cuda_arch", None):
        given["virtual_packages"] = {"cuda_arch": capability}


@_misreading("spec-syntax")
def ignores_brackets(given):
    _respell(given, r"(?<=\w)\[.*", "")


@_misreading("version-matching")
def takes_compatible_for_at_least(given):
    _respell(given, "~=", ">=")
